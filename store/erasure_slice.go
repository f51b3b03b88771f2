package store

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/tine-stream/tine/engine/column"
)

// ErrRebuilding refuses a slice of an erasure while the job is being rebuilt.
var ErrRebuilding = errors.New("the job is being rebuilt")

// ErasureSlice is what one step of an erasure changes. Whatever a sweep has removed since it was read stays removed.
type ErasureSlice struct {
	// Records, Staged and Chunks have new data.
	Records []Record
	Staged  []StagedChanges
	Chunks  []Chunk
	History *HistorySlice
	// Request, unless nil, is given each sink's request that is under way, and returns the body that it is to have.
	Request func(sink Sink, body []byte) []byte
	// Message, unless nil, is given each error that is stored for the job, and returns what is to be kept of it.
	Message func(string) string

	// Removed is added to the erasure's counts once the functions above have run.
	Removed map[string]int64
	// Place is where to go on, or empty to end the erasure.
	Place string
}

// CommitErasureSlice writes a slice that was made from an erasure's Place, for a generation of its job. It returns
// ErrCheckpointMoved if another server has written that slice, and ErrNoJob if the generation has been replaced.
func (s *Store) CommitErasureSlice(ctx context.Context, e Erasure, generation Generation, slice *ErasureSlice) error {
	return transact(ctx, s.owners, readCommitted, func(tx pgx.Tx) error {
		var locks, writes pgx.Batch
		// An update, the start of a rebuild and the job's deletion all wait for this lock.
		locks.Queue(`SELECT FROM tine.jobs WHERE id = $1 AND generation = $2 FOR SHARE`, e.Job, generation).Exec(requireRow(ErrNoJob))
		locks.Queue(`SELECT WHERE NOT EXISTS (SELECT FROM tine.progress WHERE job_id = $1 AND rebuilding)`, e.Job).Exec(requireRow(ErrRebuilding))
		locks.Queue(`SELECT FROM tine.erasures WHERE job_id = $1 AND batch_id = $2 AND place = $3 FOR UPDATE`, e.Job, e.BatchID, e.Place).
			Exec(requireRow(ErrCheckpointMoved))
		if err := tx.SendBatch(ctx, &locks).Close(); err != nil {
			return classify(err)
		}
		if err := errors.Join(slice.queueRequests(ctx, tx, &writes, e), slice.queueMessages(ctx, tx, &writes, e.Job)); err != nil {
			return err
		}
		slice.queueData(&writes, e.Job)
		slice.History.queue(&writes, e.BatchID)
		writes.Queue(`
			UPDATE tine.erasures SET removed = tine.add_counts(removed, $3), place = nullif($4, ''),
				value = CASE WHEN $4 <> '' THEN value END, finished_at = CASE WHEN $4 = '' THEN now() END
			WHERE job_id = $1 AND batch_id = $2`, e.Job, e.BatchID, slice.Removed, slice.Place)
		if err := tx.SendBatch(ctx, &writes).Close(); err != nil {
			return classify(err)
		}
		Reach("erase.written")
		return nil
	})
}

func (s *ErasureSlice) queueData(writes *pgx.Batch, job JobID) {
	for _, record := range s.Records {
		writes.Queue(`UPDATE `+job.table("log")+` SET data = $2 WHERE last_id = $1`, record.LastID, record.Data)
	}
	for _, staged := range s.Staged {
		writes.Queue(`UPDATE tine.staged_chunks SET data = $4 WHERE (stage_id, source, number) = ($1, $2, $3)`,
			staged.Stage, staged.Source, staged.Number, staged.Data)
	}
	for _, chunk := range s.Chunks {
		// The janitor's account of the feed has the chunk's old size, and will be given back the new one.
		writes.Queue(`
			WITH rewritten AS (
				UPDATE `+job.table("feeds")+` SET data = $5 WHERE (feed, batch_id, stop) = ($2, $3, $4)
				RETURNING length(data) - (SELECT length(data) FROM `+job.table("feeds")+` WHERE (feed, batch_id, stop) = ($2, $3, $4)) AS growth)
			UPDATE tine.feeds SET bytes = bytes + growth FROM rewritten
			WHERE job_id = $1 AND feed = $2 AND (counted_batch, counted_stop) >= ($3, $4)`, job, chunk.Feed, chunk.BatchID, chunk.Stop, chunk.Data)
	}
}

