package jobs

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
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
)

// janitor removes what jobs no longer retain. A job is swept by its owner's node, and one without an owner by any.
type janitor struct {
	manager *Manager
	chores  map[*registry.Job]*chore
}

type chore struct {
	due time.Time
	// failure is that of the last sweep, or nil.
	failure error
	// removed counts the bytes since the last vacuum.
	removed int64
	// members has the key that the sweep of each table of members has come to.
	members map[string][]byte
}

// sweep is a duty. It takes one slice of each kind from each job that is due, in no fixed order, so none waits long.
// Its error has every job whose last sweep failed, whether or not that was due in this round.
func (n *janitor) sweep(ctx context.Context) (rest time.Duration, err error) {
	rest, start := sweepInterval, time.Now()
	config, chores := &n.manager.config, map[*registry.Job]*chore{}
	for _, j := range n.manager.jobs.ByName() {
		if j.Unusable != nil || !j.OwnedHere() && !j.IsHalted() {
			continue
		}
		period, c := min(max(shortestLife(j.Plan)/8, minSweepPeriod), maxSweepPeriod), n.chores[j]
		if c == nil {
			c = &chore{due: start.Add(rand.N(period)), members: map[string][]byte{}}
		}
		chores[j] = c
		grown := j.Local.Unswept.Load() > min(config.MaxRetainedBatches, config.MaxRetainedOutputs)/16
		if !grown && start.Before(c.due) || time.Since(start) > sweepRound {
			continue
		}
		j.Local.Unswept.Store(0)
		more, sweepErr := n.manager.sweep(ctx, j, c)
		c.due, c.failure = start.Add(period), nil
		switch {
		case sweepErr != nil && !errors.Is(sweepErr, store.ErrNoJob):
			// The pause counts from now, so that a job which takes long to fail still leaves the next rounds to the others.
			c.due, c.failure = time.Now().Add(min(period, tidyInterval)), fmt.Errorf("topology %s: %w", j.Name, sweepErr)
		case more:
			c.due, rest = start, sweepPause
		}
	}
	n.chores = chores
	for _, j := range n.manager.jobs.ByID() {
		if c := chores[j]; c != nil && c.failure != nil {
			err = errors.Join(err, c.failure)
		}
	}
	return rest, err
}

// sweep removes one slice of each kind, and reports whether there is more. A kind that fails holds up no other.
func (m *Manager) sweep(ctx context.Context, j *registry.Job, c *chore) (more bool, err error) {
	count := func(swept store.Swept, sweepErr error) {
		c.removed, more, err = c.removed+swept.Bytes, more || swept.Full(), errors.Join(err, sweepErr)
	}
	unmeasured, feedsErr := m.sweepFeeds(ctx, j, count)
	count(m.store.SweepLog(ctx, j.ID, store.Retention{Age: j.Plan.Retain, Bytes: m.config.MaxRetainedBatches}))
	count(m.store.SweepKeys(ctx, j.ID))
	moreRows, rowsErr := m.sweepStates(ctx, j, c)
	more, err = more || unmeasured || moreRows, errors.Join(err, feedsErr, rowsErr)
	if err == nil && c.removed >= minVacuumBytes {
		var vacuumed bool
		if vacuumed, err = m.store.Vacuum(ctx, j.ID, c.removed); vacuumed {
			c.removed = 0
		}
	}
	return more, err
}

// sweepFeeds measures the job's feeds, and gives count the outcome of a sweep of each. It reports whether there is more to measure.
func (m *Manager) sweepFeeds(ctx context.Context, j *registry.Job, count func(store.Swept, error)) (more bool, err error) {
	feeds, err := m.store.Feeds(ctx, j.ID) // An earlier version may have had other outputs.
	if err != nil {
		return false, err
	}
	feeds = slices.Compact(slices.Sorted(slices.Values(append(feeds, j.Feeds()...))))
	sizes := make([]int64, len(feeds))
	for i, feed := range feeds {
		var unmeasured bool
		if unmeasured, sizes[i], err = m.store.MeasureFeed(ctx, j.ID, feed); err != nil {
			return false, err
		}
		more = more || unmeasured
	}
	// The feeds share their cap as caches do, so a flood of dead letters does not empty a quiet output.
	keep := store.Retention{Age: j.Plan.Retain, Bytes: memory.FairShare(slices.Clone(sizes), m.config.MaxRetainedOutputs)}
	for i, feed := range feeds {
		if sizes[i] > 0 {
			count(m.store.SweepFeed(ctx, j.ID, feed, keep))
		}
	}
	return more, nil
}
