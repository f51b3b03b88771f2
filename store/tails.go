package store

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tine-stream/tine/engine/column"
)

// Postgres writes all of a large value to change any of it, but leaves alone those that an update does not change. So a
// column in layout.Table.Tailed keeps its newest elements in a second column, its tail, and the value is the two joined.

func (t *Table) tailName(position int) string { return t.ColumnNames[position] + "_tail" }

// valueSQL is the value of a column in a row of the table. Whatever reads a column that may be an array must use it.
func (t *Table) valueSQL(position int) string {
	if slices.Contains(t.Tailed, position) {
		return "(" + t.ColumnNames[position] + " || " + t.tailName(position) + ")"
	}
	return t.ColumnNames[position]
}

// appendSQL updates one row as an upsert would, but adds to the arrays at these positions in place of replacing them.
//
// A tail moves into its column once its length is about the square root of twice the column's. That makes the least work
// on average: a million elements are written whole after every 1,400. pg_column_size, unlike cardinality, reads no value.
func (t *Table) appendSQL(lists []int) string {
	replaced := slices.DeleteFunc(slices.Clone(t.mutable), func(position int) bool { return slices.Contains(lists, position) })
	assignments := []string{t.assignments("changed", replaced)}
	for _, position := range lists {
		name, tail := t.ColumnNames[position], t.tailName(position)
		if !slices.Contains(t.Tailed, position) {
			assignments = append(assignments, fmt.Sprintf("%s = state.%[1]s || changed.%[1]s", name))
			continue
		}
		assignments = append(assignments, fmt.Sprintf(`
			%[1]s = CASE WHEN %[3]s THEN state.%[1]s || (state.%[2]s || changed.%[1]s) ELSE state.%[1]s END,
			%[2]s = CASE WHEN %[3]s THEN NULL ELSE state.%[2]s || changed.%[1]s END`,
			name, tail, fmt.Sprintf("cardinality(state.%[2]s)::bigint * pg_column_size(state.%[2]s) > 2::bigint * coalesce(pg_column_size(state.%[1]s), 0)", name, tail)))
	}
	return fmt.Sprintf("UPDATE %s state SET %s FROM (%s) changed WHERE state._key = ($1::bytea[])[1]",
		t.name, strings.Join(assignments, ", "), t.unnestSQL(t.mutable))
}

// addAppends takes a statement for each row. The rows are large, so that costs little beside the writing.
func (w *writes) addAppends(t *Table, rows *column.StateRows, lists []int) {
	if rows == nil || rows.Len == 0 {
		return
	}
	sql, cols := t.appendSQL(lists), column.Pick(rows.Cols, t.mutable)
	for row := range rows.Len {
		w.small.Queue(sql, rowParameters(rows, cols, row, row+1)...).Exec(func(tag pgconn.CommandTag) error {
			if tag.RowsAffected() == 0 {
				return fmt.Errorf("state %s lacks a row to add to", t.Name)
			}
			return nil
		})
	}
}

// dropTails ends the tails that the new table does not have. One whose column stays is first moved into that.
func (a alteration) dropTails(ctx context.Context) {
	for _, from := range a.From.Tailed {
		position := slices.Index(a.to.ColumnNames, a.From.ColumnNames[from])
		if slices.Contains(a.to.Tailed, position) {
			continue
		}
		if position >= 0 {
			a.run(ctx, fmt.Sprintf("UPDATE %s SET %s = %s WHERE %s IS NOT NULL", a.to.name, a.to.ColumnNames[position], a.From.valueSQL(from), a.From.tailName(from)))
		}
		a.alter(ctx, "DROP "+a.From.tailName(from))
	}
}

// newTails returns the positions of the columns that gain a tail.
func (a alteration) newTails() []int {
	return slices.DeleteFunc(slices.Clone(a.to.Tailed), func(position int) bool {
		return slices.Contains(a.From.Tailed, slices.Index(a.From.ColumnNames, a.to.ColumnNames[position]))
	})
}
