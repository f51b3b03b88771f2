package engine

import (
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/plan"
)

// partition is one of the parallel copies of a stage, with an operator for each of its steps. One goroutine at a time
// works in it. Trident calls this a subtopology bolt.
type partition struct {
	exec.Partition
	stage *stage
	// tasks are in topological order, with the senders last.
	tasks []*task
}

// task is one operator in one partition, as the coordinator sees it.
type task struct {
	*exec.Context
	owner *partition
	// phase is the phase of a batch in which the operator finishes.
	phase int
}

func newPartition(s *stage, index int) *partition {
	p := &partition{stage: s, Partition: exec.Partition{Index: index, Expr: expr.Context{PartitionIndex: index, PartitionCount: s.plan.Parallelism}}}
	for _, node := range s.plan.Nodes {
		s.flow.tasks[node.ID] = append(s.flow.tasks[node.ID], p.addTask(node, newOperator))
	}
	return p
}

func (p *partition) addTask(node *plan.Node, prepare func(*exec.Context) exec.Operator) *task {
	t := &task{Context: exec.NewContext(p.stage.flow.Runtime, node, &p.Partition), owner: p}
	t.Operator = prepare(t.Context)
	p.tasks = append(p.tasks, t)
	return t
}

func (p *partition) start() (err error) {
	defer p.RecoverPanic(&err)
	batch := p.stage.flow.Batch
	p.Expr.BatchID, p.Expr.Now = batch.ID, batch.Now
	for _, t := range p.tasks {
		if !p.stage.flow.runsNode(t.Node) {
			continue
		}
		p.Running = t.Context
		if err := t.Operator.Start(); err != nil {
			return err
		}
	}
	return nil
}

func (p *partition) receiveWaiting() (err error) {
	defer p.RecoverPanic(&err)
	for _, x := range p.stage.inbound {
		if x.phase > p.stage.flow.phase {
			continue
		}
		if err := x.receive(p, len(x.from.partitions)); err != nil {
			return err
		}
	}
	return nil
}

// finish takes the tuples that still wait for the partition, then finishes each step of the present phase after all
// that feed it.
func (p *partition) finish() (err error) {
	defer p.RecoverPanic(&err)
	if err := p.receiveWaiting(); err != nil {
		return err
	}
	for _, t := range p.tasks {
		if t.phase != p.stage.flow.phase && !p.stage.plan.IsForViews() || !p.stage.flow.runsNode(t.Node) {
			continue
		}
		p.Running = t.Context
		if err := t.Operator.Finish(); err != nil {
			return err
		}
		t.Release()
	}
	return nil
}

// newOperator returns the operator of a node in one partition.
func newOperator(c *exec.Context) exec.Operator {
	switch op := c.Node.Op.(type) {
	case *plan.Spout:
		return &spoutOperator{Context: c, source: op.Source}
	case *plan.Pass:
		return exec.PassOn(c)
	default:
		return op.(exec.Op).NewOperator(c)
	}
}
