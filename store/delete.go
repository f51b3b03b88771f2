package store

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// deletedViews names the schema in which a deleted job's views wait to be dropped. It cannot clash with the schema of
// a topology, whose name has no space.
func (id JobID) deletedViews() string { return quote(fmt.Sprintf("tine deleted %d", id)) }

// Deletion describes the end of a job.
type Deletion struct {
	// Job is the job's status as the caller last read it.
	Job Status
	// States has the names of the job's states, which tell tine's views from those that a user has put beside them.
	// If it is nil, every view in the job's schema that reads one of its tables directly is taken for tine's.
	States []string
	// Cascade allows the user's objects that depend on the job to be dropped with it.
	Cascade bool
}

// DeleteJob ends a job and frees its name, without waiting for its readers. DropJob then removes its data.
// It returns ErrChanged if the job has been updated since it was read, and a *DependentsError if it needs Cascade.
func (s *Store) DeleteJob(ctx context.Context, d Deletion) error {
	return s.changeJob(ctx, d.Job, func(tx pgx.Tx) error {
		schema := viewSchema(d.Job.Name)
		if !d.Cascade {
			dependents, err := d.dependents(ctx, tx, schema)
			if err != nil {
				return err
			}
			if len(dependents) > 0 {
				return &DependentsError{dependents}
			}
		}
		var hasViews bool
		err := tx.QueryRow(ctx, `
			WITH job AS (DELETE FROM tine.jobs WHERE id = $1 RETURNING id)
			INSERT INTO tine.deleted_jobs (job_id) SELECT id FROM job RETURNING to_regnamespace($2) IS NOT NULL`, d.Job.ID, schema).Scan(&hasViews)
		if err == nil && hasViews {
			// Unlike dropping the schema, renaming it locks none of its views.
			_, err = tx.Exec(ctx, "ALTER SCHEMA "+schema+" RENAME TO "+d.Job.ID.deletedViews())
		}
		if err != nil || !d.Cascade {
			return classify(err)
		}
		// The permission covers only what is there now, under the names that it has since the schema was renamed.
		dependents, err := d.dependents(ctx, tx, d.Job.ID.deletedViews())
		if err != nil {
			return err
		}
		return execute(ctx, tx, `UPDATE tine.deleted_jobs SET cascades_to = $2 WHERE job_id = $1`, d.Job.ID, dependents)
	})
}

// dependents returns the user's objects that depend on the job's tables, on its views, or on the schema that has those.
func (d Deletion) dependents(ctx context.Context, tx pgx.Tx, schema string) ([]string, error) {
	tables, err := tablesWithPrefix(ctx, tx, d.Job.ID.table(""))
	if err != nil {
		return nil, err
	}
	views, err := viewsOfJob(ctx, tx, d.Job.ID, schema, d.States)
	if err != nil {
		return nil, err
	}
	return dependentsOf(ctx, tx, append(tables, views...), schema)
}
