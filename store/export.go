package store

import "context"

// LongSnapshot is Snapshot for a read that lasts as long as its client takes. Such reads have connections of their own,
// so that they hold up only each other.
func (s *Store) LongSnapshot(ctx context.Context, job JobID, generation Generation, read func(*Snapshot) error) error {
	return snapshotIn(ctx, s.exports, job, generation, read)
}
