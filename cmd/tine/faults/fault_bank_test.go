package faults

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// TestFollowedTables does each kind of harm once to a job that follows tables. The soak has every point, with both actions.
func TestFollowedTables(t *testing.T) {
	tine := buildWithPoints(t)
	for name, faults := range map[string][]fault{
		"kills": {
			inStream("kill", "append.after"), inStream("kill", "load.appended"), inCopy("kill", "copy.staged", truncateTable),
			inFirstCopy("kill", "copy.begun"), crashSource, crashPostgres, swapPartition, copyWithNoFreeSlot,
		},
		"freezes":  {inCopy("stop", "copy.locked", rewriteTable), inCopy("stop", "copy.announced", dropSlot), inFirstCopy("stop", "copy.announced")},
		"restores": restoreFaults,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSetup(tine)
			s.hasBank = true
			s.runOnce(t, faults...)
		})
	}
}

var crashSource = fault{"crash the source", func(c *cluster) { c.crashAndRecover(c.bank.source) }}

var dropSlot = fault{"drop the slot", func(c *cluster) {
	c.await("the slot to be dropped", c.bank.source.says(`
		SELECT count(*) > 0 FROM (
			SELECT pg_terminate_backend(active_pid, 1000), pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE plugin IS NOT NULL) s`))
}}

// alter runs statements in one transaction, between two transfers.
func (b *bank) alter(statements string) {
	b.must(b.source.execute(`SET ROLE teller; SELECT pg_advisory_xact_lock(1);` + statements))
}

// Each of these moves money from a table whose change sends no rows to one whose change does.
var (
	truncateTable = fault{"truncate a table and fill it again", func(c *cluster) {
		c.bank.alter(`
			CREATE TEMPORARY TABLE kept AS TABLE checking; TRUNCATE checking; INSERT INTO checking SELECT id, branch, balance - 1, moves, terms FROM kept;
			UPDATE savings SET balance = balance + 1`)
	}}
	rewriteTable = fault{"rewrite a table", func(c *cluster) {
		c.bank.alter(`ALTER TABLE checking ALTER balance TYPE bigint USING balance - 1; UPDATE savings SET balance = balance + 1`)
	}}
	swapPartition = fault{"swap a partition", func(c *cluster) {
		c.bank.alter(`
			CREATE TABLE fresh AS SELECT id, balance + 1 AS balance FROM savings_low; ALTER TABLE fresh ALTER id SET NOT NULL, ALTER balance SET NOT NULL;
			DROP TABLE savings_low; ALTER TABLE fresh RENAME TO savings_low; ALTER TABLE savings ATTACH PARTITION savings_low FOR VALUES FROM (0) TO (100);
			UPDATE checking SET balance = balance - 1 WHERE id < 100`)
	}}
)

var copyWithNoFreeSlot = fault{"rewrite a table with no free slot", func(c *cluster) {
	source := c.bank.source
	c.must(source.execute(`
		SELECT pg_create_physical_replication_slot('taken_' || i)
		FROM generate_series(1, current_setting('max_replication_slots')::int - (SELECT count(*) FROM pg_replication_slots)) i`))
	rewriteTable.inject(c)
	c.advance()
	c.must(source.execute(`SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name LIKE 'taken%'`))
}}

// strikeAt has the only server die or freeze at a point that cause leads it to. The others are then started, and a frozen one is
// woken once meanwhile has returned.
func (c *cluster) strikeAt(action, point string, arrival int, cause, meanwhile func()) {
	n := pick(c.dice, c.nodes...)
	for _, each := range c.nodes {
		each.server.Load().Terminate(c.t)
	}
	c.startNode(n, fmt.Sprintf("TINE_FAULT=%s:%s:%d", point, action, arrival))
	server := n.server.Load()
	hasReached := func() bool { return strings.Contains(server.Log(), "fault: "+action+" at "+point) }
	c.await("a node to serve", func() bool { return server.Serving() || hasReached() })
	cause()
	c.await("a server to reach "+point, hasReached)
	if action == "kill" {
		c.await("the server to die", server.Exited)
	} else {
		n.shunned.Store(true)
		defer c.wake(n)
	}
	c.startStoppedNodes()
	meanwhile()
}

func inStream(action, point string) fault {
	return fault{fmt.Sprint(action, " at ", point, " in a stream"), func(c *cluster) {
		c.strikeAt(action, point, 2+c.dice.IntN(8), func() {}, func() { c.awaitTakeover(time.Now()) })
	}}
}

// inCopy strikes the copy that a fault leads to. The table is then truncated, which a frozen server's lock must not hold up for ever.
func inCopy(action, point string, cause fault) fault {
	return fault{fmt.Sprint(cause.name, ", and ", action, " at ", point), func(c *cluster) {
		c.strikeAt(action, point, 1, func() { cause.inject(c) }, func() {
			truncateTable.inject(c)
			c.advance()
		})
	}}
}

// inFirstCopy strikes a new job, and deletes that. Nothing of it may be left in the source, while the server is frozen or after.
func inFirstCopy(action, point string) fault {
	return fault{fmt.Sprint(action, " at ", point, ", and delete the job"), func(c *cluster) {
		b := c.bank
		b.stop()
		b.deleteJob()
		creation := b.creation()
		creation.giveUpAfter = 5 * time.Second // The server may freeze before it has answered.
		var endCreation func()
		c.strikeAt(action, point, 1, func() { endCreation = c.sendMeanwhile(creation) }, func() {
			endCreation()
			b.deleteJob()
		})
		if action == "stop" {
			// Nothing shows that the woken server has done all that it was about to.
			time.Sleep(time.Second)
			b.awaitNothingLeft()
		}
		b.open()
	}}
}

func (b *bank) deleteJob() {
	(&writer{cluster: b.cluster, path: bankPath}).deleteJob()
	b.awaitNothingLeft()
}

func (b *bank) awaitNothingLeft() {
	b.await("the slots, the publication and the sessions to go", b.source.says(`
		SELECT NOT EXISTS (SELECT FROM pg_replication_slots) AND NOT EXISTS (SELECT FROM pg_publication)
		AND NOT EXISTS (SELECT FROM pg_stat_activity WHERE backend_type = 'walsender')`))
}
