package store

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
)

// ReportedJob is a job whose lag and status appear in this server's metrics.
type ReportedJob struct {
	Status
	// Backlog is the bytes of the batches that are not committed.
	Backlog int64
	// Waited is the age of the first of those batches, or 0.
	Waited time.Duration `db:"-"`
}

// ReportedJobs returns the jobs that this server owns and, if it is the first of the live servers, those that none owns.
// So exactly one server reports each job in its metrics.
func (s *Store) ReportedJobs(ctx context.Context) ([]ReportedJob, error) {
	reported, err := collect(ctx, s.control, pgx.RowToStructByPos[ReportedJob], `
		SELECT `+statusColumns+`, c.bytes - p.bytes FROM `+statusTables+`
		WHERE coalesce(n.id, (SELECT min(id) FROM tine.live_nodes($1))) = $1`, s.node)
	for i := 0; err == nil && i < len(reported); i++ {
		if c := &reported[i]; c.Accepted > c.Committed {
			c.Waited, err = s.ageOfBatch(ctx, c.ID, c.Committed+1)
		}
	}
	return reported, err
}

// ageOfBatch returns 0 if the batch has just been swept, or its job deleted.
func (s *Store) ageOfBatch(ctx context.Context, job JobID, batchID BatchID) (age time.Duration, err error) {
	err = classify(s.lookups.QueryRow(ctx, `
		SELECT greatest(now() - (SELECT accepted_at FROM `+job.table("log")+` WHERE last_id >= $1 ORDER BY last_id LIMIT 1), '0')`,
		batchID).Scan(&age))
	if errors.Is(err, ErrNoJob) {
		return 0, nil
	}
	return age, err
}
