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
)

// startMonitors starts the duties that all jobs share, so that an idle job costs nothing of its own.
func (m *Manager) startMonitors() {
	places, view := &placement{self: m.store.Node()}, &store.Overview{}
	m.group.Repeat("poll", func(ctx context.Context) (time.Duration, error) { return pollInterval, m.poll(ctx, view, places) })
	m.group.Repeat("heartbeat", func(ctx context.Context) (time.Duration, error) { return heartbeatInterval, m.heartbeat(ctx) })
	m.group.Repeat("news", m.news.exchange)
	m.group.Repeat("clock", m.followClock)
	m.group.Repeat("uptime", (&uptimeRecorder{manager: m}).record)
	m.group.Repeat("loads", m.loaders.claim)
	m.group.Repeat("watchdog", (&watchdog{manager: m}).look)
	m.group.Repeat("sweep", (&janitor{manager: m}).sweep)
	// Each has a duty of its own, so that one which is slow or failing holds up no other.
	for name, tidy := range map[string]func(context.Context) error{
		"end orphaned transactions": m.store.EndOrphans,
		"drop deleted jobs":         m.store.DropDeleted,
		"drop replaced tables":      m.store.DropReplaced,
		"drop Spark results":        m.store.DropPieces,
		"count old dead letters":    m.countOldDeadLetters,
	} {
		m.group.Repeat(name, func(ctx context.Context) (time.Duration, error) { return tidyInterval, tidy(ctx) })
	}
}

func (m *Manager) heartbeat(ctx context.Context) error {
	var declined []store.JobID
	for j := range m.jobs.All {
		if j.Unusable != nil {
			declined = append(declined, j.ID)
		}
	}
	return m.store.Heartbeat(ctx, func(p *store.Presence) { p.Declined = declined })
}

// poll brings what this node knows of every job up to date, and takes or hands over jobs.
func (m *Manager) poll(ctx context.Context, view *store.Overview, places *placement) error {
	// Only a job that was known before the query, and is not in its answer, has been deleted.
	unseen := m.jobs.ByName()
	m.memory.share(unseen)
	changed, err := m.store.Refresh(ctx, view)
	if err != nil {
		return err
	}
	m.news.polled(len(view.Members) > 1, changed)
	for _, status := range view.Statuses {
		j := unseen[status.Name]
		same := j != nil && j.Is(status)
		if same {
			delete(unseen, status.Name)
		}
		if same && j.RebuildGeneration() == status.Rebuilding {
			j.Observe(status)
		} else if _, _, loadErr := m.jobs.Load(ctx, status.Name); !errors.Is(loadErr, store.ErrNoJob) {
			err = errors.Join(err, loadErr)
		}
	}
	for _, j := range unseen {
		m.jobs.Retire(j)
	}
	m.place(places, view.Members, view.Statuses)
	return err
}
