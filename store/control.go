package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

// Pause ends a job's claim and allows no other. Nothing is committed after it has returned.
func (s *Store) Pause(ctx context.Context, job JobID) error {
	return s.writeProgress(ctx, job, func(batch *pgx.Batch) {
		batch.Queue(`UPDATE tine.progress SET paused = true, node_id = NULL, token = NULL WHERE job_id = $1 AND NOT rebuilding`, job)
	})
}

// clearFailure forgets the strikes against a batch, but not the count of deaths, so the batch is put on trial again.
const clearFailure = `error = NULL, failed_through = NULL, strikes = 0`

// Resume lets a paused or failed job be claimed again.
func (s *Store) Resume(ctx context.Context, job JobID) error {
	return s.writeProgress(ctx, job, func(batch *pgx.Batch) {
		batch.Queue(`UPDATE tine.progress SET paused = false, `+clearFailure+` WHERE job_id = $1 AND (paused OR error IS NOT NULL)`, job)
	})
}

// Skip is a run of batches that become dead letters instead of being run.
type Skip struct {
	FirstID, LastID BatchID
	// Cause is why the job had failed on them.
	Cause string
}

// Skip records a skip and clears the failure, if the job has failed on this batch.
// It reports whether the batch is skipped, be it by this call or an earlier one.
func (s *Store) Skip(ctx context.Context, job JobID, batchID BatchID) (skipped bool, err error) {
	err = s.writeProgress(ctx, job, func(batch *pgx.Batch) {
		batch.Queue(`
			WITH failed AS (
				SELECT generation, failed_through, error FROM tine.progress
				WHERE job_id = $1 AND error IS NOT NULL AND committed + 1 = $2 FOR NO KEY UPDATE),
			cleared AS (
				UPDATE tine.progress p SET `+clearFailure+` FROM failed WHERE job_id = $1 AND p.generation = failed.generation)
			INSERT INTO tine.skips SELECT $1, $2, failed_through, error FROM failed ON CONFLICT DO NOTHING`, job, batchID)
		batch.Queue(`SELECT EXISTS (SELECT FROM tine.skips WHERE job_id = $1 AND $2 BETWEEN first_id AND last_id)`, job, batchID).
			QueryRow(func(row pgx.Row) error { return row.Scan(&skipped) })
	})
	return skipped, err
}

// KeptCommits is how many of a job's commits are remembered.
const KeptCommits = 100

// Work is what the batches of one commit did.
type Work struct {
	// Tuples counts those that were taken in, and Rows the rows of states that were written.
	Tuples, Rows int64
	// Steps has the tuples in, out and failed, for each step in turn.
	Steps []int64
	// Rejections counts the dead letters that the steps made of each load's tuples.
	Rejections map[LoadID]int64
	Omissions
}

// queueCounts adds to the lasting counts of a job and its loads.
func (w Work) queueCounts(batch *pgx.Batch, claim Claim) {
	w.queue(batch, claim)
	for load, count := range w.Rejections {
		batch.Queue(`UPDATE tine.loads SET rejected = rejected + $2 WHERE id = $1`, load, count)
	}
}

// CommitSummary is what is remembered of a commit.
type CommitSummary struct {
	FirstID, LastID         BatchID
	AcceptedAt, CommittedAt time.Time
	// Seconds is how long the transaction took, not counting its final flush to disk.
	Seconds      float64
	Tuples, Rows int64
	Steps        []int64
}

// Commits returns a job's last commits, newest first.
func (s *Store) Commits(ctx context.Context, job JobID, limit int) ([]CommitSummary, error) {
	return collect(ctx, s.reads, pgx.RowToStructByPos[CommitSummary], `
		SELECT first_id, last_id, accepted_at, committed_at, seconds, tuples, state_rows, steps FROM tine.commits
		WHERE job_id = $1 ORDER BY last_id DESC LIMIT $2`, job, limit)
}
