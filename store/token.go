package store

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
)

// Token is what is stored of an access token.
type Token struct {
	ID     string
	Hash   []byte
	Name   string
	Scopes []string
	// Topology is empty unless the token is bound to one.
	Topology  string
	CreatedAt time.Time
}

const tokenColumns = `id, hash, name, scopes, coalesce(topology, ''), created_at`

// CreateToken stores a token, and returns it with its time.
func (s *Store) CreateToken(ctx context.Context, t Token) (Token, error) {
	err := s.reads.QueryRow(ctx, `INSERT INTO tine.tokens VALUES ($1, $2, $3, $4, nullif($5, '')) RETURNING created_at`,
		t.ID, t.Hash, t.Name, t.Scopes, t.Topology).Scan(&t.CreatedAt)
	return t, classify(err)
}

// Tokens returns every token, oldest first. Pushes wait for it, so it does not queue behind readers.
func (s *Store) Tokens(ctx context.Context) ([]Token, error) {
	return collect(ctx, s.lookups, pgx.RowToStructByPos[Token], `SELECT `+tokenColumns+` FROM tine.tokens ORDER BY created_at, id`)
}

// DeleteToken removes a token, and reports whether it was there.
func (s *Store) DeleteToken(ctx context.Context, id string) (bool, error) {
	deleted, err := collect(ctx, s.lookups, pgx.RowTo[string], `DELETE FROM tine.tokens WHERE id = $1 RETURNING id`, id)
	if errors.Is(err, ErrRefused) {
		return false, nil // Postgres refuses an id that is not valid text, and no token has one.
	}
	return len(deleted) > 0, err
}
