package faults

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"
)

// backfillFaults each add a view to a job that has a join, and then change that view, while a client writes to all sources.
// The second arrival at a point of a backfill is usually its last pass, for which the serving version stands still.
var backfillFaults = []fault{
	backfillDuring(inBackfill("kill", "backfill.committed", 1), inBackfill("stop", "backfill.copied", 2)),
	backfillDuring(inBackfill("kill", "rebuild.held", 1), inBackfill("kill", "update.written", 1)),
	backfillDuring(afterPut(killAt("commit.piece")), inBackfill("kill", "backfill.committed", 2)),
}

func TestViews(t *testing.T) {
	s := newSetup(buildWithPoints(t))
	s.env = forRebuilds
	s.runOnce(t, backfillFaults...)
}

// A strike sends the PUT that starts a backfill, and disturbs that. It returns once the version serves.
type strike struct {
	name string
	run  func(s *shop, put request, version int)
}

func backfillDuring(adding, changing strike) fault {
	return fault{fmt.Sprintf("add a view, and %s; change it, and %s", adding.name, changing.name), func(c *cluster) {
		s := newShop(c)
		for _, each := range []strike{adding, changing} {
			s.tax++
			put := request{method: http.MethodPut, path: s.path + "?timeout=0s", body: shopDocument + fmt.Sprintf(reportView, s.tax)}
			s.verify(s.writeDuring(func() {
				s.awaitRequests(7)
				each.run(s, put, 1+s.tax)
				s.awaitRequests(7) // These show whether the view's own tables came through, and not only its rows.
			}))
		}
		s.deleteJob()
	}}
}

func afterPut(f fault) strike {
	return strike{f.name, func(s *shop, put request, version int) {
		s.mustSucceed(put, nil)
		f.inject(s.cluster)
		s.awaitVersionOf(s.path, version)
	}}
}

// inBackfill has the server that runs a backfill die or freeze at a point. One that is frozen is woken after the switch.
func inBackfill(action, point string, arrival int) strike {
	return strike{fmt.Sprint(action, " at ", point, " ", arrival), func(s *shop, put request, version int) {
		n := pick(s.dice, s.nodes...)
		s.runAlone(n, fmt.Sprintf("TINE_FAULT=%s:%s:%d", point, action, arrival))
		server := n.server.Load()
		defer s.sendMeanwhile(put)() // The server may freeze before it has answered.
		s.await("a server to reach "+point, func() bool { return strings.Contains(server.Log(), "fault: "+action+" at "+point) })
		if action == "kill" {
			s.await("the server to die", server.Exited)
		} else {
			n.shunned.Store(true)
			defer s.wake(n)
		}
		s.startStoppedNodes()
		s.awaitVersionOf(s.path, version)
		s.awaitRequests(1)
	}}
}

// sendMeanwhile repeats a request until it succeeds, or until end is called. That waits for the last try to be answered.
func (c *cluster) sendMeanwhile(r request) (end func()) {
	running, stop := context.WithCancel(c.t.Context())
	var client sync.WaitGroup
	client.Go(func() {
		for running.Err() == nil && !c.send(c.anyNode(), r, nil).ok() {
			time.Sleep(pushInterval)
		}
	})
	return func() {
		stop()
		client.Wait()
	}
}
