package store

import (
	"bytes"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/layout"
)

func TestAScanFollowsTheOrderOfWholeKeysOfEveryType(t *testing.T) {
	t.Parallel()
	f, ctx := newFixture(t, counts), t.Context()
	for i, field := range everyType().Columns {
		if field.Type.Kind == column.Bytes {
			continue // No key has that type.
		}
		field.Name = "last"
		state := layout.Table{Name: "s", KeyCount: 2, Columns: column.Schema{{Name: "first", Type: column.Text.Type()}, field}}
		f.create(string(rune('a'+i)), state)
		table, keys, random := column.NewTable(state.Columns), map[string]bool{}, rand.New(rand.NewPCG(1, 2))
		for range 300 {
			row := column.NewTable(state.Columns)
			row.Len = 1
			// Short keys come both before and after the long ones, and the longest make a fetch pass its bound.
			row.Cols[0].AppendText([]byte(pick(random, "a", "b", long[:300], long[:300]+"é", long[:300]+"Z", "m"+string(bytes.Repeat([]byte(long), 10)), "z")))
			if field.Type.Is(column.JSON) {
				row.Cols[1].AppendText([]byte(pick(random, `[1.50, 9]`, `[1.5, 1]`, `[1.0, 9]`, `[1, 1]`, `[1.05]`, `["1.50", 0]`, `["1.5", 1]`, `"\"1.0"`, `"\"1"`)))
			} else {
				appendRandom(random, row.Cols[1])
			}
			if key := string(wholeKey(row.Cols, 0)); !keys[key] {
				keys[key] = true
				table.Append(row.Rows())
			}
		}
		check(t, f.commit(Changes{Inserts: withKeys(state, table, 1)}))

		var scanned []string
		check(t, f.Snapshot(ctx, f.job.ID, 1, func(s *Snapshot) error {
			return s.ScanInKeyOrder(ctx, f.table, func(rows *column.StateRows) error {
				for row := range rows.Len {
					scanned = append(scanned, string(wholeKey(rows.Cols, row)))
				}
				f.table.rowSize.bytes.Store(1) // The next fetch asks for too many.
				_, err := s.Lookup(ctx, f.table, rows.Keys)
				return err
			})
		}))
		if !slices.Equal(scanned, slices.Sorted(maps.Keys(keys))) {
			t.Errorf("a scan of %d keys with a field of type %s gave %d, or another order", len(keys), field.Type, len(scanned))
		}
	}
}

func wholeKey(cols []*column.Vector, row int) []byte {
	return column.AppendKey(column.AppendKey(nil, cols[0], row), cols[1], row)
}
