// Package engine runs a plan: batches and a state reader in, changes out. It does no I/O and reads no clock, so its
// results are a function of the plan and the batches alone.
//
// This package is the coordinator, and knows no step. The operators are in package steps, and what they may rely on is
// in package exec. A batch goes through these parts, each in the file of its name:
//
//   - flow chooses the stages that the batch reaches, starts them, and finishes each after all that feed it;
//   - stage runs its partitions in parallel;
//   - partition has an operator for each of the stage's steps, which call each other directly;
//   - bridge chooses where each tuple that leaves a stage goes, and exchange queues it for that partition;
//   - loop makes tuples take turns where a stream looks a state up and then writes it;
//   - retry gives the tuples of dead letters to the steps at which they go on;
//   - views finishes the stages of views, after all others.
package engine

import (
	"context"
	"slices"

	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/spill"
)

// Engine runs one job's batches, in order. Its methods are for one goroutine.
//
// A batch's changes are first pending, then taken, then confirmed. A changed key stays cached until it is confirmed:
// before that, Postgres may still have its old row. Only a batch that outgrows memory lets go of changes earlier, by
// writing them to its Transaction.
type Engine struct {
	flow   *flow
	states []*exec.State

	memory *exec.Memory
	chunks exec.PendingChunks
	// pending reports the pending chunks and versions, which are in no cache, to the job's account.
	pending spill.Holder
	// These are the last batch that has run, and the last that was taken.
	ran, taken BatchID
}

// Changes is what some consecutive batches did. It shares no memory with the engine.
type Changes struct {
	// States has an entry for each state that changed.
	States []StateChanges
	Chunks []FeedChunk
	// Steps has the counts of each of the plan's stream nodes, by their id.
	Steps []StepCounts
	// CacheMisses counts the keys that were read from the StateReader, and CacheHits the others that were looked up.
	CacheHits, CacheMisses int64
	// Duplicates counts the tuples that dedupe steps dropped as repeats.
	Duplicates int64
}

// New prepares every stage of the plan for each of its partitions.
func New(p *plan.Plan, reader StateReader, options Options) *Engine {
	m := exec.NewMemory(options)
	e := &Engine{memory: m, chunks: exec.NewPendingChunks(m), pending: m.NewHolder()}
	for _, definition := range p.States {
		e.states = append(e.states, exec.NewState(definition, reader, m, isLookedUp(p.Streams, definition)))
	}
	e.flow = newFlow(p.Streams, options.WithDefaults(), m, nil, func(s *plan.State) *exec.State { return e.states[s.Index] })
	if len(p.Views) > 0 {
		e.flow.beforeViews = e.publishToViews
	}
	return e
}

// Run adds a batch's results to the pending changes. After an error the engine must be discarded.
func (e *Engine) Run(ctx context.Context, batch *Batch) error {
	// A backfill gives its amendments the id of the batch that comes next, once all before them is confirmed.
	if e.ran == 0 || e.ran == batch.ID {
		e.taken, e.memory.Confirmed = batch.ID-1, batch.ID-1
	}
	if err := e.warm(ctx); err != nil {
		return err
	}
	e.memory.BeginBatch(ctx, batch)
	defer e.memory.EndBatch()
	if err := e.flow.run(ctx, batch); err != nil {
		return err
	}
	for _, s := range e.states {
		if err := s.Publish(ctx, batch); err != nil {
			return err
		}
	}
	if err := e.flow.drainFeeds(ctx, &e.chunks, batch); err != nil {
		return err
	}
	if err := e.writeIfTooLargeToTake(ctx); err != nil {
		return err
	}
	for _, s := range e.states {
		s.EndBatch(batch)
		s.DropRemoved(e.memory.Confirmed)
	}
	e.charge()
	e.ran = batch.ID
	return nil
}

// writeIfTooLargeToTake writes the pending changes in pieces if they fit in memory, but the copy that Take makes would not.
func (e *Engine) writeIfTooLargeToTake(ctx context.Context) error {
	if !e.memory.CanSpill() {
		return nil
	}
	bytes := e.chunks.Bytes
	for _, s := range e.states {
		_, changed := s.Pending()
		bytes += changed
	}
	if int64(bytes) <= e.memory.Ceiling()/2 {
		return nil
	}
	for _, s := range e.states {
		if err := s.WriteChanges(ctx); err != nil {
			return err
		}
	}
	return e.chunks.Write(ctx)
}

// charge reports all that the engine holds between batches to the job's account.
func (e *Engine) charge() {
	bytes := e.chunks.Bytes
	for _, s := range e.states {
		s.Charge()
		if s.Definition.History > 0 {
			bytes += s.Versions.Size()
		}
	}
	e.pending.Set(bytes)
}

func (e *Engine) warm(ctx context.Context) error {
	for _, s := range e.states {
		if err := s.Warm(ctx); err != nil {
			return err
		}
	}
	for _, c := range e.flow.Clocks {
		if err := c.Refresh(ctx); err != nil {
			return err
		}
	}
	return nil
}

