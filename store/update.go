package store

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/tine-stream/tine/engine/layout"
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
	// Computed is as in a Replay, for the switch of a rebuild.
	Computed []string
	// Job is the job's status as the caller last read it, and Tables are its tables.
	Job        Status
	Tables     []*Table
	Definition string
	Layout     *layout.Layout
	// Mappings has an entry for each of the layout's tables.
	Mappings []TableMapping
	// Feeds are the old version's, which are to be swept even if the new one does not write them.
	Feeds []string
	// Sinks are the new version's. DropsSinks says that the old one may have others.
	Sinks      []Sink
	DropsSinks bool
	// If Drain is not nil, appends are stopped before the Check, and it is called with the last batch so that it can wait
	// for that to be committed. It must return within a second.
	Drain func(accepted BatchID)
	// Check is told what is in the log for the new version to run. Its error ends the update.
	// It is called again if more is appended before the switch, or if DropsSinks is set.
	Check func(Backlog) error
	// SkipsLog starts a rebuild at the job's committed batch, and not at the start of the log.
	SkipsLog bool
	// Outputs are those to which the switch of a rebuild adds what it changes.
	Outputs []RebuiltOutput
	// DryRun makes the checks, and changes nothing.
	DryRun bool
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
		checked, err := backlogOf(ctx, tx, u.Job.ID)
		if err != nil {
			return err
		}
		if err := u.check(ctx, tx, checked); err != nil {
			return err
		}
		if err := endRebuild(ctx, tx, u.Job.ID); err != nil {
			return err
		}
		// Pushes go on while the tables are altered, and each one that is acknowledged must pass the check too.
		return s.replace(ctx, tx, u, Tables(u.nextStatus(), u.Layout), func(accepted BatchID) error {
			if accepted == checked.Through && !u.DropsSinks {
				return nil
			}
			return u.checkBacklog(ctx, tx)
		})
	})
}

// checkBacklog calls Check with the batches that the job has not committed.
func (u Update) checkBacklog(ctx context.Context, tx pgx.Tx) error {
	backlog, err := backlogOf(ctx, tx, u.Job.ID)
	if err != nil {
		return err
	}
	return u.Check(backlog)
}

// changeJob runs a transaction that no other update, rebuild or deletion of the job overlaps.
func (s *Store) changeJob(ctx context.Context, job Status, change func(pgx.Tx) error) error {
	err := s.retryOnLock(ctx, "tine.progress", job.ID, func() error {
		return transact(ctx, s.owners, readCommitted, func(tx pgx.Tx) error {
			// The timeout is shorter than deadlock_timeout, so that in a deadlock with a user's query it is this that fails.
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

func lockCounter(ctx context.Context, tx pgx.Tx, job JobID) (accepted BatchID, err error) {
	err = tx.QueryRow(ctx, `SELECT accepted FROM tine.counters WHERE job_id = $1 FOR NO KEY UPDATE`, job).Scan(&accepted)
	return accepted, classify(err)
}

// check makes the checks of an update that is to run these batches. It ends a dry run.
func (u Update) check(ctx context.Context, tx pgx.Tx, log Backlog) error {
	if err := u.Check(log); err != nil {
		return err
	}
	if _, err := checkUsersObjects(ctx, tx, u.Job.Name, u.Tables, Tables(u.nextStatus(), u.Layout), u.Mappings); err != nil || !u.DryRun {
		return err
	}
	return errDryRun
}

// nextStatus names the generation that the job's next revision makes.
func (u Update) nextStatus() Status {
	return Status{ID: u.Job.ID, Generation: Generation(u.Job.Revision + 1)}
}

// replace is the switch. The progress row moves to a new generation, which fences the old version's owner and readers,
// and the counter to a new version, which refuses its appenders. That comes last, so that pushes wait the least.
// lastCheck is called with the last batch once no more can be appended.
func (s *Store) replace(ctx context.Context, tx pgx.Tx, u Update, tables []*Table, lastCheck func(accepted BatchID) error) error {
	var batch pgx.Batch
	batch.Queue(`
		UPDATE tine.progress SET generation = $2, node_id = CASE WHEN NOT paused THEN $3::bigint END, token = NULL,
			deaths = 0, suspect_through = 0, `+clearFailure+` WHERE job_id = $1`, u.Job.ID, u.Job.Revision+1, s.node)
	batch.Queue(`UPDATE tine.jobs SET revision = $2, generation = $2 WHERE id = $1`, u.Job.ID, u.Job.Revision+1)
	batch.Queue(`INSERT INTO tine.dropped_generations VALUES ($1, $2)`, u.Job.ID, u.Job.Generation)
	batch.Queue(`UPDATE tine.commits SET steps = NULL WHERE job_id = $1`, u.Job.ID)
	if err := tx.SendBatch(ctx, &batch).Close(); err != nil {
		return classify(err)
	}
	if err := moveTables(ctx, tx, u.Job.Name, u.Tables, tables, u.Mappings); err != nil {
		return err
	}
	accepted, err := lockCounter(ctx, tx, u.Job.ID)
	if err != nil {
		return err
	}
	if err := lastCheck(accepted); err != nil {
		return err
	}
	if err := setSinks(ctx, tx, u.Job.ID, u.Sinks, false); err != nil {
		return err
	}
	err = execute(ctx, tx, `
		WITH counter AS (UPDATE tine.counters SET version = version + 1 WHERE job_id = $1 RETURNING version, accepted),
		     feeds AS (INSERT INTO tine.feeds (job_id, feed) SELECT $1, unnest($3::text[]) ON CONFLICT DO NOTHING)
		INSERT INTO tine.definitions (job_id, version, definition, first_id, layout) SELECT $1, version, $2, accepted + 1, $4 FROM counter`,
		u.Job.ID, u.Definition, u.Feeds, layoutOf(tables).Record())
	if err != nil {
		return err
	}
	Reach("update.written")
	return nil
}

// backlogOf returns the batches that a job has not committed.
func backlogOf(ctx context.Context, tx pgx.Tx, job JobID) (Backlog, error) {
	var committed BatchID
	if err := tx.QueryRow(ctx, committedSQL, job).Scan(&committed); err != nil {
		return Backlog{}, classify(err)
	}
	return readBacklog(ctx, tx, job, committed)
}

const committedSQL = `SELECT committed FROM tine.progress WHERE job_id = $1 AND NOT rebuilding`

// Feeds returns the names of a job's feeds that may have chunks to sweep, whichever version wrote them.
func (s *Store) Feeds(ctx context.Context, job JobID) ([]string, error) {
	return collect(ctx, s.owners, pgx.RowTo[string], `SELECT feed FROM tine.feeds WHERE job_id = $1`, job)
}