func (s *ErasureSlice) queueRequests(ctx context.Context, tx pgx.Tx, writes *pgx.Batch, e Erasure) error {
	if s.Request == nil {
		return nil
	}
	type underWay struct {
		Sink
		Body []byte
	}
	sinks, err := collect(ctx, tx, pgx.RowToStructByPos[underWay], `
		UPDATE tine.sinks SET erased_through = $2 WHERE job_id = $1 RETURNING name, feed, request_body`, e.Job, e.BatchID)
	for _, sink := range sinks {
		if len(sink.Body) > 0 {
			writes.Queue(`UPDATE tine.sinks SET request_body = $4 WHERE (job_id, name, feed) = ($1, $2, $3)`,
				e.Job, sink.Name, sink.Feed, s.Request(sink.Sink, sink.Body))
		}
	}
	return err
}

// storedMessages are the columns, by table, that have errors which may quote a tuple.
var storedMessages = map[string]string{"tine.skips": "cause", "tine.rebuilds": "error", "tine.loads": "error", "tine.connectors": "error"}

func (s *ErasureSlice) queueMessages(ctx context.Context, tx pgx.Tx, writes *pgx.Batch, job JobID) error {
	if s.Message == nil {
		return nil
	}
	for table, name := range storedMessages {
		messages, err := collect(ctx, tx, pgx.RowTo[string], fmt.Sprintf(`SELECT DISTINCT %s FROM %s WHERE job_id = $1 AND %[1]s <> ''`, name, table), job)
		if err != nil {
			return err
		}
		for _, message := range messages {
			if kept := s.Message(message); kept != message {
				writes.Queue(fmt.Sprintf(`UPDATE %s SET %s = $3 WHERE job_id = $1 AND %[2]s = $2`, table, name), job, message, kept)
			}
		}
	}
	// A sweep of a history remembers a key. Without it, it only looks at one batch's versions again.
	writes.Queue(`UPDATE tine.histories SET swept_key = '' WHERE job_id = $1`, job)
	return nil
}

// StagedChanges is one chunk of a stage.
type StagedChanges struct {
	Stage  StageID
	Source string
	Number int
	Data   []byte
}

// StagedChangesAfter returns the next of a job's staged chunks, if any, that is released or belongs to a batch up to one.
func (s *Store) StagedChangesAfter(ctx context.Context, job JobID, after StagedChanges, through BatchID) ([]StagedChanges, error) {
	return collect(ctx, s.owners, pgx.RowToStructByPos[StagedChanges], `
		SELECT stage_id, source, number, data FROM tine.stages s, LATERAL (
			SELECT * FROM tine.staged_chunks WHERE stage_id = s.id AND (stage_id, source, number) > ($2, $3, $4) ORDER BY source, number LIMIT 1) chunk
		WHERE job_id = $1 AND id >= $2 AND (released OR batch_id <= $5) ORDER BY id LIMIT 1`, job, after.Stage, after.Source, after.Number, through)
}

// ChunksAfter returns the next few chunks of all of a job's feeds, in the order of their feeds and places.
func (s *Store) ChunksAfter(ctx context.Context, job JobID, after Chunk) (chunks []Chunk, err error) {
	err = s.owners.SendBatch(ctx, inIndexOrder(&chunks, `
		SELECT `+chunkColumns+` FROM (
			SELECT *, sum(length(data)) OVER (ORDER BY feed, batch_id, stop) - length(data) AS before
			FROM `+job.table("feeds")+` WHERE (feed, batch_id, stop) > ($1, $2, $3) ORDER BY feed, batch_id, stop LIMIT 256
		) chunks WHERE before < $4 ORDER BY feed, batch_id, stop`, after.Feed, after.BatchID, after.Stop, FetchBytes/2)).Close()
	return chunks, classify(err)
}

// Leftovers says what a job has that earlier work has left behind.
type Leftovers struct {
	// RebuiltThrough is the last batch that a rebuild ran before it took over, or 0.
	RebuiltThrough BatchID
	// AreUndropped says that some tables of replaced versions, or staged results of committed batches, are still there.
	AreUndropped bool
}

