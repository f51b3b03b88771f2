package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/tine-stream/tine/engine/layout"
)

// A job's time goes back only in a batch that does nothing else, so that running the log again does the same.

// ErrClockSetBack refuses an append to a job whose time is in the future. AppendSetBack must come first.
var ErrClockSetBack = errors.New("the clock has been set back")

// AppendSetBack appends one batch whose time is the clock's, if the job's time is still in the future, and returns its
// id, or 0. It calls encode for the record's Data and Bytes. A full backlog does not refuse it.
func (s *Store) AppendSetBack(ctx context.Context, job JobID, encode func(sweptThrough time.Time) (data []byte, bytes int64)) (id BatchID, err error) {
	err = s.retryOnLock(ctx, "tine.counters", job, func() error {
		return transact(ctx, s.appends, readCommitted, func(tx pgx.Tx) error {
			var sweptThrough time.Time
			var batch pgx.Batch
			batch.Queue(`SELECT set_config('lock_timeout', $1, true)`, lockTimeout)
			batch.Queue(sweepLockSQL, migrationLock, int32(job))
			batch.Queue(`SELECT coalesce(max(swept_through), 'epoch') FROM tine.clocks WHERE job_id = $1`, job).QueryRow(
				func(row pgx.Row) error { return row.Scan(&sweptThrough) })
			if err := tx.SendBatch(ctx, &batch).Close(); err != nil {
				return classify(err)
			}
			data, bytes := encode(sweptThrough)
			return classify(tx.QueryRow(ctx, `
				WITH counter AS (
					UPDATE tine.counters SET accepted = accepted + 1, accepted_at = clock_timestamp(), bytes = bytes + $2
					WHERE job_id = $1 AND `+aheadSQL("$4")+` RETURNING *),
				logged AS (INSERT INTO `+job.table("log")+` SELECT accepted, accepted, accepted_at, tuples, bytes, version, $3 FROM counter),
				noted AS (
					INSERT INTO tine.clocks AS old (job_id, set_back_batch, set_back_to) SELECT job_id, accepted, accepted_at FROM counter
					ON CONFLICT (job_id) DO UPDATE SET set_back_batch = excluded.set_back_batch, set_back_to = excluded.set_back_to,
						swept_through = least(old.swept_through, excluded.set_back_to))
				SELECT coalesce(max(accepted), 0) FROM counter`, job, bytes, data, s.independentNow()).Scan(&id))
		})
	})
	return id, err
}

// SetBack ends a commit whose only batch sets the job's time back, to the AcceptedAt of its advance. No row of the
// job's tables then lasts longer than its TTL from the new time.
//
// sweptThrough is the latest expiry of any row that a sweep had removed. Which rows a sweep gets to is a matter of
// timing, so all that expire by then are removed. The others count again, even if they had expired by the wrong clock.
func (c *OpenCommit) SetBack(ctx context.Context, tables []*Table, sweptThrough time.Time) error {
	advance := c.advance
	var expiries pgx.Batch
	for _, t := range tables {
		if t.Expires() {
			t.queueSwept(&expiries, advance.To, sweptThrough)
			t.queueLatestExpiry(&expiries, advance.To, advance.To.AcceptedAt.Add(t.TTL))
		}
	}
	return c.use(func(tx pgx.Tx) error {
		if err := c.planFor(ctx, tx, false); err != nil {
			return err
		}
		return classify(tx.SendBatch(ctx, &expiries).Close())
	})
}

// queueSwept removes the rows that a sweep may have, and that would otherwise count again.
func (t *Table) queueSwept(batch *pgx.Batch, at Position, through time.Time) {
	batch.Queue(fmt.Sprintf(`DELETE FROM %s WHERE %[2]s > $1 AND %[2]s <= $2`, t.name, t.expiry()), at.AcceptedAt, through)
	if t.Role == layout.Dedupe && through.After(at.AcceptedAt) {
		// A row has several keys, each with its own expiry, so the step is left to remove those.
		batch.Queue(fmt.Sprintf(`UPDATE %s SET %s = greatest(%[2]s, $1)`, t.name, t.ColumnNames[t.KeyCount+1]), through)
	}
	if t.History > 0 {
		batch.Queue(fmt.Sprintf(`
			INSERT INTO %[1]s (_key, _batch_id, _at, _gone) SELECT _key, $3, $1, true FROM %[1]s latest
			WHERE %[2]s > $1 AND %[2]s <= $2 AND NOT _gone AND _batch_id < $3
			  AND NOT EXISTS (SELECT FROM %[1]s WHERE _key = latest._key AND _batch_id > latest._batch_id)`,
			t.versions(), t.expiry()), at.AcceptedAt, through, at.BatchID)
	}
}

// queueLatestExpiry has the rows expire by this time.
func (t *Table) queueLatestExpiry(batch *pgx.Batch, at Position, latest time.Time) {
	update := fmt.Sprintf(`UPDATE %s SET %[2]s = $1, _batch_id = $2 WHERE %[2]s > $1`, t.name, t.expiry())
	if t.History == 0 {
		batch.Queue(update, latest, at.BatchID)
		return
	}
	batch.Queue(fmt.Sprintf(`
		WITH changed AS (%s RETURNING *) INSERT INTO %s (%[3]s, _at, _gone) SELECT %[3]s, $3, false FROM changed
		ON CONFLICT (_key, _batch_id) DO UPDATE SET %[4]s = excluded.%[4]s`,
		update, t.versions(), t.columnList(len(t.Columns)), t.expiry()), latest, at.BatchID, at.AcceptedAt)
}

// olderSQL is true of what a batch of job $1 left before a horizon. The time stamp may come from a clock that was
// ahead. So a batch also counts as old if the job's time was set back after it, to before the horizon.
func olderSQL(stamp, batchID, horizon string) string {
	return fmt.Sprintf(`(%s < %s OR %s <= %s)`, stamp, horizon, batchID, setBackBeforeSQL(horizon))
}

// setBackBeforeSQL selects the last batch that set the time of job $1 back, if that was before a horizon, or else 0.
func setBackBeforeSQL(horizon string) string {
	return `(SELECT coalesce(max(set_back_batch), 0) FROM tine.clocks WHERE job_id = $1 AND set_back_to < ` + horizon + `)`
}

// horizonSQL is an age before now, or before a steadyNow if that is earlier.
func horizonSQL(steadyNow, age string) string {
	return `(least(now(), ` + steadyNow + `::timestamptz) - ` + age + `::interval)`
}
