package steps

import (
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
)

// PartialsMerger adds partial results that were computed elsewhere to the state of one persistent_aggregate. They have
// each key once, so it can treat each vector of them as if that were the whole batch.
type PartialsMerger struct {
	// totals is by partition.
	totals []*totalsOperator
	keys   exec.KeyEncoder
}

// NewPartialsMerger takes the contexts of a persistent_aggregate, one for each partition.
func NewPartialsMerger(partitions []*exec.Context) *PartialsMerger {
	op := partitions[0].Node.Op.(*Aggregate)
	p := &PartialsMerger{keys: exec.NewKeyEncoder(exec.Positions(op.State.KeyCount))}
	for _, s := range partitions {
		p.totals = append(p.totals, newTotalsOperator(newGroupAggregator(s, op.Aggregation, true), op.State))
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
	if err := exec.ReceiveInHalves(rows, totals.receive); err != nil {
		return err
	}
	return totals.Finish()
}
