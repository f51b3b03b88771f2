package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// A load's engine may compute a batch's partial results itself, instead of appending its tuples. There can be more of
// them than fit in memory, so they are staged in numbered chunks first. One append then publishes them all.

// StagedPartials is one chunk of the partial results for a step.
type StagedPartials struct {
	Step string
	Data []byte
}

// StagePartials stores the chunk with this number of a load's attempt. It returns ErrFenced if the load has ended or has
// begun a later attempt, as it does when another server takes it over.
func (s *Store) StagePartials(ctx context.Context, load LoadID, attempt, number int, partials StagedPartials) error {
	written, err := s.owners.Exec(ctx, `
		INSERT INTO tine.staged_partials SELECT id, attempt, $3, $4, $5 FROM tine.loads WHERE id = $1 AND attempt = $2 AND active FOR KEY SHARE`,
		load, attempt, number, partials.Step, partials.Data)
	if err == nil && written.RowsAffected() == 0 {
		return ErrFenced
	}
	return classify(err)
}

// ReadPartials returns a staged chunk. Its caller has a commit open, so it uses a pool in which no client's read queues.
func (s *Store) ReadPartials(ctx context.Context, load LoadID, attempt, number int) (partials StagedPartials, err error) {
	err = s.lookups.QueryRow(ctx, `SELECT step, data FROM tine.staged_partials WHERE load_id = $1 AND attempt = $2 AND number = $3`,
		load, attempt, number).Scan(&partials.Step, &partials.Data)
	if errors.Is(err, pgx.ErrNoRows) {
		return partials, fmt.Errorf("%w: chunk %d of the results of load %d is missing", ErrCorrupt, number, load)
	}
	return partials, classify(err)
}

// DropPartials removes some of the staged chunks whose batch is committed, or whose attempt will never have a batch.
func (s *Store) DropPartials(ctx context.Context) error {
	const chunksAtOnce = 200
	_, err := s.owners.Exec(ctx, `
		DELETE FROM tine.staged_partials WHERE ctid = ANY(ARRAY(
			SELECT staged.ctid FROM tine.staged_partials staged JOIN tine.loads l ON l.id = staged.load_id
			LEFT JOIN tine.computed_batches b ON (b.load_id, b.attempt) = (staged.load_id, staged.attempt)
			WHERE coalesce(b.batch_id <= (SELECT committed FROM tine.progress p WHERE p.job_id = l.job_id AND NOT rebuilding),
			               NOT l.active OR l.attempt > staged.attempt)
			LIMIT $1))`, chunksAtOnce)
	return classify(err)
}

// FileVersions lists files as they were when they were read. The three slices have the same length.
type FileVersions struct {
	Paths []string
	// Times are in milliseconds since 1970.
	Sizes, Times []int64
}

// ComputedBatch is a batch whose tuples are not in the log, because a load's engine computed its partial results.
// Another version of the topology can run it only by having them computed again, from the same files.
type ComputedBatch struct {
	BatchID                BatchID
	Load                   LoadID
	Source, Format, Engine string
	// Root is the load's own path.
	Root string
	// IsErasedFrom says that an erasure has come after it and ended, so that its files have what the job must not get back.
	IsErasedFrom bool
	FileVersions
}

// ComputedBatches returns a job's computed batches from one id to another.
func (s *Store) ComputedBatches(ctx context.Context, job JobID, fromID, toID BatchID) ([]ComputedBatch, error) {
	return computedBatches(ctx, s.reads, job, fromID, toID)
}

func computedBatches(ctx context.Context, db querier, job JobID, fromID, toID BatchID) ([]ComputedBatch, error) {
	return collect(ctx, db, pgx.RowToStructByPos[ComputedBatch], `
		SELECT b.batch_id, l.id, l.source, l.format, l.engine, l.path,
			EXISTS (SELECT FROM tine.erasures e WHERE e.job_id = $1 AND e.batch_id > b.batch_id AND applied AND finished_at IS NOT NULL),
			b.paths, b.sizes, b.times
		FROM tine.loads l JOIN tine.computed_batches b ON b.load_id = l.id
		WHERE l.job_id = $1 AND b.batch_id BETWEEN $2 AND $3 ORDER BY b.batch_id`, job, fromID, toID)
}
