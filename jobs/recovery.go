package jobs

import (
	"context"
	"errors"
	"time"

	"github.com/tine-stream/tine/store"
)

const (
	minRetryDelay = 50 * time.Millisecond
	maxRetryDelay = 2 * time.Second
)

// batchRange is the batches from first to last. The zero value has none.
type batchRange struct{ first, last int64 }

// touches reports whether this batch, or the one before it, is in the range.
func (r batchRange) touches(batchID int64) bool {
	return r.last > 0 && r.first <= batchID && batchID <= r.last+1
}

// batchError is an error that running its batches again would repeat.
type batchError struct {
	batchRange
	cause error
}

func (e *batchError) Error() string { return e.cause.Error() }

func faultIn(batchID int64, cause error) error {
	return &batchError{batchRange{batchID, batchID}, cause}
}

// own runs the job until it is another node's, has failed or is gone, or this node stops.
// There is one way to recover, whatever went wrong: drop all that is in memory, claim the job again, and go on from
// what the database says is committed.
func (j *job) own(ctx context.Context) {
	defer j.tail.setOpen(false)
	defer j.cacheBytes.Store(0)

	var suspects batchRange
	for delay := minRetryDelay; ctx.Err() == nil && j.manager.closing.Err() == nil; {
		j.tail.setOpen(true)
		claim, start, err := j.store.Claim(ctx, j.id, j.generation)
		if errors.Is(err, store.ErrFenced) {
			return
		}
		if err == nil {
			o := newOwner(j, claim, start, suspects)
			err = o.serve(ctx)
			if o.committed.BatchID > start.BatchID {
				delay = minRetryDelay
			}
			if fault, ok := errors.AsType[*batchError](err); ok {
				suspects, err = fault.batchRange, o.failIfIsolated(ctx, fault)
			}
		}
		// After a lost fence, the next claim tells whether the job is still this node's.
		if err != nil && ctx.Err() == nil && !errors.Is(err, store.ErrFenced) {
			j.logger.Warn("the job will start again from its last commit", "error", err)
			j.tail.setOpen(false)
			j.progress.forgetAccepted()
			sleep(j.manager.closing, delay)
			delay = min(2*delay, maxRetryDelay)
		}
	}
}

// failIfIsolated marks the job failed if the fault lies in one batch, and all before it are committed.
func (o *owner) failIfIsolated(ctx context.Context, fault *batchError) error {
	if fault.last != o.committed.BatchID+1 {
		return nil
	}
	if err := o.store.Fail(ctx, o.claim, o.committed.BatchID, fault.Error()); err != nil {
		return err
	}
	o.logger.Error("the job has failed", "error", fault)
	o.progress.fail(fault.Error())
	return nil
}
