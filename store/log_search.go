package store

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
)

// BatchRange is the batches from FirstID to LastID. It is empty if LastID is the lower.
type BatchRange struct{ FirstID, LastID BatchID }

// Intersect returns the batches that are in both ranges.
func (r BatchRange) Intersect(other BatchRange) BatchRange {
	return BatchRange{max(r.FirstID, other.FirstID), min(r.LastID, other.LastID)}
}

// IsEmpty reports whether the range has no batch.
func (r BatchRange) IsEmpty() bool { return r.LastID < r.FirstID }

// LogView reads a job's log as a snapshot has it, so no sweep or erasure changes it meanwhile.
type LogView struct {
	// Committed is the batches that are committed and still in the log.
	Committed BatchRange
	// SweptUntil is a time after which no swept batch was accepted, or nil if none is known.
	SweptUntil *time.Time
	// IsInTimeOrder is false while the log has a batch that set the job's time back.
	IsInTimeOrder bool
	// HasRetries says that some of the job's dead letters have been retried.
	HasRetries bool

	job JobID
	tx  pgx.Tx
}

// Log returns a view of the log of the snapshot's job, which lasts as long as the snapshot.
func (s *Snapshot) Log(ctx context.Context, job JobID) (*LogView, error) {
	v := &LogView{Committed: BatchRange{LastID: s.BatchID}, job: job, tx: s.tx}
	err := s.tx.QueryRow(ctx, `
		SELECT oldest, (SELECT accepted_at FROM tine.swept_logs WHERE job_id = $1 AND last_id = oldest - 1),
		       NOT EXISTS (SELECT FROM tine.clocks WHERE job_id = $1 AND set_back_batch > oldest),
		       EXISTS (SELECT FROM tine.checkpoints WHERE job_id = $1 AND scope = $3)
		FROM tine.jobs, coalesce((SELECT first_id FROM `+job.table("log")+` ORDER BY last_id LIMIT 1), $2::bigint + 1) oldest
		WHERE id = $1`, job, s.BatchID, retriedScope).Scan(&v.Committed.FirstID, &v.SweptUntil, &v.IsInTimeOrder, &v.HasRetries)
	return v, classifyPosition(err)
}

// Records returns the first few records that have any of these batches, and none if there is no such record.
func (v *LogView) Records(ctx context.Context, batches BatchRange) (records []Record, err error) {
	// The last record may end after the range.
	const noEnd = math.MaxInt64
	err = v.tx.SendBatch(ctx, readLogBatch(&records, v.job, batches.FirstID, noEnd, FetchBytes)).Close()
	return slices.DeleteFunc(records, func(r Record) bool { return r.FirstID > batches.LastID }), classify(err)
}

// AcceptedAt returns when a batch was accepted, or nil if the log does not have it.
func (v *LogView) AcceptedAt(ctx context.Context, batchID BatchID) (at *time.Time, err error) {
	err = v.tx.QueryRow(ctx, `
		SELECT (SELECT CASE WHEN first_id <= $1 THEN accepted_at END FROM `+v.job.table("log")+` WHERE last_id >= $1 ORDER BY last_id LIMIT 1)`,
		batchID).Scan(&at)
	return at, classify(err)
}

// FirstBatchSince returns the first committed batch that was accepted at a time or later, or else the one after them all.
// The log must be in time order. Its times have no index, which every append would pay for, so this halves the range of ids.
func (v *LogView) FirstBatchSince(ctx context.Context, t time.Time) (first BatchID, err error) {
	err = v.tx.QueryRow(ctx, `
		WITH RECURSIVE search (low, high) AS (
			SELECT $1::bigint, $2::bigint + 1
			UNION ALL
			SELECT CASE WHEN is_early THEN middle + 1 ELSE low END, CASE WHEN is_early THEN high ELSE middle END
			FROM search, LATERAL (SELECT (low + high) / 2 AS middle) halved,
			     LATERAL (SELECT accepted_at < $3 AS is_early FROM `+v.job.table("log")+` WHERE last_id >= middle ORDER BY last_id LIMIT 1) record
			WHERE low < high)
		SELECT max(low) FROM search`, v.Committed.FirstID, v.Committed.LastID, t).Scan(&first)
	return first, classify(err)
}

// Skips returns those of some batches that were skipped, in order.
func (v *LogView) Skips(ctx context.Context, batches BatchRange) ([]BatchRange, error) {
	return collect(ctx, v.tx, pgx.RowToStructByPos[BatchRange], `
		SELECT greatest(first_id, $2), least(last_id, $3) FROM tine.skips
		WHERE job_id = $1 AND greatest(first_id, $2) <= least(last_id, $3) ORDER BY first_id`, v.job, batches.FirstID, batches.LastID)
}

// Computed returns the first and the last of some batches that a load's engine computed for a source.
func (v *LogView) Computed(ctx context.Context, source string, batches BatchRange) (computed BatchRange, err error) {
	err = v.tx.QueryRow(ctx, `
		SELECT coalesce(min(b.batch_id), 1), coalesce(max(b.batch_id), 0) FROM tine.loads l JOIN tine.computed_batches b ON b.load_id = l.id
		WHERE l.job_id = $1 AND l.source = $2 AND b.batch_id BETWEEN $3 AND $4`,
		v.job, source, batches.FirstID, batches.LastID).Scan(&computed.FirstID, &computed.LastID)
	return computed, classify(err)
}

// EarlierVersion is a version of a topology that has been replaced, and some of the batches that it took.
type EarlierVersion struct {
	BatchRange
	Definition string
}

// EarlierVersions returns the replaced versions that took any of these batches, in order.
func (v *LogView) EarlierVersions(ctx context.Context, batches BatchRange) ([]EarlierVersion, error) {
	return collect(ctx, v.tx, pgx.RowToStructByPos[EarlierVersion], `
		SELECT greatest(first_id, $2), least(last_id, $3), definition FROM (
			SELECT *, lead(first_id) OVER (ORDER BY version) - 1 AS last_id FROM tine.definitions WHERE job_id = $1) versions
		WHERE last_id IS NOT NULL AND greatest(first_id, $2) <= least(last_id, $3) ORDER BY version`, v.job, batches.FirstID, batches.LastID)
}

// StagedChunk returns one of a source's chunks.
func (v *LogView) StagedChunk(ctx context.Context, stage StageID, source string, number int) ([]byte, error) {
	return stagedChunk(ctx, v.tx, stage, source, number)
}
