package faults

import (
	"path/filepath"
	"time"
)

func loseAnswerTo(what string, p prey) fault {
	return fault{"lose the answer to " + what, func(c *cluster) {
		transaction := c.catch(p)
		transaction.muted.Store(true)
		transaction.release()
	}}
}

// loseEndOf rolls a transaction back, once a node that answers too early has had the time to do so.
func loseEndOf(what string, p prey) fault {
	return fault{"lose the COMMIT of " + what, func(c *cluster) {
		transaction := c.catch(p)
		transaction.takeLocks()
		time.Sleep(200 * time.Millisecond)
		transaction.end = nil
		transaction.client.Close()
		transaction.release()
		<-transaction.drained
	}}
}

// delayEndOf breaks a node's connection in a transaction, which holds its locks for a while and then commits.
func delayEndOf(what string, p prey) fault {
	return fault{"delay the COMMIT of " + what, func(c *cluster) {
		transaction := c.catch(p)
		transaction.takeLocks()
		transaction.client.Close()
		time.Sleep(c.dice.upTo(time.Second))
		transaction.release()
		<-transaction.drained
	}}
}

// delayAllOf breaks a node's connection, and delivers its transaction once the job has gone on without it.
// The clients are silent then, so that no later commit can paper over what it did before that is read.
func delayAllOf(what string, p prey) fault {
	return fault{"delay all of " + what, func(c *cluster) {
		transaction := c.catch(p)
		transaction.client.Close()
		c.advance()
		c.hush.Lock()
		defer c.hush.Unlock()
		c.advance()
		transaction.release()
		<-transaction.drained
		for _, l := range c.ledgers {
			l.readAll(0)
		}
	}}
}

var crashPostgres = fault{"crash Postgres", func(c *cluster) { c.crashAndRecover(c.postgres) }}

// promoteStandby first cuts the standby off, so that the primary dies with commits that the standby never gets.
var promoteStandby = fault{"promote a synchronous standby", func(c *cluster) {
	primary := c.postgres
	standby, replication := c.startSynchronousStandby()
	c.advance()
	replication.cutAll()
	c.await("a commit to wait for the standby", primary.says(`SELECT count(*) > 0 FROM pg_stat_activity WHERE wait_event = 'SyncRep'`))
	time.Sleep(c.dice.upTo(300 * time.Millisecond))

	// No node may reach the old primary again, nor the standby before it has replayed all that it has.
	c.socket.Store(new(filepath.Join(c.t.TempDir(), "nowhere")))
	c.failOver(primary, standby)
	c.postgres = standby
	c.socket.Store(standby.socket.Load())
}}
