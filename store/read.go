package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/tine-stream/tine/engine/column"
)

// A scan holds a piece of rows at a time. The first is small, and tells how many of them make scanBytes.
const (
	firstScanRows = 64
	scanRows      = 4096
	scanBytes     = 4 << 20
)

func nextScanRows(last *column.StateRows) int {
	return min(max(scanBytes/(last.Size()/max(last.Len, 1)+1), 1), scanRows)
}

const positionSQL = `SELECT ` + positionColumns + ` FROM tine.progress WHERE job_id = $1 AND generation = $2`

// ownerReadTimeout ends an owner's wait for one vector of rows, whose answer must have been lost.
const ownerReadTimeout = 30 * time.Second

// The engine stands still during a lookup, so one of many keys is shared among a few backends.
const (
	lookupConnections = 3
	leastLookupPart   = 256
)

// Reader reads whole rows of states, hidden columns too.
type Reader struct {
	read func(ctx context.Context, columns column.Schema, sql string, args ...any) (*column.StateRows, error)
	// connections is how many reads a lookup may have under way at once.
	connections int
}

// Latest returns a Reader for a job's owner, which is safe for concurrent use.
// Each statement sees what is committed then.
func (s *Store) Latest(job JobID) Reader {
	return Reader{connections: s.lookupParts, read: func(ctx context.Context, columns column.Schema, sql string, args ...any) (found *column.StateRows, err error) {
		ctx, cancel := context.WithTimeout(ctx, ownerReadTimeout)
		defer cancel()
		err = s.lookupTurns.take(ctx, job, func() error {
			found, err = readerOf(s.lookups).read(ctx, columns, sql, args...)
			return err
		})
		return found, err
	}}
}

func readerOf(db querier) Reader {
	return Reader{connections: 1, read: func(ctx context.Context, columns column.Schema, sql string, args ...any) (*column.StateRows, error) {
		rows, err := db.Query(ctx, sql, args...)
		if err != nil {
			return nil, classify(err)
		}
		found := column.NewStateRows(columns)
		return found, classify(readRows(found, rows))
	}}
}

// Lookup returns the rows that have these stored keys.
func (r Reader) Lookup(ctx context.Context, t *Table, keys *column.Vector) (*column.StateRows, error) {
	sql := "SELECT " + t.columnList(len(t.Columns)) + " FROM " + t.name + " WHERE _key = ANY($1)"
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

// Scan yields a table's rows by stored key, stopping after limit if that is not 0.
// No statement is open during a yield, so that can read too.
func (r Reader) Scan(ctx context.Context, t *Table, limit int, yield func(*column.StateRows) error) error {
	sql := "SELECT " + t.columnList(len(t.Columns)) + " FROM " + t.name + " WHERE _key >= $1 ORDER BY _key LIMIT $2"
	for from, seen, piece := []byte{}, 0, firstScanRows; limit == 0 || seen < limit; {
		want := piece
		if limit > 0 {
			want = min(want, limit-seen)
		}
		rows, err := r.read(ctx, t.Columns, sql, from, want)
		if err != nil || rows.Len == 0 {
			return err
		}
		got := rows.Len
		from, seen, piece = append(rows.Keys.Text(got-1), 0), seen+got, nextScanRows(rows)
		if err := yield(rows); err != nil || got < want {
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
func (s *Store) Snapshot(ctx context.Context, job JobID, generation int, read func(*Snapshot) error) error {
	return s.scanTurns.take(ctx, job, func() error { return snapshotIn(ctx, s.reads, job, generation, read) })
}

func snapshotIn(ctx context.Context, pool *pool, job JobID, generation int, read func(*Snapshot) error) error {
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

// Stream yields a selection's rows in order, in pieces, for as long as yield wants more.
func (s *Snapshot) Stream(ctx context.Context, from Selection, yield func(*column.StateRows) (more bool, err error)) error {
	return stream(ctx, s.tx, from, yield)
}

func stream(ctx context.Context, tx pgx.Tx, from Selection, yield func(*column.StateRows) (bool, error)) error {
	sql, args := from.sql()
	if _, err := tx.Exec(ctx, "DECLARE selection NO SCROLL CURSOR FOR "+sql, args...); err != nil {
		return classify(err)
	}
	for more, piece := true, firstScanRows; more; {
		// This statement's columns differ from one cursor to the next, so its description must not be cached.
		rows, err := readerOf(tx).read(ctx, from.columns(), fmt.Sprintf("FETCH %d FROM selection", piece), pgx.QueryExecModeDescribeExec)
		if err != nil {
			return err
		}
		full := rows.Len == piece
		piece = nextScanRows(rows)
		if more, err = yield(rows); err != nil {
			return err
		}
		more = more && full
	}
	_, err := tx.Exec(ctx, "CLOSE selection")
	return classify(err)
}

// Page returns a selection's first rows and the batch that they are as of, in one round trip.
func (s *Store) Page(ctx context.Context, from Selection, limit int) (*column.StateRows, Position, error) {
	var position Position
	found := column.NewStateRows(from.columns())
	sql, args := from.sql()
	sql += fmt.Sprintf(" LIMIT $%d", args.add(limit))

	var batch pgx.Batch
	batch.Queue("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
	batch.Queue(positionSQL, from.Table.job, from.Table.generation).QueryRow(position.scan)
	batch.Queue(sql, args...).Query(func(rows pgx.Rows) error { return readRows(found, rows) })
	batch.Queue("COMMIT")
	pool, turns := s.reads, s.scanTurns
	if _, fields := from.keyPrefixes(); fields == from.Table.KeyCount {
		pool, turns = s.lookups, s.lookupTurns
	}
	err := turns.take(ctx, from.Table.job, func() error { return classifyPosition(pool.SendBatch(ctx, &batch).Close()) })
	return found, position, err
}
