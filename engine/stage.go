package engine

import (
	"cmp"
	"sync"
	"sync/atomic"

	"github.com/tine-stream/tine/engine/plan"
)

// stage runs its partitions.
//
// A partition must see its tuples in the order of the partitions that sent them, so only the lowest unfinished
// partition may run a later stage early. One goroutine at a time therefore drives any stage.
type stage struct {
	flow       *flow
	plan       *plan.Stage
	partitions []*partition
	inbound    []*exchange
	// source is set if a spout feeds the stage.
	source bool
	// phases are those in which the stage has tuples to receive or steps to finish. It is nil in a flow with no loop.
	phases map[int]bool

	mu       sync.Mutex
	progress sync.Cond
	// finishing is set while the partitions run to their end, as opposed to being fed early by an earlier stage.
	finishing bool
	finished  []bool
	// unfinished is the lowest partition that has not finished.
	unfinished int
}

func newStage(f *flow, definition *plan.Stage) *stage {
	s := &stage{flow: f, plan: definition, finished: make([]bool, definition.Parallelism)}
	s.progress.L = &s.mu
	for index := range definition.Parallelism {
		s.partitions = append(s.partitions, newPartition(s, index))
	}
	for _, node := range definition.Nodes {
		s.source = s.source || len(node.Inputs) == 0
	}
	return s
}

func (s *stage) addPhase(phase int) {
	if s.phases == nil {
		s.phases = map[int]bool{}
	}
	s.phases[phase] = true
}

// rewind notes that no partition has finished the coming phase.
func (s *stage) rewind() {
	s.finishing, s.unfinished = false, 0
	clear(s.finished)
}

func (s *stage) start() error {
	s.rewind()
	for _, p := range s.partitions {
		if err := p.start(); err != nil {
			return err
		}
	}
	return nil
}

// finish runs every partition to the end of the present phase. Every upstream partition has finished it by now.
func (s *stage) finish() error {
	if s.phases != nil {
		if !s.phases[s.flow.phase] {
			return nil
		}
		defer s.rewind()
	}
	s.finishing = true
	if len(s.partitions) == 1 {
		return s.partitions[0].finish()
	}
	return s.each(s.source || s.busyPartitions() > 1, func(p *partition) error {
		defer s.markFinished(p.Index)
		return p.finish()
	})
}

func (s *stage) busyPartitions() int {
	busy := 0
	for _, p := range s.partitions {
		for _, x := range s.inbound {
			if x.hasTuplesFor(p.Index) {
				busy++
				break
			}
		}
	}
	return busy
}

// each calls work for every partition, starting them in order, and returns the error of the lowest that failed.
func (s *stage) each(parallel bool, work func(*partition) error) error {
	failures := make([]error, len(s.partitions))
	var next atomic.Int32
	worker := func() {
		for index := int(next.Add(1)) - 1; index < len(s.partitions); index = int(next.Add(1)) - 1 {
			failures[index] = work(s.partitions[index])
		}
	}
	var others sync.WaitGroup
	if parallel {
		for range min(s.flow.Options.Workers, len(s.partitions)) - 1 {
			others.Go(worker)
		}
	}
	worker()
	others.Wait()
	return cmp.Or(failures...)
}

func (s *stage) markFinished(index int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.finished[index] = true
	for s.unfinished < len(s.finished) && s.finished[s.unfinished] {
		s.unfinished++
	}
	s.progress.Broadcast()
}

// awaitTurn reports whether every lower partition has finished. It waits for them where they are sure to.
func (s *stage) awaitTurn(index int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.finishing && s.unfinished < index {
		s.progress.Wait()
	}
	return s.unfinished == index
}
