package jobs

import (
	"context"
	"errors"
	"time"

	"github.com/tine-stream/tine/store"
)

const (
	heartbeatInterval = 250 * time.Millisecond
	// A lone node knows of every append and commit, and polls only for jobs to take over.
	lonePollInterval = 250 * time.Millisecond
	peerPollInterval = 50 * time.Millisecond
	sweepInterval    = 5 * time.Second
	dutyTimeout      = 30 * time.Second
)

// startMonitors starts the duties that all jobs share, so that an idle job costs nothing of its own.
func (m *Manager) startMonitors() {
	m.repeat("poll", func(ctx context.Context) (time.Duration, error) {
		peers, err := m.store.Peers(ctx)
		if err == nil {
			err = m.poll(ctx)
		}
		if peers > 0 {
			return peerPollInterval, err
		}
		return lonePollInterval, err
	})
	m.repeat("heartbeat", func(ctx context.Context) (time.Duration, error) { return heartbeatInterval, m.store.Heartbeat(ctx) })
	m.repeat("sweep", func(ctx context.Context) (time.Duration, error) { return sweepInterval, m.store.DropDeleted(ctx) })
}

// repeat runs a duty, which says how long to rest, until the node stops. It logs the start and end of an outage.
func (m *Manager) repeat(name string, duty func(context.Context) (time.Duration, error)) {
	m.monitors.Go(func() {
		for failing := false; ; {
			ctx, cancel := context.WithTimeout(m.running, dutyTimeout)
			rest, err := duty(ctx)
			cancel()
			switch {
			case m.running.Err() != nil:
				return
			case err != nil && !failing:
				m.config.Logger.Warn("a background duty is failing", "duty", name, "error", err)
			case err == nil && failing:
				m.config.Logger.Info("a background duty works again", "duty", name)
			}
			failing = err != nil
			sleep(m.running, rest)
		}
	})
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

// poll brings what this node knows of every job up to date, and takes over those that have no owner.
func (m *Manager) poll(ctx context.Context) error {
	// Only a job that was known before the query, and is not in its answer, has been deleted.
	unseen := m.knownJobs()
	m.memory.share(unseen)
	statuses, err := m.store.Statuses(ctx)
	if err != nil {
		return err
	}
	for _, status := range statuses {
		if j := unseen[status.Name]; j != nil && j.is(status) {
			delete(unseen, status.Name)
			j.observe(status)
		} else if _, _, loadErr := m.load(ctx, status.Name); !errors.Is(loadErr, store.ErrNoJob) {
			err = errors.Join(err, loadErr)
		}
	}
	for _, j := range unseen {
		m.retire(j)
	}
	return err
}
