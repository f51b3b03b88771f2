package store

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
)

// Chunk holds the tuples [Start, Stop) of those that one batch added to one feed.
type Chunk struct {
	Feed                 string
	BatchID, Start, Stop int64
	Data                 []byte
}

// FeedRange is the part of a feed from the tuple at Offset in FromBatch, to the end of ToBatch.
type FeedRange struct {
	Job                        JobID
	Feed                       string
	FromBatch, Offset, ToBatch int64
}

const maxFeedReadBytes = 4 << 20

// Place is a point in a feed: after the first Offset of the tuples that a batch added.
type Place struct{ BatchID, Offset int64 }

// ReadFeed returns a range's first few chunks: at least one if there is any, and no more once they hold limit tuples.
// No tuple after swept had been removed when they were read.
func (s *Store) ReadFeed(ctx context.Context, r FeedRange, limit int) (chunks []Chunk, swept Place, err error) {
	batch := inIndexOrder(&chunks, `
		SELECT feed, batch_id, start, stop, data FROM (
			SELECT *, sum(stop - start) OVER earlier AS tuples, sum(length(data)) OVER earlier AS bytes
			FROM `+r.Job.table("feeds")+` WHERE feed = $1 AND (batch_id, stop) > ($2, $3) AND batch_id <= $4
			WINDOW earlier AS (ORDER BY batch_id, stop ROWS UNBOUNDED PRECEDING)
			ORDER BY batch_id, stop LIMIT least($5::bigint, 1000)
		) chunks WHERE tuples - (stop - start) < $5 AND bytes - length(data) < $6 ORDER BY batch_id, stop`,
		r.Feed, r.FromBatch, r.Offset, r.ToBatch, limit, maxFeedReadBytes)
	batch.Queue(`SELECT swept_batch, swept_stop FROM tine.feeds WHERE job_id = $1 AND feed = $2`, r.Job, r.Feed).QueryRow(func(row pgx.Row) error {
		if err := row.Scan(&swept.BatchID, &swept.Offset); !errors.Is(err, pgx.ErrNoRows) {
			return err
		}
		return nil
	})
	err = s.feedTurns.take(ctx, r.Job, func() error { return classify(s.reads.SendBatch(ctx, batch).Close()) })
	return chunks, swept, err
}

// CountFeed counts the tuples that the batches from fromBatch to toBatch added to a feed.
func (s *Store) CountFeed(ctx context.Context, job JobID, feed string, fromBatch, toBatch int64) (count int, err error) {
	err = s.feedTurns.take(ctx, job, func() error {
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
			batchIDs, starts, stops = append(batchIDs, c.BatchID), append(starts, c.Start), append(stops, c.Stop)
			size += len(c.Data)
		}
		w.small.Queue(`INSERT INTO `+job.table("feeds")+` (feed, batch_id, start, stop, data)
			SELECT unnest($1::text[]), unnest($2::bigint[]), unnest($3::bigint[]), unnest($4::bigint[]), unnest($5::bytea[])`,
			feeds, batchIDs, starts, stops, data)
	}
}
