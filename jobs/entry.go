package jobs

import (
	"encoding/json"
	"time"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/store"
)

// entryKind is written into the log: never renumber one.
type entryKind byte

const (
	pushEntry   entryKind = 1
	deleteEntry entryKind = 2
	tickEntry   entryKind = 3
	// A setBackEntry is the only one whose time is earlier than that of the entry before it.
	setBackEntry entryKind = 4
	// A switchEntry holds nothing. It is the batch with which a rebuild takes over.
	switchEntry entryKind = 5
)

// entry is one request in a job's log. A push that batch_size cuts is still one entry, which takes several ids.
type entry struct {
	kind entryKind

	// A push has a table for each source that it names, and nil for the others.
	sources   []*column.Table
	rejected  []engine.DeadLetter
	batchSize int
	watermark *int64
	origin    *origin
	pooled    *codec.Decoded // where sources came from, if they are to be returned
	load      *loadMark

	deletion deletion
	// uptime is a tick's, and nil if the tick was logged without one.
	uptime engine.Uptime
	// sweptThrough is a setBackEntry's: see store.CommitSetBack.
	sweptThrough time.Time
	// earlier says that an earlier version of the topology took the entry.
	earlier bool
	// logged has the tuples of a push that was read from the log, until they are fitted to a plan's sources.
	logged []loggedTuples
	// discarded counts the last of rejected, which this version cannot read.
	discarded int

	firstID    int64
	acceptedAt time.Time
	// storedSize is what the entry adds to the backlog.
	storedSize int64
	// unreadable stands in for the content if the log could not be decoded, up to batch unreadableThrough.
	unreadable        error
	unreadableThrough int64
	// ends is set if the entry is the last of a record read from the log. Its Data is not.
	ends *store.Record
}

// deletion is the content of a deleteEntry, stored as JSON.
type deletion struct {
	State string              `json:"state"`
	Equal map[string][]string `json:"equal,omitempty"`
	Where string              `json:"where,omitempty"`
}

func (d deletion) json() []byte {
	text, _ := json.Marshal(d) // strings always marshal
	return text
}

func (e *entry) batches() int64 { return int64(engine.CountBatches(e.sources, e.batchSize)) }

func (e *entry) lastID() int64 { return max(e.firstID+e.batches()-1, e.unreadableThrough) }

// after returns the position that follows one of the entry's batches, which has this many tuples.
func (e *entry) after(p store.Position, tuples int64) store.Position {
	p.BatchID, p.Tuples = p.BatchID+1, p.Tuples+tuples
	if !e.acceptedAt.IsZero() {
		p.AcceptedAt = e.acceptedAt
	}
	switch {
	case p.BatchID < e.lastID():
	case e.ends != nil:
		p.Tuples, p.Bytes = e.ends.Tuples, e.ends.Bytes // These count unreadable batches too.
	default:
		p.Bytes += e.storedSize
	}
	return p
}

// batch returns one of a push's batches: that run of each source and, in the last, the rest. A tick is one batch.
func (e *entry) batch(id int64) *engine.Batch {
	batch := &engine.Batch{ID: id, Now: e.acceptedAt.UnixMicro(), Sources: engine.CutBatch(e.sources, e.batchSize, int(id-e.firstID))}
	if id == e.lastID() {
		batch.Rejected, batch.Watermark, batch.Tick = e.rejected, e.watermark, e.kind == tickEntry
		batch.Uptime = e.uptime
	}
	if e.kind == setBackEntry {
		batch.Tick, batch.Uptime, batch.SetBackTo = true, engine.Uptime{}, new(batch.Now)
	}
	return batch
}

// tuples counts those of the entry, or of one of its batches, which has these tables.
func (e *entry) tuples(sources []*column.Table) int64 {
	if e.ranOnSpark() {
		return e.load.Tuples
	}
	return int64(countTuples(sources))
}

func countTuples(sources []*column.Table) (tuples int) {
	for _, table := range sources {
		if table != nil {
			tuples += table.Len
		}
	}
	return tuples
}

func (e *entry) memorySize() int64 {
	const vectorOverhead = 256
	size := 0
	for _, table := range e.sources {
		if table != nil {
			size += table.Size() + vectorOverhead*len(table.Cols)
		}
	}
	for _, letter := range e.rejected {
		size += len(letter.Error) + len(letter.Tuple)
	}
	return int64(size)
}

// release ends the use of the entry's tables.
func (e *entry) release() {
	if e.pooled != nil {
		e.pooled.Release()
	}
}
