package store

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/tine-stream/tine/engine/column"
)

// seekSQL hides the limit from the planner. If it saw one that is larger than the few rows which it expects a range to
// have, it would read and sort the whole range, which can be the rest of the table.
const seekSQL = `
	SELECT found.*, wanted.number - 1
	FROM unnest($1::bytea[], $2::bytea[]) WITH ORDINALITY AS wanted(low, high, number), LATERAL (
		SELECT %[1]s FROM %[2]s WHERE %[3]s >= wanted.low AND %[3]s < wanted.high
		ORDER BY %[3]s %[4]s LIMIT (SELECT $3::bigint)) found`

// Seek returns the first rows of several ranges, in one round trip. An order that starts with times reads the whole
// table, until a commit has asked for its index with Changes.IndexTimes.
func (r Reader) Seek(ctx context.Context, t *Table, seek column.Seek) (column.Found, error) {
	lows, highs := column.NewVector(column.Bytes.Type()), column.NewVector(column.Bytes.Type())
	for _, each := range seek.Ranges {
		lows.AppendText(storedPosition(each.From, len(seek.Times)))
		highs.AppendText(storedPosition(each.To, len(seek.Times)))
	}
	direction := "ASC"
	if seek.Backward {
		direction = "DESC"
	}
	width := len(t.Columns)
	sql := fmt.Sprintf(seekSQL, t.columnList(width), t.name, t.positionSQL(seek.Times), direction)
	withRange := append(slices.Clip(t.Columns), column.Field{Name: "range", Type: column.Int.Type()})
	rows, err := r.read(ctx, withRange, sql, vector(*lows), vector(*highs), seek.Limit)
	if err != nil {
		return column.Found{}, err
	}
	ranges := rows.Cols[width].Ints
	rows.Cols = rows.Cols[:width]
	return column.Found{StateRows: rows, Ranges: ranges}, nil
}

// positionSQL is a row's position as one bytea. An index on several columns would not do as well: Postgres ends a scan
// of one by the first column of the upper bound alone, and a million windows can share a time.
func (t *Table) positionSQL(times []int) string {
	var parts []string
	for _, field := range times {
		sent := "timestamptz_send(" + t.ColumnNames[field] + ")"
		parts = append(parts, fmt.Sprintf("set_byte(%[1]s, 0, get_byte(%[1]s, 0) # 128)", sent))
	}
	return "(" + strings.Join(append(parts, "_key"), " || ") + ")"
}

// storedPosition counts the times of a position from Postgres's epoch, as positionSQL does.
func storedPosition(position []byte, times int) []byte {
	if times == 0 {
		return position
	}
	stored := make([]byte, 0, len(position))
	for ; times > 0 && len(position) >= column.TimeBytes; times-- {
		t := max(column.FirstTime(position), math.MinInt64+postgresEpoch)
		stored, position = column.AppendTime(stored, t-postgresEpoch), position[column.TimeBytes:]
	}
	return append(stored, position...)
}

// indexTimes makes the index for seeks by these times, unless the table has it. A table has at most one such order.
// The index is found by its expression, since its name does not follow the table's when an update renames that.
// The commit's fence keeps two owners from making it at once.
func (t *Table) indexTimes(ctx context.Context, tx pgx.Tx, times []int) error {
	var exists bool
	err := tx.QueryRow(ctx, `
		SELECT EXISTS (SELECT FROM pg_index WHERE indrelid = $1::text::regclass AND pg_get_expr(indexprs, indrelid) LIKE '%timestamptz_send%')`,
		t.name).Scan(&exists)
	if err != nil || exists {
		return classify(err)
	}
	return execute(ctx, tx, fmt.Sprintf("CREATE INDEX ON %s (%s)", t.name, t.positionSQL(times)))
}
