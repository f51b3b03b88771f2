package engine

import (
	"iter"

	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/steps"
)

// mergePartials runs between the start of a batch's steps and their finish.
func (f *flow) mergePartials(partials iter.Seq2[exec.PartialGroups, error]) error {
	mergers := map[*plan.Node]*steps.PartialsMerger{}
	for groups, err := range partials {
		if err != nil {
			return err
		}
		if mergers[groups.Step] == nil {
			mergers[groups.Step] = steps.NewPartialsMerger(f.contextsOf(groups.Step))
		}
		if err := mergers[groups.Step].Merge(groups.Table, f.Options.VectorSize); err != nil {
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