// NextDue returns the earliest Now at which a tick would close a window, or Never.
func (e *Engine) NextDue(ctx context.Context) (int64, error) {
	due := Never
	if len(e.flow.Clocks) == 0 {
		return due, nil
	}
	if err := e.warm(ctx); err != nil {
		return 0, err
	}
	for _, c := range e.flow.Clocks {
		due = min(due, c.Due())
	}
	return due, nil
}

// NextDueAfter is NextDue for a job that has had outages, if no other follows. NextDue must have been called first.
func (e *Engine) NextDueAfter(uptime Uptime) int64 {
	due := Never
	for _, c := range e.flow.Clocks {
		due = min(due, c.DueAfter(uptime))
	}
	return due
}

// SilentSince returns the earliest last input of the windows that idle can close, or Never. No uptime before it matters.
func (e *Engine) SilentSince() int64 {
	since := Never
	for _, c := range e.flow.Clocks {
		since = min(since, c.SilentSince())
	}
	return since
}

// Watermark returns the earliest of the event-time windows' watermarks, or Never while none of them has one.
func (e *Engine) Watermark() int64 {
	earliest := Never
	for _, c := range e.flow.Clocks {
		earliest = min(earliest, c.Watermark())
	}
	return earliest
}

// Pending returns the state rows that have changed since the last Take, and about how many bytes it would return.
func (e *Engine) Pending() (rows, bytes int) {
	bytes = e.chunks.Bytes
	for _, s := range e.states {
		if s.Definition.History > 0 {
			rows, bytes = rows+s.Versions.Len, bytes+s.Versions.Size()
		}
		moreRows, moreBytes := s.Pending()
		rows, bytes = rows+moreRows, bytes+moreBytes
	}
	return rows, bytes
}

// Revisits counts the changed rows that input has come back to. A later commit spares writes of only such rows.
func (e *Engine) Revisits() (count int) {
	for _, s := range e.states {
		for _, c := range s.Written() {
			count += c.Revisits
		}
	}
	return count
}

// Take returns the pending changes. The previous ones must have been confirmed. Batches can run meanwhile.
func (e *Engine) Take() *Changes {
	changes := &Changes{Chunks: e.chunks.Take(), Steps: e.flow.takeCounts()}
	changes.Duplicates = e.flow.countDuplicates(changes.Steps)
	for _, s := range e.states {
		if changed, ok := s.Take(); ok {
			changes.States = append(changes.States, changed)
		}
		for _, c := range s.Caches() {
			changes.CacheHits, changes.CacheMisses = changes.CacheHits+c.Asked-c.Missed, changes.CacheMisses+c.Missed
			c.Asked, c.Missed, c.Revisits = 0, 0, 0
		}
	}
	e.taken = e.ran
	e.pending.Set(0)
	return changes
}

// Confirm says that the taken changes are committed.
func (e *Engine) Confirm() {
	e.memory.Confirmed = e.taken
	for _, s := range e.states {
		for _, c := range s.Partitions {
			c.Shed()
		}
	}
}

// CacheBytes returns about how much memory the cached state takes.
func (e *Engine) CacheBytes() int {
	total := 0
	for _, s := range e.states {
		for _, c := range s.Caches() {
			total += c.Size() + c.FilterSize()
		}
	}
	return total
}

// Trim evicts the keys that have gone unused longest, until the caches take about this many bytes
// or hold only unconfirmed changes.
func (e *Engine) Trim(bytes int) {
	total := e.CacheBytes()
	if total <= bytes {
		return
	}
	for _, s := range e.states {
		if s.Definition.Resident {
			continue
		}
		for _, c := range s.Caches() {
			c.Trim(float64(bytes) / float64(total))
		}
	}
	e.limitFilters()
	e.charge()
}

// limitFilters keeps the caches' filters of evicted keys within half of the job's limit. Each has a bound of its own, but a
// job may have any number of them, and its limit falls when other jobs need memory.
func (e *Engine) limitFilters() {
	room := e.memory.Limit() / 2
	for _, s := range e.states {
		for _, c := range s.Caches() {
			if size := int64(c.FilterSize()); size <= room {
				room -= size
			} else {
				c.DropFilter()
			}
		}
	}
}

// Forget drops what is cached of a state whose rows were changed in Postgres. Every change must have been confirmed.
func (e *Engine) Forget(definition *plan.State) {
	e.states[definition.Index].Forget()
	for _, members := range definition.Sets {
		e.Forget(members)
	}
}

func isLookedUp(streams *plan.Flow, definition *plan.State) bool {
	return slices.ContainsFunc(streams.Nodes, func(node *plan.Node) bool {
		return node.Traits.Lookup != nil && node.Traits.Lookup.State == definition
	})
}
