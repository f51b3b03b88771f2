package store

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
)

// A sweep removes one slice in one short transaction. That is sent in a single round trip, so a server that freezes
// cannot keep its locks.
const (
	sliceRows  = 2000
	sliceBytes = 16 << 20
	// keyRetention is how long an idempotency key is kept, and deliveryRetention how long a DeliveryKey is.
	keyRetention      = 24 * time.Hour
	deliveryRetention = 30 * 24 * time.Hour
	// smallTable is the size up to which a vacuum takes well under a second.
	smallTable = 256 << 20
)

// Swept is what one slice held.
type Swept struct{ Rows, Bytes int64 }

// Full reports whether the slice ended at its bounds, so that more may be due.
func (s Swept) Full() bool { return s.Rows >= sliceRows || s.Bytes >= sliceBytes }

// Retention says what is kept: no more than is both younger than Age and within the newest Bytes.
type Retention struct {
	Age   time.Duration
	Bytes int64
}

const sweepLockSQL = `SELECT pg_advisory_xact_lock($1, $2)`

// sweep runs a statement that selects a Swept, while no other server sweeps the job.
func (s *Store) sweep(ctx context.Context, job JobID, sql string, args ...any) (swept Swept, err error) {
	var batch pgx.Batch
	batch.Queue(`SELECT set_config('lock_timeout', $1, true), set_config('enable_sort', 'off', true), set_config('jit', 'off', true)`, lockTimeout)
	batch.Queue(sweepLockSQL, migrationLock, int32(job))
	batch.Queue(sql, append([]any{job}, args...)...).QueryRow(func(row pgx.Row) error { return row.Scan(&swept.Rows, &swept.Bytes) })
	err = s.owners.SendBatch(ctx, &batch).Close()
	Reach("sweep.after")
	return swept, classify(err)
}

const sweptSQL = `SELECT count(*), coalesce(sum(size), 0)::bigint`

// SweepLog removes the oldest records that are not to be kept, and never one with a batch that is not committed.
func (s *Store) SweepLog(ctx context.Context, job JobID, keep Retention) (Swept, error) {
	return s.sweep(ctx, job, fmt.Sprintf(`
		WITH oldest AS (
			SELECT last_id, accepted_at, bytes - length(data) AS start, sum(length(data)) OVER (ORDER BY last_id) - length(data) AS before
			FROM %[1]s WHERE last_id <= (SELECT min(committed) FROM tine.progress WHERE job_id = $1) ORDER BY last_id LIMIT $4),
		removed AS (
			DELETE FROM %[1]s WHERE last_id BETWEEN (SELECT min(last_id) FROM oldest) AND (
				SELECT max(last_id) FROM oldest WHERE before < $5
				AND (%[2]s OR start < (SELECT bytes FROM tine.counters WHERE job_id = $1) - $3))
			RETURNING last_id, accepted_at, length(data) AS size),
		noted AS (
			INSERT INTO tine.swept_logs AS old SELECT $1, max(last_id), max(accepted_at) FROM removed HAVING count(*) > 0
			ON CONFLICT (job_id) DO UPDATE SET last_id = excluded.last_id, accepted_at = greatest(old.accepted_at, excluded.accepted_at))
		`+sweptSQL+` FROM removed`, job.table("log"), olderSQL("accepted_at", "last_id", horizonSQL("$6", "$2"))),
		keep.Age, keep.Bytes, sliceRows, sliceBytes, s.steadyNow())
}

// SweepKeys removes the oldest idempotency keys that are older than their retention, and whose batches are committed.
// An hour or more in which no server swept the job is taken for an outage, during which clients could not retry. The keys
// that were kept at its start then get as long again.
func (s *Store) SweepKeys(ctx context.Context, job JobID) (Swept, error) {
	return s.sweep(ctx, job, fmt.Sprintf(`
		WITH gap AS (
			SELECT CASE WHEN missed THEN swept_at ELSE gap_start END AS start, CASE WHEN missed THEN now() ELSE gap_end END AS stop
			FROM tine.key_sweeps, LATERAL (SELECT swept_at < now() - interval '1 hour' AS missed) sweeps WHERE job_id = $1),
		noted AS (
			INSERT INTO tine.key_sweeps AS old (job_id) VALUES ($1) ON CONFLICT (job_id) DO UPDATE
			SET swept_at = now(), (gap_start, gap_end) = (SELECT start, stop FROM gap)
			WHERE old.swept_at NOT BETWEEN now() - interval '5 minutes' AND now()),
		removed AS (
			DELETE FROM %s k WHERE ctid = ANY(%s || %s)
			RETURNING pg_column_size(k.*) AS size)
		`+sweptSQL+` FROM removed`, job.table("keys"), dueKeysSQL(job, "length(key) <= 32", "$2"), dueKeysSQL(job, "length(key) > 32", "$5")),
		keyRetention, sliceRows, s.steadyNow(), deliveryRetention)
}

// dueKeysSQL is an array of the oldest keys of one kind that SweepKeys removes. kind is the condition of that kind's index.
func dueKeysSQL(job JobID, kind, retention string) string {
	horizon := horizonSQL("$4", retention)
	return fmt.Sprintf(`ARRAY(
		SELECT ctid FROM %[1]s
		WHERE %[4]s AND accepted_at <= (
			SELECT least(%[2]s, min(accepted_at), (SELECT start - %[5]s::interval FROM gap WHERE stop BETWEEN now() - %[5]s::interval AND now()))
			FROM tine.progress WHERE job_id = $1)
		ORDER BY accepted_at LIMIT $3) || ARRAY(
		SELECT ctid FROM %[1]s
		WHERE %[4]s AND accepted_at > now() AND last_id <= least(%[3]s, (SELECT min(committed) FROM tine.progress WHERE job_id = $1))
		ORDER BY accepted_at LIMIT $3)`, job.table("keys"), horizon, setBackBeforeSQL(horizon), kind, retention)
}

