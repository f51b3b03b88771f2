package store

import (
	"cmp"
	"context"
	"errors"
	"math"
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

// Load is a request to read files into a source, and how far it has come.
type Load struct {
	ID      LoadID
	Job     JobID
	JobName string
	LoadOrder
	CreatedAt     time.Time
	Status, Error string
	LoadCounts
	// BatchID is the last batch that it has appended, or 0.
	BatchID BatchID
	RoundFindings
	// Notes are its first remarks on the files that it has read.
	Notes []string
}

// LoadCounts is what a load has appended. Bytes are those of its files, as they are stored.
type LoadCounts struct{ Files, Bytes, Accepted, Rejected int64 }

// RoundFindings is what a load found at the start of its last round.
type RoundFindings struct {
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
	status, error, files, bytes, accepted, rejected, batch_id, total_bytes, skipped, changed, notes`

func (s *Store) loads(ctx context.Context, db querier, sql string, args ...any) ([]Load, error) {
	return collect(ctx, db, pgx.RowToStructByPos[Load], sql, args...)
}

// CreateLoad records a load, which some server then takes up as a duty.
func (s *Store) CreateLoad(ctx context.Context, job JobID, order LoadOrder) (Load, error) {
	created, err := s.loads(ctx, s.control, `
		INSERT INTO tine.loads (job_id, source, path, format, engine, every) SELECT id, $2, $3, $4, $5, $6 FROM tine.jobs WHERE id = $1 FOR KEY SHARE
		RETURNING `+loadColumns, job, order.Source, order.Path, order.Format, order.Engine, order.Every)
	if len(created) == 0 {
		return Load{}, cmp.Or(err, ErrNoJob)
	}
	return created[0], nil
}

// IsActive reports whether a load is running or watching.
func (l Load) IsActive() bool { return l.Status == LoadRunning || l.Status == LoadWatching }

// LoadPlace is a load's place in the list of a job's loads. The zero value comes before all of them.
type LoadPlace struct {
	IsActive bool
	ID       LoadID
}

// Loads returns a job's loads after a place in their list, which has the active ones and then the others, each newest first.
// A load that ends moves down the list, so a reader of several pages may meet it twice, but cannot miss it.
func (s *Store) Loads(ctx context.Context, job JobID, after LoadPlace, limit int) ([]Load, error) {
	activeBelow, endedBelow := LoadID(0), after.ID
	if after.IsActive || after.ID == 0 {
		activeBelow, endedBelow = cmp.Or(after.ID, math.MaxInt64), math.MaxInt64
	}
	return s.loads(ctx, s.reads, `
		SELECT `+loadColumns+` FROM (
			(SELECT * FROM tine.loads WHERE job_id = $1 AND active AND id < $2 ORDER BY id DESC LIMIT $4)
			UNION ALL
			(SELECT * FROM tine.loads WHERE job_id = $1 AND NOT active AND id < $3 ORDER BY id DESC LIMIT $4)) AS listed
		ORDER BY active DESC, id DESC LIMIT $4`, job, activeBelow, endedBelow, limit)
}

// FindLoad returns one of a job's loads, if it has that one.
func (s *Store) FindLoad(ctx context.Context, job JobID, id LoadID) (_ Load, found bool, err error) {
	loads, err := s.loads(ctx, s.reads, `SELECT `+loadColumns+` FROM tine.loads WHERE job_id = $1 AND id = $2`, job, id)
	if len(loads) == 0 {
		return Load{}, false, err
	}
	return loads[0], true, nil
}

// CancelLoad ends a load, unless it has ended. It appends nothing once this has returned.
func (s *Store) CancelLoad(ctx context.Context, job JobID, id LoadID) error {
	_, err := s.reads.Exec(ctx, `UPDATE tine.loads SET status = $3 WHERE job_id = $1 AND id = $2 AND active`, job, id, LoadCancelled)
	return classify(err)
}

// ActiveLoads returns the loads of all jobs that are running or watching.
func (s *Store) ActiveLoads(ctx context.Context) ([]Load, error) {
	return s.loads(ctx, s.control, `SELECT `+loadColumns+` FROM tine.loads WHERE active`)
}

// LastBatchOfLoads returns the last batch that any of these loads has appended, or 0.
func (s *Store) LastBatchOfLoads(ctx context.Context, ids []LoadID) (batchID BatchID, err error) {
	err = s.reads.QueryRow(ctx, `SELECT coalesce(max(batch_id), 0) FROM tine.loads WHERE id = ANY($1)`, ids).Scan(&batchID)
	return batchID, classify(err)
}

// StartRound records what a load has found, with TotalBytes counting only what is left to read. It returns the number
// of this attempt, or ErrFenced if the load has ended or the lease is lost.
func (s *Store) StartRound(ctx context.Context, lease Lease, id LoadID, status string, found RoundFindings) (attempt int, err error) {
	return s.changeLeasedLoad(ctx, lease, id,
		`status = $2, attempt = attempt + 1, total_bytes = bytes + $3, skipped = $4, changed = coalesce($5, '{}'::text[])`,
		status, found.TotalBytes, found.Skipped, found.Changed)
}

// EndRound records what a load has found by reading its files. It is fenced as StartRound is.
func (s *Store) EndRound(ctx context.Context, lease Lease, id LoadID, found RoundFindings) error {
	_, err := s.changeLeasedLoad(ctx, lease, id, `total_bytes = bytes, skipped = $2, changed = coalesce($3, '{}'::text[])`, found.Skipped, found.Changed)
	return err
}

// SetLoadStatus records the end of a round, and why it failed if it did. It is fenced as StartRound is.
func (s *Store) SetLoadStatus(ctx context.Context, lease Lease, id LoadID, status, cause string) error {
	_, err := s.changeLeasedLoad(ctx, lease, id, `status = $2, error = $3`, status, storable(cause))
	return err
}

func (s *Store) changeLeasedLoad(ctx context.Context, lease Lease, id LoadID, assignments string, args ...any) (attempt int, err error) {
	err = transact(ctx, s.owners, readCommitted, func(tx pgx.Tx) (err error) {
		var fence pgx.Batch
		lease.queueLock(&fence)
		if err := tx.SendBatch(ctx, &fence).Close(); err != nil {
			return classify(err)
		}
		attempt, err = changeLoad(ctx, tx, id, assignments, args...)
		return err
	})
	return attempt, err
}

// changeLoad sets columns of a load, from the parameters $2 on. It returns the load's attempt, or ErrFenced if it has ended.
func changeLoad(ctx context.Context, tx pgx.Tx, id LoadID, assignments string, args ...any) (attempt int, err error) {
	sql := `UPDATE tine.loads SET ` + assignments + ` WHERE id = $1 AND active RETURNING attempt`
	err = tx.QueryRow(ctx, sql, append([]any{id}, args...)...).Scan(&attempt)
	if errors.Is(err, pgx.ErrNoRows) {
		return 0, ErrFenced
	}
	return attempt, classify(err)
}

// LoadProgress is the [Bookkeeping] of a load. It refuses the append with ErrFenced if the load has ended.
type LoadProgress struct {
	Load LoadID
	// Added is added to the load's counts.
	Added LoadCounts
	Notes []string
	// Attempt, unless it is 0, says that the append is one computed batch: the partial results that were staged in that
	// attempt, from ComputedFrom. It must be the load's latest attempt, since DropPartials removes those of earlier ones.
	Attempt      int
	ComputedFrom FileVersions
}

func (p LoadProgress) beforeAppend(ctx context.Context, tx pgx.Tx) error {
	attempt, err := changeLoad(ctx, tx, p.Load, `files = files + $2, bytes = bytes + $3, accepted = accepted + $4, rejected = rejected + $5,
		notes = CASE WHEN cardinality(notes) < 100 AND $6::text[] IS NOT NULL THEN notes || $6 ELSE notes END`,
		p.Added.Files, p.Added.Bytes, p.Added.Accepted, p.Added.Rejected, p.Notes)
	if err == nil && p.Attempt != 0 && p.Attempt != attempt {
		return ErrFenced
	}
	return err
}

func (p LoadProgress) afterAppend(ctx context.Context, tx pgx.Tx, lastBatchID BatchID) error {
	return execute(ctx, tx, `
		WITH computed AS (
			INSERT INTO tine.computed_batches (load_id, batch_id, attempt, paths, sizes, times) SELECT $1, $2, $3, $4, $5, $6 WHERE $3::integer > 0)
		UPDATE tine.loads SET batch_id = $2 WHERE id = $1`,
		p.Load, lastBatchID, p.Attempt, p.ComputedFrom.Paths, p.ComputedFrom.Sizes, p.ComputedFrom.Times)
}
