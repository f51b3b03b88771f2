package exec

import (
	"context"
	"fmt"
	"iter"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/spill"
)

// Batch is one entry of a job's log. The engine only reads it, and keeps nothing of it once Run returns.
type Batch struct {
	ID column.BatchID
	// Now is when the batch was accepted, in microseconds since 1970.
	Now int64
	// Sources has the tuples of each of the plan's sources, or nil for one that the push did not name.
	// A keyed source's table may have changes instead: see AreChanges.
	Sources []*column.Table
	// Tables says more of those changes that come from tables, by the source's position.
	Tables map[int]*TableChanges
	// Rejected are dead letters that the batch brings with it.
	Rejected []DeadLetter
	// Retry, unless nil, has dead letters that are to run again.
	Retry *Retry
	// Version is that of the topology which runs the batch. The steps note it in their dead letters.
	Version int
	// Watermark, if set, is where the event-time windows of the batch's groups are to be at least, at its end.
	Watermark *int64
	// Partitions is set if the tuples come from a topic.
	Partitions *PartitionMark
	// Tick marks a batch with no sources, which runs only the windows that are due at Now and the steps after them.
	Tick bool
	// Uptime, in a tick, says when pushes could have come. If it is nil, they always could.
	Uptime Uptime
	// SetBackTo, in a tick, says that the clock has gone back from Now to this time, which later batches go on from.
	// The engine's caches must be dropped after such a batch, since windows that have closed can open again.
	SetBackTo *int64
	// FanOutLimit is the most tuples that one tuple may make. If it is 0, as in a query, there is only the whole batch's limit.
	FanOutLimit int64
	// MeasureFanOut is set after ErrMeasureFanOut.
	MeasureFanOut bool
	// Partials, if set, stand for the tuples of a source whose table is empty. They have each key of a step once, and no
	// tuple may reach that step in the same batch.
	Partials iter.Seq2[PartialGroups, error]
	// Amendments, if set, are pulled once the streams have finished.
	Amendments iter.Seq2[Amendment, error]
	// Erasure, if set, is all that the batch does.
	Erasure *Erasure
	// Transaction takes what does not fit in memory. If it is nil, all must fit within Options.MaxHeldBytes.
	Transaction Transaction
}

// Time returns the time that the batch leaves its job at.
func (b *Batch) Time() int64 {
	if b.SetBackTo != nil {
		return *b.SetBackTo
	}
	return b.Now
}

// Transaction is the commit of a batch that may outgrow memory, and of all pending batches before it. Most batches
// never call it. The first call waits until the changes that were last taken are committed, and then opens the
// transaction. It must be safe for concurrent use.
//
// If a batch has called it, the engine has forgotten changes that only the transaction has. So once Run has returned,
// the caller must Take the rest, write that in the same transaction, commit and Confirm, before any other call.
type Transaction interface {
	// Write adds a piece to the commit. A key may be in several pieces, and so may its version for the running batch, of
	// which the last counts.
	Write(ctx context.Context, states []StateChanges, chunks []FeedChunk) error
	// StateReader sees the pieces that have been written.
	StateReader
	spill.Store
}

// StateReader reads committed state. The engine may call it from several goroutines at once, and while a commit
// is in flight: it never asks for a key that it has changed and not seen confirmed, and overrides such keys in a scan.
type StateReader interface {
	// Lookup returns the rows that exist for these stored keys, in any order, with all of the state's columns.
	Lookup(ctx context.Context, state *plan.State, keys *column.Vector) (*column.StateRows, error)
	// Scan yields the state's rows in pages, in any order, stopping after limit rows if that is not 0.
	Scan(ctx context.Context, state *plan.State, limit int, yield func(*column.StateRows) error) error
	// Seek returns the first rows of some ranges of the state, with all of its columns.
	Seek(ctx context.Context, state *plan.State, seek column.Seek) (column.Found, error)
}

// StateChanges has the changed rows, each once, with absolute values.
type StateChanges struct {
	State *plan.State
	// Inserts have no row once the earlier Changes are committed; Updates have one. In a state with a TTL an update's
	// row may have been swept, if it had expired at a committed batch's Now.
	Inserts, Updates *column.StateRows
	// Appends, unless nil, are updates that have only the new elements of the aggregation's Lists. Their rows are never swept.
	Appends *column.StateRows
	// Deletes has stored keys, and is applied first: a key that was removed and made again may be among the inserts too.
	Deletes *column.Vector
	// Versions has rows if the state has a History.
	Versions Versions
	// IndexTimes, unless nil, says that the state has outgrown its cache, and will be sought in the order of these times.
	IndexTimes []int
}

// Size returns how many rows the changes have, versions included, and about how many bytes.
func (c StateChanges) Size() (rows, bytes int) {
	rows, bytes = c.Inserts.Len+c.Updates.Len+c.Deletes.Len(), c.Inserts.Size()+c.Updates.Size()+c.Deletes.Size()
	if c.Appends != nil {
		rows, bytes = rows+c.Appends.Len, bytes+c.Appends.Size()
	}
	if c.Versions.StateRows != nil {
		rows, bytes = rows+c.Versions.Len, bytes+c.Versions.Size()
	}
	return rows, bytes
}

// Versions has a row for each key in each batch that changed it, with that batch's Now, and whether it removed the key.
type Versions struct {
	*column.StateRows
	At   []int64
	Gone []bool
}

// DeadLetterFeed is the FeedChunk.Feed of dead letters. No output can have this name.
const DeadLetterFeed = ""

// FeedChunk is a run of the tuples that one batch added to an output, or to the dead letters.
type FeedChunk struct {
	Feed    string
	BatchID column.BatchID
	// First counts the batch's earlier tuples in this feed.
	First, Count int
	// Codes counts a chunk of dead letters by code.
	Codes map[string]int64
	// Data is read by codec.DecodeChunk.
	Data []byte
}

// StepCounts counts a step's tuples.
type StepCounts struct{ In, Out, Failed int64 }

// StepError stops a job: running the batch again would fail in the same way. In a query it is also a failing
// expression. Any other error of the engine's comes from its StateReader or context.
type StepError struct {
	BatchID column.BatchID
	Step    string
	Cause   string
	// HeldTooMuch says that the cause is Options.MaxHeldBytes.
	HeldTooMuch bool
}

func (e *StepError) Error() string {
	return fmt.Sprintf("batch %d, step %s: %s", e.BatchID, e.Step, e.Cause)
}

// PartialGroups is some of the groups of one persistent_aggregate or of a view's totals, which have no count(distinct).
type PartialGroups struct {
	Step *plan.Node
	// Table has the columns of the step's PartialSchema.
	Table *column.Table
	// Failing, unless 0, stands in place of the Table. Step is then any node of a view, and so many rows have failed in it.
	Failing int64
}
