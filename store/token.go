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
	Topology string
	// Limits is JSON, or empty.
	Limits    string
	CreatedAt time.Time
	// ExpiresAt is nil for a token that lasts until it is revoked.
	ExpiresAt *time.Time
}

const tokenColumns = `id, hash, name, scopes, coalesce(topology, ''), coalesce(limits::text, ''), created_at, expires_at`

// CreateToken stores a token, and returns it with its times. It expires after its life, unless that is 0, and at the
// latest at the ExpiresAt that it comes with.
func (s *Store) CreateToken(ctx context.Context, t Token, life time.Duration) (Token, error) {
	err := s.reads.QueryRow(ctx, `
		INSERT INTO tine.tokens (id, hash, name, scopes, topology, limits, expires_at)
		VALUES ($1, $2, $3, $4, nullif($5, ''), nullif($6, '')::json, least(now() + nullif($7::bigint, 0) * interval '1 microsecond', $8))
		RETURNING created_at, expires_at`,
		t.ID, t.Hash, t.Name, t.Scopes, t.Topology, t.Limits, life.Microseconds(), t.ExpiresAt).Scan(&t.CreatedAt, &t.ExpiresAt)
	return t, classify(err)
}

// TokensByHash returns those that have these hashes, expired or not. Pushes wait for it, so it does not queue behind readers.
func (s *Store) TokensByHash(ctx context.Context, hashes [][]byte) ([]Token, error) {
	return collect(ctx, s.lookups, pgx.RowToStructByPos[Token], `SELECT `+tokenColumns+` FROM tine.tokens WHERE hash = ANY($1)`, hashes)
}

// Tokens returns the first live tokens after the one with this time and id, oldest first.
func (s *Store) Tokens(ctx context.Context, afterTime time.Time, afterID string, limit int) ([]Token, error) {
	return collect(ctx, s.reads, pgx.RowToStructByPos[Token], `
		SELECT `+tokenColumns+` FROM tine.tokens WHERE (created_at, id) > ($1, $2) AND (expires_at <= now()) IS NOT TRUE
		ORDER BY created_at, id LIMIT $3`, afterTime, afterID, limit)
}

// DeleteToken removes a token, and reports whether it was there.
func (s *Store) DeleteToken(ctx context.Context, id string) (bool, error) {
	deleted, err := collect(ctx, s.lookups, pgx.RowTo[string], `DELETE FROM tine.tokens WHERE id = $1 RETURNING id`, id)
	if errors.Is(err, ErrRefused) {
		return false, nil // Postgres refuses an id that is not valid text, and no token has one.
	}
	return len(deleted) > 0, err
}

// DropExpiredTokens removes them a slice at a time. Servers that do so at once pass over each other's slices.
func (s *Store) DropExpiredTokens(ctx context.Context) error {
	return s.dropExpired(ctx, "tine.tokens")
}

// CursorSecret returns the database's random secret, which never changes.
func (s *Store) CursorSecret(ctx context.Context) (secret []byte, err error) {
	err = s.reads.QueryRow(ctx, `SELECT secret FROM tine.cursor_secret`).Scan(&secret)
	return secret, classify(err)
}
