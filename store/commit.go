package store

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tine-stream/tine/engine/column"
)

const (
	// bulkRows is where COPY and a joined UPDATE repay their extra round trips. Fewer rows go by an upsert.
	bulkRows = 1000
	// maxStatementBytes keeps a statement's parameters far below the gigabyte that Postgres takes.
	maxStatementBytes = 64 << 20
)

// Advance moves a job from one committed batch to a later one.
type Advance struct {
	Claim Claim
	From  BatchID
	To    Position
	Work  Work
}

// queueFence gives pgx plain integers, since it would convert the types of ids by reflection.
func (a Advance) queueFence(batch *pgx.Batch) {
	batch.Queue(`SELECT tine.fence($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)`,
		int64(a.Claim.job), int(a.Claim.generation), a.Claim.token, int64(a.From), int64(a.To.BatchID),
		a.To.AcceptedAt, a.To.Tuples, a.To.Bytes, KeptCommits, a.Work.Tuples, a.Work.Rows, a.Work.Steps)
}

// Changes has each changed key of a table once, with absolute values. Any part may be nil.
type Changes struct {
	Table *Table
	// Inserts must have no row yet, and Updates must have one.
	Inserts, Updates *column.StateRows
	// Appends are updates whose arrays at the positions in Lists are to be added to the stored ones.
	Appends *column.StateRows
	Lists   []int
	// Deletes has stored keys.
	Deletes  *column.Vector
	Versions Versions
	// IndexTimes asks for the index that makes Reader.Seek by these times quick.
	IndexTimes []int
}

// Part is some of a commit's changes.
type Part struct {
	States []Changes
	Chunks []Chunk
}

// writes is a commit's statements. Those in small are sent as one pipeline, which starts with the fence. Each of bulk
// needs round trips of its own.
type writes struct {
	small pgx.Batch
	bulk  []func(context.Context, pgx.Tx) error
	// replacesVersions says that the transaction may have written a version of the same key and batch already.
	replacesVersions bool
}

// Commit makes an advance and writes what its batches did, all or nothing. It returns ErrFenced unless the claim still
// holds and the job is still at advance.From. Unless it has many rows, it takes one round trip.
func (s *Store) Commit(ctx context.Context, advance Advance, changes []Changes, chunks []Chunk) error {
	var w writes
	advance.queueFence(&w.small)
	advance.Work.queueCounts(&w.small, advance.Claim)
	w.add(advance.Claim.job, Part{changes, chunks})
	if len(w.bulk) == 0 && !armed("commit.fenced") && !armed("commit.written") {
		return classify(s.owners.SendBatch(ctx, &w.small).Close()) // a pipeline is one transaction
	}
	return s.transactBulk(ctx, func(tx pgx.Tx) error { return w.send(ctx, tx) })
}

func (w *writes) add(job JobID, part Part) {
	for _, c := range part.States {
		w.addDeletes(c.Table, c.Deletes)
		w.addAppends(c.Table, c.Appends, c.Lists)
		// Updates go first, so that their join does not scan the new rows.
		w.addRows(c.Table, c.Updates, c.Table.update)
		w.addRows(c.Table, c.Inserts, c.Table.copyIn)
		w.addVersions(c.Table, c.Versions)
		if c.IndexTimes != nil {
			w.bulk = append(w.bulk, func(ctx context.Context, tx pgx.Tx) error { return c.Table.indexTimes(ctx, tx, c.IndexTimes) })
		}
	}
	w.addChunks(job, part.Chunks)
}

// transactBulk leaves half of the owners' connections for small commits, however many jobs have large ones.
func (s *Store) transactBulk(ctx context.Context, work func(pgx.Tx) error) error {
	select {
	case s.bulkSlots <- struct{}{}:
		defer func() { <-s.bulkSlots }()
		return transact(ctx, s.owners, readCommitted, work)
	case <-ctx.Done():
		return classify(ctx.Err())
	}
}

func (w *writes) send(ctx context.Context, tx pgx.Tx) error {
	if err := tx.SendBatch(ctx, &w.small).Close(); err != nil {
		return classify(err)
	}
	Reach("commit.fenced")
	if err := w.sendBulk(ctx, tx); err != nil {
		return err
	}
	Reach("commit.written")
	return nil
}

// sendAll sends the statements in a transaction that the caller has fenced, or that needs no fence.
func (w *writes) sendAll(ctx context.Context, tx pgx.Tx) error {
	if err := tx.SendBatch(ctx, &w.small).Close(); err != nil {
		return classify(err)
	}
	return w.sendBulk(ctx, tx)
}

