package store

import (
	"context"
	"fmt"
	"math"
	"strings"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/layout"
)

// RebuiltOutput is the output of a view that has been computed anew. The switch adds to it what has changed.
type RebuiltOutput struct {
	Feed string
	// Before has the rows of the view that has written the output so far, or is nil. After has the rebuilt rows.
	Before, After *Table
	// Encode returns the chunk for some rows that are removed or added.
	Encode func(fields column.Schema, rows *column.Table, isRemoval bool) []byte
}

// writeDifference appends to the output at the end of the job's committed batch: first the rows that go, then those that come.
func (d *ddl) writeDifference(ctx context.Context, o RebuiltOutput) {
	if d.err != nil {
		return
	}
	end := Chunk{Feed: o.Feed}
	d.err = classify(d.tx.QueryRow(ctx, feedEndSQL(o.After.job, "$2"), o.After.job, o.Feed).Scan(&end.BatchID, &end.Stop))
	if o.Before != nil {
		d.writeExcess(ctx, o, o.Before, o.After, &end)
	}
	d.writeExcess(ctx, o, o.After, o.Before, &end)
}

// writeExcess appends the rows that one table has and another, which may be nil, has not. last is the chunk before them.
func (d *ddl) writeExcess(ctx context.Context, o RebuiltOutput, of, over *Table, last *Chunk) {
	if d.err != nil {
		return
	}
	fields := of.ShownFields()
	sql := of.shownRowsSQL(fields)
	// A row whose ints have only become decimals has not changed.
	if over != nil && layout.FieldsFitIn(o.Before.ShownFields(), o.After.ShownFields()) {
		fields = o.After.ShownFields()
		sql = of.shownRowsSQL(fields) + " EXCEPT ALL " + over.shownRowsSQL(fields)
	}
	shape := Selection{Table: &Table{Table: layout.Table{Columns: fields, ValueCount: len(fields)}, rowSize: &rowSize{}}}
	sql = fmt.Sprintf("SELECT ''::bytea, 0::bigint, %s FROM (%s) excess", of.shownList(), sql)
	d.err = streamQuery(ctx, d.tx, shape, sql, nil, math.MaxInt, func(rows *column.StateRows) (bool, error) {
		if rows.Len == 0 {
			return false, nil
		}
		last.Start, last.Stop, last.Data = last.Stop, last.Stop+int64(rows.Len), o.Encode(fields, &rows.Table, of == o.Before)
		var w writes
		w.addChunks(of.job, []Chunk{*last})
		return true, w.sendAll(ctx, d.tx)
	})
}

// shownRowsSQL selects the fields that users see, with the types of these, and then the row as text. That tells 1.5
// from 1.50, so a reader of the output is never told to delete a row that it has not been given.
func (t *Table) shownRowsSQL(fields column.Schema) string {
	var values []string
	for i, position := range t.ShownPositions() {
		values = append(values, t.valueSQL(position)+"::"+sqlType(fields[i].Type)+" AS "+t.ColumnNames[position])
	}
	return fmt.Sprintf("SELECT *, ROW(%s)::text FROM (SELECT %s FROM %s) shown", t.shownList(), strings.Join(values, ", "), t.name)
}

// shownList names the columns that users see.
func (t *Table) shownList() string {
	return strings.Join(column.Pick(t.ColumnNames, t.ShownPositions()), ", ")
}
