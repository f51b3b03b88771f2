package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
)

// dropSlice is how many tables or views one transaction drops. Each takes about ten locks, for its indexes, types and
// TOAST table, and by default Postgres has room for only 6,400 in all sessions together.
const dropSlice = 25

// DropDeleted drops the tables and views of all deleted jobs. What it cannot drop is in its error, and is left for a later call.
func (s *Store) DropDeleted(ctx context.Context) error {
	jobs, err := collect(ctx, s.owners, pgx.RowTo[JobID], `SELECT job_id FROM tine.deleted_jobs ORDER BY random()`)
	if err != nil {
		return err
	}
	return tryEach(jobs, func(job JobID) error { return s.DropJob(ctx, job) })
}

// DropJob drops the tables and views of one deleted job.
func (s *Store) DropJob(ctx context.Context, job JobID) error {
	allowed, err := collect(ctx, s.owners, pgx.RowTo[[]string], `SELECT cascades_to FROM tine.deleted_jobs WHERE job_id = $1`, job)
	if err == nil && len(allowed) > 0 {
		err = dropper{s, job, allowed[0]}.dropJob(ctx)
	}
	if err != nil {
		return fmt.Errorf("dropping the tables of deleted job %d: %w", job, err)
	}
	return nil
}

// DropReplaced drops the tables that updates have left behind. What it cannot drop is in its error, and is left for a later call.
func (s *Store) DropReplaced(ctx context.Context) error {
	type replaced struct {
		Job        JobID
		Name       string
		Generation Generation
	}
	all, err := collect(ctx, s.owners, pgx.RowToStructByPos[replaced], `
		SELECT g.job_id, j.name, g.generation FROM tine.dropped_generations g JOIN tine.jobs j ON j.id = g.job_id ORDER BY random()`)
	if err != nil {
		return err
	}
	return tryEach(all, func(r replaced) error {
		if err := (dropper{store: s, job: r.Job}).dropGeneration(ctx, r.Generation); err != nil {
			return fmt.Errorf("dropping the old tables of topology %s: %w", r.Name, err)
		}
		return nil
	})
}

// tryEach goes on after a failure. Its callers shuffle the items, so that one which fails slowly does not always use up
// the time of those behind it. The errors are sorted, so that the same failures always give the same message.
func tryEach[T any](items []T, try func(T) error) error {
	var failures []error
	for _, item := range items {
		if err := try(item); err != nil {
			failures = append(failures, err)
		}
	}
	slices.SortFunc(failures, func(a, b error) int { return strings.Compare(a.Error(), b.Error()) })
	return errors.Join(failures...)
}

// dropper drops tables and views that a job no longer uses, but none that an object of the user's depends on.
type dropper struct {
	store *Store
	job   JobID
	// allowed has the user's objects that may be dropped all the same.
	allowed []string
}

func (d dropper) dropJob(ctx context.Context) error {
	schema := d.job.deletedViews()
	views, err := viewsOfJob(ctx, d.store.owners, d.job, schema, nil)
	if err != nil {
		return err
	}
	viewsErr := d.dropAll(ctx, "VIEW", views)
	if viewsErr != nil && !hasDependents(viewsErr) {
		return viewsErr
	}
	if err := errors.Join(viewsErr, d.dropTables(ctx, d.job.table(""))); err != nil {
		return err
	}
	return d.transact(ctx, func(tx pgx.Tx) error {
		behavior, err := d.behavior(ctx, tx, nil, schema)
		if err != nil {
			return err
		}
		return execute(ctx, tx, fmt.Sprintf(`
			DELETE FROM tine.deleted_jobs WHERE job_id = %d;
			DELETE FROM tine.commits WHERE job_id = %[1]d;
			DROP SCHEMA IF EXISTS %s %s`, d.job, schema, behavior))
	})
}

func (d dropper) dropGeneration(ctx context.Context, generation Generation) error {
	prefix := d.job.generationPrefix(generation)
	if err := d.dropTables(ctx, prefix); err != nil {
		return err
	}
	return d.transact(ctx, func(tx pgx.Tx) error {
		return execute(ctx, tx, `
			WITH generation AS (DELETE FROM tine.dropped_generations WHERE job_id = $1 AND generation = $2)
			DELETE FROM tine.histories WHERE job_id = $1 AND starts_with(state_table, $3)`, d.job, generation, prefix)
	})
}

