package faults

import (
	"context"
	"fmt"
	"os"

	"github.com/jackc/pgx/v5"
)

// restoreFaults each take one of a bank's databases back in time. The job has by then taken transfers that the backup lacks.
var restoreFaults = []fault{
	restoreSource("transfers", `UPDATE checking SET balance = balance - 1 WHERE id = 1; UPDATE savings SET balance = balance + 1 WHERE id = 1`),
	restoreSource("other writes", ``, dropSlot),
	promoteSourceStandby, restoreTine,
}

// goBack excuses what only a restore can explain, until the job has caught up with it.
func (b *bank) goBack(restore func()) {
	b.era.Add(1)
	restore()
	b.awaitNodes()
	b.advance()
	b.era.Add(1)
}

// restoreSource goes back to a copy of the source's files, which has the same timeline and the slot. Before tine can see that
// server, it is written to until its WAL is past the job's position. The faults come between the backup and the restore.
func restoreSource(what, writes string, faults ...fault) fault {
	return fault{"restore the source, and pass its old position with " + what, func(c *cluster) {
		b := c.bank
		c.shutDown(b.source)
		backup := c.backUp(b.source)
		b.expose(c.startPostgres(b.source.dir()))
		c.advance()
		b.goBack(func() {
			// The job is to hear of no transaction after these faults, so that only its copy has what the backup lacks.
			if faults != nil {
				b.stop()
				defer b.open()
			}
			for _, f := range faults {
				b.awaitCopyAfter(f)
			}
			b.hide()
			var end string
			c.must(b.source.session(func(ctx context.Context, conn *pgx.Conn) error {
				return conn.QueryRow(ctx, `SELECT (pg_current_wal_lsn() + 1e6)::text`).Scan(&end)
			}))
			c.shutDown(b.source)
			c.must(os.RemoveAll(b.source.dataDir))
			restored := c.startPostgres(backup)
			if faults != nil {
				// Nor does it hear of one from before the backup, as if the tables had been idle then.
				c.must(restored.execute(`SELECT pg_replication_slot_advance(slot_name, pg_current_wal_lsn()) FROM pg_replication_slots`))
			}
			for !restored.says(fmt.Sprintf(`SELECT pg_current_wal_lsn() > '%s'`, end))() {
				c.must(restored.execute(`INSERT INTO unfollowed SELECT repeat('x', 1000) FROM generate_series(1, 500);` + writes))
			}
			b.expose(restored)
			b.verify()
		})
	}}
}

// awaitCopyAfter returns once the job streams from a slot that was made after a fault. It writes nothing to the source.
func (b *bank) awaitCopyAfter(f fault) {
	f.inject(b.cluster)
	b.await("a new slot to be streamed", b.source.says(`SELECT count(*) > 0 FROM pg_stat_replication WHERE reply_time IS NOT NULL`))
}

// promoteSourceStandby loses the last transfers. The standby has a copy of the slot, as one has that was made from a disk's snapshot.
var promoteSourceStandby = fault{"promote a standby of the source that is behind", func(c *cluster) {
	b := c.bank
	standby, replication := c.startStandby(b.source)
	replication.cutAll()
	c.advance()
	b.goBack(func() {
		b.hide()
		c.failOver(b.source, standby)
		b.expose(standby)
	})
}}

var restoreTine = fault{"restore tine's database", func(c *cluster) {
	c.shutDown(c.postgres)
	backup := c.backUp(c.postgres)
	c.postgres = c.startPostgres(c.postgres.dir())
	c.socket.Store(c.postgres.socket.Load())
	c.advance()
	var taken string
	c.must(c.bank.source.session(func(ctx context.Context, conn *pgx.Conn) error {
		return conn.QueryRow(ctx, `SELECT pg_current_wal_lsn()::text`).Scan(&taken)
	}))
	c.await("the slot to pass the backup", c.bank.source.says(fmt.Sprintf(`SELECT bool_and(confirmed_flush_lsn > '%s') FROM pg_replication_slots`, taken)))
	c.bank.goBack(func() {
		c.shutDown(c.postgres)
		c.must(os.RemoveAll(c.postgres.dataDir))
		c.postgres = c.startPostgres(backup)
		c.socket.Store(c.postgres.socket.Load())
	})
}}
