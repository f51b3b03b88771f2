package engine

import (
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/steps"
)

// mergePartials runs between the start of a batch's steps and their finish. All before it must be confirmed.
func (f *flow) mergePartials(partials *Partials) error {
	folders := map[*plan.Node]*steps.PartialsMerger{}
	for piece, err := range partials.Pieces {
		if err != nil {
			return err
		}
		if folders[piece.Step] == nil {
			folders[piece.Step] = steps.NewPartialsMerger(f.contextsOf(piece.Step))
		}
		folder := folders[piece.Step]
		if err := folder.Merge(piece.Table, f.Options.VectorSize); err != nil {
			return err
		}
		if err := folder.Flush(f.Batch, partials.Write); err != nil {
			return err
		}
		if err := f.drainExchanges(); err != nil {
			return err
		}
	}
	return nil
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

// contextsOf returns the context of a node's operator in each partition.
func (f *flow) contextsOf(node *plan.Node) []*exec.Context {
	var contexts []*exec.Context
	for _, t := range f.tasks[node.ID] {
		contexts = append(contexts, t.Context)
	}
	return contexts
}