func (d dropper) dropTables(ctx context.Context, prefix string) error {
	tables, err := tablesWithPrefix(ctx, d.store.owners, prefix)
	if err != nil {
		return err
	}
	return d.dropAll(ctx, "TABLE", tables)
}

func hasDependents(err error) bool {
	_, has := errors.AsType[*DependentsError](err)
	return has
}

// dropAll drops relations of one kind in slices. It passes over those that have dependents, and stops at any other failure.
func (d dropper) dropAll(ctx context.Context, kind string, names []string) (kept error) {
	for slice := range slices.Chunk(names, dropSlice) {
		err := d.drop(ctx, kind, slice)
		if err == nil {
			continue
		}
		if !hasDependents(err) {
			return err
		}
		for _, name := range slice {
			if err := d.drop(ctx, kind, []string{name}); hasDependents(err) {
				kept = errors.Join(kept, fmt.Errorf("%s is kept for as long as %w", name, err))
			} else if err != nil {
				return err
			}
		}
	}
	return kept
}

// drop drops some relations in one transaction, or none of them.
func (d dropper) drop(ctx context.Context, kind string, names []string) error {
	return d.transact(ctx, func(tx pgx.Tx) error {
		left, err := collect(ctx, tx, pgx.RowTo[string], `SELECT name FROM unnest($1::text[]) name WHERE to_regclass(name) IS NOT NULL`, names)
		if err != nil || len(left) == 0 {
			return err
		}
		if err := lockOwn(ctx, tx, left); err != nil {
			return err
		}
		behavior, err := d.behavior(ctx, tx, left, "")
		if err != nil {
			return err
		}
		drops := &ddl{tx: tx}
		if behavior == "RESTRICT" {
			drops.dropPasts(ctx, left...)
		}
		drops.run(ctx, "DROP "+kind+" "+strings.Join(left, ", ")+" "+behavior)
		return drops.err
	})
}

// lockOwn keeps a user from making a dependent object between the check for those and the drop.
// It passes over a view that has been
// given to another role: tine may drop that, since it owns the schema, but a lock would need that role's rights.
func lockOwn(ctx context.Context, tx pgx.Tx, relations []string) error {
	own, err := collect(ctx, tx, pgx.RowTo[string], `
		SELECT name FROM unnest($1::text[]) name JOIN pg_class ON oid = to_regclass(name)
		WHERE relkind <> 'v' OR pg_get_userbyid(relowner) = current_user`, relations)
	if err != nil || len(own) == 0 {
		return err
	}
	return execute(ctx, tx, "LOCK "+strings.Join(own, ", "))
}

// behavior returns RESTRICT or CASCADE for a DROP of these relations or this schema. It returns a *DependentsError if
// the drop would take along an object that is not allowed to go.
func (d dropper) behavior(ctx context.Context, tx pgx.Tx, relations []string, schema string) (string, error) {
	dependents, err := dependentsOf(ctx, tx, relations, schema)
	if err != nil || len(dependents) == 0 {
		return "RESTRICT", err
	}
	if unasked := slices.DeleteFunc(dependents, func(object string) bool { return slices.Contains(d.allowed, object) }); len(unasked) > 0 {
		return "", &DependentsError{unasked}
	}
	return "CASCADE", nil
}

// transact runs work while no other server drops anything of the job's. The negative key keeps that lock apart from the
// one for sweeps of rows. The second timeout is shorter than deadlock_timeout, so that in a deadlock with a user's
// query it is the drop that fails.
func (d dropper) transact(ctx context.Context, work func(pgx.Tx) error) error {
	return transact(ctx, d.store.owners, readCommitted, func(tx pgx.Tx) error {
		err := execute(ctx, tx, fmt.Sprintf(`
			SET LOCAL lock_timeout = '3s'; SELECT pg_advisory_xact_lock(%d, %d); SET LOCAL lock_timeout = '200ms'`, migrationLock, -int32(d.job)))
		if err != nil {
			return err
		}
		return work(tx)
	})
}
