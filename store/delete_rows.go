package store

import (
	"cmp"
	"context"
	"encoding/binary"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/tine-stream/tine/engine/column"
)

// RowDeletion removes rows of a table in slices, each of which looks at a bounded number of them.
type RowDeletion struct {
	// From has no Order. Of the rows that it finds, those that Choose returns are removed.
	From   Selection
	Choose func(*column.StateRows) column.Selection

	// rest has the rows that are yet to be looked at, once the first slice has chosen an index. It has only the bounds that
	// this index serves: with any other, Postgres might pass any number of rows before it had a slice of them.
	rest *Selection
}

// DeleteSlice looks at a deletion's next few rows, and returns those that it has removed. more is false after the last.
func (c *OpenCommit) DeleteSlice(ctx context.Context, d *RowDeletion) (removed column.Rows, more bool, err error) {
	var rows *column.StateRows
	err = c.use(func(tx pgx.Tx) (err error) {
		if err := cmp.Or(c.planFor(ctx, tx, true), execute(ctx, tx, followIndexesSQL)); err != nil {
			return err
		}
		if rows, more, err = d.readSlice(ctx, tx); err != nil {
			return err
		}
		return execute(ctx, tx, "SET LOCAL enable_sort TO DEFAULT")
	})
	if err != nil || rows.Len == 0 {
		return removed, false, err
	}
	last := len(rows.Cols) - 1
	places := rows.Cols[last]
	rows.Cols = rows.Cols[:last]
	removed = column.Rows{Cols: rows.Cols, Len: rows.Len, Sel: d.withinBounds(rows, d.Choose(rows))}
	if len(removed.Sel) > 0 {
		err = c.use(func(tx pgx.Tx) error {
			return d.From.Table.deleteChosen(ctx, tx, rows, places, removed.Sel, c.advance.To)
		})
	}
	return removed, more, err
}

// readSlice returns rows that have their places as one more column.
func (d *RowDeletion) readSlice(ctx context.Context, db querier) (rows *column.StateRows, more bool, err error) {
	if d.rest == nil {
		through, err := (&walk{db: db}).narrowest(ctx, d.From)
		if err != nil {
			return nil, false, err
		}
		d.rest = new(d.From.servedBy(through))
		d.rest.withPlaces = true
	}
	size, columns := d.From.Table.rowSize, append(slices.Clip(d.From.columns()), column.Field{Type: column.Bytes.Type()})
	rows, d.rest.Limit = column.NewStateRows(columns), size.rowsPerFetch(maxFetchRows)
	err = walkThrough(ctx, db, *d.rest, func(sql string, args parameters) (int, error) {
		found, stopped, err := readerOf(db).readUpTo(ctx, columns, FetchBytes-rows.Size(), sql, args...)
		rows.AppendAll(found)
		if more = stopped; stopped && err == nil {
			err = errEnough
		}
		return found.Len, err
	})
	if err != nil || rows.Len == 0 {
		return rows, false, err
	}
	size.observe(rows)
	d.rest.After = BookmarkOfLast(rows, d.rest.Order)
	return rows, more || rows.Len == d.rest.Limit, nil
}

// servedBy returns the selection in the order of an index, and without the bounds that the index does not serve.
func (s Selection) servedBy(through index) Selection {
	keyFields := s.keyRanges().fields
	if !s.isInKeyOrder(through) {
		keyFields, s.Order = 0, []column.Order{{Field: int(through)}}
	}
	s.Bounds = maps.Clone(s.Bounds)
	maps.DeleteFunc(s.Bounds, func(position int, _ Ranges) bool { return position >= keyFields && index(position) != through })
	return s
}

// withinBounds applies the bounds that Postgres was not given.
func (d *RowDeletion) withinBounds(rows *column.StateRows, chosen column.Selection) column.Selection {
	for position, ranges := range d.From.Bounds {
		if _, isApplied := d.rest.Bounds[position]; !isApplied {
			chosen = slices.DeleteFunc(slices.Clone(chosen), func(row int32) bool { return !ranges.contains(rows.Cols[position], int(row)) })
		}
	}
	return chosen
}

// deleteChosen finds the rows by their places, which spares a search of the index for each. No other row can have taken
// one of those places since they were read: only the holder of the fence adds rows, and its lock keeps the table from being rewritten.
func (t *Table) deleteChosen(ctx context.Context, tx pgx.Tx, rows *column.StateRows, places *column.Vector, chosen column.Selection, at Position) error {
	keys := column.Vector{Type: rows.Keys.Type}
	keys.View(rows.Keys, chosen)
	tids := make(pgtype.FlatArray[pgtype.TID], len(chosen))
	for i, row := range chosen {
		place := places.Text(int(row))
		tids[i] = pgtype.TID{BlockNumber: binary.BigEndian.Uint32(place), OffsetNumber: binary.BigEndian.Uint16(place[4:]), Valid: true}
	}
	var deletes pgx.Batch
	t.queueMemberDeletes(&deletes, vector(keys), at)
	deletes.Queue("DELETE FROM "+t.name+" WHERE ctid = ANY((SELECT $1::tid[])::tid[])", tids)
	if t.History > 0 {
		t.queueRemovals(&deletes, vector(keys), at)
	}
	return classify(tx.SendBatch(ctx, &deletes).Close())
}
