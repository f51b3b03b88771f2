package engine

import (
	"iter"

	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/plan"
)

// partialsOp is an op whose tuples can be aggregated elsewhere, and then come as partial results.
type partialsOp interface {
	// NewPartialsReceiver takes the contexts of the op's node, one for each partition. The receiver takes partial
	// results for any of them, in which no key comes twice in a batch.
	NewPartialsReceiver(partitions []*exec.Context) exec.Receiver
}

// mergePartials gives a batch's partial results to their steps. It runs after the steps have started, and before they finish.
func (f *flow) mergePartials(partials iter.Seq2[exec.PartialGroups, error]) error {
	receivers := map[*plan.Node]exec.Receiver{}
	for groups, err := range partials {
		if err != nil {
			return err
		}
		node := groups.Step
		if f.Options.Backfill.Skips(node) {
			continue
		}
		if groups.Failing > 0 {
			f.tasks[node.ID][0].AddProgress(node.View, plan.Failing, groups.Failing)
			continue
		}
		if receivers[node] == nil {
			receivers[node] = node.Op.(partialsOp).NewPartialsReceiver(f.contextsOf(node))
		}
		if err := exec.EmitTable(groups.Table, 0, groups.Table.Len, f.Options.VectorSize, receivers[node]); err != nil {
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
