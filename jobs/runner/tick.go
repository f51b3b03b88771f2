package runner

import (
	"context"
	"errors"
	"time"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/jobs/clock"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/log"
	"github.com/tine-stream/tine/store"
)

const (
	// longestTickWait lets an owner notice that the database's clock has jumped.
	longestTickWait = time.Second
	// shortestUptimeWait is how long an owner waits for the record of the uptime to reach the present.
	shortestUptimeWait = clock.MinUptimeInterval / 2
)

// ticker is an owner's part in closing windows by the clock. The engine has no clock of its own: when a window is
// due and no push comes, the owner appends a tick, whose time is the database's, and runs it like any other batch.
type ticker struct {
	// due is the engine's NextDue.
	due int64
	// last is the last tick appended.
	last store.BatchID
	// notBefore is when to look again at a window that would be due, had there been no outage.
	notBefore time.Time
}

// untilDue returns how long it is until a time of the database's, or longestTickWait if that is less.
func (o *owner) untilDue(due int64) time.Duration {
	return time.Duration(max(min(due-o.store.Now().UnixMicro(), longestTickWait.Microseconds()), 0)) * time.Microsecond
}

// untilTick returns how long to wait before a window may be due, unless none will be.
func (o *owner) untilTick() (time.Duration, bool) {
	if o.ticker.due == engine.Never {
		return 0, false
	}
	return max(o.untilDue(o.ticker.due), time.Until(o.ticker.notBefore)), true
}

// tick appends a tick if one is needed. While input waits, its batches usually close the window themselves. A tick is
// then needed only if the log's time has passed the window and it is still open, because the pushes go to other sources.
func (o *owner) tick(ctx context.Context, inputWaits bool) (err error) {
	o.ticker.due, err = o.engine.NextDue(ctx)
	if err != nil || o.ticker.due == engine.Never || o.ticker.last > o.processed.BatchID {
		return err
	}
	if wait, _ := o.untilTick(); wait > 0 || inputWaits && o.processed.AcceptedAt.UnixMicro() < o.ticker.due {
		return nil
	}
	e := &log.Entry{Kind: log.KindTick, Uptime: engine.Uptime{}}
	if since := o.engine.SilentSince(); since != engine.Never {
		e.Uptime, err = o.uptimeSince(ctx, since)
		if err != nil {
			return err
		}
		if due := o.engine.NextDueAfter(e.Uptime); due > e.Uptime.End() {
			o.ticker.notBefore = time.Now().Add(shortestUptimeWait)
			if due != engine.Never {
				o.ticker.notBefore = o.ticker.notBefore.Add(o.untilDue(due))
			}
			return nil
		}
	}
	appended, err := o.job.Log.Append(e, store.Key{})
	switch {
	case err == nil:
		o.ticker.last = appended.LastID
		// If the tick came early, the clock has gone back since it was last read.
		if e.AcceptedAt.UnixMicro() < o.ticker.due {
			o.ticker.notBefore = time.Now().Add(longestTickWait)
		}
	case errors.Is(err, joberr.ErrBacklog):
		return nil // Running the backlog makes room.
	}
	return err
}

// uptimeSince returns the job's periods of uptime that reach past a time. The result is never nil.
func (o *owner) uptimeSince(ctx context.Context, since int64) (engine.Uptime, error) {
	uptime := engine.Uptime{}
	err := o.timeouts.call(ctx, 0, func(ctx context.Context) error {
		periods, err := o.store.Uptime(ctx, o.job.ID)
		for _, period := range periods {
			if until := period.Until.UnixMicro(); until >= since {
				uptime = append(uptime, engine.Period{Since: period.Since.UnixMicro(), Until: until})
			}
		}
		return err
	})
	return uptime, err
}
