package store

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// Part is some of a commit's changes.
type Part struct {
	States []Changes
	Chunks []Chunk
}

// CommitInParts is Commit for a batch whose changes do not fit in memory. It writes each part while the next is made,
// and no key may be in two. finish is called after the last, and says what the batch did.
func (s *Store) CommitInParts(ctx context.Context, advance Advance, parts <-chan Part, finish func() (Work, error)) error {
	return s.transactBulk(ctx, func(tx pgx.Tx) error {
		var fence writes
		advance.queueFence(&fence.small)
		if err := fence.send(ctx, tx); err != nil {
			return err
		}
		for part := range parts {
			var w writes
			w.add(advance.Claim.job, part)
			if err := w.send(ctx, tx); err != nil {
				return err
			}
		}
		work, err := finish()
		if err != nil {
			return err
		}
		var last writes
		work.queueCounts(&last.small, advance.Claim)
		last.small.Queue(`
			UPDATE tine.commits SET state_rows = $4, steps = $5 WHERE job_id = $1 AND last_id = $3
			AND NOT (SELECT rebuilding FROM tine.progress WHERE job_id = $1 AND generation = $2)`,
			advance.Claim.job, advance.Claim.generation, advance.To.BatchID, work.Rows, work.Steps)
		return last.send(ctx, tx)
	})
}
