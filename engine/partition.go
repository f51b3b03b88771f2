package engine

import (
	"fmt"

	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/plan"
)

// partition is a stage prepared for one of its partitions: Trident's subtopology bolt.
// One goroutine at a time works in it.
type partition struct {
	stage *stage
	index int
	// context is what expressions can ask about the batch and the partition.
	context expr.Context
	// sites are in topological order, with the senders last.
	sites []*site
	// running is the innermost site at work, which a panic is blamed on.
	running *site
}

func newPartition(s *stage, index int) *partition {
	p := &partition{stage: s, index: index, context: expr.Context{PartitionIndex: index, PartitionCount: s.plan.Parallelism}}
	for _, node := range s.plan.Nodes {
		s.flow.sites[node.ID] = append(s.flow.sites[node.ID], p.addSite(node, newStep))
	}
	return p
}

func (p *partition) addSite(node *plan.Node, prepare func(*site) step) *site {
	s := &site{partition: p, flow: p.stage.flow, node: node, deadLetters: feed{schema: DeadLetterSchema}}
	s.step = prepare(s)
	p.sites = append(p.sites, s)
	return s
}

func (p *partition) start() (err error) {
	defer p.blame(&err)
	batch := &p.stage.flow.batch
	p.context.BatchID, p.context.Now = batch.ID, batch.Now
	for _, p.running = range p.sites {
		if !p.stage.flow.isRun(p.running.node) {
			continue
		}
		if err := p.running.step.start(); err != nil {
			return err
		}
	}
	return nil
}

func (p *partition) receiveWaiting() (err error) {
	defer p.blame(&err)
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
	defer p.blame(&err)
	if err := p.receiveWaiting(); err != nil {
		return err
	}
	for _, p.running = range p.sites {
		if p.running.phase != p.stage.flow.phase || !p.stage.flow.isRun(p.running.node) {
			continue
		}
		if err := p.running.step.finish(); err != nil {
			return err
		}
	}
	return nil
}

// blame turns a panic, as of an operator written in Go, into the failure of this job alone.
func (p *partition) blame(err *error) {
	if cause := recover(); cause != nil {
		*err = p.running.fail(fmt.Sprint("panic: ", cause))
	}
}
