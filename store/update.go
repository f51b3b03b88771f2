package store

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
)

var (
	// ErrChanged refuses an update of a job that another has updated since it was read.
	ErrChanged = errors.New("the topology has changed")
	// ErrInUse says that an update could not lock a state's table or view, and changed nothing.
	ErrInUse = errors.New("a state is being read")

	errDryRun = errors.New("dry run")
)

// Update is a new version of a job.
type Update struct {
	// Job is as it was read, and Tables are its tables.
	Job        Status
	Tables     []*Table
	Definition string
	States     []State
	// Heirs has an entry for each of States.
	Heirs []Heir
	// Feeds are the old version's, which are to be swept even if the new one does not write them.
	Feeds []string
	// Drain, unless nil, stops appends before the Check, and is called with the last batch. It must return within a second.
	Drain func(accepted int64)
	// Check is told what is in the log for the new version to run. Its error ends the update.
	Check func(Backlog) error
	// DryRun makes the checks, and changes nothing.
	DryRun bool
}

// Backlog is the batches in the log after one.
type Backlog struct {
	After int64
	// Definitions are those of the versions that took them.
	Definitions []string
	// Truncated says that a rebuild will lack tuples, which were in the batches before these.
	Truncated bool
}

// Update puts a new version in a job's place, just after its committed batch. It clears a failure and ends a rebuild.
func (s *Store) Update(ctx context.Context, u Update) error {
	return s.changeJob(ctx, u.Job, func(tx pgx.Tx) error {
		if u.Drain != nil {
			accepted, err := lockCounter(ctx, tx, u.Job.ID)
			if err != nil {
				return err
			}
			u.Drain(accepted)
		}
		committed, err := committedOf(ctx, tx, u.Job.ID)
		if err != nil {
			return err
		}
		if err := u.check(ctx, tx, Backlog{After: committed}); err != nil {
			return err
		}
		if err := endRebuild(ctx, tx, u.Job.ID); err != nil {
			return err
		}
		return s.replace(ctx, tx, u)
	})
}

// changeJob runs a transaction that no other update, rebuild or deletion of the job overlaps.
func (s *Store) changeJob(ctx context.Context, job Status, change func(pgx.Tx) error) error {
	err := s.insist(ctx, "tine.progress", job.ID, func() error {
		return transact(ctx, s.owners, readCommitted, func(tx pgx.Tx) error {
			// The timeout is shorter than Postgres's for deadlocks, so it is never a reader that gives way.
			if err := execute(ctx, tx, `SELECT set_config('lock_timeout', $1, true)`, lockTimeout); err != nil {
				return err
			}
			var revision int
			err := tx.QueryRow(ctx, `SELECT revision FROM tine.jobs WHERE id = $1 FOR NO KEY UPDATE`, job.ID).Scan(&revision)
			if err != nil {
				return classifyPosition(err)
			}
			if revision != job.Revision {
				return ErrChanged
			}
			return change(tx)
		})
	})
	if errors.Is(err, errDryRun) {
		return nil
	}
	return err
}

func execute(ctx context.Context, tx pgx.Tx, sql string, args ...any) error {
	_, err := tx.Exec(ctx, sql, args...)
	return classify(err)
}

func lockCounter(ctx context.Context, tx pgx.Tx, job JobID) (accepted int64, err error) {
	err = tx.QueryRow(ctx, `SELECT accepted FROM tine.counters WHERE job_id = $1 FOR NO KEY UPDATE`, job).Scan(&accepted)
	return accepted, classify(err)
}

// check makes the checks of an update that is to run these batches. It ends a dry run.
func (u Update) check(ctx context.Context, tx pgx.Tx, log Backlog) error {
	if err := u.checkLog(ctx, tx, log); err != nil {
		return err
	}
	if _, err := u.readViews(ctx, tx); err != nil || !u.DryRun {
		return err
	}
	return errDryRun
}

// nextTables returns the new version's tables in the generation that the job's next revision makes.
func (u Update) nextTables() []*Table {
	return Tables(Status{ID: u.Job.ID, Generation: u.Job.Revision + 1}, u.States)
}

// replace is the switch. The progress row moves to a new generation, which fences the old version's owner and readers,
// and the counter to a new version, which refuses its appenders. That comes last, so that pushes wait the least.
func (s *Store) replace(ctx context.Context, tx pgx.Tx, u Update) error {
	var batch pgx.Batch
	batch.Queue(`
		UPDATE tine.progress SET generation = $2, node_id = CASE WHEN NOT paused THEN $3::bigint END, token = NULL, held = false,
			deaths = 0, suspect_through = 0, `+clearFailure+` WHERE job_id = $1`, u.Job.ID, u.Job.Revision+1, s.node)
	batch.Queue(`UPDATE tine.jobs SET revision = $2, generation = $2 WHERE id = $1`, u.Job.ID, u.Job.Revision+1)
	batch.Queue(`INSERT INTO tine.dropped_generations VALUES ($1, $2)`, u.Job.ID, u.Job.Generation)
	batch.Queue(`UPDATE tine.commits SET steps = NULL WHERE job_id = $1`, u.Job.ID)
	if err := tx.SendBatch(ctx, &batch).Close(); err != nil {
		return classify(err)
	}
	if err := u.moveTables(ctx, tx); err != nil {
		return err
	}
	err := execute(ctx, tx, `
		WITH counter AS (UPDATE tine.counters SET version = version + 1 WHERE job_id = $1 RETURNING version, accepted),
		     feeds AS (INSERT INTO tine.feeds (job_id, feed) SELECT $1, unnest($3::text[]) ON CONFLICT DO NOTHING)
		INSERT INTO tine.definitions SELECT $1, version, $2, accepted + 1 FROM counter`, u.Job.ID, u.Definition, u.Feeds)
	if err != nil {
		return err
	}
	Reach("update.written")
	return nil
}

func committedOf(ctx context.Context, tx pgx.Tx, job JobID) (committed int64, err error) {
	err = tx.QueryRow(ctx, committedSQL, job).Scan(&committed)
	return committed, classify(err)
}

const committedSQL = `SELECT committed FROM tine.progress WHERE job_id = $1 AND NOT rebuilding`

func (u Update) checkLog(ctx context.Context, tx pgx.Tx, log Backlog) (err error) {
	log.Definitions, err = collect(ctx, tx, pgx.RowTo[string], `
		SELECT definition FROM (
			SELECT d.*, coalesce(lead(first_id) OVER (ORDER BY d.version) - 1, accepted) AS last_id
			FROM tine.definitions d JOIN tine.counters USING (job_id) WHERE job_id = $1) versions
		WHERE last_id >= first_id AND last_id > $2 ORDER BY version`, u.Job.ID, log.After)
	if err != nil {
		return err
	}
	return u.Check(log)
}

// Feeds returns the names of a job's feeds that may have chunks to sweep, whichever version wrote them.
func (s *Store) Feeds(ctx context.Context, job JobID) ([]string, error) {
	return collect(ctx, s.owners, pgx.RowTo[string], `SELECT feed FROM tine.feeds WHERE job_id = $1`, job)
}
