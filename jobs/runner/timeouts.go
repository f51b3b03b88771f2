package runner

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/tine-stream/tine/jobs/log"
)

const (
	baseTimeout  = 5 * time.Second
	maxDoublings = 12
)

func slowestWrite(rows, bytes int) time.Duration {
	return 100*rowCost*time.Duration(rows) + log.TransferTime(bytes)
}

// timeouts keep an owner from waiting for ever on a connection that has died without a word, while its server's
// heartbeat lives on another. They double each time that one runs out, so work that is only slow gets through in the end.
type timeouts struct {
	doublings atomic.Int32
	// switchDoublings are those of a rebuild's switch. That can copy whole tables, so a quick commit says nothing about it.
	switchDoublings atomic.Int32
}

// call runs a call to the store, which may need extra time.
func (t *timeouts) call(ctx context.Context, extra time.Duration, call func(context.Context) error) error {
	return callWithin(ctx, &t.doublings, extra, call)
}

// switchOver is call for the transaction in which a rebuild takes over.
func (t *timeouts) switchOver(ctx context.Context, extra time.Duration, call func(context.Context) error) error {
	return callWithin(ctx, &t.switchDoublings, extra, call)
}

func callWithin(ctx context.Context, counter *atomic.Int32, extra time.Duration, call func(context.Context) error) error {
	doublings := counter.Load()
	ctx, cancel := context.WithTimeout(ctx, (baseTimeout+extra)<<doublings)
	defer cancel()
	err := call(ctx)
	if err != nil && ctx.Err() == context.DeadlineExceeded {
		counter.Store(min(doublings+1, maxDoublings))
	}
	return err
}

// write is call for a commit. One that is on time shows that the usual timeouts will do.
func (t *timeouts) write(ctx context.Context, extra time.Duration, commit func(context.Context) error) error {
	start := time.Now()
	err := t.call(ctx, extra, commit)
	if err == nil && time.Since(start) < baseTimeout+extra {
		t.doublings.Store(0)
	}
	return err
}
