package engine

import (
	"cmp"
	"sync"
	"sync/atomic"

	"github.com/tine-stream/tine/engine/plan"
)

// stage runs the partitions of a plan.Stage.
//
// A partition must get its tuples in the order of the partitions that sent them. So when an exchange fills up, only the
// lowest sender that has not finished may run the later stage early, and the others wait for it. That also means that
// only one goroutine at a time drives any stage.
type stage struct {
	flow       *flow
	plan       *plan.Stage
	partitions []*partition
	inbound    []*exchange
	// hasSource says that the stage begins at a source, so all its partitions have work.
	hasSource bool
	// sendsRetried says that retried tuples leave the stage in the present batch, although none of its steps may run.
	sendsRetried bool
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
		s.hasSource = s.hasSource || len(node.Inputs) == 0
	}
	return s
}

func (s *stage) addPhase(phase int) {
	if s.phases == nil {
		s.phases = map[int]bool{}
	}
	s.phases[phase] = true
}

// resetProgress notes that no partition has finished the coming phase.
func (s *stage) resetProgress() {
	s.finishing, s.unfinished = false, 0
	clear(s.finished)
}

func (s *stage) start() error {
	s.resetProgress()
	for _, p := range s.partitions {
		if err := p.start(); err != nil {
			return err
		}
	}
	return nil
}

// finish runs every partition to the end of the present phase. Every upstream partition has finished it by now.
func (s *stage) finish() error {
	if s.phases != nil && !s.plan.IsForViews() {
		if !s.phases[s.flow.phase] {
			return nil
		}
		defer s.resetProgress()
	}
	s.finishing = true
	if len(s.partitions) == 1 {
		return s.partitions[0].finish()
	}
	return s.eachPartition(s.hasSource || s.busyPartitions() > 1, func(p *partition) error {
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

// eachPartition calls work for every partition, starting them in order, and returns the error of the lowest that failed.
func (s *stage) eachPartition(parallel bool, work func(*partition) error) error {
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

// awaitLowerPartitions reports whether every partition below this one has finished. If the stage is finishing, it waits
// until they have. If it is being run early they will not finish yet, so it does not wait.
func (s *stage) awaitLowerPartitions(index int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.finishing && s.unfinished < index {
		s.progress.Wait()
	}
	return s.unfinished == index
}
