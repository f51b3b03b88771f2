package store

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// NoteSourceStart records that a batch in the log has input for a source, unless an earlier one is known to.
func (s *Store) NoteSourceStart(ctx context.Context, job JobID, source string, batchID BatchID) error {
	_, err := s.owners.Exec(ctx, `
		INSERT INTO tine.source_starts AS old SELECT id, $2, $3 FROM tine.jobs WHERE id = $1 FOR KEY SHARE
		ON CONFLICT (job_id, source) DO UPDATE SET first_id = excluded.first_id WHERE old.first_id > excluded.first_id`, job, source, batchID)
	return classify(err)
}

// EarlierSources names those that have had input before the backlog's first batch.
func (b Backlog) EarlierSources(ctx context.Context) ([]string, error) {
	return collect(ctx, b.tx, pgx.RowTo[string], `SELECT source FROM tine.source_starts WHERE job_id = $1 AND first_id <= $2`, b.job, b.After)
}
