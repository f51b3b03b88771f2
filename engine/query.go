package engine

import (
	"context"
	"sync"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/plan"
)

// Query runs a query on one row of arguments. The reader must read one snapshot, that of batchID;
// it is called from one goroutine at a time. A failing expression is a *StepError.
func Query(ctx context.Context, query *plan.Query, args *column.Table, batchID, now int64, reader StateReader, options Options) (column.Schema, *column.Table, error) {
	reader = &serialReader{reader: reader}
	states := map[*plan.State]*exec.State{}
	f := newFlow(query.Flow, options.WithDefaults(), true, func(definition *plan.State) *exec.State {
		if states[definition] == nil {
			states[definition] = exec.NewReadOnlyState(definition, reader)
		}
		return states[definition]
	})
	last := query.Flow.Nodes[len(query.Flow.Nodes)-1]
	parts := f.collect(last)
	if err := f.run(ctx, &Batch{ID: batchID, Now: now, Sources: []*column.Table{args}}); err != nil {
		return nil, nil, err
	}
	for _, part := range parts[1:] {
		parts[0].Append(part.Rows())
	}
	return last.Schema, parts[0], nil
}

// serialReader lets a query's partitions share one connection.
type serialReader struct {
	mu     sync.Mutex
	reader StateReader
}

func (r *serialReader) Lookup(ctx context.Context, state *plan.State, keys *column.Vector) (*column.StateRows, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.reader.Lookup(ctx, state, keys)
}

func (r *serialReader) Scan(ctx context.Context, state *plan.State, limit int, yield func(*column.StateRows) error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.reader.Scan(ctx, state, limit, yield)
}
