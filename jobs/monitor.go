package jobs

import (
	"context"
	"errors"
	"time"

	"github.com/tine-stream/tine/store"
)

const (
	heartbeatInterval = 250 * time.Millisecond
	pollInterval      = 250 * time.Millisecond
	tidyInterval      = 5 * time.Second
	// dutyTimeout gets a duty past a connection that has died without a word.
	dutyTimeout = 10 * time.Second
)

// startMonitors starts the duties that all jobs share, so that an idle job costs nothing of its own.
func (m *Manager) startMonitors() {
	places, view := &placement{self: m.store.Node()}, &store.Overview{}
	m.repeat("poll", func(ctx context.Context) (time.Duration, error) { return pollInterval, m.poll(ctx, view, places) })
	m.repeat("heartbeat", func(ctx context.Context) (time.Duration, error) { return heartbeatInterval, m.heartbeat(ctx) })
	m.repeat("news", m.news.exchange)
	m.repeat("clock", m.followClock)
	m.repeat("uptime", (&uptimeRecorder{manager: m}).record)
	m.repeat("loads", m.loaders.claim)
	m.repeat("watchdog", (&watchdog{manager: m}).look)
	m.repeat("sweep", (&janitor{manager: m}).sweep)
	// Each has a duty of its own, so that one which is slow or failing holds up no other.
	for name, tidy := range map[string]func(context.Context) error{
		"end orphaned transactions": m.store.EndOrphans,
		"drop deleted jobs":         m.store.DropDeleted,
		"drop replaced tables":      m.store.DropReplaced,
		"drop Spark results":        m.store.DropPieces,
		"count old dead letters":    m.countOldDeadLetters,
	} {
		m.repeat(name, func(ctx context.Context) (time.Duration, error) { return tidyInterval, tidy(ctx) })
	}
}

// repeat runs a duty, which says how long to rest, until the node stops. It logs the start and end of an outage, and
// in between each change of its cause, so that one job's lasting failure does not hide another's.
func (m *Manager) repeat(name string, duty func(context.Context) (time.Duration, error)) {
	m.monitors.Go(func() {
		var logged string
		var loggedAt time.Time
		for {
			ctx, cancel := context.WithTimeout(m.running, dutyTimeout)
			rest, err := duty(ctx)
			cancel()
			switch {
			case m.running.Err() != nil:
				return
			case err != nil && (logged == "" || err.Error() != logged && time.Since(loggedAt) >= tidyInterval):
				m.config.Logger.Warn("a background duty is failing", "duty", name, "error", err)
				logged, loggedAt = err.Error(), time.Now()
			case err == nil && logged != "":
				m.config.Logger.Info("a background duty works again", "duty", name)
				logged = ""
			}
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

func (m *Manager) heartbeat(ctx context.Context) error {
	var declined []store.JobID
	for j := range m.eachJob {
		if j.unusable != nil {
			declined = append(declined, j.id)
		}
	}
	return m.store.Heartbeat(ctx, func(p *store.Presence) { p.Declined = declined })
}

// poll brings what this node knows of every job up to date, and takes or hands over jobs.
func (m *Manager) poll(ctx context.Context, view *store.Overview, places *placement) error {
	// Only a job that was known before the query, and is not in its answer, has been deleted.
	unseen := m.knownJobs()
	m.memory.share(unseen)
	changed, err := m.store.Refresh(ctx, view)
	if err != nil {
		return err
	}
	m.news.polled(len(view.Members) > 1, changed)
	for _, status := range view.Statuses {
		j := unseen[status.Name]
		same := j != nil && j.is(status)
		if same {
			delete(unseen, status.Name)
		}
		if same && j.rebuildGeneration() == status.Rebuilding {
			j.observe(status)
		} else if _, _, loadErr := m.load(ctx, status.Name); !errors.Is(loadErr, store.ErrNoJob) {
			err = errors.Join(err, loadErr)
		}
	}
	for _, j := range unseen {
		m.retire(j)
	}
	m.place(places, view.Members, view.Statuses)
	return err
}
