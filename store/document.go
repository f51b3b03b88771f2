package store

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// KeepDocument stores the text that a job's definition was written in, unless the job is gone.
func (s *Store) KeepDocument(ctx context.Context, name string, definition []byte, document string) error {
	_, err := s.owners.Exec(ctx, `
		INSERT INTO tine.documents SELECT id, sha256($2), $3 FROM tine.jobs WHERE name = $1 FOR KEY SHARE
		ON CONFLICT (job_id, definition_hash) DO UPDATE SET document = excluded.document`, name, definition, document)
	return classify(err)
}

// Document returns the text that was kept for a job's definition or, if none was, the definition.
func (s *Store) Document(ctx context.Context, name string, definition []byte) (string, error) {
	documents, err := collect(ctx, s.reads, pgx.RowTo[string], `
		SELECT document FROM tine.documents JOIN tine.jobs ON id = job_id WHERE name = $1 AND definition_hash = sha256($2)`, name, definition)
	if len(documents) == 0 {
		return string(definition), err
	}
	return documents[0], err
}
