//go:build extended

package faults

import (
	"time"
)

// These faults wait out a lease or a timeout, so only the long runs have them.

func freezeAt(point string) fault {
	return fault{"freeze at " + point, func(c *cluster) {
		n := c.reach(point, "stop")
		n.shunned.Store(true)
		frozen := time.Now()
		c.startStoppedNodes()
		c.awaitTakeover(frozen)
		c.wake(n)
	}}
}

var killOwnerForGood = fault{"kill an owner, and leave it down", func(c *cluster) {
	commit := c.catch(aCommit)
	c.nodeOf(commit).server.Load().Kill(c.t)
	commit.release()
	c.awaitTakeover(time.Now())
	c.startStoppedNodes()
}}

var freezeInCopy = fault{"freeze in a COPY", func(c *cluster) {
	c.restartEach("TINE_MEMORY=64MiB") // With less, a batch is written in pieces that are too small for a COPY.
	caught, l := c.setTrap(aCopy), pick(c.dice, c.ledgers...)
	l.deliver(l.newPush(c.dice.newAccounts()), "")
	c.freeze(caught())
}}

// strand breaks a node's connection in a transaction, and Postgres is never told: the locks stay until a node ends it.
func strand(what string, p prey) fault {
	return fault{"strand " + what + " with its locks", func(c *cluster) {
		transaction := c.catch(p)
		transaction.takeLocks()
		transaction.client.Close()
		c.advance()
		c.advance() // The first may have got in before the locks were taken.
		transaction.release()
		<-transaction.drained
	}}
}

func aCopy(sql string) bool { return sql == "COPY" }

// newAccounts is a batch of entries whose rows must all be inserted.
func (d dice) newAccounts() []Entry {
	entries := d.entries(batchSize)
	for i := range entries {
		entries[i].Account = accounts + d.Int64N(allAccounts-accounts)
	}
	return entries
}
