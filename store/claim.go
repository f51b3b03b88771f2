package store

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
)

// Position is a point in a job's log: just after one batch.
type Position struct {
	BatchID    BatchID
	AcceptedAt time.Time
	// Tuples and Bytes are totals of all batches so far.
	Tuples, Bytes int64
}

const positionColumns = `committed, accepted_at, tuples, bytes`

func (p *Position) scan(row pgx.Row) error {
	return row.Scan(&p.BatchID, &p.AcceptedAt, &p.Tuples, &p.Bytes)
}

// Claim is the right to commit to a job. It ends when any server, even this one, claims the job again, and when
// the era changes (see Status.Era).
type Claim struct {
	job        JobID
	generation Generation
	token      int64
}

// Grant is a claim with what its owner starts from.
type Grant struct {
	Claim Claim
	Start Position
	// Era is the one in which the claim was made.
	Era int64
	// Skips are those not yet committed, in order.
	Skips []Skip
	// Deaths counts the owners that have died since the job last caught up. What killed them, if it was a batch of
	// this job's, is no later than SuspectThrough.
	Deaths         int
	SuspectThrough BatchID
	// Strikes counts the last deaths in a row that came while StruckBatch was on trial: running alone on its server, and
	// named in the server's Presence.
	Strikes     int
	StruckBatch BatchID
}

// claimSQL counts a death if it finds another server's token, since a server that stops in good order clears its token.
const claimSQL = `
	WITH old AS (
		SELECT p.token IS NOT NULL AND p.node_id <> $1 AS died, coalesce(n.trial_batch, 0) AS tried,
		       (SELECT accepted FROM tine.counters WHERE job_id = $3) AS accepted
		FROM tine.progress p LEFT JOIN tine.nodes n ON n.id = p.node_id AND n.trial_job = p.job_id
		WHERE job_id = $3 AND generation = $4)
	UPDATE tine.progress p SET node_id = $1, token = $2 # tine.era(),
		deaths = CASE WHEN committed < suspect_through THEN deaths ELSE 0 END + died::integer,
		suspect_through = CASE WHEN died THEN accepted ELSE suspect_through END,
		strikes = CASE WHEN NOT died THEN strikes WHEN tried = 0 THEN 0 WHEN tried = struck_batch THEN strikes + 1 ELSE 1 END,
		struck_batch = CASE WHEN died THEN tried ELSE struck_batch END
	FROM old
	WHERE job_id = $3 AND generation = $4 AND error IS NULL AND NOT paused
	  AND NOT EXISTS (SELECT FROM tine.live_nodes($1) n WHERE n.id = p.node_id AND n.id <> $1)
	RETURNING ` + positionColumns + `, deaths, suspect_through, strikes, struck_batch, tine.era()`

// Claim takes a job that is this server's or has no live owner. Whatever an earlier claim had in flight has by then
// either been committed, and is counted, or never will be.
// It returns ErrFenced if the job is another's, is paused, has failed, or is gone.
func (s *Store) Claim(ctx context.Context, job JobID, generation Generation) (Grant, error) {
	g := Grant{Claim: Claim{job, generation, randomID()}}
	err := s.writeProgress(ctx, job, func(batch *pgx.Batch) {
		batch.Queue(claimSQL, s.node, g.Claim.token, job, generation).QueryRow(func(row pgx.Row) error {
			return row.Scan(&g.Start.BatchID, &g.Start.AcceptedAt, &g.Start.Tuples, &g.Start.Bytes,
				&g.Deaths, &g.SuspectThrough, &g.Strikes, &g.StruckBatch, &g.Era)
		})
		batch.Queue(`
			SELECT first_id, last_id, cause FROM tine.skips JOIN tine.progress USING (job_id)
			WHERE job_id = $1 AND generation = $2 AND last_id > committed ORDER BY first_id`, job, generation,
		).Query(func(rows pgx.Rows) (err error) {
			g.Skips, err = pgx.CollectRows(rows, pgx.RowToStructByPos[Skip])
			return err
		})
	})
	if errors.Is(err, pgx.ErrNoRows) {
		return g, ErrFenced
	}
	return g, err
}

// writeProgress runs statements that write a job's progress row, once its commit in flight has ended.
func (s *Store) writeProgress(ctx context.Context, job JobID, queue func(*pgx.Batch)) error {
	return s.retryOnLock(ctx, "tine.progress", job, func() error {
		var batch pgx.Batch
		batch.Queue(`SELECT set_config('lock_timeout', $1, true)`, lockTimeout)
		queue(&batch)
		return classify(s.owners.SendBatch(ctx, &batch).Close())
	})
}

// Release ends a claim in good order, and leaves the job without an owner.
func (s *Store) Release(ctx context.Context, claim Claim) error {
	return s.endClaim(ctx, claim, nil, nil)
}

// Fail ends a claim, and records why the batches after the committed one, up to through, cannot be run.
func (s *Store) Fail(ctx context.Context, claim Claim, through BatchID, cause string) error {
	return s.endClaim(ctx, claim, &through, new(storable(cause)))
}

// storable returns a message as text that Postgres takes.
func storable(message string) string {
	return strings.ToValidUTF8(strings.ReplaceAll(message, "\x00", `\0`), "\uFFFD")
}

func (s *Store) endClaim(ctx context.Context, claim Claim, through *BatchID, cause *string) error {
	tag, err := s.owners.Exec(ctx, `
		UPDATE tine.progress SET node_id = NULL, token = NULL, failed_through = $4, error = $5
		WHERE job_id = $1 AND generation = $2 AND token = $3 # tine.era()`,
		claim.job, claim.generation, claim.token, through, cause)
	if err == nil && tag.RowsAffected() == 0 {
		return ErrFenced
	}
	return classify(err)
}
