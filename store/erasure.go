package store

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
)

// Erasure is the record of a request to forget a value. As the Bookkeeping of an append, its Job, Field, Value, Place and
// Remaining are stored for that batch.
type Erasure struct {
	Job     JobID
	BatchID BatchID
	Field   string
	// Value and Place mean nothing here. They are empty once the erasure has ended.
	Value, Place string
	// Applied says that the batch has been committed, and was not skipped.
	Applied     bool
	Removed     map[string]int64
	Remaining   string
	RequestedAt time.Time
	FinishedAt  *time.Time
}

const erasureColumns = `job_id, batch_id, field, coalesce(value, ''), coalesce(place, ''), applied, removed, remaining, requested_at, finished_at`

func (*Erasure) beforeAppend(context.Context, pgx.Tx) error { return nil }

func (e *Erasure) afterAppend(ctx context.Context, tx pgx.Tx, lastBatchID BatchID) error {
	return execute(ctx, tx, `INSERT INTO tine.erasures (job_id, batch_id, field, value, place, remaining) VALUES ($1, $2, $3, $4, $5, $6)`,
		e.Job, lastBatchID, e.Field, e.Value, e.Place, e.Remaining)
}

// Erasures returns up to limit of a job's erasures, from the one of a batch backwards.
func (s *Store) Erasures(ctx context.Context, job JobID, fromBatch BatchID, limit int) ([]Erasure, error) {
	return collect(ctx, s.lookups, pgx.RowToStructByPos[Erasure], `
		SELECT `+erasureColumns+` FROM tine.erasures WHERE job_id = $1 AND batch_id <= $2 ORDER BY batch_id DESC LIMIT $3`, job, fromBatch, limit)
}

// ErasureAt returns the erasure of a batch, or nil.
func (s *Store) ErasureAt(ctx context.Context, job JobID, batchID BatchID) (found *Erasure, err error) {
	all, err := s.Erasures(ctx, job, batchID, 1)
	if len(all) > 0 && all[0].BatchID == batchID {
		found = &all[0]
	}
	return found, err
}

// NextErasures returns each job's oldest erasure that has not ended, if its batch is committed. A job's erasures take turns,
// since two that rewrote one record at once would each bring back what the other had removed.
func (s *Store) NextErasures(ctx context.Context) ([]Erasure, error) {
	return collect(ctx, s.owners, pgx.RowToStructByPos[Erasure], `
		SELECT `+erasureColumns+` FROM (SELECT DISTINCT ON (job_id) * FROM tine.erasures WHERE finished_at IS NULL ORDER BY job_id, batch_id) e
		WHERE batch_id <= (SELECT committed FROM tine.progress p WHERE p.job_id = e.job_id AND NOT rebuilding)`)
}

// ApplyErasure records that the commit's last batch is an erasure, which has removed so much from the states.
func (c *OpenCommit) ApplyErasure(ctx context.Context, removed map[string]int64) error {
	return c.use(func(tx pgx.Tx) error {
		return execute(ctx, tx, `UPDATE tine.erasures SET applied = true, removed = $3 WHERE job_id = $1 AND batch_id = $2`,
			c.advance.Claim.job, c.advance.To.BatchID, removed)
	})
}

// ErrErasing refuses to append what was read from the job's feeds, while an erasure has yet to go through them.
var ErrErasing = errors.New("an erasure is under way; repeat the request once it is done")

// refuseWhileErasing returns ErrErasing if the job has an erasure that has not ended. The job's counter must be locked.
func refuseWhileErasing(ctx context.Context, tx pgx.Tx, job JobID) error {
	tag, err := tx.Exec(ctx, `SELECT WHERE NOT EXISTS (SELECT FROM tine.erasures WHERE job_id = $1 AND finished_at IS NULL)`, job)
	if err != nil {
		return classify(err)
	}
	return requireRow(ErrErasing)(tag)
}
