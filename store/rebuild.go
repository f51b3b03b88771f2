package store

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/tine-stream/tine/engine/layout"
)

// A rebuild is a generation beside the one that serves, with tables and a progress row of its own. So it is claimed,
// fenced and resumed like a job, and the log is not swept past it. It never passes the serving generation's batch.

// Rebuild is where a job's rebuild stands. The zero value is for a job that has had none since its last update.
type Rebuild struct {
	// Rebuilding is its generation, or 0 if it is not under way. Rebuilt is the last batch that it has committed.
	Rebuilding   Generation
	Rebuilt      BatchID
	RebuildOwner NodeID
	// RebuildError is why it has ended without a switch.
	RebuildError string
	// RebuildDeadLetters counts the tuples that have failed in it, and had not failed before.
	RebuildDeadLetters int64
}

// RebuildTables is Tables for a rebuild's generation. Until the switch those tables have no view, since no one
// may read them, and no history, since their intermediate values were never served.
func RebuildTables(job Status, l *layout.Layout) []*Table {
	tables := Tables(job, l)
	for _, t := range tables {
		t.Internal, t.History = true, 0
	}
	return tables
}

// startSQL selects the last batch that the log no longer has, or 0.
const startSQL = `SELECT coalesce((SELECT first_id - 1 FROM %s ORDER BY last_id LIMIT 1), accepted) FROM tine.counters WHERE job_id = $1`

// IsLogSwept reports whether a job's log has lost any batch.
func (s *Store) IsLogSwept(ctx context.Context, job JobID) (bool, error) {
	var start BatchID
	err := s.owners.QueryRow(ctx, fmt.Sprintf(startSQL, job.table("log")), job).Scan(&start)
	return start > 0, classifyPosition(err)
}

// DefinitionsAfter returns, by version, the definitions that have taken a job's batches after this one.
func (s *Store) DefinitionsAfter(ctx context.Context, job JobID, after BatchID) (definitions map[int]string, err error) {
	err = transact(ctx, s.owners, readCommitted, func(tx pgx.Tx) error {
		backlog, err := readBacklog(ctx, tx, job, after)
		definitions = backlog.Definitions
		return err
	})
	return definitions, err
}

// StartRebuild sets a new version up beside a job, in place of any other rebuild. Its Drain is not used, and its Mappings,
// which may be nil, only to check what the switch would abandon.
func (s *Store) StartRebuild(ctx context.Context, u Update, discards bool) error {
	return s.changeJob(ctx, u.Job, func(tx pgx.Tx) error {
		if err := execute(ctx, tx, sweepLockSQL, migrationLock, int32(u.Job.ID)); err != nil {
			return err
		}
		start, sql := Position{}, fmt.Sprintf(`SELECT (`+startSQL+`), 'epoch'::timestamptz, 0::bigint, 0::bigint`, u.Job.ID.table("log"))
		if u.SkipsLog {
			sql = `SELECT ` + positionColumns + ` FROM tine.progress WHERE job_id = $1 AND NOT rebuilding`
		}
		if err := start.scan(tx.QueryRow(ctx, sql, u.Job.ID)); err != nil {
			return classify(err)
		}
		log, err := readBacklog(ctx, tx, u.Job.ID, start.BatchID)
		if err != nil {
			return err
		}
		if err := u.check(ctx, tx, log); err != nil {
			return err
		}
		if err := endRebuild(ctx, tx, u.Job.ID); err != nil {
			return err
		}
		if err := setSinks(ctx, tx, u.Job.ID, u.Sinks, true); err != nil {
			return err
		}
		d, next := &ddl{tx: tx}, u.nextStatus()
		d.run(ctx, `
			WITH job AS (UPDATE tine.jobs SET revision = $2 WHERE id = $1),
			     rebuild AS (INSERT INTO tine.rebuilds (job_id, definition, discards, layout) VALUES ($1, $3, $4, $7))
			INSERT INTO tine.progress (job_id, generation, node_id, committed, accepted_at, rebuilding) VALUES ($1, $2, $5, $6, $8, true)`,
			u.Job.ID, next.Generation, u.Definition, discards, s.node, start.BatchID, u.Layout.Record(), start.AcceptedAt)
		for _, t := range RebuildTables(next, u.Layout) {
			d.run(ctx, strings.Join(t.definitionSQL(), ";"))
			if t.Backfill == layout.Copied {
				d.run(ctx, t.seen().createSQL())
			}
		}
		return d.err
	})
}

// endRebuild waits for a rebuild's commit in flight, and gives the rebuild up. Its tables are left to DropReplaced.
func endRebuild(ctx context.Context, tx pgx.Tx, job JobID) error {
	err := execute(ctx, tx, `
		WITH progress AS (DELETE FROM tine.progress WHERE job_id = $1 AND rebuilding RETURNING generation),
		     rebuild AS (DELETE FROM tine.rebuilds WHERE job_id = $1)
		INSERT INTO tine.dropped_generations SELECT $1, generation FROM progress`, job)
	if err != nil {
		return err
	}
	return execute(ctx, tx, `DELETE FROM `+job.table("feeds")+` WHERE feed IN ($1, $2)`, StagedFailures, RepeatedFailures)
}

// CancelRebuild ends a job's rebuild, or forgets the one that failed.
func (s *Store) CancelRebuild(ctx context.Context, job Status) error {
	return s.changeJob(ctx, job, func(tx pgx.Tx) error {
		if err := endRebuild(ctx, tx, job.ID); err != nil {
			return err
		}
		if err := dropRebuildSinks(ctx, tx, job.ID); err != nil {
			return err
		}
		return execute(ctx, tx, `UPDATE tine.jobs SET revision = revision + 1 WHERE id = $1`, job.ID)
	})
}

// changeRebuild is changeJob for a rebuild's owner, or ErrFenced. While a rebuild lasts, its generation is the revision.
func (s *Store) changeRebuild(ctx context.Context, claim Claim, change func(pgx.Tx) error) error {
	err := s.changeJob(ctx, Status{ID: claim.job, Revision: int(claim.generation)}, func(tx pgx.Tx) error {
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
		var deadLetters int64
		err := tx.QueryRow(ctx, `SELECT `+rebuildDeadLettersSQL+` FROM tine.progress rp WHERE job_id = $1 AND rebuilding`, claim.job).Scan(&deadLetters)
		if err != nil {
			return classify(err)
		}
		if err := endRebuild(ctx, tx, claim.job); err != nil {
			return err
		}
		if err := dropRebuildSinks(ctx, tx, claim.job); err != nil {
			return err
		}
		return execute(ctx, tx, `INSERT INTO tine.rebuilds (job_id, error, dead_letters) VALUES ($1, $2, $3)`, claim.job, storable(cause), deadLetters)
	})
}

// rebuildDeadLettersSQL sums the counts in a rebuild's progress row, which is called rp.
const rebuildDeadLettersSQL = `(SELECT coalesce(sum(value::bigint), 0)::bigint FROM jsonb_each_text(rp.dead_letters))`
