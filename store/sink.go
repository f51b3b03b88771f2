package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
)

// Sink identifies a sink within its job. One that is given another feed is a new sink.
type Sink struct{ Name, Feed string }

// ErrUndelivered refuses the switch of a rebuild that would drop what a sink has not delivered.
var ErrUndelivered = errors.New("the new version would drop items that a sink has not delivered")

// undeliveredPoll is how often AwaitDroppedSinks looks.
const undeliveredPoll = 25 * time.Millisecond

func sinkColumns(sinks []Sink) (names, feeds []string) {
	for _, sink := range sinks {
		names, feeds = append(names, sink.Name), append(feeds, sink.Feed)
	}
	return names, feeds
}

// givenSinksSQL is a relation of the sinks whose sinkColumns are $2 and $3.
const givenSinksSQL = `(SELECT * FROM unnest($2::text[], $3::text[]) sink(name, feed))`

// createSinks starts the sinks of a new job before all of its items, which include its views' first rows.
func createSinks(ctx context.Context, tx pgx.Tx, job JobID, sinks []Sink) error {
	if len(sinks) == 0 {
		return nil
	}
	names, feeds := sinkColumns(sinks)
	return execute(ctx, tx, `INSERT INTO tine.sinks SELECT $1, name, feed, false, 0, 0, 0, 0 FROM `+givenSinksSQL+` given`, job, names, feeds)
}

// setSinks gives a job these sinks, or gives them to its rebuild. Those that it has already keep their places.
//
// A new one starts after the last accepted batch. If that is committed, the sink starts at its end instead, because the switch
// of a halted job's rebuild adds the changes of its views there.
func setSinks(ctx context.Context, tx pgx.Tx, job JobID, sinks []Sink, ofRebuild bool) error {
	names, feeds := sinkColumns(sinks)
	return execute(ctx, tx, `
		WITH dropped AS (DELETE FROM tine.sinks WHERE job_id = $1 AND (rebuilding OR NOT $4) AND (name, feed) NOT IN `+givenSinksSQL+`),
		starts AS (
			SELECT name, feed, CASE WHEN committed = accepted THEN ARRAY[committed, taken] ELSE ARRAY[accepted + 1, 0] END AS start
			FROM `+givenSinksSQL+` given, tine.counters, LATERAL (`+feedEndSQL(job, "given.feed")+`) feed_end WHERE job_id = $1)
		INSERT INTO tine.sinks AS old SELECT $1, name, feed, $4, start[1], start[2], start[1], start[2] FROM starts
		ON CONFLICT (job_id, name, feed) DO UPDATE SET rebuilding = old.rebuilding AND $4`, job, names, feeds, ofRebuild)
}

// dropRebuildSinks removes those that only a rebuild has had, which has ended without a switch.
func dropRebuildSinks(ctx context.Context, tx pgx.Tx, job JobID) error {
	return setSinks(ctx, tx, job, nil, true)
}

// Undelivered is what a sink has yet to deliver.
type Undelivered struct {
	Sink
	// Bytes is the stored size of the chunks that have the items.
	Items, Bytes int64
	// RequestID is that of the request which is being delivered, or empty.
	RequestID string
}

// chunksWorthSaving is how many chunks a count must have passed for it to be saved. So a count is quick however far a sink
// is behind, and writes nothing for one that keeps up.
const chunksWorthSaving = 256

// undeliveredSQL adds the chunks that have come since to each sink's saved count. A count is saved as an increment, and only
// if it still starts where the saved one ends, so that it is right beside any other count or delivery.
func undeliveredSQL(job JobID) string {
	return fmt.Sprintf(`
		WITH counts AS (
			SELECT name, feed, counted_batch, counted_stop, items, bytes, request_id, added.* FROM tine.sinks s, LATERAL (
				SELECT count(*) AS chunks, max(ARRAY[batch_id, stop]) AS last, coalesce(sum(length(data)), 0) AS new_bytes,
				       coalesce(sum(stop - CASE WHEN batch_id = counted_batch THEN greatest(start, counted_stop) ELSE start END), 0) AS new_items
				FROM %s WHERE feed = s.feed AND (batch_id, stop) > (counted_batch, counted_stop)) added
			WHERE job_id = $1 AND NOT rebuilding),
		unlocked AS (
			SELECT c.* FROM tine.sinks s JOIN counts c USING (name, feed, counted_batch, counted_stop)
			WHERE job_id = $1 AND chunks >= %d FOR NO KEY UPDATE OF s SKIP LOCKED),
		saved AS (
			UPDATE tine.sinks s SET counted_batch = last[1], counted_stop = last[2], items = s.items + new_items, bytes = s.bytes + new_bytes
			FROM unlocked u WHERE job_id = $1 AND (s.name, s.feed) = (u.name, u.feed))
		SELECT name, feed, (items + new_items)::bigint, (bytes + new_bytes)::bigint, coalesce(request_id, '') FROM counts ORDER BY name`,
		job.table("feeds"), chunksWorthSaving)
}

// Undelivered returns what each sink of a job's serving version has yet to deliver.
func (s *Store) Undelivered(ctx context.Context, job JobID) (all []Undelivered, err error) {
	err = s.appends.SendBatch(ctx, inIndexOrder(&all, undeliveredSQL(job), job)).Close()
	return all, classify(err)
}

// droppedItems leaves those of the sinks that have undelivered items, and are not kept.
func droppedItems(all []Undelivered, kept []Sink) []Undelivered {
	return slices.DeleteFunc(all, func(u Undelivered) bool { return u.Items == 0 || slices.Contains(kept, u.Sink) })
}

// DroppedItems returns what the job's sinks would never deliver, if only these were kept.
func (b Backlog) DroppedItems(ctx context.Context, kept []Sink) ([]Undelivered, error) {
	all, err := collect(ctx, b.tx, pgx.RowToStructByPos[Undelivered], undeliveredSQL(b.job), b.job)
	return droppedItems(all, kept), err
}

// refuseDroppedItems returns ErrUndelivered if there are DroppedItems.
func refuseDroppedItems(ctx context.Context, tx pgx.Tx, job JobID, kept []Sink) error {
	dropped, err := Backlog{job: job, tx: tx}.DroppedItems(ctx, kept)
	if err != nil || len(dropped) == 0 {
		return err
	}
	return fmt.Errorf("%w: %q has %d; put the topology again once they are delivered, or with ?discard=true", ErrUndelivered, dropped[0].Name, dropped[0].Items)
}

// AwaitDroppedSinks gives the sinks that are not kept some time to deliver what they have. Running out of it is no error.
func (s *Store) AwaitDroppedSinks(ctx context.Context, job JobID, kept []Sink, timeout time.Duration) error {
	for deadline := time.Now().Add(timeout); ; {
		all, err := s.Undelivered(ctx, job)
		if err != nil || len(droppedItems(all, kept)) == 0 || time.Now().After(deadline) {
			return err
		}
		select {
		case <-time.After(undeliveredPoll):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
