package faults

import (
	"sync"
	"time"
)

// raceKey sends each of a few pushes to every node at once.
var raceKey = fault{"race a key from every node", func(c *cluster) {
	l := pick(c.dice, c.ledgers...)
	for range 10 {
		push := l.newPush(c.dice.entries(5))
		var racers sync.WaitGroup
		for _, n := range c.nodes {
			racers.Go(func() { l.try(n, push, keyed, "") })
		}
		racers.Wait()
	}
}}

var recreateTopology = fault{"delete and recreate a topology", func(c *cluster) { pick(c.dice, c.ledgers...).recreate() }}

var pushHazards = fault{"compute values that Postgres refuses", func(c *cluster) {
	l := pick(c.dice, c.ledgers...)
	for _, h := range c.dice.hazards() {
		l.deliver(l.newHazardousPush(c.dice.entries(3), h), "")
	}
}}

// starveCaches leaves each cache room for a few hundred of a ledger's thousands of accounts.
var starveCaches = fault{"small caches and slow commits", func(c *cluster) {
	c.restartEach("TINE_MEMORY=256KiB", "TINE_FAULT_COMMIT_SEED=0")
	c.hush.Lock()
	defer c.hush.Unlock()
	for size := 250; size <= batchSize; size += 250 {
		c.advance()
		pick(c.dice, c.ledgers...).pushDuringCommit(c.dice.entries(size))
	}
}}

// pushDuringCommit holds up the commit of some entries. Meanwhile it crowds their accounts out of the cache,
// and changes them again: an owner that has let one go will read it from Postgres, which is behind.
func (l *ledger) pushDuringCommit(entries []Entry) {
	caught := l.setTrap(aCommit)
	l.deliver(l.newPush(entries), "")
	commit := caught()
	defer commit.release()
	for range 12 {
		l.deliver(l.newPush(append(l.dice.entries(10), pick(l.dice, entries...), pick(l.dice, entries...))), "")
	}
	time.Sleep(100 * time.Millisecond) // Nothing shows that a batch has run, before it is committed.
}
