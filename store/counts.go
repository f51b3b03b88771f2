package store

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// Omissions counts the tuples that are missing from a job's totals.
type Omissions struct {
	// DeadLetters counts them by their code.
	DeadLetters map[string]int64
	// Duplicates were dropped by dedupe steps.
	Duplicates int64
}

// queue adds the counts to those of a generation. It adds no statement to a commit that has omitted nothing.
func (o Omissions) queue(batch *pgx.Batch, claim Claim) {
	if len(o.DeadLetters) > 0 || o.Duplicates > 0 {
		batch.Queue(`
			UPDATE tine.progress SET dead_letters = tine.add_counts(dead_letters, coalesce($3::jsonb, '{}')), duplicates = duplicates + $4
			WHERE job_id = $1 AND generation = $2`, int64(claim.job), int(claim.generation), o.DeadLetters, o.Duplicates)
	}
}

// Uncounted returns the ranges of dead letters that were written before jobs kept their counts, and have not been counted since.
func (s *Store) Uncounted(ctx context.Context) ([]FeedRange, error) {
	return collect(ctx, s.owners, pgx.RowToStructByPos[FeedRange], `SELECT job_id, '', batch_id, stop, last_batch FROM tine.uncounted_dead_letters`)
}

// AddUncounted adds the counts of a range's dead letters up to a position, unless another server has done so first.
// The zero FeedPosition says that the range has no more.
func (s *Store) AddUncounted(ctx context.Context, r FeedRange, to FeedPosition, deadLetters map[string]int64) error {
	if to == (FeedPosition{}) {
		_, err := s.owners.Exec(ctx, `DELETE FROM tine.uncounted_dead_letters WHERE job_id = $1`, r.Job)
		return classify(err)
	}
	// This simply waits for the progress row. writeProgress would end a commit in pieces, for counts that are in no hurry.
	_, err := s.owners.Exec(ctx, `
		WITH counted AS (UPDATE tine.uncounted_dead_letters SET batch_id = $4, stop = $5 WHERE (job_id, batch_id, stop) = ($1, $2, $3) RETURNING job_id)
		UPDATE tine.progress SET dead_letters = tine.add_counts(dead_letters, $6) WHERE job_id = (SELECT job_id FROM counted) AND NOT rebuilding`,
		r.Job, r.FromBatch, r.Offset, to.BatchID, to.Offset, deadLetters)
	return classify(err)
}
