package cluster

import (
	"slices"
	"time"

	"github.com/tine-stream/tine/store"
)

const (
	// orphanGrace is how long a job waits for the server that should take it, before any other does.
	orphanGrace = time.Second
	// A server is handed jobs once it has lived for settleTime, and by each other server one in each handOverInterval.
	settleTime       = 2 * time.Second
	handOverInterval = 250 * time.Millisecond
)

// placement spreads the jobs over the live servers, by count. There is no leader: each server works out the same from
// the same rows, and does its own part. Where two disagree for a moment, the claim decides.
type placement struct {
	self store.NodeID
	// orphans has the time since which each job has had no owner.
	orphans      map[store.JobID]time.Time
	lastHandOver time.Time
}

// jobCounts counts the jobs of each server.
type jobCounts map[store.NodeID]int

// lightest returns the member with the fewest jobs, of those that can run this one, or 0.
func (c jobCounts) lightest(members []store.Member, job store.JobID) (server store.NodeID) {
	for _, member := range members {
		if !slices.Contains(member.Declined, job) && (server == 0 || c[member.ID] < c[server]) {
			server = member.ID
		}
	}
	return server
}

// decide returns the jobs that this server should claim, and those of which it should hand over one.
func (p *placement) decide(now time.Time, members []store.Member, statuses []store.Status) (claim, spare []store.Status) {
	counts, orphans := jobCounts{}, map[store.JobID]time.Time{}
	for _, status := range statuses {
		counts[status.Owner]++
	}
	for _, status := range statuses {
		if !status.Orphaned() {
			continue
		}
		since, known := p.orphans[status.ID]
		if !known {
			since = now
		}
		target := counts.lightest(members, status.ID)
		if target == 0 {
			continue
		}
		orphans[status.ID] = since
		counts[target]++
		if target == p.self || now.Sub(since) >= orphanGrace {
			claim = append(claim, status)
		}
	}
	p.orphans = orphans
	if len(orphans) > 0 || now.Sub(p.lastHandOver) < handOverInterval {
		return claim, nil
	}
	settled := slices.DeleteFunc(slices.Clone(members), func(m store.Member) bool { return m.Age < settleTime })
	for _, status := range statuses {
		if target := counts.lightest(settled, status.ID); status.Owner == p.self && target != 0 && counts[p.self] >= counts[target]+2 {
			spare, p.lastHandOver = append(spare, status), now
		}
	}
	return claim, spare
}
