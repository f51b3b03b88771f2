package jobs

import (
	"slices"
	"time"

	"github.com/tine-stream/tine/store"
)

const (
	// orphanGrace is how long a job waits for the node that should take it, before any other does.
	orphanGrace = time.Second
	// A node is handed jobs once it has lived for settleTime, and by each other node one in each handOverInterval.
	settleTime       = 2 * time.Second
	handOverInterval = 250 * time.Millisecond
)

// placement spreads the jobs over the live nodes, by count. There is no leader: each node works out the same from
// the same rows, and does its own part. Where two disagree for a moment, the claim decides.
type placement struct {
	self store.NodeID
	// orphans has the time since which each job has had no owner.
	orphans      map[store.JobID]time.Time
	lastHandOver time.Time
}

// loads counts the jobs of each node.
type loads map[store.NodeID]int

// lightest returns the member with the fewest jobs, of those that can run this one, or 0.
func (l loads) lightest(members []store.Member, job store.JobID) (node store.NodeID) {
	for _, member := range members {
		if !slices.Contains(member.Declined, job) && (node == 0 || l[member.ID] < l[node]) {
			node = member.ID
		}
	}
	return node
}

// decide returns the jobs that this node should claim, and those of which it should hand over one.
func (p *placement) decide(now time.Time, members []store.Member, statuses []store.Status) (claim, spare []store.Status) {
	load, orphans := loads{}, map[store.JobID]time.Time{}
	for _, status := range statuses {
		load[status.Owner]++
	}
	for _, status := range statuses {
		if !status.Orphaned() {
			continue
		}
		since, known := p.orphans[status.ID]
		if !known {
			since = now
		}
		heir := load.lightest(members, status.ID)
		if heir == 0 {
			continue
		}
		orphans[status.ID] = since
		if load[heir]++; heir == p.self || now.Sub(since) >= orphanGrace {
			claim = append(claim, status)
		}
	}
	if p.orphans = orphans; len(orphans) > 0 || now.Sub(p.lastHandOver) < handOverInterval {
		return claim, nil
	}
	settled := slices.DeleteFunc(slices.Clone(members), func(m store.Member) bool { return m.Age < settleTime })
	for _, status := range statuses {
		if heir := load.lightest(settled, status.ID); status.Owner == p.self && heir != 0 && load[p.self] >= load[heir]+2 {
			spare, p.lastHandOver = append(spare, status), now
		}
	}
	return claim, spare
}

// place does this node's part. The job that it hands over is the one with the least to load again.
func (m *Manager) place(p *placement, members []store.Member, statuses []store.Status) {
	claim, spare := p.decide(time.Now(), members, statuses)
	for _, status := range claim {
		if j := m.jobs.Cached(status.Name); j != nil && j.Is(status) {
			m.doubt(j) // Its claim may have been ended by a pause that is over already.
			m.adopt(j)
		}
	}
	var cheapest *tenure
	for _, status := range spare {
		j := m.jobs.Cached(status.Name)
		if j == nil {
			continue
		}
		switch t := m.tenureOf(j); {
		case t == nil:
		case t.leaving.Err() != nil:
			return // One is on its way already.
		case cheapest == nil || j.Local.CacheBytes.Load() < cheapest.Local.CacheBytes.Load():
			cheapest = t
		}
	}
	if cheapest != nil {
		cheapest.leaving.End()
	}
}
