// Package engine runs a plan: batches and a state reader in, changes out. It does no I/O and reads no clock, so its
// results are a function of the plan and the batches alone.
//
// Trident's parts are here as follows. The coordinator, which takes a batch through the stages, is in flow.go.
// The subtopology bolt, a stage prepared for one partition, is in partition.go, with a site for each fused step.
// Bridges and receivers, which move tuples between stages, are in exchange.go. Each step has a step_*.go file.
// Where a stream looks a state up and then writes it, tuples take turns: see loop.go.
package engine

import (
	"cmp"
	"context"
	"runtime"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/plan"
)

const (
	// defaultVectorSize keeps a step's vectors within the first two levels of cache.
	defaultVectorSize = 2048
	// DefaultMaxFanOut is the most tuples that one batch may make of itself.
	DefaultMaxFanOut = 100_000_000
	// defaultExchangeBytes is how much may wait between two stages before the later one is run on it.
	defaultExchangeBytes = 16 << 20
)

// Options tune an engine. Zero stands for the default. Only the limits can change a result, by failing a batch.
type Options struct {
	// Workers is the most partitions of a stage that run at once.
	Workers int
	// VectorSize is the most tuples that steps pass each other in one call.
	VectorSize    int
	ExchangeBytes int
	MaxFanOut     int64
	// MaxHeldBytes bounds what one step keeps of a batch in one partition: groups, tuples, results or feed chunks.
	MaxHeldBytes int
	// ReaderTime, if later than a query's now, is the time at which it sees rows as expired, in microseconds since 1970.
	ReaderTime int64
	// Peek gets a few tuples of each batch from each peek step, as JSON, from any goroutine.
	Peek func(label string, tuple []byte)
}

func (o Options) withDefaults() Options {
	o.Workers = cmp.Or(o.Workers, runtime.GOMAXPROCS(0))
	o.VectorSize = cmp.Or(o.VectorSize, defaultVectorSize)
	o.ExchangeBytes = cmp.Or(o.ExchangeBytes, defaultExchangeBytes)
	o.MaxFanOut = cmp.Or(o.MaxFanOut, DefaultMaxFanOut)
	o.MaxHeldBytes = min(cmp.Or(o.MaxHeldBytes, maxHeldBytes), maxHeldBytes)
	return o
}

// Engine runs one job's batches, in order. Its methods are for one goroutine.
//
// A batch's changes are first pending, then taken, then confirmed. A changed key stays cached until it is confirmed:
// before that, Postgres may still have its old row.
type Engine struct {
	flow   *flow
	states []*state

	chunks     []FeedChunk
	chunkBytes int
	// These are the last batch that has run, that was taken, and that was confirmed.
	ran, taken, confirmed int64
}

// New prepares every stage of the plan for each of its partitions.
func New(p *plan.Plan, reader StateReader, options Options) *Engine {
	e := &Engine{}
	for _, definition := range p.States {
		e.states = append(e.states, newState(definition, reader, isLookedUp(p.Streams, definition)))
	}
	e.flow = newFlow(p.Streams, options.withDefaults(), false, func(s *plan.State) *state { return e.states[s.Index] })
	return e
}

// Run adds a batch's results to the pending changes. After an error the engine must be discarded.
func (e *Engine) Run(ctx context.Context, batch *Batch) error {
	if e.ran == 0 {
		e.taken, e.confirmed = batch.ID-1, batch.ID-1
	}
	if err := e.warm(ctx); err != nil {
		return err
	}
	if err := e.flow.run(ctx, batch); err != nil {
		return err
	}
	for _, s := range e.states {
		if err := s.publish(ctx, batch); err != nil {
			return err
		}
		if s.endBatch(batch); s.bypassed {
			s.forget()
		}
	}
	before := len(e.chunks)
	e.chunks = e.flow.appendChunks(e.chunks, batch)
	for _, chunk := range e.chunks[before:] {
		e.chunkBytes += len(chunk.Data)
	}
	e.ran = batch.ID
	return nil
}

func (e *Engine) warm(ctx context.Context) error {
	for _, s := range e.states {
		if err := s.warm(ctx); err != nil {
			return err
		}
	}
	return nil
}

