package store

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
)

// LoadID numbers the loads of all jobs.
type LoadID int64

// LoadOrder is what a load was asked to do.
type LoadOrder struct {
	Source, Path, Format, Engine string
	// Every is the time between two rounds, or 0 if there is one round.
	Every time.Duration
}

// Load is a load as it stands.
type Load struct {
	ID      LoadID
	Job     JobID
	JobName string
	LoadOrder
	CreatedAt     time.Time
	Status, Error string
	LoadCounts
	// BatchID is the last that it has appended, or 0.
	BatchID int64
	Survey
}

// LoadCounts is what a load has appended. Bytes are those of its files, as they are stored.
type LoadCounts struct{ Files, Bytes, Accepted, Rejected int64 }

// Survey is what a load found at the start of its last round.
type Survey struct {
	// TotalBytes is what Bytes will be after the round.
	TotalBytes int64
	// Skipped counts the files that another load has taken. Changed has the first few that have changed since.
	Skipped int64
	Changed []string
}

// The statuses of a load. The last three are final.
const (
	LoadRunning   = "running"
	LoadWatching  = "watching"
	LoadDone      = "done"
	LoadFailed    = "failed"
	LoadCancelled = "cancelled"
)

const loadColumns = `id, job_id, (SELECT name FROM tine.jobs j WHERE j.id = job_id), source, path, format, engine, every, created_at,
	status, error, files, bytes, accepted, rejected, batch_id, total_bytes, skipped, changed`

func (s *Store) loads(ctx context.Context, db querier, sql string, args ...any) ([]Load, error) {
	return collect(ctx, db, pgx.RowToStructByPos[Load], sql, args...)
}

// CreateLoad records a load, for a node to claim.
func (s *Store) CreateLoad(ctx context.Context, job JobID, order LoadOrder) (Load, error) {
	created, err := s.loads(ctx, s.control, `
		INSERT INTO tine.loads (job_id, source, path, format, engine, every) SELECT id, $2, $3, $4, $5, $6 FROM tine.jobs WHERE id = $1 FOR KEY SHARE
		RETURNING `+loadColumns, job, order.Source, order.Path, order.Format, order.Engine, order.Every)
	if len(created) == 0 {
		return Load{}, cmp.Or(err, ErrNoJob)
	}
	return created[0], nil
}

// Loads returns a job's loads with ids up to this one, newest first.
func (s *Store) Loads(ctx context.Context, job JobID, through LoadID, limit int) ([]Load, error) {
	return s.loads(ctx, s.reads, `SELECT `+loadColumns+` FROM tine.loads WHERE job_id = $1 AND id <= $2 ORDER BY id DESC LIMIT $3`, job, through, limit)
}

// CancelLoad ends a load, unless it has ended. It appends nothing once this has returned.
func (s *Store) CancelLoad(ctx context.Context, job JobID, id LoadID) error {
	_, err := s.reads.Exec(ctx, `UPDATE tine.loads SET status = $3 WHERE job_id = $1 AND id = $2 AND active`, job, id, LoadCancelled)
	return classify(err)
}

// ClaimLoads returns the active loads that are this node's. It first takes those with no live node, if it owns their
// job or no node does. A load of the engine that follows also moves with its job.
func (s *Store) ClaimLoads(ctx context.Context, follows string) ([]Load, error) {
	return s.loads(ctx, s.control, `
		WITH live AS (SELECT id FROM tine.live_nodes($1)),
		free AS (
			SELECT l.id FROM tine.loads l JOIN tine.progress p ON p.job_id = l.job_id AND NOT p.rebuilding
			WHERE l.active AND l.node_id IS DISTINCT FROM $1 AND CASE
				WHEN l.node_id IN (TABLE live) THEN p.node_id = $1 AND l.engine = $2
				ELSE p.node_id = $1 OR (p.node_id IN (TABLE live)) IS NOT TRUE END
			FOR NO KEY UPDATE OF l SKIP LOCKED),
		claimed AS (UPDATE tine.loads SET node_id = $1 WHERE id IN (TABLE free) RETURNING id)
		SELECT `+loadColumns+` FROM tine.loads WHERE active AND (node_id = $1 OR id IN (TABLE claimed))`, s.node, follows)
}

// changeLoad sets columns of a load, from the parameters $3 on. It returns the load's attempt, or ErrFenced if it has
// ended or is another node's.
func (s *Store) changeLoad(ctx context.Context, db querier, id LoadID, assignments string, args ...any) (attempt int, err error) {
	sql := `UPDATE tine.loads SET ` + assignments + ` WHERE id = $1 AND node_id = $2 AND active RETURNING attempt`
	err = db.QueryRow(ctx, sql, append([]any{id, s.node}, args...)...).Scan(&attempt)
	if errors.Is(err, pgx.ErrNoRows) {
		return 0, ErrFenced
	}
	return attempt, classify(err)
}

// SetLoadStatus records the end of a round, and why it failed if it did.
func (s *Store) SetLoadStatus(ctx context.Context, id LoadID, status, cause string) error {
	_, err := s.changeLoad(ctx, s.owners, id, `status = $3, error = $4`, status, cause)
	return err
}

// StartRound records what a load has found, with TotalBytes counting only what is left to read.
// It returns the number of this attempt.
func (s *Store) StartRound(ctx context.Context, id LoadID, status string, found Survey) (attempt int, err error) {
	return s.changeLoad(ctx, s.owners, id, `status = $3, attempt = attempt + 1, total_bytes = bytes + $4, skipped = $5, changed = coalesce($6, '{}'::text[])`,
		status, found.TotalBytes, found.Skipped, found.Changed)
}
