package jobs

import (
	"context"
	"errors"
	"time"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/store"
)

// longestTickWait keeps a wait within what a Duration holds, and lets a wrong idea of the database's clock pass.
const longestTickWait = time.Minute

// ticker is an owner's part in closing windows by the clock. The engine has no clock of its own: when a window is
// due and no push comes, the owner appends a tick, whose time is the database's, and runs it like any other batch.
type ticker struct {
	// due is the engine's NextDue, and last the id of the last tick appended.
	due, last int64
	// skew is how far the database's clock was ahead of this node's at that tick.
	skew time.Duration
}

// untilTick returns how long it is until a window is due, unless none will be.
func (t *ticker) untilTick() (time.Duration, bool) {
	wait := min(t.due-time.Now().Add(t.skew).UnixMicro(), longestTickWait.Microseconds())
	return time.Duration(wait) * time.Microsecond, t.due != engine.Never
}

// tick appends a tick if one is needed. While input waits, that is only once the log's own time has passed a window
// by: its batch group gets no pushes, but another does.
func (o *owner) tick(ctx context.Context, inputWaits bool) (err error) {
	if o.ticker.due, err = o.engine.NextDue(ctx); err != nil || o.ticker.due == engine.Never || o.ticker.last > o.processed.BatchID {
		return err
	}
	if wait, _ := o.ticker.untilTick(); wait > 0 || inputWaits && o.processed.AcceptedAt.UnixMicro() < o.ticker.due {
		return nil
	}
	e := &entry{kind: tickEntry}
	receipt, err := o.append(e, store.Key{}, answer{})
	switch {
	case err == nil:
		o.ticker.last, o.ticker.skew = receipt.BatchID, time.Until(e.acceptedAt)
	case errors.Is(err, ErrBacklog):
		return nil // Running the backlog makes room.
	}
	return err
}