// LeftoversOf returns those of a job, as far as its batches up to one go.
func (s *Store) LeftoversOf(ctx context.Context, job JobID, through BatchID) (l Leftovers, err error) {
	err = s.owners.QueryRow(ctx, `
		SELECT coalesce((SELECT rebuilt_through FROM tine.jobs WHERE id = $1), 0),
			EXISTS (SELECT FROM tine.dropped_generations WHERE job_id = $1) OR EXISTS (
				SELECT FROM tine.computed_batches b JOIN tine.staged_partials USING (load_id, attempt) JOIN tine.loads l ON l.id = load_id
				WHERE job_id = $1 AND b.batch_id <= $2)`, job, through).Scan(&l.RebuiltThrough, &l.AreUndropped)
	return l, classify(err)
}

// VersionPlace is a place among the versions of a history, which are in the order of their keys and batches.
type VersionPlace struct {
	Key     []byte
	BatchID BatchID
}

// VersionsAfter returns the next few versions of a table, with all of its columns. A version that removes a row may have none.
func (s *Store) VersionsAfter(ctx context.Context, t *Table, after VersionPlace) (versions *column.StateRows, err error) {
	sql := fmt.Sprintf(`SELECT %s FROM %s WHERE (_key, _batch_id) > ($1, $2) ORDER BY _key, _batch_id LIMIT $3`, t.columnList(len(t.Columns)), t.versions())
	err = transact(ctx, s.owners, readCommitted, func(tx pgx.Tx) (err error) {
		if err := execute(ctx, tx, followIndexesSQL); err != nil {
			return err
		}
		versions, _, err = readerOf(tx).readUpTo(ctx, t.Columns, FetchBytes, sql, append([]byte{}, after.Key...), after.BatchID, t.rowSize.rowsPerFetch(maxFetchRows))
		return err
	})
	if err == nil {
		t.rowSize.observe(versions)
	}
	return versions, err
}

// HistorySlice changes some of the versions that VersionsAfter has returned.
type HistorySlice struct {
	Table    *Table
	Versions *column.StateRows
	// Gone are the versions from which on the row is to be absent.
	Gone column.Selection
	// Rewritten has the new columns of the versions that are Changed.
	Changed   column.Selection
	Rewritten *column.Table
}

// queue does nothing if the slice is nil.
func (h *HistorySlice) queue(writes *pgx.Batch, through BatchID) {
	if h == nil {
		return
	}
	t, all := h.Table, h.Table.allColumns()
	update := func(sel column.Selection, cols []*column.Vector, gone string) {
		if len(sel) == 0 {
			return
		}
		rows := column.NewStateRows(nil)
		rows.Keys.AppendRows(h.Versions.Keys, sel)
		for _, row := range sel {
			rows.BatchIDs = append(rows.BatchIDs, h.Versions.BatchIDs[row])
		}
		writes.Queue(fmt.Sprintf(`UPDATE %s version SET _gone = %s, %s FROM (%s) changed WHERE (version._key, version._batch_id) = (changed._key, changed._batch_id)`,
			t.versions(), gone, t.assignments("changed", all), t.unnestSQL(all)), rowParameters(rows, cols, 0, len(sel))...)
	}
	nulls := column.NewTable(t.Columns).Cols
	for _, col := range nulls {
		col.AppendNulls(len(h.Gone))
	}
	update(h.Gone, nulls, "true")
	if h.Rewritten != nil {
		update(h.Changed, h.Rewritten.Cols, "version._gone")
	}
	// A version that removes a row which no earlier one has made says nothing, but its key may be the value.
	first, last := h.Versions.Keys.Text(0), h.Versions.Keys.Text(h.Versions.Len-1)
	writes.Queue(fmt.Sprintf(`
		DELETE FROM %[1]s version WHERE _key BETWEEN $1 AND $2 AND _gone AND _batch_id <= $3
		AND NOT EXISTS (SELECT FROM %[1]s WHERE _key = version._key AND _batch_id < version._batch_id AND NOT _gone OFFSET 0)`, t.versions()),
		slices.Clone(first), slices.Clone(last), through)
}
