package clock

import (
	"context"
	"time"

	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/store"
)

const (
	// MinUptimeInterval and maxUptimeInterval bound how often a job's uptime is noted, which is ten times in its shortest idle.
	MinUptimeInterval = 100 * time.Millisecond
	maxUptimeInterval = time.Second
	// ShortestOutage is the least delay between two of a server's notes that is not put down to a busy machine.
	ShortestOutage = time.Second
	// newJobInterval is the longest that a new job goes unnoticed.
	newJobInterval = 250 * time.Millisecond
)

// uptimeRecorder notes in Postgres that this server takes pushes, for each job that has a window with idle. Whatever keeps
// all servers from doing so is an outage, without anyone having to see its cause. The owner copies the record into
// its ticks, so the log alone decides which windows they close.
type uptimeRecorder struct {
	config Config
	// noted has the time of each job's last note, if this server has missed none since.
	noted map[store.JobID]time.Time
}

// uptimeInterval returns how often a plan's uptime is to be noted, or 0 if it does not matter.
func uptimeInterval(p *plan.Plan) (interval time.Duration) {
	for _, node := range p.Streams.Nodes {
		if idle := node.Traits.Idle; idle > 0 {
			if own := min(max(idle/10, MinUptimeInterval), maxUptimeInterval); interval == 0 || own < interval {
				interval = own
			}
		}
	}
	return interval
}

// record notes the uptime of the jobs that are due.
func (r *uptimeRecorder) record(ctx context.Context) (rest time.Duration, err error) {
	var due []store.JobID
	var gaps []time.Duration
	now, noted := time.Now(), map[store.JobID]time.Time{}
	rest = newJobInterval
	for _, j := range r.config.Jobs.ByName() {
		if j.Unusable != nil {
			continue
		}
		interval := uptimeInterval(j.Plan)
		if interval == 0 || r.config.Group.Draining().Err() != nil || j.Log.FailedSince(now.Add(-ShortestOutage)) {
			continue
		}
		if !j.Topics.CaughtUpSince(j.Plan, now.Add(-ShortestOutage)) {
			continue // Records may be waiting in Kafka.
		}
		rest = min(rest, interval)
		if j.Log.CheckSinks(ctx) != nil {
			continue // The input is held up, so its silence must close no window.
		}
		last, unbroken := r.noted[j.ID]
		switch {
		case !unbroken:
			// Only another server can vouch for the time before this, and it would have done so lately.
			due, gaps, last = append(due, j.ID), append(gaps, 2*interval), now
		case now.Sub(last) >= interval:
			due, gaps, last = append(due, j.ID), append(gaps, max(3*interval, ShortestOutage)), now
		}
		noted[j.ID] = last
	}
	if len(due) > 0 {
		err = r.config.Store.RecordUptime(ctx, due, gaps, r.config.MaxBacklog)
	}
	r.noted = noted
	if err != nil {
		r.noted = nil
	}
	return rest, err
}
