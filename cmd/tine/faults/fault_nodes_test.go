package faults

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"
)

// A fault is done to a cluster under load. It leaves every node started, and Postgres on its way back.
type fault struct {
	name   string
	inject func(*cluster)
}

// points are where a server built with the tag faults can be told to kill or stop itself.
var points = []string{
	"append.before", "append.locked", "append.after", "claim.after",
	"commit.before", "commit.fenced", "commit.piece", "commit.written", "commit.after", "sweep.after",
}

func killsAtPoints() (faults []fault) {
	for _, point := range points {
		faults = append(faults, killAt(point))
	}
	return faults
}

func killAt(point string) fault {
	return fault{"kill at " + point, func(c *cluster) {
		n := c.reach(point, "kill")
		c.await("the server to die", n.server.Load().Exited)
		c.startStoppedNodes()
	}}
}

// reach returns a node that has just taken an action at a point. To be sure that it owns jobs, it may stop the others.
func (c *cluster) reach(point, action string) *node {
	n, arrival := pick(c.dice, c.nodes...), 1+c.dice.IntN(8)
	if point == "claim.after" || point == "sweep.after" {
		arrival = 1
	}
	n.server.Load().Terminate(c.t)
	env := []string{fmt.Sprintf("TINE_FAULT=%s:%s:%d", point, action, arrival)}
	if point == "commit.piece" {
		env = append(env, "TINE_MEMORY=32KiB") // Only a batch that outgrows memory is written in pieces.
	}
	c.startNode(n, env...)
	for _, other := range c.nodes {
		if other != n && !strings.HasPrefix(point, "append.") {
			other.server.Load().Terminate(c.t)
		}
	}
	c.await("a server to reach "+point, func() bool { return strings.Contains(n.server.Load().Log(), "fault: "+action+" at "+point) })
	return n
}

// restartEach restarts the nodes one at a time, with these settings.
func (c *cluster) restartEach(settings ...string) {
	for _, n := range c.nodes {
		n.server.Load().Terminate(c.t)
		c.startNode(n, settings...)
		c.awaitNodes()
	}
}

// runAlone stops every node and starts one again with this setting, so that no other can take the work that it is to die in.
func (c *cluster) runAlone(n *node, setting string) {
	for _, each := range c.nodes {
		each.server.Load().Terminate(c.t)
	}
	c.startNode(n, setting)
	c.await("a node to serve", n.server.Load().Serving)
}

func (c *cluster) startStoppedNodes() {
	for _, n := range c.nodes {
		if n.server.Load().Exited() {
			c.startNode(n)
		}
	}
}

// awaitTakeover returns once the other nodes have made every job go on.
func (c *cluster) awaitTakeover(since time.Time) {
	c.advance()
	c.tally.addTakeover(time.Since(since))
}

func (c *cluster) wake(n *node) {
	n.shunned.Store(false)
	n.server.Load().Signal(c.t, syscall.SIGCONT)
}

var killAtRandom = fault{"kill at random", func(c *cluster) {
	time.Sleep(c.dice.upTo(300 * time.Millisecond))
	pick(c.dice, c.nodes...).server.Load().Kill(c.t)
	c.startStoppedNodes()
}}

var terminate = fault{"stop a node by SIGTERM", func(c *cluster) {
	pick(c.dice, c.nodes...).server.Load().Terminate(c.t)
	c.advance()
	c.startStoppedNodes()
}}

// freezeIn stops a node that has sent all of a transaction but its last message, and so holds its locks.
func freezeIn(what string, p prey) fault {
	return fault{"freeze in " + what, func(c *cluster) { c.freeze(c.catch(p)) }}
}

func (c *cluster) freeze(transaction *catch) {
	n := c.nodeOf(transaction)
	n.shunned.Store(true)
	n.server.Load().Signal(c.t, syscall.SIGSTOP)
	transaction.takeLocks()
	frozen := time.Now()
	c.advance() // This one may get in before the locks are taken.
	c.awaitTakeover(frozen)
	transaction.release()
	c.wake(n)
}

func (c *cluster) nodeOf(transaction *catch) *node {
	return c.nodes[slices.IndexFunc(c.nodes, func(n *node) bool { return n.proxy == transaction.proxy })]
}
