package store

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// ConnectorStatus is how a connector stands.
type ConnectorStatus struct {
	Kind, Name, Status string
	// Lag is in the unit of its kind. Retained is the bytes of WAL that another database keeps for it.
	Lag, Retained int64
	Error         string
}

// ReportConnectors stores the statuses of some connectors, unless the lease has been lost.
func (s *Store) ReportConnectors(ctx context.Context, lease Lease, job JobID, version int, statuses []ConnectorStatus) error {
	var batch pgx.Batch
	for _, c := range statuses {
		batch.Queue(`
			INSERT INTO tine.connectors SELECT $1, $2, $3, $4, $5, $6, $7, $8 WHERE EXISTS (SELECT FROM tine.jobs WHERE id = $1)
			AND EXISTS (SELECT FROM tine.leases WHERE kind = $9 AND name = $10 AND token = $11 # tine.era())
			ON CONFLICT (job_id, kind, name) DO UPDATE SET (version, status, lag, retained, error) = ($4, $5, $6, $7, $8)`,
			job, c.Kind, c.Name, version, c.Status, c.Lag, c.Retained, c.Error, lease.kind, lease.name, lease.token)
	}
	return classify(s.owners.SendBatch(ctx, &batch).Close())
}

// ConnectorStatuses returns those that have been reported for the serving versions of some jobs.
func (s *Store) ConnectorStatuses(ctx context.Context, jobs []JobID) (map[JobID][]ConnectorStatus, error) {
	rows, err := s.reads.Query(ctx, `
		SELECT job_id, kind, name, status, lag, retained, error FROM tine.connectors JOIN tine.counters USING (job_id, version)
		WHERE job_id = ANY($1)`, jobs)
	if err != nil {
		return nil, classify(err)
	}
	all := map[JobID][]ConnectorStatus{}
	var job JobID
	var c ConnectorStatus
	_, err = pgx.ForEachRow(rows, []any{&job, &c.Kind, &c.Name, &c.Status, &c.Lag, &c.Retained, &c.Error}, func() error {
		all[job] = append(all[job], c)
		return nil
	})
	return all, classify(err)
}
