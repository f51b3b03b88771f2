package steps

import (
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
)

// PartialsMerger folds one step's pieces.
type PartialsMerger struct {
	state *exec.State
	// totals and cached are by partition. cached is how many slots a shard keeps: all, or none if it lacks any row.
	totals []*totalsOperator
	cached []int
	keys   exec.KeyEncoder
}

// NewPartialsMerger takes the contexts of a persistent_aggregate, one for each partition.
func NewPartialsMerger(partitions []*exec.Context) *PartialsMerger {
	op := partitions[0].Node.Op.(*Aggregate)
	p := &PartialsMerger{state: partitions[0].State(op.State), keys: exec.NewKeyEncoder(exec.Positions(op.State.KeyCount))}
	p.state.Bypassed = true
	for _, s := range partitions {
		totals := newTotalsOperator(newGroupAggregator(s, op.Aggregation, true), op.State)
		if shard := totals.shard; !shard.Complete || len(shard.Slots) > exec.WarmRows {
			shard.KeepOnly(nil)
		}
		p.totals, p.cached = append(p.totals, totals), append(p.cached, len(totals.shard.Slots))
	}
	return p
}

// Merge adds groups' partial results to the state's rows.
func (p *PartialsMerger) Merge(table *column.Table, vectorSize int) error {
	return exec.EmitTable(table, 0, table.Len, vectorSize, func(rows column.Rows) error {
		for index, share := range p.keys.ByPartition(rows, len(p.totals)) {
			if rows.Sel = share; len(share) > 0 {
				if err := mergeAsBatch(p.totals[index], rows); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// mergeAsBatch treats some groups as if they were all of the batch's.
func mergeAsBatch(totals *totalsOperator, rows column.Rows) (err error) {
	totals.Partition.Running = totals.Context
	defer totals.Partition.RecoverPanic(&err)
	totals.Counts.In += int64(len(rows.Sel))
	if err := totals.Start(); err != nil {
		return err
	}
	if err := totals.Receive(0, rows); err != nil {
		return err
	}
	return totals.Finish()
}

// Flush passes the changed rows to write, and drops them from the caches.
func (p *PartialsMerger) Flush(batch *exec.Batch, write func(exec.StateChanges) error) error {
	p.state.EndBatch(batch)
	changes, changed := p.state.Take()
	for index, totals := range p.totals {
		complete := totals.shard.Complete
		totals.shard.KeepOnly(column.All(p.cached[index]))
		totals.shard.Complete = complete // It lacks only rows that the batch is done with.
		_ = p.state.Staged[index].Stored.Drain(exec.DefaultVectorSize, func(column.Rows) error { return nil })
	}
	if !changed {
		return nil
	}
	return write(changes)
}
