package store

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/tine-stream/tine/engine/column"
)

// ErrTooLarge says that the rows which were asked for pass a bound in bytes. The caller can ask for fewer, or stream them.
var ErrTooLarge = errors.New("the rows are too large to fetch at once")

const positionSQL = `SELECT ` + positionColumns + ` FROM tine.progress WHERE job_id = $1 AND generation = $2`

// ownerReadTimeout ends an owner's wait for one vector of rows. An answer that takes this long has been lost.
const ownerReadTimeout = 30 * time.Second

// The engine waits during a lookup, so a lookup of many keys is divided among a few connections.
const (
	lookupConnections = 3
	leastLookupPart   = 256
)

// Reader reads whole rows of states, hidden columns too.
type Reader struct {
	// use calls read once the job may have a connection, and under any time limit.
	use func(ctx context.Context, read func(context.Context, querier) error) error
	// connections is how many reads a lookup may have under way at once.
	connections int
}

// Latest returns a Reader for a job's owner, which is safe for concurrent use.
// Each statement sees what is committed then.
func (s *Store) Latest(job JobID) Reader {
	return Reader{connections: s.lookupParts, use: func(ctx context.Context, read func(context.Context, querier) error) error {
		ctx, cancel := context.WithTimeout(ctx, ownerReadTimeout)
		defer cancel()
		return s.lookupLimiter.take(ctx, job, func() error { return read(ctx, s.lookups) })
	}}
}

func readerOf(db querier) Reader {
	return Reader{connections: 1, use: func(ctx context.Context, read func(context.Context, querier) error) error { return read(ctx, db) }}
}

// read returns all the rows of a statement.
func (r Reader) read(ctx context.Context, columns column.Schema, sql string, args ...any) (*column.StateRows, error) {
	found, _, err := r.readUpTo(ctx, columns, math.MaxInt, sql, args...)
	return found, err
}

// readUpTo returns the rows of a statement until they pass maxBytes. It then discards the rest, and says so.
func (r Reader) readUpTo(ctx context.Context, columns column.Schema, maxBytes int, sql string, args ...any) (found *column.StateRows, stopped bool, err error) {
	found = column.NewStateRows(columns)
	err = r.use(ctx, func(ctx context.Context, db querier) error {
		rows, err := db.Query(ctx, sql, args...)
		if err != nil {
			return classify(err)
		}
		stopped, err = readUpTo(found, rows, maxBytes)
		rows.Close()
		return classify(cmp.Or(err, rows.Err()))
	})
	return found, stopped, err
}

func (t *Table) lookupSQL() string {
	return "SELECT " + t.columnList(len(t.Columns)) + " FROM " + t.name + " WHERE _key = ANY($1)"
}

// Lookup returns the rows that have these stored keys.
func (r Reader) Lookup(ctx context.Context, t *Table, keys *column.Vector) (*column.StateRows, error) {
	sql := t.lookupSQL()
	parts := make([]*column.StateRows, min(keys.Len()/leastLookupPart+1, r.connections))
	var group errgroup.Group
	lookUp := func(i int) (err error) {
		parts[i], err = r.read(ctx, t.Columns, sql, vector(keys.Slice(i*keys.Len()/len(parts), (i+1)*keys.Len()/len(parts))))
		return err
	}
	for i := 1; i < len(parts); i++ {
		group.Go(func() error { return lookUp(i) })
	}
	if err := cmp.Or(lookUp(0), group.Wait()); err != nil {
		return nil, err
	}
	for _, part := range parts[1:] {
		parts[0].AppendAll(part)
	}
	return parts[0], nil
}

// BoundedLookup is Lookup that returns ErrTooLarge if the rows of several keys pass FetchBytes.
func (r Reader) BoundedLookup(ctx context.Context, t *Table, keys *column.Vector) (*column.StateRows, error) {
	found, stopped, err := r.readUpTo(ctx, t.Columns, FetchBytes, t.lookupSQL(), vector(*keys))
	if err == nil && stopped && found.Len < keys.Len() {
		return nil, ErrTooLarge
	}
	return found, err
}

// Scan yields a table's rows by stored key, stopping after limit if that is not 0.
// No statement is open during a yield, so that can read too.
func (r Reader) Scan(ctx context.Context, t *Table, limit int, yield func(*column.StateRows) error) error {
	sql := "SELECT " + t.columnList(len(t.Columns)) + " FROM " + t.name + " WHERE _key >= $1 ORDER BY _key LIMIT $2"
	left := cmp.Or(limit, math.MaxInt)
	for from, want := []byte{}, t.rowSize.rowsPerFetch(firstFetchRows); left > 0; {
		want = min(want, left)
		rows, stopped, err := r.readUpTo(ctx, t.Columns, FetchBytes, sql, from, want)
		if err != nil || rows.Len == 0 {
			return err
		}
		isLast := rows.Len < want && !stopped
		t.rowSize.observe(rows)
		from, left, want = append(bytes.Clone(rows.Keys.Text(rows.Len-1)), 0), left-rows.Len, t.rowSize.rowsPerFetch(maxFetchRows)
		if err := yield(rows); err != nil || isLast {
			return err
		}
	}
	return nil
}

// Snapshot reads a job's states as of one committed batch. It is for one goroutine at a time.
type Snapshot struct {
	Reader
	Position
	tx pgx.Tx
}

// Snapshot calls read with a snapshot that lasts until it returns.
func (s *Store) Snapshot(ctx context.Context, job JobID, generation Generation, read func(*Snapshot) error) error {
	return s.scanLimiter.take(ctx, job, func() error { return snapshotIn(ctx, s.reads, job, generation, read) })
}