// NextDue returns the earliest Now at which a tick would close a window, or Never.
func (e *Engine) NextDue(ctx context.Context) (int64, error) {
	due := Never
	if len(e.flow.clocks) == 0 {
		return due, nil
	}
	if err := e.warm(ctx); err != nil {
		return 0, err
	}
	for _, c := range e.flow.clocks {
		due = min(due, c.due())
	}
	return due, nil
}

// Watermark returns the earliest of the event-time windows' watermarks, or Never while none of them has one.
func (e *Engine) Watermark() int64 {
	earliest := Never
	for _, c := range e.flow.clocks {
		if watermark := c.stored().watermark; c.op.Time >= 0 && watermark >= column.MinTimestamp {
			earliest = min(earliest, watermark)
		}
	}
	return earliest
}

// Pending returns the state rows that have changed since the last Take, and about how many bytes it would return.
func (e *Engine) Pending() (rows, bytes int) {
	bytes = e.chunkBytes
	for _, s := range e.states {
		if s.definition.History > 0 {
			rows, bytes = rows+s.versions.Len, bytes+s.versions.Size()
		}
		for _, c := range s.written() {
			moreRows, moreBytes := c.pending()
			rows, bytes = rows+moreRows, bytes+moreBytes
		}
	}
	return rows, bytes
}

// Take returns the pending changes. The previous ones must have been confirmed. Batches can run meanwhile.
func (e *Engine) Take() *Changes {
	changes := &Changes{Chunks: e.chunks, Steps: e.flow.takeCounts()}
	changes.Duplicates = e.flow.countDuplicates(changes.Steps)
	for _, s := range e.states {
		if changed, ok := s.take(); ok {
			changes.States = append(changes.States, changed)
		}
		for _, c := range s.caches() {
			changes.CacheHits, changes.CacheMisses = changes.CacheHits+c.asked-c.missed, changes.CacheMisses+c.missed
			c.asked, c.missed = 0, 0
		}
	}
	e.chunks, e.chunkBytes, e.taken = nil, 0, e.ran
	return changes
}

// Confirm says that the taken changes are committed.
func (e *Engine) Confirm() { e.confirmed = e.taken }

// CacheBytes returns about how much memory the cached state takes.
func (e *Engine) CacheBytes() int {
	total := 0
	for _, s := range e.states {
		for _, c := range s.caches() {
			total += c.size()
		}
	}
	return total
}

// Trim evicts the keys that have gone unused longest, until the caches take about this many bytes
// or hold only unconfirmed changes and open time windows.
func (e *Engine) Trim(bytes int) {
	total := e.CacheBytes()
	if total <= bytes {
		return
	}
	for _, s := range e.states {
		if s.definition.Resident {
			continue
		}
		for _, c := range s.caches() {
			c.evict(int(float64(len(c.slots))*float64(bytes)/float64(total)), e.confirmed)
		}
	}
}

// Forget drops what is cached of a state whose rows were changed in Postgres. Every change must have been confirmed.
func (e *Engine) Forget(definition *plan.State) {
	e.states[definition.Index].forget()
	for _, members := range definition.Sets {
		e.Forget(members)
	}
}

// Query runs a query on one row of arguments. The reader must read one snapshot, that of batchID;
// it is called from one goroutine at a time. A failing expression is a *StepError.
func Query(ctx context.Context, query *plan.Query, args *column.Table, batchID, now int64, reader StateReader, options Options) (column.Schema, *column.Table, error) {
	reader = &serialReader{reader: reader}
	states := map[*plan.State]*state{}
	f := newFlow(query.Flow, options.withDefaults(), true, func(definition *plan.State) *state {
		if states[definition] == nil {
			states[definition] = newReadOnlyState(definition, reader)
		}
		return states[definition]
	})
	last := query.Flow.Nodes[len(query.Flow.Nodes)-1]
	parts := f.collect(last)
	if err := f.run(ctx, &Batch{ID: batchID, Now: now, Sources: []*column.Table{args}}); err != nil {
		return nil, nil, err
	}
	for _, part := range parts[1:] {
		parts[0].Append(part.Rows())
	}
	return last.Schema, parts[0], nil
}
