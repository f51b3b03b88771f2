package store

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
)

// keptPeriods bounds a job's record of its uptime. Forgetting a period only makes windows wait longer.
const keptPeriods = 1000

// Period is a time without an outage.
type Period struct{ Since, Until time.Time }

// RecordUptime records that this server would take pushes to these jobs now, unless their backlog is full.
// If no server has recorded that for longer than a job's gap, there has been an outage. The write is as durable as
// an append, so that it fails or waits whenever Postgres would not complete one.
func (s *Store) RecordUptime(ctx context.Context, jobs []JobID, gaps []time.Duration, maxBacklog int64) error {
	var batch pgx.Batch
	batch.Queue(`SELECT set_config('lock_timeout', $1, true)`, lockTimeout)
	batch.Queue(`
		WITH noted AS (
			SELECT job_id, now() > until + gap AS outage, now() < until - gap AS set_back
			FROM unnest($1::bigint[], $2::interval[]) given (job_id, gap) JOIN tine.uptimes u USING (job_id) JOIN tine.counters c USING (job_id)
			WHERE c.bytes - (SELECT max(bytes) FROM tine.progress WHERE job_id = c.job_id) < $3
			FOR NO KEY UPDATE OF u SKIP LOCKED)
		UPDATE tine.uptimes u SET
			since = CASE WHEN outage OR set_back THEN now() ELSE since END,
			until = CASE WHEN set_back THEN now() ELSE greatest(now(), until) END,
			earlier = CASE
				WHEN set_back THEN '{}'
				WHEN outage AND until > since THEN earlier[cardinality(earlier) - 2 * $4::integer + 1:] || ARRAY[since, until]
				ELSE earlier END
		FROM noted WHERE u.job_id = noted.job_id`, jobs, gaps, maxBacklog, keptPeriods)
	batch.Queue(`
		INSERT INTO tine.uptimes (job_id) SELECT id FROM tine.jobs
		WHERE id = ANY($1) AND NOT EXISTS (SELECT FROM tine.uptimes WHERE job_id = id)
		ORDER BY id FOR KEY SHARE SKIP LOCKED ON CONFLICT DO NOTHING`, jobs)
	return classify(s.appends.SendBatch(ctx, &batch).Close())
}

// Uptime returns, in order, the periods in which some server would have taken a push to a job.
func (s *Store) Uptime(ctx context.Context, job JobID) (periods []Period, err error) {
	var bounds []time.Time
	err = s.owners.QueryRow(ctx, `SELECT earlier || ARRAY[since, until] FROM tine.uptimes WHERE job_id = $1`, job).Scan(&bounds)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	}
	for ; len(bounds) >= 2; bounds = bounds[2:] {
		periods = append(periods, Period{bounds[0], bounds[1]})
	}
	return periods, classify(err)
}
