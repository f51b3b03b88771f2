package engine

import (
	"cmp"
	"context"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/plan"
)

// queryExchangeBytes is less than a batch has between two stages, because many queries run at once.
const queryExchangeBytes = 2 << 20

// SnapshotReader reads the states for a query.
type SnapshotReader = exec.SnapshotReader

// Query runs a query on one row of arguments. The reader must read one snapshot, that of batchID.
// A failing expression is a *StepError.
func Query(ctx context.Context, query *plan.Query, args *column.Table, batchID BatchID, now int64, reader SnapshotReader, options Options) (column.Schema, *column.Table, error) {
	options.ExchangeBytes = cmp.Or(options.ExchangeBytes, queryExchangeBytes)
	f := newFlow(query.Flow, options.WithDefaults(), exec.NewMemory(Options{}), exec.NewQuery(reader, options.Reserve), nil)
	last := query.Flow.Nodes[len(query.Flow.Nodes)-1]
	parts := f.collect(last)
	if err := f.run(ctx, &Batch{ID: batchID, Now: now, Sources: []*column.Table{args}}); err != nil {
		return nil, nil, err
	}
	for _, part := range parts[1:] {
		parts[0].Append(part.Rows())
		*part = column.Table{} // The answer is not held twice.
	}
	return last.Schema, parts[0], nil
}

// collect makes each partition keep the tuples that leave the node.
func (f *flow) collect(node *plan.Node) []*column.Table {
	var parts []*column.Table
	for _, task := range f.tasks[node.ID] {
		var held exec.Holding
		part := column.NewTable(node.Schema)
		parts = append(parts, part)
		task.Readers = append(task.Readers, func(rows column.Rows) error {
			part.Append(rows)
			return cmp.Or(task.CheckHeld(part.Size()), f.Query.Hold(&held, part.Size()))
		})
	}
	return parts
}
