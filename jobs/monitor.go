package jobs

import (
	"context"
	"time"

	"github.com/tine-stream/tine/jobs/clock"
)

const (
	pollInterval = 250 * time.Millisecond
	tidyInterval = 5 * time.Second
)

// startMonitors starts the duties that all jobs share, so that an idle job costs nothing of its own.
func (m *Manager) startMonitors() {
	m.runner.Start()
	m.member.Start(m.group)
	clock.Start(clock.Config{Store: m.store, Group: m.group, Jobs: m.jobs, MaxBacklog: m.config.MaxBacklog})
	m.Loads.Start()
	m.group.Repeat("sweep", (&janitor{manager: m}).sweep)
	// Each has a duty of its own, so that one which is slow or failing holds up no other.
	for name, tidy := range map[string]func(context.Context) error{
		"end orphaned transactions": m.store.EndOrphans,
		"drop deleted jobs":         m.store.DropDeleted,
		"drop replaced tables":      m.store.DropReplaced,
		"drop staged results":       m.store.DropPartials,
		"count old dead letters":    m.countOldDeadLetters,
	} {
		m.group.Repeat(name, func(ctx context.Context) (time.Duration, error) { return tidyInterval, tidy(ctx) })
	}
}
