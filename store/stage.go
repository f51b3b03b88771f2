package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// StageID names the chunks of a batch that is too large for one record of the log. As the Bookkeeping of an append, it ties
// them to that batch.
type StageID int64

// OpenStage starts a stage for a connector, in place of any that it has begun and not appended. It returns ErrFenced if the
// lease has been lost.
func (s *Store) OpenStage(ctx context.Context, lease Lease, job JobID, version int, scope string) (id StageID, err error) {
	var batch pgx.Batch
	lease.queueLock(&batch)
	batch.Queue(`UPDATE tine.stages SET released = true WHERE job_id = $1 AND scope = $2 AND batch_id IS NULL`, job, scope)
	batch.Queue(`INSERT INTO tine.stages (job_id, version, scope) VALUES ($1, $2, $3) RETURNING id`, job, version, scope).
		QueryRow(func(row pgx.Row) error { return row.Scan(&id) })
	err = transact(ctx, s.owners, readCommitted, func(tx pgx.Tx) error { return classify(tx.SendBatch(ctx, &batch).Close()) })
	return id, err
}

// StageChunk stores one of a source's chunks. It returns ErrFenced if another stage has taken this one's place.
func (s *Store) StageChunk(ctx context.Context, stage StageID, source string, number int, data []byte) error {
	written, err := s.owners.Exec(ctx, `
		INSERT INTO tine.staged_chunks SELECT id, $2, $3, $4 FROM tine.stages WHERE id = $1 AND NOT released FOR KEY SHARE`, stage, source, number, data)
	if err != nil {
		return classify(err)
	}
	Reach("copy.staged")
	return requireRow(ErrFenced)(written)
}

// AbandonStage releases a stage, unless it has been appended.
func (s *Store) AbandonStage(ctx context.Context, stage StageID) error {
	_, err := s.owners.Exec(ctx, `UPDATE tine.stages SET released = true WHERE id = $1 AND batch_id IS NULL`, stage)
	return classify(err)
}

func (id StageID) beforeAppend(ctx context.Context, tx pgx.Tx) error {
	locked, err := tx.Exec(ctx, `SELECT FROM tine.stages WHERE id = $1 AND NOT released FOR NO KEY UPDATE`, id)
	if err != nil {
		return classify(err)
	}
	return requireRow(ErrFenced)(locked)
}

func (id StageID) afterAppend(ctx context.Context, tx pgx.Tx, lastBatchID BatchID) error {
	_, err := tx.Exec(ctx, `UPDATE tine.stages SET batch_id = $2 WHERE id = $1`, id, lastBatchID)
	return classify(err)
}

// StagedChunk returns one of a source's chunks. Its caller has a commit open, so it uses a pool in which no client's read queues.
func (s *Store) StagedChunk(ctx context.Context, stage StageID, source string, number int) ([]byte, error) {
	return stagedChunk(ctx, s.lookups, stage, source, number)
}

func stagedChunk(ctx context.Context, db querier, stage StageID, source string, number int) (data []byte, err error) {
	err = db.QueryRow(ctx, `SELECT data FROM tine.staged_chunks WHERE stage_id = $1 AND source = $2 AND number = $3`, stage, source, number).Scan(&data)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, fmt.Errorf("%w: chunk %d of the changes of %q is missing", ErrCorrupt, number, source)
	}
	return data, classify(err)
}

// ReleaseStages releases those of a job's stages whose batches have been swept from its log.
func (s *Store) ReleaseStages(ctx context.Context, job JobID) error {
	_, err := s.owners.Exec(ctx, `
		UPDATE tine.stages SET released = true WHERE job_id = $1 AND NOT released AND batch_id IS NOT NULL
		AND NOT EXISTS (SELECT FROM `+job.table("log")+` WHERE last_id = batch_id)`, job)
	return classify(err)
}

// DropStages removes chunks that nothing needs, in slices: those of released stages and deleted jobs, and those that were begun
// for an earlier version.
func (s *Store) DropStages(ctx context.Context) error {
	const chunksAtOnce, slices = 50, 20
	unneeded, err := collect(ctx, s.owners, pgx.RowTo[StageID], `
		SELECT id FROM tine.stages s LEFT JOIN tine.counters c USING (job_id)
		WHERE released OR c.job_id IS NULL OR batch_id IS NULL AND s.version < c.version ORDER BY id LIMIT $1`, slices)
	for range slices {
		if err != nil || len(unneeded) == 0 {
			break
		}
		var isGone bool
		// The stage's row goes only if no chunk is on its way in, since that would be left behind.
		err = transact(ctx, s.owners, readCommitted, func(tx pgx.Tx) error {
			var batch pgx.Batch
			batch.Queue(`SELECT FROM tine.stages WHERE id = $1 FOR UPDATE`, unneeded[0])
			batch.Queue(`DELETE FROM tine.staged_chunks WHERE ctid = ANY(ARRAY(SELECT ctid FROM tine.staged_chunks WHERE stage_id = $1 LIMIT $2))`,
				unneeded[0], chunksAtOnce)
			batch.Queue(`DELETE FROM tine.stages WHERE id = $1 AND NOT EXISTS (SELECT FROM tine.staged_chunks WHERE stage_id = $1)`, unneeded[0])
			batch.Queue(`SELECT NOT EXISTS (SELECT FROM tine.stages WHERE id = $1)`, unneeded[0]).QueryRow(func(row pgx.Row) error { return row.Scan(&isGone) })
			return classify(tx.SendBatch(ctx, &batch).Close())
		})
		if isGone {
			unneeded = unneeded[1:]
		}
	}
	return err
}
