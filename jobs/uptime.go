package jobs

import (
	"context"
	"time"

	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/store"
)

const (
	// A job's uptime is noted ten times in its shortest idle, within these bounds.
	minUptimeInterval = 100 * time.Millisecond
	maxUptimeInterval = time.Second
	// shortestOutage is the least delay between two of a node's notes that is not put down to load.
	shortestOutage = time.Second
)

// uptimeRecorder notes in Postgres that this node takes pushes, for each job that has a window with idle. Whatever keeps
// all nodes from doing so is an outage, without anyone having to see its cause. The owner copies the record into
// its ticks, so the log alone decides which windows they close.
type uptimeRecorder struct {
	manager *Manager
	// noted has the time of each job's last note, if this node has missed none since.
	noted map[store.JobID]time.Time
}

// uptimeInterval returns how often a plan's uptime is to be noted, or 0 if it does not matter.
func uptimeInterval(p *plan.Plan) (interval time.Duration) {
	for _, node := range p.Streams.Nodes {
		if window, ok := node.Op.(*plan.Window); ok && window.Idle > 0 {
			if own := min(max(window.Idle/10, minUptimeInterval), maxUptimeInterval); interval == 0 || own < interval {
				interval = own
			}
		}
	}
	return interval
}

// record is a duty.
func (r *uptimeRecorder) record(ctx context.Context) (rest time.Duration, err error) {
	var due []store.JobID
	var gaps []time.Duration
	now, noted := time.Now(), map[store.JobID]time.Time{}
	rest = pollInterval
	for _, j := range r.manager.jobs.ByName() {
		if j.Unusable != nil {
			continue
		}
		interval := uptimeInterval(j.Plan)
		if interval == 0 || r.manager.IsDraining() || j.Log.FailedSince(now.Add(-shortestOutage)) {
			continue
		}
		rest = min(rest, interval)
		last, unbroken := r.noted[j.ID]
		switch {
		case !unbroken:
			// Only another node can vouch for the time before this, and it would have done so lately.
			due, gaps, last = append(due, j.ID), append(gaps, 2*interval), now
		case now.Sub(last) >= interval:
			due, gaps, last = append(due, j.ID), append(gaps, max(3*interval, shortestOutage)), now
		}
		noted[j.ID] = last
	}
	if len(due) > 0 {
		err = r.manager.store.NoteUptime(ctx, due, gaps, r.manager.config.MaxBacklog)
	}
	if r.noted = noted; err != nil {
		r.noted = nil
	}
	return rest, err
}
