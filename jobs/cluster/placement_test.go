package cluster

import (
	"fmt"
	"testing"
	"time"

	"github.com/tine-stream/tine/store"
)

func TestPlacement(t *testing.T) {
	old := func(id store.NodeID, declined ...store.JobID) store.Member {
		return store.Member{ID: id, Age: time.Hour, Declined: declined}
	}
	for name, c := range map[string]struct {
		members []store.Member
		owners  []store.NodeID // of jobs 0, 1, ...
		want    string         // what server 1 claims, spares, and claims a while later
	}{
		"alone":                       {[]store.Member{old(1)}, []store.NodeID{0, 1, 0}, "[0 2] [] [0 2]"},
		"orphans are shared":          {[]store.Member{old(1), old(2)}, []store.NodeID{1, 0, 0, 0}, "[2] [] [1 2 3]"},
		"even enough":                 {[]store.Member{old(1), old(2)}, []store.NodeID{1, 1, 2}, "[] [] []"},
		"uneven":                      {[]store.Member{old(1), old(2)}, []store.NodeID{1, 1}, "[] [0 1] []"},
		"a newcomer waits":            {[]store.Member{old(1), {ID: 2}}, []store.NodeID{1, 1}, "[] [] []"},
		"not to one that declines":    {[]store.Member{old(1), old(2, 0, 2)}, []store.NodeID{1, 1, 1}, "[] [1] []"},
		"nor when it is an orphan":    {[]store.Member{old(1), old(2, 1)}, []store.NodeID{1, 0}, "[1] [] [1]"},
		"what none can run is passed": {[]store.Member{old(1, 2), old(2, 2)}, []store.NodeID{1, 1, 0}, "[] [0 1] []"},
	} {
		var statuses []store.Status
		for id, owner := range c.owners {
			statuses = append(statuses, store.Status{ID: store.JobID(id), Owner: owner})
		}
		ids := func(statuses []store.Status) (ids []store.JobID) {
			for _, status := range statuses {
				ids = append(ids, status.ID)
			}
			return ids
		}
		p, now := placement{self: 1}, time.Now()
		claim, spare := p.decide(now, c.members, statuses)
		later, _ := p.decide(now.Add(orphanGrace), c.members, statuses)
		if got := fmt.Sprint(ids(claim), ids(spare), ids(later)); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
