package store

import (
	"context"

	"github.com/jackc/pgx/v5/pgxpool"
)

// LongSnapshot is Snapshot for a read that lasts as long as its client takes. It has a connection of its own,
// so that it holds up no other read.
func (s *Store) LongSnapshot(ctx context.Context, job JobID, generation int, read func(*Snapshot) error) error {
	config := s.reads.Config()
	config.MinConns, config.MinIdleConns = 0, 0
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return err
	}
	defer pool.Close()
	return snapshotIn(ctx, pool, job, generation, read)
}
