package store

import (
	"context"

	"github.com/jackc/pgx/v5"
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
	return transact(ctx, pool, pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly}, func(tx pgx.Tx) error {
		snapshot := &Snapshot{Reader: readerOf(tx), tx: tx}
		if err := snapshot.scan(tx.QueryRow(ctx, positionSQL, job, generation)); err != nil {
			return classifyPosition(err)
		}
		return read(snapshot)
	})
}
