package store

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
)

// SinkRequest carries the next of a sink's items. It is stored before it is first sent, so every repeat is the same,
// but for the items that are erased.
type SinkRequest struct {
	ID string
	// Body is empty if all of the items have been erased, and there is nothing to send. Items counts the erased ones too.
	Body  []byte
	Items int64
	// End is the place after its last item.
	End FeedPosition
	// ErasedThrough is what SinkErasedThrough returned before the items were read. It is not stored.
	ErasedThrough BatchID
}

// SinkErasedThrough returns the batch of the last erasure that has gone through a sink's feed, or 0.
func (s *Store) SinkErasedThrough(ctx context.Context, job JobID, sink Sink) (batchID BatchID, err error) {
	err = s.reads.QueryRow(ctx, `SELECT coalesce(max(erased_through), 0) FROM tine.sinks WHERE (job_id, name, feed) = ($1, $2, $3)`,
		job, sink.Name, sink.Feed).Scan(&batchID)
	return batchID, classify(err)
}

// SinkProgress returns how far a sink has delivered, and the request that is being delivered, or nil.
func (s *Store) SinkProgress(ctx context.Context, job JobID, sink Sink) (delivered FeedPosition, request *SinkRequest, err error) {
	var r SinkRequest
	err = s.reads.QueryRow(ctx, `
		SELECT delivered_batch, delivered_stop,
		       coalesce(request_id, ''), request_body, coalesce(request_items, 0), coalesce(request_batch, 0), coalesce(request_stop, 0)
		FROM tine.sinks WHERE job_id = $1 AND name = $2 AND feed = $3 AND NOT rebuilding`, job, sink.Name, sink.Feed,
	).Scan(&delivered.BatchID, &delivered.Offset, &r.ID, &r.Body, &r.Items, &r.End.BatchID, &r.End.Offset)
	if errors.Is(err, pgx.ErrNoRows) {
		return delivered, nil, ErrNoJob
	}
	if r.ID != "" {
		request = &r
	}
	return delivered, request, classify(err)
}

// StartSinkRequest stores the request for the items after a place. It returns ErrFenced if the lease has been lost, ErrNoJob if
// the job has a later version, and ErrCheckpointMoved if the sink is not at that place, has a request already, or has had
// items erased since they were read.
func (s *Store) StartSinkRequest(ctx context.Context, lease Lease, job JobID, version int, sink Sink, after FeedPosition, r *SinkRequest) error {
	return transact(ctx, s.appends, readCommitted, func(tx pgx.Tx) error {
		var batch pgx.Batch
		lease.queueLock(&batch)
		batch.Queue(`SELECT FROM tine.counters WHERE job_id = $1 AND version = $2`, job, version).Exec(requireRow(ErrNoJob))
		batch.Queue(`
			UPDATE tine.sinks SET (request_id, request_body, request_items, request_batch, request_stop) = ($6, $7, $8, $9, $10)
			WHERE job_id = $1 AND name = $2 AND feed = $3 AND (delivered_batch, delivered_stop) = ($4, $5) AND request_id IS NULL AND erased_through = $11`,
			job, sink.Name, sink.Feed, after.BatchID, after.Offset, r.ID, r.Body, r.Items, r.End.BatchID, r.End.Offset, r.ErasedThrough,
		).Exec(requireRow(ErrCheckpointMoved))
		return classify(tx.SendBatch(ctx, &batch).Close())
	})
}

// EndSinkRequest moves a sink past a request that has been delivered, or is to be skipped. It reports whether that was still
// the sink's request. It needs no lease, since the id says what is meant whoever says it.
func (s *Store) EndSinkRequest(ctx context.Context, job JobID, sink, requestID string) (ended bool, err error) {
	const isCountedFurther = `(counted_batch, counted_stop) > (request_batch, request_stop)`
	tag, err := s.appends.Exec(ctx, `
		UPDATE tine.sinks s SET delivered_batch = request_batch, delivered_stop = request_stop,
			counted_batch = CASE WHEN `+isCountedFurther+` THEN counted_batch ELSE request_batch END,
			counted_stop = CASE WHEN `+isCountedFurther+` THEN counted_stop ELSE request_stop END,
			items = CASE WHEN `+isCountedFurther+` THEN items - request_items ELSE 0 END,
			bytes = CASE WHEN `+isCountedFurther+` THEN bytes - (
				SELECT coalesce(sum(length(data)), 0) FROM `+job.table("feeds")+`
				WHERE feed = s.feed AND batch_id BETWEEN delivered_batch AND request_batch
				  AND (batch_id, stop) > (delivered_batch, delivered_stop) AND (batch_id, stop) <= (request_batch, request_stop)) ELSE 0 END,
			request_id = NULL, request_body = NULL, request_items = NULL, request_batch = NULL, request_stop = NULL
		WHERE job_id = $1 AND name = $2 AND request_id = $3`, job, sink, requestID)
	return tag.RowsAffected() > 0, classify(err)
}
