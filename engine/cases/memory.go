package cases

import (
	"bytes"
	"context"
	"maps"
	"slices"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/plan"
)

// memory is the committed rows of each of a plan's states, by stored key. It is an engine.StateReader.
type memory []map[string]storedRow

// storedRow points into the changes that last wrote a key.
type storedRow struct {
	rows *column.StateRows
	row  int
}

func newMemory(p *plan.Plan) memory {
	m := make(memory, len(p.States))
	for i := range m {
		m[i] = map[string]storedRow{}
	}
	return m
}

// apply commits changes, and returns about how many bytes of them it may hold on to.
func (m memory) apply(changes engine.StateChanges) (bytes int) {
	stored := m[changes.State.Index]
	if changes.Deletes != nil {
		for i := range changes.Deletes.Len() {
			delete(stored, string(changes.Deletes.Text(i)))
		}
	}
	for _, rows := range []*column.StateRows{changes.Inserts, changes.Updates} {
		if rows == nil {
			continue
		}
		for row := range rows.Len {
			stored[string(rows.Keys.Text(row))] = storedRow{rows, row}
		}
		bytes += rows.Size()
	}
	return bytes
}

func (m memory) Lookup(_ context.Context, state *plan.State, keys *column.Vector) (*column.StateRows, error) {
	found := column.NewStateRows(state.Columns)
	for i := range keys.Len() {
		if stored, ok := m[state.Index][string(keys.Text(i))]; ok {
			stored.appendTo(found)
		}
	}
	return found, nil
}

func (m memory) Scan(_ context.Context, state *plan.State, limit int, yield func(*column.StateRows) error) error {
	rows := m.byKey(state, limit)
	if rows.Len == 0 {
		return nil
	}
	return yield(rows)
}

func (m memory) ScanInKeyOrder(_ context.Context, state *plan.State, yield func(*column.StateRows) error) error {
	all, keys := m.byKey(state, 0), column.NewVector(column.Bytes.Type())
	column.EncodeKeys(keys, all.Cols[:state.KeyCount], column.All(all.Len))
	order := slices.SortedFunc(slices.Values(column.All(all.Len)), func(a, b int32) int { return bytes.Compare(keys.Text(int(a)), keys.Text(int(b))) })
	sorted := column.NewStateRows(state.Columns)
	sorted.Append(column.Rows{Cols: all.Cols, Sel: order})
	return yield(sorted)
}

// byKey returns a state's rows in key order, and only the first limit of them if that is not 0.
func (m memory) byKey(state *plan.State, limit int) *column.StateRows {
	keys := slices.Sorted(maps.Keys(m[state.Index]))
	if limit > 0 {
		keys = keys[:min(limit, len(keys))]
	}
	rows := column.NewStateRows(state.Columns)
	for _, key := range keys {
		m[state.Index][key].appendTo(rows)
	}
	return rows
}

func (s storedRow) appendTo(rows *column.StateRows) {
	for i, col := range rows.Cols {
		col.Append(s.rows.Cols[i], s.row)
	}
	rows.Keys.Append(s.rows.Keys, s.row)
	rows.BatchIDs = append(rows.BatchIDs, s.rows.BatchIDs[s.row])
	rows.Len++
}

func (m memory) Seek(_ context.Context, state *plan.State, seek column.Seek) (column.Found, error) {
	return seek.Among(m.byKey(state, 0), state.Columns), nil
}
