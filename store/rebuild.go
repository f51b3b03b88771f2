package store

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
)

// A rebuild is a generation beside the one that serves, with tables and a progress row of its own. So it is claimed,
// fenced and resumed like a job, and the log is not swept past it. It never passes the serving generation's batch.

// Rebuild is where a job's rebuild stands. The zero value is for a job that has had none since its last update.
type Rebuild struct {
	// Rebuilding is its generation, or 0 if it is not under way.
	Rebuilding   int
	Rebuilt      int64
	RebuildOwner NodeID
	// RebuildError is why it has ended without a switch.
	RebuildError string
}

// startSQL finds the batch after which the log is whole. A log that never had a tuple has lost nothing.
const startSQL = `
	SELECT start, start > 0 AND tuples > 0 FROM tine.counters, coalesce((SELECT first_id - 1 FROM %s ORDER BY last_id LIMIT 1), accepted) start
	WHERE job_id = $1`

// StartRebuild sets a new version up beside a job, in place of any other rebuild. Its Heirs and Drain are not used.
func (s *Store) StartRebuild(ctx context.Context, u Update, discards bool) error {
	return s.changeJob(ctx, u.Job, func(tx pgx.Tx) error {
		if err := execute(ctx, tx, sweepLockSQL, migrationLock, int32(u.Job.ID)); err != nil {
			return err
		}
		var log Backlog
		if err := tx.QueryRow(ctx, fmt.Sprintf(startSQL, u.Job.ID.table("log")), u.Job.ID).Scan(&log.After, &log.Truncated); err != nil {
			return classify(err)
		}
		if err := u.check(ctx, tx, log); err != nil {
			return err
		}
		if err := endRebuild(ctx, tx, u.Job.ID); err != nil {
			return err
		}
		d, generation := &ddl{tx: tx}, u.Job.Revision+1
		d.run(ctx, `
			WITH job AS (UPDATE tine.jobs SET revision = $2 WHERE id = $1),
			     rebuild AS (INSERT INTO tine.rebuilds VALUES ($1, $3, $4))
			INSERT INTO tine.progress (job_id, generation, node_id, committed, accepted_at, rebuilding) VALUES ($1, $2, $5, $6, 'epoch', true)`,
			u.Job.ID, generation, u.Definition, discards, s.node, log.After)
		for _, t := range u.nextTables() {
			d.run(ctx, strings.Join(t.definitionSQL(), ";"))
			d.startHistory(ctx, t)
		}
		return d.err
	})
}

// endRebuild waits for the job's commits in flight, and gives up any rebuild. Its tables are left to DropReplaced.
func endRebuild(ctx context.Context, tx pgx.Tx, job JobID) error {
	return execute(ctx, tx, `
		WITH progress AS (DELETE FROM tine.progress WHERE job_id = $1 AND rebuilding RETURNING generation),
		     serving AS (UPDATE tine.progress SET held = false WHERE job_id = $1 AND held),
		     rebuild AS (DELETE FROM tine.rebuilds WHERE job_id = $1)
		INSERT INTO tine.dropped_generations SELECT $1, generation FROM progress`, job)
}

// CancelRebuild ends a job's rebuild, or forgets the one that failed.
func (s *Store) CancelRebuild(ctx context.Context, job Status) error {
	return s.changeJob(ctx, job, func(tx pgx.Tx) error {
		if err := endRebuild(ctx, tx, job.ID); err != nil {
			return err
		}
		return execute(ctx, tx, `UPDATE tine.jobs SET revision = revision + 1 WHERE id = $1`, job.ID)
	})
}

// changeRebuild is changeJob for a rebuild's owner, or ErrFenced. While a rebuild lasts, its generation is the revision.
func (s *Store) changeRebuild(ctx context.Context, claim Claim, change func(pgx.Tx) error) error {
	err := s.changeJob(ctx, Status{ID: claim.job, Revision: claim.generation}, func(tx pgx.Tx) error {
		tag, err := tx.Exec(ctx, `SELECT FROM tine.progress WHERE job_id = $1 AND generation = $2 AND token = $3 # tine.era() FOR NO KEY UPDATE`,
			claim.job, claim.generation, claim.token)
		if err != nil {
			return classify(err)
		}
		if tag.RowsAffected() == 0 {
			return ErrFenced
		}
		return change(tx)
	})
	if errors.Is(err, ErrChanged) {
		return ErrFenced
	}
	return err
}

// FailRebuild ends a rebuild, and records why.
func (s *Store) FailRebuild(ctx context.Context, claim Claim, cause string) error {
	return s.changeRebuild(ctx, claim, func(tx pgx.Tx) error {
		if err := endRebuild(ctx, tx, claim.job); err != nil {
			return err
		}
		return execute(ctx, tx, `INSERT INTO tine.rebuilds (job_id, error) VALUES ($1, $2)`, claim.job, storable(cause))
	})
}

// Hold stops the serving generation, so that a rebuild can draw level with it, or lets it go on.
func (s *Store) Hold(ctx context.Context, claim Claim, held bool) error {
	return s.changeRebuild(ctx, claim, func(tx pgx.Tx) error {
		return execute(ctx, tx, `UPDATE tine.progress SET held = $2, token = NULL WHERE job_id = $1 AND NOT rebuilding AND held <> $2`, claim.job, held)
	})
}

// FinishRebuild is Update for a rebuild that has drawn level with the serving generation. Its Heirs have its tables.
func (s *Store) FinishRebuild(ctx context.Context, claim Claim, u Update) error {
	return s.changeRebuild(ctx, claim, func(tx pgx.Tx) error {
		var level bool
		err := tx.QueryRow(ctx, `SELECT bool_or(held) AND min(committed) = max(committed) FROM tine.progress WHERE job_id = $1`, claim.job).Scan(&level)
		if err != nil {
			return classify(err)
		}
		if !level {
			return ErrFenced
		}
		if err := endRebuild(ctx, tx, claim.job); err != nil {
			return err
		}
		return s.replace(ctx, tx, u)
	})
}