func snapshotIn(ctx context.Context, pool *pool, job JobID, generation Generation, read func(*Snapshot) error) error {
	return transact(ctx, pool, pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly}, func(tx pgx.Tx) error {
		snapshot := &Snapshot{Reader: readerOf(tx), tx: tx}
		if err := snapshot.scan(tx.QueryRow(ctx, positionSQL, job, generation)); err != nil {
			return classifyPosition(err)
		}
		return read(snapshot)
	})
}

func classifyPosition(err error) error {
	if errors.Is(err, pgx.ErrNoRows) {
		return ErrNoJob
	}
	return classify(err)
}

// Stream yields a selection's rows in order, within FetchBytes at a time, for as long as yield wants more. It calls
// yield at least once. A statement may be open meanwhile, so yield must not use the snapshot.
func (s *Snapshot) Stream(ctx context.Context, from Selection, yield func(*column.StateRows) (more bool, err error)) error {
	if through, ok := from.onlyIndex(); !ok || through != wholeTable || from.AsOf != nil {
		if err := execute(ctx, s.tx, followIndexesSQL); err != nil {
			return err
		}
	}
	var err error
	if from.passesVersions, err = s.isWorthPassingVersions(ctx, from); err != nil {
		return err
	}
	hasYielded := false
	err = walkThrough(ctx, s.tx, from, func(sql string, args parameters) (count int, err error) {
		more := true
		err = streamQuery(ctx, s.tx, from, sql, args, FetchBytes, func(rows *column.StateRows) (_ bool, err error) {
			count, hasYielded = count+rows.Len, true
			more, err = yield(rows)
			return more, err
		})
		if err == nil && !more {
			err = errEnough
		}
		return count, err
	})
	if err == nil && !hasYielded {
		_, err = yield(column.NewStateRows(from.columns()))
	}
	return err
}

// stream yields a selection's rows to a function that uses the transaction. It gets the whole of each fetch, once that has ended.
func stream(ctx context.Context, tx pgx.Tx, from Selection, yield func(*column.StateRows) (bool, error)) error {
	sql, args := from.sql(primaryKey)
	return streamQuery(ctx, tx, from, sql, args, math.MaxInt, yield)
}

// streamQuery streams any statement that has the columns of a selection.
func streamQuery(ctx context.Context, tx pgx.Tx, from Selection, sql string, args []any, maxBytes int, yield func(*column.StateRows) (bool, error)) error {
	if _, err := tx.Exec(ctx, "DECLARE selection NO SCROLL CURSOR FOR "+sql, args...); err != nil {
		return classify(err)
	}
	size := from.Table.rowSize
	for more, want := true, size.rowsPerFetch(firstFetchRows); more; want = size.rowsPerFetch(maxFetchRows) {
		var err error
		more, err = fetch(ctx, tx, from, want, maxBytes, yield)
		if err != nil {
			return err
		}
	}
	_, err := tx.Exec(ctx, "CLOSE selection")
	return classify(err)
}

// fetch yields the cursor's next rows, and reports whether to fetch again.
func fetch(ctx context.Context, tx pgx.Tx, from Selection, want, maxBytes int, yield func(*column.StateRows) (bool, error)) (more bool, err error) {
	// This statement's columns differ from one cursor to the next, so its description must not be cached.
	result, err := tx.Query(ctx, fmt.Sprintf("FETCH %d FROM selection", want), pgx.QueryExecModeDescribeExec)
	if err != nil {
		return false, classify(err)
	}
	defer result.Close()
	for stopped := true; stopped; {
		rows := column.NewStateRows(from.columns())
		stopped, err = readUpTo(rows, result, maxBytes)
		if err != nil {
			return false, classify(err)
		}
		want -= rows.Len
		from.Table.rowSize.observe(rows)
		more, err = yield(rows)
		if err != nil || !more {
			return false, err
		}
	}
	return want == 0, nil
}

// Page returns a selection's first rows and the batch that they are as of, in one round trip. It returns ErrTooLarge
// if they pass maxBytes. If that is likely it does not try, since Postgres would send all the rest in vain.
func (s *Store) Page(ctx context.Context, from Selection, limit, maxBytes int) (*column.StateRows, Position, error) {
	var position Position
	pool, limiter, mostRows := s.reads, s.scanLimiter, limit
	keys := from.keyRanges()
	if keys.areKeys {
		pool, limiter, mostRows = s.lookups, s.lookupLimiter, min(limit, len(keys.lows))
	}
	if from.Table.rowSize.estimate(mostRows) > maxBytes {
		return nil, position, ErrTooLarge
	}
	found, stopped := column.NewStateRows(from.columns()), false
	from.Limit = limit
	through, _ := from.onlyIndex()
	sql, args := from.sql(through)
	var batch pgx.Batch
	batch.Queue("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
	batch.Queue(positionSQL, from.Table.job, from.Table.generation).QueryRow(position.scan)
	if through != wholeTable && !keys.areKeys {
		batch.Queue(followIndexesSQL)
	}
	batch.Queue(sql, args...).Query(func(rows pgx.Rows) (err error) {
		stopped, err = readUpTo(found, rows, maxBytes)
		return err
	})
	if from.Failing != nil {
		from.Failing.queue(&batch, nil)
	}
	batch.Queue("COMMIT")
	err := limiter.take(ctx, from.Table.job, func() error { return classifyPosition(pool.SendBatch(ctx, &batch).Close()) })
	if err != nil {
		return nil, position, err
	}
	from.Table.rowSize.observe(found)
	if stopped && found.Len < mostRows {
		return nil, position, ErrTooLarge
	}
	return found, position, nil
}
