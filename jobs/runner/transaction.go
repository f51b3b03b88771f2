package runner

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/jobs/log"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/store"
)

// transaction is the commit in pieces that each batch is offered, and that it opens only if it outgrows memory. It then
// covers the pending batches too, and is committed as soon as the batch has run. So nothing is ever in flight beside it.
//
// It is an engine.Transaction. While the batch runs, the engine's goroutines call it and the owner stands still, so it
// reads the owner's fields and changes none of them.
type transaction struct {
	owner *owner
	// to is the position after the batch.
	to store.Position

	opening sync.Once
	// failure is why it could not be opened. If that was not tried or has failed, commit and StateReader are nil.
	failure error
	commit  *store.OpenCommit
	engine.StateReader
	openedAt time.Time

	// The store keeps the transaction open on a goroutine of its own, until that is given the commit's work or is
	// cancelled. ended is closed once it has returned, with this outcome.
	work    chan store.Work
	cancel  context.CancelFunc
	ended   chan struct{}
	outcome error

	mutex   sync.Mutex
	written writtenPieces
}

// writtenPieces is what the pieces of a commit add to its counts.
type writtenPieces struct {
	rows, bytes int
	// chunks have been written, and have no data here. chunkBytes is how much they had.
	chunks     []engine.FeedChunk
	chunkBytes int
	// unwritten has a rebuild's dead letters, which can be sorted into new and repeated ones only all together.
	unwritten      []engine.FeedChunk
	unwrittenBytes int
}

func (t *transaction) isOpen() bool { return t.commit != nil }

// use opens the transaction if need be, and calls the store under a timeout. The watchdog leaves that time out of the
// batch's: a job must not fail because Postgres is slow, or because other jobs have all the turns.
func (t *transaction) use(ctx context.Context, extra time.Duration, call func(context.Context) error) error {
	t.owner.waits.Add(1)
	defer t.owner.waits.Add(-1)
	if err := t.ensureOpen(ctx); err != nil {
		return err
	}
	// Partitions queue here and not in the store, where their timeouts would be running.
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.owner.timeouts.call(ctx, extra, call)
}

func (t *transaction) ensureOpen(ctx context.Context) error {
	t.opening.Do(func() { t.failure = t.open(ctx) })
	return t.failure
}

// open waits for the commit in flight and for a turn, and takes the fence.
func (t *transaction) open(ctx context.Context) error {
	o := t.owner
	if o.commitOutcome != nil {
		outcome := <-o.commitOutcome
		o.commitOutcome <- outcome // The owner takes it in once the batch has run.
		if outcome != nil {
			return outcome
		}
	}
	select {
	case o.runner.openCommitTurns <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	store.Reach("commit.before")
	advance := store.Advance{Claim: o.claim, From: o.committing.BatchID, To: t.to, Work: store.Work{Tuples: t.to.Tuples - o.committing.Tuples}}
	opened := make(chan *store.OpenCommit, 1)
	t.work, t.ended, t.openedAt = make(chan store.Work, 1), make(chan struct{}), time.Now()
	ctx, t.cancel = context.WithCancel(ctx)
	go func() {
		defer close(t.ended)
		defer func() { <-o.runner.openCommitTurns }()
		t.outcome = o.store.CommitInPieces(ctx, advance, func(commit *store.OpenCommit) (store.Work, error) {
			opened <- commit
			select {
			case work := <-t.work:
				return work, nil
			case <-ctx.Done():
				return store.Work{}, ctx.Err()
			}
		})
	}()
	return o.timeouts.call(ctx, 0, func(ctx context.Context) error {
		select {
		case t.commit = <-opened:
			t.StateReader = o.job.StateReader(t.commit.Reader())
			return nil
		case <-t.ended:
			return t.outcome
		case <-ctx.Done():
			return ctx.Err()
		}
	})
}

// close rolls the transaction back, unless it has been committed or was never opened.
func (t *transaction) close() {
	if t.cancel != nil {
		t.cancel()
		<-t.ended
	}
}

// Write implements engine.Transaction. It writes one piece, and keeps what the commit must count of it.
func (t *transaction) Write(ctx context.Context, states []engine.StateChanges, chunks []engine.FeedChunk) error {
	o := t.owner
	var piece store.Part
	rows, bytes := 0, 0
	for _, changes := range states {
		piece.States = append(piece.States, registry.StoredChanges(o.job.Tables, changes))
		moreRows, moreBytes := changes.Size()
		rows, bytes = rows+moreRows, bytes+moreBytes
	}
	for _, chunk := range chunks {
		bytes += len(chunk.Data)
	}
	return t.use(ctx, slowestWrite(rows, bytes), func(ctx context.Context) error {
		t.written.rows, t.written.bytes = t.written.rows+rows, t.written.bytes+bytes
		if o.job.Replaces != nil {
			return cmp.Or(t.keepDeadLetters(chunks), t.commit.Write(ctx, piece))
		}
		for _, chunk := range chunks {
			piece.Chunks = append(piece.Chunks, registry.StoredChunk(chunk))
			t.written.chunkBytes += len(chunk.Data)
			chunk.Data = nil
			t.written.chunks = append(t.written.chunks, chunk)
		}
		return t.commit.Write(ctx, piece)
	})
}

// keepDeadLetters takes the chunks of a rebuild, which writes no outputs.
func (t *transaction) keepDeadLetters(chunks []engine.FeedChunk) error {
	for _, chunk := range chunks {
		if chunk.Feed == engine.DeadLetterFeed {
			t.written.unwritten = append(t.written.unwritten, chunk)
			t.written.unwrittenBytes += len(chunk.Data)
		}
	}
	if most := t.owner.runner.config.MaxBatchMemory; int64(t.written.unwrittenBytes) > most {
		return errorInBatch(t.to.BatchID, fmt.Errorf("batch %d has more than %d MiB of dead letters (--max-batch-memory), "+
			"which a rebuild must compare with the old ones in memory; fix the topology, or raise the limit", t.to.BatchID, most>>20))
	}
	return nil
}

// Spill implements engine.Transaction.
func (t *transaction) Spill(ctx context.Context, data []byte) (block int64, err error) {
	err = t.use(ctx, log.TransferTime(len(data)), func(ctx context.Context) (err error) {
		block, err = t.commit.Spill(ctx, data)
		return err
	})
	return block, err
}

// ReadSpilled implements engine.Transaction.
func (t *transaction) ReadSpilled(ctx context.Context, block int64) (data []byte, err error) {
	err = t.use(ctx, 0, func(ctx context.Context) (err error) {
		data, err = t.commit.ReadSpilled(ctx, block)
		return err
	})
	return data, err
}

// finish writes the last piece, and commits. last, unless nil, comes between the two.
func (t *transaction) finish(ctx context.Context, changes *takenChanges, last func(context.Context, *store.OpenCommit) error) error {
	o, extra := t.owner, changes.slowestWrite
	if last != nil {
		extra += o.runner.config.MaxBatchTime
	}
	return o.timeouts.write(ctx, extra, func(ctx context.Context) error {
		if err := o.keepNewFailures(ctx, changes); err != nil {
			return err
		}
		if err := t.commit.Write(ctx, changes.Part); err != nil {
			return err
		}
		if last != nil {
			if err := last(ctx, t.commit); err != nil {
				return err
			}
		}
		t.work <- changes.advance.Work
		select {
		case <-t.ended:
			return t.outcome
		case <-ctx.Done():
			return ctx.Err()
		}
	})
}
