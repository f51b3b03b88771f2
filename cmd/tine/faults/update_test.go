package faults

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tine-stream/tine/api/wire"
)

// nextVersion returns a PUT that moves the journal's columns, and changes nothing that the checker looks at.
func (l *ledger) nextVersion(options string) (put request, version int) {
	var now wire.Topology
	l.mustSucceed(request{path: l.path("")}, &now)
	l.mutex.Lock()
	l.Rebuilt = l.Rebuilt || strings.Contains(options, "rebuild")
	l.mutex.Unlock()
	const values = "values: {first:"
	document := strings.Replace(l.document(), values, fmt.Sprintf("values: {extra: avg(line + %d), first:", now.Version), 1)
	return request{method: http.MethodPut, path: l.path(options), body: document}, now.Version + 1
}

func (l *ledger) awaitVersion(version int) { l.awaitVersionOf(l.path(""), version) }

func (c *cluster) awaitVersionOf(path string, version int) {
	c.await(fmt.Sprint("version ", version), func() bool {
		var now wire.Topology
		if c.send(c.anyNode(), request{path: path}, &now).ok() && now.Job.Rebuild != nil && now.Job.Rebuild.Error != nil {
			c.t.Fatalf("the rebuild of %s has failed: %s", path, *now.Job.Rebuild.Error)
		}
		return now.Version == version
	})
}

// killChanging has a node die at a point of a change to the job with outputs. Only a rebuild goes on by itself.
func killChanging(point, options string) fault {
	return fault{"kill at " + point + " " + options, func(c *cluster) {
		n, l := pick(c.dice, c.nodes...), c.ledgers[0]
		c.runAlone(n, "TINE_FAULT="+point+":kill:1")
		put, version := l.nextVersion(options)
		answered := c.send(n, put, nil).ok()
		c.await("the server to die", n.server.Load().Exited)
		c.startStoppedNodes()
		if !answered && !strings.Contains(options, "rebuild") {
			l.awaitVersion(version - 1)
			l.advance()
			l.mustSucceed(put, nil)
		}
		l.awaitVersion(version)
	}}
}

func change(options string) fault {
	return fault{"put " + options, func(c *cluster) {
		for _, l := range c.ledgers {
			put, version := l.nextVersion(options)
			l.mustSucceed(put, nil)
			l.awaitVersion(version)
		}
	}}
}

const update, rebuild = "?discard=true", "?rebuild=true"

var (
	updateFaults  = []fault{change(update), killChanging("update.written", update)}
	rebuildFaults = []fault{change(rebuild), killChanging("rebuild.held", rebuild), killChanging("update.written", rebuild)}
)

// forRebuilds has the settings under which a job can be rebuilt. Without them the log is swept all the time, and a
// server may have too little memory to catch up with the pushes.
var forRebuilds = []string{"TINE_MAX_RETAINED_BATCHES=1GiB", "TINE_MEMORY=64MiB"}

func TestUpdates(t *testing.T) {
	s := newSetup(buildWithPoints(t))
	s.env = forRebuilds
	s.runOnce(t, slices.Concat(rebuildFaults[:1], updateFaults[:1], rebuildFaults[1:], updateFaults[1:])...)
}
