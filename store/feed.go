package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

// Chunk holds the tuples [Start, Stop) of those that one batch added to one feed.
type Chunk struct {
	Feed        string
	BatchID     BatchID
	Start, Stop int64
	Data        []byte
	// WrittenAt is set in a chunk that was read. After a restore or a failover, a chunk may be written again with the
	// same ids and other tuples, but never with the same time.
	WrittenAt time.Time
}

const chunkColumns = `feed, batch_id, start, stop, data, written_at`

// FeedRange is the part of a feed from the tuple at Offset in FromBatch, to the end of ToBatch.
type FeedRange struct {
	Job       JobID
	Feed      string
	FromBatch BatchID
	Offset    int64
	ToBatch   BatchID
}

const maxFeedReadBytes = 4 << 20

// FeedPosition is a point in a feed: after the first Offset of the tuples that a batch added.
type FeedPosition struct {
	BatchID BatchID
	Offset  int64
}

// FeedRead is the start of a range of a feed.
type FeedRead struct {
	Chunks []Chunk
	// Swept is a position after which no tuple had been removed when the chunks were read.
	Swept FeedPosition
	// Found says that the tuple just before the range is still in the feed, or is the last that a sweep removed.
	// WrittenAt is when that tuple was written, or nil if that is not known.
	Found     bool
	WrittenAt *time.Time
}

// ReadFeed returns a range's first few chunks: at least one if there is any, and no more once they hold limit tuples.
func (s *Store) ReadFeed(ctx context.Context, r FeedRange, limit int) (read FeedRead, err error) {
	batch := inIndexOrder(&read.Chunks, `
		SELECT `+chunkColumns+` FROM (
			SELECT *, sum(stop - start) OVER earlier AS tuples, sum(length(data)) OVER earlier AS bytes
			FROM `+r.Job.table("feeds")+` WHERE feed = $1 AND (batch_id, stop) > ($2, $3) AND batch_id <= $4
			WINDOW earlier AS (ORDER BY batch_id, stop ROWS UNBOUNDED PRECEDING)
			ORDER BY batch_id, stop LIMIT least($5::bigint, 1000)
		) chunks WHERE tuples - (stop - start) < $5 AND bytes - length(data) < $6 ORDER BY batch_id, stop`,
		r.Feed, r.FromBatch, r.Offset, r.ToBatch, limit, maxFeedReadBytes)
	batch.Queue(`
		SELECT coalesce(swept_batch, 0), coalesce(swept_stop, 0), written_at IS NOT NULL OR (swept_batch, swept_stop) IS NOT DISTINCT FROM ($3, $4),
		       coalesce(written_at, swept_written_at)
		FROM (SELECT (SELECT written_at FROM `+r.Job.table("feeds")+` WHERE feed = $2 AND batch_id = $3 AND stop >= $4 ORDER BY stop LIMIT 1)) chunk
		LEFT JOIN tine.feeds ON job_id = $1 AND feed = $2`, r.Job, r.Feed, r.FromBatch, r.Offset,
	).QueryRow(func(row pgx.Row) error {
		return row.Scan(&read.Swept.BatchID, &read.Swept.Offset, &read.Found, &read.WrittenAt)
	})
	err = s.feedLimiter.take(ctx, r.Job, func() error { return classify(s.reads.SendBatch(ctx, batch).Close()) })
	return read, err
}

// ReadFeedBackwards returns the last few chunks that have tuples before a position, newest first: at least one if there is any,
// and no more once they hold limit tuples.
func (s *Store) ReadFeedBackwards(ctx context.Context, job JobID, feed string, before FeedPosition, limit int) (chunks []Chunk, err error) {
	batch := inIndexOrder(&chunks, `
		SELECT `+chunkColumns+` FROM (
			SELECT *, sum(stop - start) OVER later AS tuples, sum(length(data)) OVER later AS bytes
			FROM `+job.table("feeds")+` WHERE feed = $1 AND batch_id <= $2 AND (batch_id < $2 OR start < $3)
			WINDOW later AS (ORDER BY batch_id DESC, stop DESC ROWS UNBOUNDED PRECEDING)
			ORDER BY batch_id DESC, stop DESC LIMIT least($4::bigint, 1000)
		) chunks WHERE tuples - (stop - start) < $4 AND bytes - length(data) < $5 ORDER BY batch_id DESC, stop DESC`,
		feed, before.BatchID, before.Offset, limit, maxFeedReadBytes)
	err = s.feedLimiter.take(ctx, job, func() error { return classify(s.reads.SendBatch(ctx, batch).Close()) })
	return chunks, err
}

// FeedEnd returns where a feed stood before a batch, and when its last tuple then was written, if that is known.
// If tuples of that batch or later ones have been removed, it returns the start of the batch.
func (s *Store) FeedEnd(ctx context.Context, job JobID, feed string, beforeBatch BatchID) (end FeedPosition, writtenAt *time.Time, err error) {
	err = s.feedLimiter.take(ctx, job, func() error {
		return classify(s.reads.QueryRow(ctx, `
			(SELECT batch_id, stop, written_at FROM `+job.table("feeds")+` WHERE feed = $2 AND batch_id < $3 ORDER BY batch_id DESC, stop DESC LIMIT 1)
			UNION ALL SELECT swept_batch, swept_stop, swept_written_at FROM tine.feeds WHERE job_id = $1 AND feed = $2
			UNION ALL SELECT 0, 0, NULL
			ORDER BY 1 DESC, 2 DESC LIMIT 1`, job, feed, beforeBatch).Scan(&end.BatchID, &end.Offset, &writtenAt))
	})
	if end.BatchID >= beforeBatch {
		return FeedPosition{BatchID: beforeBatch}, nil, err
	}
	return end, writtenAt, err
}

// CountFeed counts the tuples that the batches from fromBatch to toBatch added to a feed.
func (s *Store) CountFeed(ctx context.Context, job JobID, feed string, fromBatch, toBatch BatchID) (count int, err error) {
	err = s.feedLimiter.take(ctx, job, func() error {
		return classify(s.reads.QueryRow(ctx, `SELECT coalesce(sum(stop - start), 0)::bigint FROM `+job.table("feeds")+`
			WHERE feed = $1 AND batch_id BETWEEN $2 AND $3`, feed, fromBatch, toBatch).Scan(&count))
	})
	return count, err
}

// addChunks adds the statements that store chunks.
func (w *writes) addChunks(job JobID, chunks []Chunk) {
	for len(chunks) > 0 {
		var feeds []string
		var batchIDs, starts, stops []int64
		var data [][]byte
		for size := 0; len(chunks) > 0 && size < maxStatementBytes; chunks = chunks[1:] {
			c := chunks[0]
			feeds, data = append(feeds, c.Feed), append(data, c.Data)
			batchIDs, starts, stops = append(batchIDs, int64(c.BatchID)), append(starts, c.Start), append(stops, c.Stop)
			size += len(c.Data)
		}
		w.small.Queue(`INSERT INTO `+job.table("feeds")+` (feed, batch_id, start, stop, data)
			SELECT unnest($1::text[]), unnest($2::bigint[]), unnest($3::bigint[]), unnest($4::bigint[]), unnest($5::bytea[])`,
			feeds, batchIDs, starts, stops, data)
	}
}
