package store

import "context"

// CommittedPosition returns the last batch that a generation of a job has committed, or ErrNoJob. It reads no state.
func (s *Store) CommittedPosition(ctx context.Context, job JobID, generation Generation) (at Position, err error) {
	err = s.lookupLimiter.take(ctx, job, func() error { return classifyPosition(at.scan(s.lookups.QueryRow(ctx, positionSQL, job, generation))) })
	return at, err
}
