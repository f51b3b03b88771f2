package store

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
)

// ErrTaken refuses an append from a file that the ledger has at another place: another load has got there first.
var ErrTaken = errors.New("the file has been taken meanwhile")

// LedgerFile is a file that a source has taken, or begun to.
type LedgerFile struct {
	Path string
	// ModifiedAt is in milliseconds since 1970.
	Size, ModifiedAt int64
	// Place says where to go on, and is nil once all of the file is in.
	Place *string
	// Load is the last that took from it. All that the source has of it is in the batches up to Through.
	Load    LoadID
	Through int64
}

// Ledger returns those of the files that a source has taken, or begun to.
func (s *Store) Ledger(ctx context.Context, job JobID, source string, paths []string) ([]LedgerFile, error) {
	return collect(ctx, s.reads, pgx.RowToStructByPos[LedgerFile], `
		SELECT f.path, size, modified_at, place, load_id, l.batch_id FROM tine.load_files f JOIN tine.loads l ON l.id = load_id
		WHERE f.job_id = $1 AND f.source = $2 AND f.path = ANY($3)`, job, source, paths)
}

// Intake is what a load's run of batches takes from files.
type Intake struct {
	Load   LoadID
	Source string
	// Files have the places that the run leaves. From is the place that they must be at, or nil if they must be new.
	Files []LedgerFile
	From  *string
	LoadCounts
	// Attempt, unless 0, says that the run is one batch, whose content is the pieces that Spark gave in that attempt.
	Attempt int
}

// The ledger's rows come first: new ones lock the job's own row, as its deletion does before all else.
const (
	newFilesSQL = `
		INSERT INTO tine.load_files SELECT $1, $2, *, $7 FROM unnest($3::text[], $4::bigint[], $5::bigint[], $6::text[]) ON CONFLICT DO NOTHING`
	movedFileSQL = `
		UPDATE tine.load_files SET size = $4, modified_at = $5, place = $6, load_id = $7 WHERE job_id = $1 AND source = $2 AND path = $3 AND place = $8`
)

// AppendIntake is Append for a load, and writes the ledger in the same transaction. After ErrTaken, or ErrFenced for
// a load that has ended, is another node's or has begun a later attempt, it has stored nothing.
func (s *Store) AppendIntake(ctx context.Context, run Run, in Intake) (firstID int64, acceptedAt time.Time, err error) {
	err = s.retryOnLock(ctx, "tine.counters", run.Job, func() error {
		return transact(ctx, s.appends, readCommitted, func(tx pgx.Tx) error {
			paths, err := in.record(ctx, tx, run.Job)
			if err == nil {
				err = s.countIntake(ctx, tx, in)
			}
			if err == nil {
				firstID, acceptedAt, err = s.append(ctx, tx, run)
			}
			if err != nil {
				return err
			}
			Reach("load.appended")
			return execute(ctx, tx, `
				WITH spark AS (INSERT INTO tine.spark_batches SELECT $1, $2, $3, $4 WHERE $3::integer > 0)
				UPDATE tine.loads SET batch_id = $2 WHERE id = $1`, in.Load, firstID+run.Batches-1, in.Attempt, paths)
		})
	})
	return firstID, acceptedAt, err
}

func (s *Store) countIntake(ctx context.Context, tx pgx.Tx, in Intake) error {
	attempt, err := s.changeLoad(ctx, tx, in.Load, `files = files + $3, bytes = bytes + $4, accepted = accepted + $5, rejected = rejected + $6`,
		in.LoadCounts.Files, in.Bytes, in.Accepted, in.Rejected)
	if err == nil && in.Attempt != 0 && in.Attempt != attempt {
		return ErrFenced // DropPieces may have removed its pieces.
	}
	return err
}

func (in Intake) record(ctx context.Context, tx pgx.Tx, job JobID) (paths []string, err error) {
	var sizes, times []int64
	var places []*string
	for _, file := range in.Files {
		paths, sizes, times, places = append(paths, file.Path), append(sizes, file.Size), append(times, file.ModifiedAt), append(places, file.Place)
	}
	sql, args := newFilesSQL, []any{job, in.Source, paths, sizes, times, places, in.Load}
	if in.From != nil {
		sql, args = movedFileSQL, []any{job, in.Source, paths[0], sizes[0], times[0], places[0], in.Load, in.From}
	}
	written, err := tx.Exec(ctx, sql, args...)
	switch {
	case codeOf(err) == pgerrcode.ForeignKeyViolation:
		return nil, ErrNoJob
	case err == nil && written.RowsAffected() != int64(len(paths)):
		return nil, ErrTaken
	}
	return paths, classify(err)
}