// MeasureFeed adds a slice of new chunks to the recorded size of a feed. It returns whether more are waiting, and that size.
func (s *Store) MeasureFeed(ctx context.Context, job JobID, feed string) (more bool, bytes int64, err error) {
	const rows = 10 * sliceRows // Their lengths are all that is read.
	counted, err := s.sweep(ctx, job, `
		WITH recorded AS (
			SELECT coalesce(max(counted_batch), 0) AS batch_id, coalesce(max(counted_stop), 0) AS stop, coalesce(max(bytes), 0) AS bytes
			FROM tine.feeds WHERE job_id = $1 AND feed = $2),
		added AS (
			SELECT count(*) AS chunks, coalesce(sum(size), 0) + (SELECT bytes FROM recorded) AS bytes, max(ARRAY[batch_id, stop]) AS last FROM (
				SELECT batch_id, stop, length(data) AS size FROM `+job.table("feeds")+`
				WHERE feed = $2 AND (batch_id, stop) > ((SELECT batch_id FROM recorded), (SELECT stop FROM recorded))
				ORDER BY batch_id, stop LIMIT $3) slice),
		saved AS (
			INSERT INTO tine.feeds (job_id, feed, counted_batch, counted_stop, bytes)
			SELECT $1, $2, last[1], last[2], bytes FROM added WHERE chunks > 0
			ON CONFLICT (job_id, feed) DO UPDATE
			SET counted_batch = excluded.counted_batch, counted_stop = excluded.counted_stop, bytes = excluded.bytes)
		SELECT chunks, bytes::bigint FROM added`, feed, rows)
	return counted.Rows == rows, counted.Bytes, err
}

// SweepFeed removes the oldest measured chunks that are not to be kept. It finishes a batch that it has begun.
// It never removes a chunk with an item that a sink has yet to deliver.
func (s *Store) SweepFeed(ctx context.Context, job JobID, feed string, keep Retention) (Swept, error) {
	return s.sweep(ctx, job, fmt.Sprintf(`
		WITH recorded AS (SELECT * FROM tine.feeds WHERE job_id = $1 AND feed = $2),
		bound AS (
			SELECT least(ARRAY[counted_batch, counted_stop],
				(SELECT min(ARRAY[delivered_batch, delivered_stop]) FROM tine.sinks WHERE job_id = $1 AND feed = $2)) AS last FROM recorded),
		oldest AS (
			SELECT batch_id, stop, written_at, sum(length(data)) OVER (ORDER BY batch_id, stop) - length(data) AS before FROM %[1]s
			WHERE feed = $2 AND (batch_id, stop) > ((SELECT swept_batch FROM recorded), (SELECT swept_stop FROM recorded))
			  AND (batch_id, stop) <= ((SELECT last[1] FROM bound), (SELECT last[2] FROM bound))
			ORDER BY batch_id, stop LIMIT $5),
		cut AS (
			SELECT max(ARRAY[batch_id, stop]) AS last FROM oldest WHERE before < $6 AND batch_id <= (
				SELECT max(batch_id) FROM oldest, recorded
				WHERE %[2]s OR bytes - before > $4::bigint OR batch_id = swept_batch)),
		removed AS (
			DELETE FROM %[1]s
			WHERE feed = $2 AND batch_id BETWEEN (SELECT swept_batch FROM recorded) AND (SELECT last[1] FROM cut)
			  AND ARRAY[batch_id, stop] <= (SELECT last FROM cut)
			RETURNING length(data) AS size),
		saved AS (
			UPDATE tine.feeds SET swept_batch = last[1], swept_stop = last[2], bytes = bytes - (SELECT sum(size) FROM removed),
				swept_written_at = (SELECT written_at FROM oldest WHERE ARRAY[batch_id, stop] = last)
			FROM cut WHERE job_id = $1 AND feed = $2 AND last IS NOT NULL)
		`+sweptSQL+` FROM removed`, job.table("feeds"), olderSQL("written_at", "batch_id", horizonSQL("$7", "$3"))),
		feed, keep.Age, keep.Bytes, sliceRows, sliceBytes, s.steadyNow())
}

// Vacuum frees what sweeps have removed, if that is a good part of a small table, and reports whether it did.
// Autovacuum, which looks once a minute, would let a job that retains little grow by a minute's input.
func (s *Store) Vacuum(ctx context.Context, job JobID, removedBytes int64) (done bool, err error) {
	tables := []string{job.table("log"), job.table("feeds"), job.table("keys")}
	err = s.owners.QueryRow(ctx, `SELECT sum(pg_total_relation_size(name::regclass)) <= least($2, 8 * $3::bigint) FROM unnest($1::text[]) name`,
		tables, smallTable, removedBytes).Scan(&done)
	if err == nil && done {
		_, err = s.owners.Exec(ctx, fmt.Sprintf("VACUUM (SKIP_LOCKED, TRUNCATE false) %s, %s, %s", tables[0], tables[1], tables[2]))
	}
	return done, classify(err)
}

// dropExpired removes, a slice at a time, the rows of one of tine's own tables whose expires_at has passed.
func (s *Store) dropExpired(ctx context.Context, table string) error {
	for {
		dropped, err := s.owners.Exec(ctx, fmt.Sprintf(`
			DELETE FROM %[1]s WHERE ctid = ANY(ARRAY(
				SELECT ctid FROM %[1]s WHERE expires_at <= now() ORDER BY expires_at LIMIT $1 FOR UPDATE SKIP LOCKED))`, table), sliceRows)
		if err != nil || dropped.RowsAffected() < sliceRows {
			return classify(err)
		}
	}
}
