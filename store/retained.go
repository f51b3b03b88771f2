package store

import "context"

// RetainedBytes returns the stored size of a job's log, and that of its feeds when they were last measured.
// These are the sizes that sweeps compare with a Retention.
func (s *Store) RetainedBytes(ctx context.Context, job JobID) (log, feeds int64, err error) {
	err = s.lookups.QueryRow(ctx, `
		SELECT coalesce((SELECT bytes FROM tine.counters WHERE job_id = $1) -
		                (SELECT CASE WHEN first_id = 1 THEN 0 ELSE bytes - length(data) END FROM `+job.table("log")+` ORDER BY last_id LIMIT 1), 0),
		       (SELECT coalesce(sum(bytes), 0)::bigint FROM tine.feeds WHERE job_id = $1)`, job).Scan(&log, &feeds)
	return log, feeds, classify(err)
}
