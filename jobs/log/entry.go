package log

import (
	"encoding/json"
	"time"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/store"
)

// Kind says what an entry asks of its job.
type Kind byte

// The kinds are written into the log: never renumber one.
const (
	// KindPush has tuples.
	KindPush Kind = 1
	// KindDelete removes rows from a state.
	KindDelete Kind = 2
	// KindTick has only a time, so that windows can close while no push comes.
	KindTick Kind = 3
	// KindSetBack follows a correction of Postgres's clock. No other entry has an earlier time than the one before it.
	KindSetBack Kind = 4
	// KindSwitch holds nothing. It is the batch with which a rebuild takes over.
	KindSwitch Kind = 5
	// KindRetry has dead letters that are to run again.
	KindRetry Kind = 6
	// KindErase holds nothing. It is the batch of the store.Erasure that has its id, if there is one.
	KindErase Kind = 7
)

// Entry is one request in a job's log. A push that batch_size cuts is still one entry, which takes several ids.
type Entry struct {
	Kind Kind

	// Sources has a table for each source that a push names, and nil for the others. A connector may give a keyed source
	// changes in place of tuples: see exec.AreChanges.
	Sources []*column.Table
	// Rejected has the invalid tuples of a push with on_error=skip.
	Rejected  []engine.DeadLetter
	BatchSize int
	Watermark *int64
	Origin    *Origin
	// Pooled, unless nil, owns the tables of Sources, and is released once the entry is not needed any more.
	Pooled *codec.Decoded
	// Load is set if a load appended the entry.
	Load *LoadMark
	// Tables is set if the changes are those of tables. The entry is then one batch.
	Tables *TableMark
	// Partitions is set if the tuples come from a topic.
	Partitions *exec.PartitionMark

	Deletion Deletion
	// Retried has the letters of a KindRetry, each with its ID.
	Retried []engine.DeadLetter
	// Uptime is a tick's, and nil if the tick was logged without one.
	Uptime engine.Uptime
	// SweptThrough belongs to a KindSetBack: see store.OpenCommit.SetBack.
	SweptThrough time.Time
	// Earlier says that an earlier version of the topology took the entry.
	Earlier bool
	// Logged has the tuples of a push as they were read from the log, until they are bound to a plan's sources.
	Logged []LoggedTuples
	// Discarded is how many of Rejected, at its end, are tuples that an earlier version took and this one cannot read.
	Discarded int

	// FirstID and AcceptedAt are set by the append.
	FirstID    store.BatchID
	AcceptedAt time.Time
	// FanOutLimit is the --max-fan-out of the server that appended the entry, or 0 if the log does not say.
	FanOutLimit int64
	// storedSize is what the entry adds to the backlog.
	storedSize int64
	// Unreadable stands in for the content if the log could not be decoded, up to batch unreadableThrough.
	Unreadable        error
	unreadableThrough store.BatchID
	// ends is the record, without its Data, if the entry was read from the log and is the last in it.
	ends *store.Record
}

// Deletion is the content of a KindDelete, stored as JSON.
type Deletion struct {
	State string              `json:"state"`
	Equal map[string][]string `json:"equal,omitempty"`
	Where string              `json:"where,omitempty"`
}

// JSON returns the deletion as it is stored.
func (d Deletion) JSON() []byte {
	text, _ := json.Marshal(d) // strings always marshal
	return text
}

func (e *Entry) batches() int64 { return int64(engine.CountBatches(e.Sources, e.BatchSize)) }

// LastID returns the last of the entry's batches.
func (e *Entry) LastID() store.BatchID {
	return max(e.FirstID+store.BatchID(e.batches())-1, e.unreadableThrough)
}

// PositionAfter returns the position that follows one of the entry's batches, which has this many tuples.
func (e *Entry) PositionAfter(p store.Position, tuples int64) store.Position {
	p.BatchID, p.Tuples = p.BatchID+1, p.Tuples+tuples
	if !e.AcceptedAt.IsZero() {
		p.AcceptedAt = e.AcceptedAt
	}
	switch {
	case p.BatchID < e.LastID():
	case e.ends != nil:
		p.Tuples, p.Bytes = e.ends.Tuples, e.ends.Bytes // These count unreadable batches too.
	default:
		p.Bytes += e.storedSize
	}
	return p
}

// Batch returns one of the entry's batches. Each has the next BatchSize tuples of every source, and the last also has the
// rejected tuples and the watermark. An entry that is no push is one batch.
func (e *Entry) Batch(id store.BatchID) *engine.Batch {
	batch := &engine.Batch{ID: id, Now: e.AcceptedAt.UnixMicro(), Sources: engine.CutBatch(e.Sources, e.BatchSize, int(id-e.FirstID))}
	batch.FanOutLimit, batch.Partitions = e.FanOutLimit, e.Partitions
	if id == e.LastID() {
		batch.Rejected, batch.Watermark, batch.Tick = e.Rejected, e.Watermark, e.Kind == KindTick
		batch.Uptime = e.Uptime
	} else {
		batch.Partitions = e.Partitions.Unfinished()
	}
	if e.Kind == KindSetBack {
		batch.Tick, batch.Uptime, batch.SetBackTo = true, engine.Uptime{}, new(batch.Now)
	}
	return batch
}

// CountTuples counts those of the entry, or of one of its batches, which has these tables.
func (e *Entry) CountTuples(sources []*column.Table) int64 {
	if e.IsStaged() {
		return e.Load.Tuples
	}
	return int64(CountTuples(sources)) + e.Tables.StagedRows()
}

// CountTuples adds up the rows of tables, of which some may be nil.
func CountTuples(sources []*column.Table) (tuples int) {
	for _, table := range sources {
		if table != nil {
			tuples += table.Len
		}
	}
	return tuples
}

func (e *Entry) memorySize() int64 {
	const vectorOverhead = 256
	size := 0
	for _, table := range e.Sources {
		if table != nil {
			size += table.Size() + vectorOverhead*len(table.Cols)
		}
	}
	for _, letter := range e.Rejected {
		size += len(letter.Error) + len(letter.Tuple)
	}
	for _, letter := range e.Retried {
		size += LetterSize(letter)
	}
	return int64(size)
}

// release ends the use of the entry's tables.
func (e *Entry) release() {
	if e.Pooled != nil {
		e.Pooled.Release()
	}
}
