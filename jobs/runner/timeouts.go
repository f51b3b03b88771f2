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
type timeouts struct{ doublings atomic.Int32 }

// call runs a call to the store, which may need extra time.
func (t *timeouts) call(ctx context.Context, extra time.Duration, call func(context.Context) error) error {
	doublings := t.doublings.Load()
	ctx, cancel := context.WithTimeout(ctx, (baseTimeout+extra)<<doublings)
	defer cancel()
	err := call(ctx)
	if err != nil && ctx.Err() == context.DeadlineExceeded {
		t.doublings.Store(min(doublings+1, maxDoublings))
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
