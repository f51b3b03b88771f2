package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// Piece is part of what Spark has computed for a step, as a chunk.
type Piece struct {
	Step string
	Data []byte
}

// StagePiece keeps the piece with this number of a load's attempt, for a batch that is yet to be appended.
func (s *Store) StagePiece(ctx context.Context, load LoadID, attempt, number int, piece Piece) error {
	written, err := s.owners.Exec(ctx, `
		INSERT INTO tine.spark_pieces SELECT id, attempt, $3, $4, $5 FROM tine.loads WHERE id = $1 AND attempt = $2 AND active FOR KEY SHARE`,
		load, attempt, number, piece.Step, piece.Data)
	if err == nil && written.RowsAffected() == 0 {
		return ErrFenced
	}
	return classify(err)
}

// Piece returns one that was staged. A commit is open meanwhile, so it does not queue behind readers.
func (s *Store) Piece(ctx context.Context, load LoadID, attempt, number int) (piece Piece, err error) {
	err = s.lookups.QueryRow(ctx, `SELECT step, data FROM tine.spark_pieces WHERE load_id = $1 AND attempt = $2 AND number = $3`,
		load, attempt, number).Scan(&piece.Step, &piece.Data)
	if errors.Is(err, pgx.ErrNoRows) {
		return piece, fmt.Errorf("%w: piece %d of load %d is missing", ErrCorrupt, number, load)
	}
	return piece, classify(err)
}

// DropPieces removes a slice of the pieces whose batch is committed, or whose attempt will never have one.
func (s *Store) DropPieces(ctx context.Context) error {
	const piecesAtOnce = 200
	_, err := s.owners.Exec(ctx, `
		DELETE FROM tine.spark_pieces WHERE ctid = ANY(ARRAY(
			SELECT piece.ctid FROM tine.spark_pieces piece JOIN tine.loads l ON l.id = piece.load_id
			LEFT JOIN tine.spark_batches b ON (b.load_id, b.attempt) = (piece.load_id, piece.attempt)
			WHERE coalesce(b.batch_id <= (SELECT committed FROM tine.progress p WHERE p.job_id = l.job_id AND NOT rebuilding),
			               NOT l.active OR l.attempt > piece.attempt)
			LIMIT $1))`, piecesAtOnce)
	return classify(err)
}

// SparkBatch is a batch that Spark computed, and what from.
type SparkBatch struct {
	BatchID        int64
	Load           LoadID
	Source, Format string
	// Root is the load's own path.
	Root string
	// Sizes and Times are those of Paths, as in the ledger.
	Paths        []string
	Sizes, Times []int64
}

// SparkBatches returns a job's from one id to another.
func (s *Store) SparkBatches(ctx context.Context, job JobID, fromID, toID int64) ([]SparkBatch, error) {
	return sparkBatches(ctx, s.reads, job, fromID, toID)
}

func sparkBatches(ctx context.Context, db querier, job JobID, fromID, toID int64) ([]SparkBatch, error) {
	return collect(ctx, db, pgx.RowToStructByPos[SparkBatch], `
		SELECT b.batch_id, l.id, l.source, l.format, l.path, files.* FROM tine.loads l JOIN tine.spark_batches b ON b.load_id = l.id, LATERAL (
			SELECT array_agg(path ORDER BY path), array_agg(size ORDER BY path), array_agg(modified_at ORDER BY path)
			FROM tine.load_files f WHERE f.job_id = l.job_id AND f.source = l.source AND f.path = ANY(b.paths)) files
		WHERE l.job_id = $1 AND b.batch_id BETWEEN $2 AND $3 ORDER BY b.batch_id`, job, fromID, toID)
}
