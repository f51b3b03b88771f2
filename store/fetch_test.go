package store

import (
	"bytes"
	"slices"
	"testing"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/layout"
)

// The first rows are small, so that nothing warns a reader of the large ones that follow.
func TestFetchesAreBoundedByBytesWhenRowsSuddenlyGrow(t *testing.T) {
	t.Parallel()
	const small, large, largeBytes = 100, 100, 100_000
	texts := layout.Table{
		Name: "texts", KeyCount: 1, ValueCount: 1,
		Columns: column.Schema{{Name: "id", Type: column.Int.Type()}, {Name: "text", Type: column.Text.Type()}},
	}
	table := column.NewTable(texts.Columns)
	for table.Len = 0; table.Len < small+large; table.Len++ {
		table.Cols[0].AppendInt(int64(table.Len))
		table.Cols[1].AppendText(bytes.Repeat([]byte{'x'}, table.Len/small*largeBytes))
	}
	f, ctx, stored := newFixture(t, texts), t.Context(), withKeys(texts, table, 1)
	check(t, f.commit(Changes{Inserts: stored}))

	var ids []int64
	add := func(rows *column.StateRows) error {
		if rows.Size() > FetchBytes+largeBytes {
			t.Errorf("a fetch holds %d bytes", rows.Size())
		}
		ids = append(ids, rows.Cols[0].Ints...)
		return nil
	}
	check(t, f.Snapshot(ctx, f.job.ID, 1, func(s *Snapshot) error {
		check(t, s.Scan(ctx, f.table, 0, add))
		check(t, s.Stream(ctx, Selection{Table: f.table}, func(rows *column.StateRows) (bool, error) { return true, add(rows) }))
		_, err := s.BoundedLookup(ctx, f.table, stored.Keys)
		wantError(t, err, ErrTooLarge)
		return nil
	}))
	if want := slices.Repeat(table.Cols[0].Ints, 2); !slices.Equal(ids, want) {
		t.Errorf("a scan and a stream gave the rows %v, want %v", ids, want)
	}

	unread := Selection{Table: Tables(f.job.Status, layout.New(texts))[0]}
	_, _, err := f.Page(ctx, unread, small+large, FetchBytes)
	wantError(t, err, ErrTooLarge)
}
