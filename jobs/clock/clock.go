// Package clock records the facts about time that a job's results depend on and that no push tells: when Postgres's clock
// was set back, and when the job could not take pushes. The engine has no clock, and learns both from the log.
package clock

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tine-stream/tine/jobs/background"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/store"
)

const clockInterval = time.Second

// Config is what the duties work with.
type Config struct {
	Store *store.Store
	Group *background.Group
	Jobs  *registry.Registry
	// MaxBacklog is as in log.Config. A job that refuses pushes for its backlog does not count as up.
	MaxBacklog int64
}

// Start starts the duties, which run until the group stops.
func Start(config Config) {
	config.Group.Repeat("follow the clock", func(ctx context.Context) (time.Duration, error) { return followClock(ctx, config) })
	config.Group.Repeat("record uptime", (&uptimeRecorder{config: config}).record)
}

// followClock sets a job's time back when Postgres's clock has been ahead and is corrected. A push would do so too, so
// this is for the jobs that get none.
//
// A job's time is that of its last batch, so it goes back by an entry of its own in the log. Running that entry brings
// back all that the job keeps with a time from the future: watermarks, open windows, and the expiry of rows.
func followClock(ctx context.Context, config Config) (time.Duration, error) {
	ahead, err := config.Store.ReadClock(ctx)
	if len(ahead) == 0 {
		return clockInterval, err
	}
	for _, j := range config.Jobs.ByName() {
		if slices.Contains(ahead, j.ID) {
			if jobErr := j.Log.AppendSetBack(ctx); jobErr != nil && !errors.Is(jobErr, store.ErrNoJob) {
				err = errors.Join(err, fmt.Errorf("topology %s: %w", j.Name, jobErr))
			}
		}
	}
	return clockInterval, err
}
