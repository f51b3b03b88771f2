package jobs

import (
	"time"

	"github.com/tine-stream/tine/jobs/clock"
	"github.com/tine-stream/tine/jobs/janitor"
)

const (
	pollInterval = 250 * time.Millisecond
)

// startMonitors starts the duties that all jobs share, so that an idle job costs nothing of its own.
func (m *Manager) startMonitors() {
	m.runner.Start()
	m.member.Start(m.group)
	clock.Start(clock.Config{Store: m.store, Group: m.group, Jobs: m.jobs, MaxBacklog: m.config.MaxBacklog})
	m.Loads.Start()
	janitor.Start(m.group, janitor.Config{
		Store: m.store, Jobs: m.jobs, MaxRetainedBatches: m.config.MaxRetainedBatches, MaxRetainedOutputs: m.config.MaxRetainedOutputs,
	})
}
