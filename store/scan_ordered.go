package store

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/tine-stream/tine/engine/column"
)

var errHashedKey = errors.New("a key is stored as a prefix and a hash")

// ScanInKeyOrder yields all of a table's rows in the order of their whole keys, within FetchBytes at a time.
// No statement is open during a yield, so that can use the snapshot, even for another scan.
//
// The index has that order, but for keys longer than column.MaxPlainKey, which end in a hash. From the first of those
// on, Postgres sorts the rest of the table by the key's fields, on disk if need be.
func (s *Snapshot) ScanInKeyOrder(ctx context.Context, t *Table, yield func(*column.StateRows) error) error {
	var rest []byte
	err := s.Scan(ctx, t, 0, func(rows *column.StateRows) error {
		for row := range rows.Len {
			if len(rows.Keys.Text(row)) > column.MaxPlainKey {
				rest = rows.Keys.Text(0)[:min(len(rows.Keys.Text(0)), column.MaxPlainKey)]
				return errHashedKey
			}
		}
		return yield(rows)
	})
	if errors.Is(err, errHashedKey) {
		return s.scanSorted(ctx, t, rest, yield)
	}
	return err
}

// scanSorted yields the rows from a stored key on.
func (s *Snapshot) scanSorted(ctx context.Context, t *Table, from []byte, yield func(*column.StateRows) error) error {
	cursor := fmt.Sprintf("sorted_%d", randomID()) // Several scans may be under way.
	err := execute(ctx, s.tx, fmt.Sprintf("DECLARE %s SCROLL CURSOR FOR SELECT %s FROM %s WHERE _key >= $1 ORDER BY %s",
		cursor, t.columnList(len(t.Columns)), t.name, t.keyOrder()), from)
	for seen := 0; err == nil; {
		want := t.rowSize.rowsPerFetch(maxFetchRows)
		rows, stopped, fetchErr := s.readUpTo(ctx, t.Columns, FetchBytes, fmt.Sprintf("FETCH %d FROM %s", want, cursor), pgx.QueryExecModeDescribeExec)
		if fetchErr != nil {
			return fetchErr
		}
		if rows.Len == 0 {
			return execute(ctx, s.tx, "CLOSE "+cursor)
		}
		seen += rows.Len
		t.rowSize.observe(rows)
		err = yield(rows)
		if err == nil && stopped {
			err = execute(ctx, s.tx, fmt.Sprintf("MOVE ABSOLUTE %d IN %s", seen, cursor)) // The rest of the fetch was discarded.
		}
	}
	return err
}

// keyOrder returns the terms that sort rows as column.AppendKey's encoding does.
func (t *Table) keyOrder() string {
	// A JSON value sorts as its text, without the trailing zeros of the fractions that are outside its strings.
	const jsonKey = `regexp_replace(%s::text, $$("(?:[^"\\]|\\.)*")|(\.[0-9]*[1-9])0*|\.0+$$, $$\1\2$$, 'g')`
	terms := make([]string, t.KeyCount)
	for i, field := range t.Columns[:t.KeyCount] {
		switch name := t.ColumnNames[i]; {
		case field.Type.Kind == column.JSON && field.Type.IsArray:
			terms[i] = fmt.Sprintf(`CASE WHEN %[1]s IS NOT NULL THEN ARRAY(SELECT %[2]s FROM unnest(%[1]s) _element) END COLLATE "C"`,
				name, fmt.Sprintf(jsonKey, "_element"))
		case field.Type.Kind == column.JSON:
			terms[i] = fmt.Sprintf(jsonKey, name) + ` COLLATE "C"`
		case field.Type.Kind == column.Text:
			terms[i] = name + ` COLLATE "C"`
		default:
			terms[i] = name
		}
	}
	return strings.Join(terms, ", ")
}
