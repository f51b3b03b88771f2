package janitor

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/tine-stream/tine/engine/memory"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/store"
)

const (
	sweepInterval = 500 * time.Millisecond
	// sweepPause comes between two slices of one job, and sweepRound is the most time spent between two rests.
	sweepPause = 10 * time.Millisecond
	sweepRound = time.Second
	// A job is swept each time that an eighth of its shortestLife has passed, within these bounds, and each time that it has
	// added a sixteenth of a cap.
	minSweepPeriod = time.Second
	maxSweepPeriod = 5 * time.Minute
	// minVacuumBytes is the least that is worth a vacuum.
	minVacuumBytes = 1 << 20
	// warningInterval comes between two warnings that a job which retains forever is past the same limits.
	warningInterval = time.Hour
)

// sweepState is how far the sweeps of one job have come.
type sweepState struct {
	due time.Time
	// failure is that of the last sweep, or nil.
	failure error
	// removed counts the bytes since the last vacuum.
	removed int64
	// members has the key that the sweep of each table of members has come to.
	members map[string][]byte
	// warnedAt is when the job was last said to be past its limits, and warnedOf which those were.
	warnedAt time.Time
	warnedOf []string
}

// sweep removes one slice of each kind of old data from each job that is due, in no fixed order, so that none waits long.
// A job is swept by its owner's server, and one that is paused or has failed by every server.
// Its error has every job whose last sweep failed, whether or not that was due in this round.
func (n *janitor) sweep(ctx context.Context) (rest time.Duration, err error) {
	rest, start := sweepInterval, time.Now()
	sweeps := map[*registry.Job]*sweepState{}
	for _, j := range n.Jobs.ByName() {
		if j.Unusable != nil || !j.OwnedHere() && !j.IsHalted() {
			continue
		}
		period, c := min(max(shortestLife(j.Plan)/8, minSweepPeriod), maxSweepPeriod), n.sweeps[j]
		if c == nil {
			c = &sweepState{due: start.Add(rand.N(period)), members: map[string][]byte{}}
		}
		sweeps[j] = c
		grown := j.Local.Unswept.Load() > min(n.MaxRetainedBatches, n.MaxRetainedOutputs)/16
		if !grown && start.Before(c.due) || time.Since(start) > sweepRound {
			continue
		}
		j.Local.Unswept.Store(0)
		more, sweepErr := n.sweepJob(ctx, j, c)
		c.due, c.failure = start.Add(period), nil
		switch {
		case sweepErr != nil && !errors.Is(sweepErr, store.ErrNoJob):
			// The pause counts from now, so that a job which takes long to fail still leaves the next rounds to the others.
			c.due, c.failure = time.Now().Add(min(period, cleanUpInterval)), fmt.Errorf("topology %s: %w", j.Name, sweepErr)
		case more:
			c.due, rest = start, sweepPause
		}
	}
	n.sweeps = sweeps
	for _, j := range n.Jobs.ByID() {
		if c := sweeps[j]; c != nil && c.failure != nil {
			err = errors.Join(err, c.failure)
		}
	}
	return rest, err
}

// sweepJob removes one slice of each kind, and reports whether there is more. A kind that fails holds up no other.
func (n *janitor) sweepJob(ctx context.Context, j *registry.Job, c *sweepState) (more bool, err error) {
	count := func(swept store.Swept, sweepErr error) {
		c.removed, more, err = c.removed+swept.Bytes, more || swept.Full(), errors.Join(err, sweepErr)
	}
	unmeasured, feedsErr := n.sweepFeeds(ctx, j, count)
	if retain, forever := j.Retain(); forever {
		err = errors.Join(err, warnOfLimits(ctx, j, c))
	} else {
		count(n.Store.SweepLog(ctx, j.ID, store.Retention{Age: retain, Bytes: n.MaxRetainedBatches}))
	}
	err = errors.Join(err, n.Store.ReleaseStages(ctx, j.ID))
	count(n.Store.SweepKeys(ctx, j.ID))
	moreRows, rowsErr := n.sweepStates(ctx, j, c)
	more, err = more || unmeasured || moreRows, errors.Join(err, feedsErr, rowsErr)
	if err != nil || c.removed < minVacuumBytes {
		return more, err
	}
	vacuumed, err := n.Store.Vacuum(ctx, j.ID, c.removed)
	if vacuumed {
		c.removed = 0
	}
	return more, err
}

// warnOfLimits logs that a job which retains forever has more than sweeps would leave to any other.
func warnOfLimits(ctx context.Context, j *registry.Job, c *sweepState) error {
	r, err := j.Retained(ctx)
	if r == nil || len(r.PastLimits) == 0 || slices.Equal(r.PastLimits, c.warnedOf) && time.Since(c.warnedAt) < warningInterval {
		return err
	}
	c.warnedAt, c.warnedOf = time.Now(), r.PastLimits
	j.Logger.Warn("the job is past a limit on what is retained, and nothing is removed because it has retain: forever; see that Postgres has room, and raise the limit",
		"limits", strings.Join(r.PastLimits, " "), "batches_bytes", r.BatchesBytes, "outputs_bytes", r.OutputsBytes)
	return nil
}

// sweepFeeds measures the job's feeds, and gives count the outcome of a sweep of each. It reports whether there is more to measure.
func (n *janitor) sweepFeeds(ctx context.Context, j *registry.Job, count func(store.Swept, error)) (more bool, err error) {
	feeds, err := n.Store.Feeds(ctx, j.ID) // An earlier version may have had other outputs.
	if err != nil {
		return false, err
	}
	feeds = slices.Compact(slices.Sorted(slices.Values(append(feeds, j.Feeds()...))))
	sizes := make([]int64, len(feeds))
	for i, feed := range feeds {
		unmeasured, size, err := n.Store.MeasureFeed(ctx, j.ID, feed)
		if err != nil {
			return false, err
		}
		sizes[i], more = size, more || unmeasured
	}
	// The feeds share their cap as caches do, so a flood of dead letters does not empty a quiet output.
	retain, forever := j.Retain()
	keep := store.Retention{Age: retain, Bytes: memory.FairShare(slices.Clone(sizes), n.MaxRetainedOutputs)}
	for i, feed := range feeds {
		if sizes[i] > 0 && !forever {
			count(n.Store.SweepFeed(ctx, j.ID, feed, keep))
		}
	}
	return more, nil
}