func (w *writes) sendBulk(ctx context.Context, tx pgx.Tx) error {
	for _, write := range w.bulk {
		if err := write(ctx, tx); err != nil {
			return err
		}
	}
	return nil
}

func (w *writes) addDeletes(t *Table, keys *column.Vector) {
	if keys == nil {
		return
	}
	for start, end := range statementRanges(keys.Len(), keys.Size()) {
		w.small.Queue(t.deleteSQL(), vector(keys.Slice(start, end)))
	}
}

func (w *writes) addRows(t *Table, rows *column.StateRows, bulk func(context.Context, pgx.Tx, *column.StateRows) error) {
	if rows == nil {
		return
	}
	if rows.Len >= bulkRows {
		w.bulk = append(w.bulk, func(ctx context.Context, tx pgx.Tx) error { return bulk(ctx, tx, rows) })
		return
	}
	for start, end := range statementRanges(rows.Len, rows.Size()) {
		w.small.Queue(t.upsertSQL, rowParameters(rows, rows.Cols, start, end)...)
	}
}

// statementRanges cuts n rows of this size into the ranges that one statement each should carry.
func statementRanges(n, size int) iter.Seq2[int, int] {
	return func(yield func(start, end int) bool) {
		length := n/(size/maxStatementBytes+1) + 1
		for start := 0; start < n; start += length {
			if !yield(start, min(start+length, n)) {
				return
			}
		}
	}
}

func rowParameters(rows *column.StateRows, cols []*column.Vector, start, end int) []any {
	parameters := []any{vector(rows.Keys.Slice(start, end)), vector{Type: column.Int.Type(), Ints: rows.BatchIDs[start:end]}}
	for _, col := range cols {
		part := col.Slice(start, end)
		// In a select list, unnest pads a short array with nulls, so a column of nulls need not be sent.
		if len(part.Nulls) > 0 && !slices.Contains(part.Nulls, false) {
			part = column.Vector{Type: col.Type}
		}
		parameters = append(parameters, vector(part))
	}
	return parameters
}

// planUpdateSQL lets the planner choose between probing the index and one pass over the table, at the costs of a
// table in memory. Statistics that call a table nearly empty may be long out of date, and a nested loop chosen on
// their word takes quadratic time, so that is ruled out.
const planUpdateSQL = `
	SELECT set_config('enable_nestloop', (reltuples < 0 OR reltuples >= 1000)::text, true),
	       set_config('enable_mergejoin', 'off', true), set_config('random_page_cost', '1.1', true),
	       set_config('work_mem', '64MB', true), set_config('jit', 'off', true)
	FROM pg_class WHERE oid = $1::text::regclass`

func (t *Table) update(ctx context.Context, tx pgx.Tx, rows *column.StateRows) error {
	if _, err := tx.Exec(ctx, planUpdateSQL, t.name); err != nil {
		return classify(err)
	}
	sql, cols := t.updateSQL, column.Pick(rows.Cols, t.mutable)
	if t.swept {
		sql, cols = t.upsertSQL, rows.Cols
	}
	for start, end := range statementRanges(rows.Len, rows.Size()+rows.Keys.Size()) {
		tag, err := execLarge(ctx, tx, sql, rowParameters(rows, cols, start, end))
		if err != nil {
			return classify(err)
		}
		if missing := int64(end-start) - tag.RowsAffected(); missing != 0 {
			return fmt.Errorf("state %s lacks %d of the rows to update", t.Name, missing)
		}
	}
	return nil
}

// execLarge runs a statement whose parameters are all vectors. Exec would encode them into one growing buffer, and the
// connection would hold on to each size that this had.
func execLarge(ctx context.Context, tx pgx.Tx, sql string, vectors []any) (pgconn.CommandTag, error) {
	values := make([][]byte, len(vectors))
	for i, v := range vectors {
		values[i], _ = vectorCodec{}.Encode(v, nil) // It never fails.
	}
	return tx.Conn().PgConn().ExecParams(ctx, sql, values, nil, []int16{pgx.BinaryFormatCode}, nil).Close()
}

func (t *Table) copyIn(ctx context.Context, tx pgx.Tx, rows *column.StateRows) error {
	sql := fmt.Sprintf("COPY %s (%s) FROM STDIN (FORMAT binary)", t.name, t.targetList())
	_, err := tx.Conn().PgConn().CopyFrom(ctx, newCopyReader(rows), sql)
	return classify(err)
}
