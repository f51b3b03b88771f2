package engine

import (
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/plan"
)

// beginRetry adds to the nodes that the batch runs those that retried tuples come to, and keeps tuples from the closed and
// the bypassed ones. It does that by exchanging their operators, so that no other batch pays for it. It returns what undoes all that.
func (f *flow) beginRetry(retry *Retry) (end func()) {
	reached := make([]bool, len(f.plan.Nodes))
	for _, tuples := range retry.Tuples {
		reached[tuples.Node.ID], f.stages[tuples.Node.Inputs[0].From.Stage.ID].sendsRetried = true, true
	}
	for _, node := range f.plan.Nodes {
		reached[node.ID] = reached[node.ID] || slices.ContainsFunc(node.Inputs, func(edge plan.Edge) bool { return reached[edge.From.ID] })
		f.runs[node.ID] = f.runs[node.ID] || reached[node.ID] && !f.Options.Backfill.Skips(node)
	}
	operators := map[*task]exec.Operator{}
	replace := func(t *task, passesOn bool) {
		operators[t], t.Operator = t.Operator, withholder{t.Operator, t.Context, passesOn}
	}
	for _, node := range retry.Closed {
		for _, t := range f.firstToReceive(node) {
			if operators[t] == nil {
				replace(t, false)
			}
		}
	}
	for _, node := range retry.Bypassed {
		for _, t := range f.tasks[node.ID] {
			replace(t, true)
		}
	}
	return func() {
		for t, operator := range operators {
			t.Operator = operator
		}
		for _, s := range f.stages {
			s.sendsRetried = false
		}
	}
}

// firstToReceive returns the tasks by which the tuples of streams come to a node.
func (f *flow) firstToReceive(node *plan.Node) (tasks []*task) {
	for input, edge := range node.Inputs {
		switch x := f.exchangeOf(link{to: node, input: input}); {
		case edge.From.IsForViews():
		case x != nil:
			tasks = append(tasks, x.senders...)
		default:
			tasks = append(tasks, f.tasks[node.ID]...)
		}
	}
	return tasks
}

// withholder stands in for an operator that must not count the batch's tuples.
type withholder struct {
	exec.Operator
	step     *exec.Context
	passesOn bool
}

func (w withholder) Receive(_ int, rows column.Rows) error {
	if w.passesOn {
		return w.step.Emit(rows)
	}
	w.step.Counts.In -= int64(len(rows.Sel)) // A dedupe would count them as duplicates.
	return nil
}

// sendRetried gives each node its tuples, as if the first partition of what feeds it had emitted them.
func (f *flow) sendRetried(retry *Retry) error {
	graph := newLinkGraph(f.plan)
	for _, tuples := range retry.Tuples {
		if err := f.sendRetriedDown(graph, graph.in[tuples.Node.ID][0], tuples.Table); err != nil {
			return err
		}
	}
	return nil
}

func (f *flow) sendRetriedDown(graph *linkGraph, l link, table *column.Table) (err error) {
	first := f.firstToReceive(l.to)[0]
	receiver := first.NewReceiver(0)
	for _, loop := range f.loops {
		if at := slices.IndexFunc(loop.gates, func(g *gate) bool { return g.task == first }); at >= 0 {
			receiver = loop.gates[at].add
		}
	}
	if graph.carriesPositions(l) {
		receiver = newMarker(l.id, false, new(uint64), receiver)
	}
	first.Partition.Running = first.Context
	defer first.Partition.RecoverPanic(&err)
	return exec.EmitTable(table, 0, table.Len, f.Options.VectorSize, receiver)
}
