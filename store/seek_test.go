package store

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/layout"
)

var sessions = layout.Table{
	Name: "sessions", KeyCount: 3,
	Columns: column.Schema{
		{Name: "user", Type: column.Text.Type()}, {Name: "start", Type: column.Timestamp.Type()}, {Name: "end", Type: column.Timestamp.Type()},
	},
}

var byEndAndStart = []int{2, 1}

// sessionRows has times on both sides of 1970 and of Postgres's epoch, and some keys that are too long to store plainly.
func sessionRows(users int) *column.StateRows {
	times := []int64{column.MinTimestamp, -1, 0, postgresEpoch - 1, postgresEpoch, postgresEpoch + 1, column.MaxTimestamp}
	table := column.NewTable(sessions.Columns)
	for user := range users {
		for i, start := range times {
			table.Cols[0].AppendText(fmt.Append(nil, strings.Repeat("x", user%5/4*300), user))
			table.Cols[1].AppendInt(start)
			table.Cols[2].AppendInt(times[(i+user)%len(times)])
			table.Len++
		}
	}
	return withKeys(sessions, table, 1)
}

func spellFound(found column.Found) (lines []string) {
	for row := range found.Len {
		lines = append(lines, fmt.Sprintf("%d %x %d", found.Ranges[row], found.Keys.Text(row), found.Cols[2].Ints[row]))
	}
	slices.Sort(lines)
	return lines
}

func TestSeekAgreesWithTheOrderOfPositions(t *testing.T) {
	t.Parallel()
	f, all, r := newFixture(t, sessions), sessionRows(20), rand.New(rand.NewPCG(1, 2))
	check(t, f.commit(Changes{Inserts: all}))
	for round := range 80 {
		if round == 40 {
			check(t, f.commit(Changes{IndexTimes: byEndAndStart}))
		}
		seek := column.Seek{Limit: 1 + r.IntN(30), Backward: r.IntN(2) == 0}
		everything := column.Range{To: []byte{0xff}}
		if r.IntN(3) > 0 {
			seek.Times = byEndAndStart
			everything = column.Range{From: column.AppendTime(nil, math.MinInt64), To: column.AppendTime(nil, math.MaxInt64)}
		}
		bound := func() []byte {
			row := r.IntN(all.Len)
			position := column.AppendPosition(nil, seek.Times, all.Cols, row, all.Keys.Text(row))
			return position[:[]int{column.TimeBytes, 2 * column.TimeBytes, len(position)}[r.IntN(3)]]
		}
		seek.Ranges = []column.Range{everything, {From: bound(), To: bound()}, {From: bound(), To: everything.To}, {From: everything.From, To: bound()}}
		found, err := f.Latest(f.job.ID).Seek(t.Context(), f.table, seek)
		check(t, err)
		got, want := spellFound(found), spellFound(seek.Among(all, sessions.Columns))
		if len(want) < seek.Limit || !slices.Equal(got, want) {
			t.Fatalf("%+v:\n got %q\nwant %q", seek, got, want)
		}
	}
}

func TestSeekByTimeReadsOnlyItsRowsOnceIndexed(t *testing.T) {
	t.Parallel()
	f, ctx := newFixture(t, sessions), t.Context()
	check(t, f.commit(Changes{Inserts: sessionRows(1000)}))
	check(t, f.commit(Changes{IndexTimes: byEndAndStart}))
	check(t, f.commit(Changes{IndexTimes: byEndAndStart}))
	if n := f.number(`SELECT count(*) FROM pg_index WHERE indrelid = '` + f.table.name + `'::regclass`); n != 4 {
		t.Fatalf("the table has %d indexes, want its key's, the two for SQL lookups, and one more", n)
	}
	seek := column.Seek{Times: byEndAndStart, Limit: 100, Ranges: []column.Range{{From: column.AppendTime(nil, 0), To: column.AppendTime(nil, math.MaxInt64)}}}
	check(t, transact(ctx, f.reads, readCommitted, func(tx pgx.Tx) error {
		const rowsRead = `SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relid = $1::text::regclass`
		var before, after int
		check(t, tx.QueryRow(ctx, rowsRead, f.table.name).Scan(&before))
		found, err := readerOf(tx).Seek(ctx, f.table, seek)
		check(t, err)
		check(t, tx.QueryRow(ctx, rowsRead, f.table.name).Scan(&after))
		if found.Len != seek.Limit || after-before != seek.Limit {
			t.Errorf("Postgres read %d rows to find %d, and the limit was %d", after-before, found.Len, seek.Limit)
		}
		return nil
	}))
}
