package engine

import (
	"iter"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/plan"
)

// Partials are a batch's tuples in the form of accumulators, computed elsewhere, for its persistent_aggregate steps.
// They may be far more than fit in memory: the engine folds a piece, hands over the rows that it changed, and forgets
// them. That is sound because no key comes twice, so none is read again before the commit.
type Partials struct {
	// Pieces has each key of a step once. No tuple may reach that step in the same batch.
	Pieces iter.Seq2[Piece, error]
	// Write takes changes that belong to the batch's commit.
	Write func(StateChanges) error
}

// Piece is some of the groups of one persistent_aggregate, which has no count(distinct).
type Piece struct {
	Step *plan.Node
	// Table has the columns of the step's PartialSchema.
	Table *column.Table
}

// partialFolder folds one step's pieces.
type partialFolder struct {
	state *state
	// totals and cached are by partition. cached is how many slots a shard keeps: all, or none if it lacks any row.
	totals []*totalsStep
	cached []int
	keys   keyEncoder
}

// foldPartials runs between the start of a batch's steps and their finish. All before it must be confirmed.
func (f *flow) foldPartials(partials *Partials) error {
	folders := map[*plan.Node]*partialFolder{}
	for piece, err := range partials.Pieces {
		if err != nil {
			return err
		}
		if folders[piece.Step] == nil {
			folders[piece.Step] = f.newPartialFolder(piece.Step)
		}
		folder := folders[piece.Step]
		if err := folder.fold(piece.Table, f.options.VectorSize); err != nil {
			return err
		}
		if err := folder.handOver(f.batch.Batch, partials.Write); err != nil {
			return err
		}
		if err := f.drainExchanges(); err != nil {
			return err
		}
	}
	return nil
}

func (f *flow) newPartialFolder(node *plan.Node) *partialFolder {
	op := node.Op.(*plan.Aggregate)
	p := &partialFolder{state: f.stateOf(op.State), keys: newKeyEncoder(positions(op.State.KeyCount))}
	p.state.bypassed = true
	for _, s := range f.sites[node.ID] {
		totals := newTotalsStep(newFolder(s, op.Aggregation, true), op.State)
		if shard := totals.shard; !shard.complete || len(shard.slots) > warmRows {
			shard.keepOnly(nil)
		}
		p.totals, p.cached = append(p.totals, totals), append(p.cached, len(totals.shard.slots))
	}
	return p
}

func (p *partialFolder) fold(table *column.Table, vectorSize int) error {
	return feedTable(table, 0, table.Len, vectorSize, func(rows column.Rows) error {
		for index, share := range p.keys.divide(rows, len(p.totals)) {
			if rows.Sel = share; len(share) > 0 {
				if err := foldWhole(p.totals[index], rows); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// foldWhole treats some groups as if they were all of the batch's.
func foldWhole(totals *totalsStep, rows column.Rows) (err error) {
	totals.partition.running = totals.site
	defer totals.partition.blame(&err)
	totals.counts.In += int64(len(rows.Sel))
	if err := totals.start(); err != nil {
		return err
	}
	if err := totals.receive(0, rows); err != nil {
		return err
	}
	return totals.finish()
}

func (p *partialFolder) handOver(batch *Batch, write func(StateChanges) error) error {
	p.state.endBatch(batch)
	changes, changed := p.state.take()
	for index, totals := range p.totals {
		complete := totals.shard.complete
		totals.shard.keepOnly(column.All(p.cached[index]))
		totals.shard.complete = complete // It lacks only rows that the batch is done with.
		_ = p.state.staged[index].stored.drain(defaultVectorSize, func(column.Rows) error { return nil })
	}
	if !changed {
		return nil
	}
	return write(changes)
}

// drainExchanges passes on the tuples that wait between stages.
func (f *flow) drainExchanges() error {
	for _, s := range f.stages {
		for _, p := range s.partitions {
			if err := p.receiveWaiting(); err != nil {
				return err
			}
		}
	}
	return nil
}
