package store

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
)

// deletedViews is where a deleted job's views wait to be dropped. No topology's name has a space.
func (id JobID) deletedViews() string { return quote(fmt.Sprintf("tine deleted %d", id)) }

// DeleteJob ends a job and frees its name, without waiting for its readers. DropDeleted then removes its data.
func (s *Store) DeleteJob(ctx context.Context, name string) error {
	return transact(ctx, s.owners, readCommitted, func(tx pgx.Tx) error {
		var id JobID
		var hasViews bool
		err := tx.QueryRow(ctx, `
			WITH job AS (DELETE FROM tine.jobs WHERE name = $1 RETURNING id)
			INSERT INTO tine.deleted_jobs SELECT id FROM job RETURNING job_id, to_regnamespace($2) IS NOT NULL`,
			name, viewSchema(name)).Scan(&id, &hasViews)
		if errors.Is(err, pgx.ErrNoRows) {
			return ErrNoJob
		}
		if err == nil && hasViews {
			// Unlike dropping the schema, renaming it locks none of its views.
			_, err = tx.Exec(ctx, "ALTER SCHEMA "+viewSchema(name)+" RENAME TO "+id.deletedViews())
		}
		return classify(err)
	})
}

// DropDeleted drops the tables and views of deleted jobs. Those that someone is reading are left for a later call.
func (s *Store) DropDeleted(ctx context.Context) error {
	ids, err := collect(ctx, s.owners, pgx.RowTo[JobID], `SELECT job_id FROM tine.deleted_jobs`)
	for _, id := range ids {
		dropErr := s.dropTables(ctx, id.table(""), fmt.Sprintf(`
			DELETE FROM tine.deleted_jobs WHERE job_id = %d;
			DELETE FROM tine.commits WHERE job_id = %[1]d;
			DROP SCHEMA IF EXISTS %s CASCADE;`, id, id.deletedViews()))
		if !errors.Is(dropErr, ErrUnavailable) {
			err = errors.Join(err, dropErr)
		}
	}
	return err
}

// dropTables runs some statements, and drops the tables whose names have this prefix.
func (s *Store) dropTables(ctx context.Context, prefix, statements string) error {
	return transact(ctx, s.owners, readCommitted, func(tx pgx.Tx) error {
		drops, err := collect(ctx, tx, pgx.RowTo[string], `
			SELECT format('DROP TABLE IF EXISTS tine.%I CASCADE;', tablename) FROM pg_tables
			WHERE schemaname = 'tine' AND starts_with('tine.' || tablename, $1)`, prefix)
		if err != nil {
			return err
		}
		// The timeout is shorter than Postgres's for deadlocks, so it is never a reader that gives way.
		return execute(ctx, tx, `SET LOCAL lock_timeout = '200ms';`+statements+strings.Join(drops, "\n"))
	})
}
