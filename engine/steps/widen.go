package steps

import (
	"iter"
	"slices"

	"github.com/tine-stream/tine/engine/agg"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/layout"
)

// Recoder returns the function that converts what a step has encoded in a table's rows, for an update that widens a field.
// It returns nil if it is enough to cast the columns. The function may change its argument, and yields rows with the same
// columns, but with no stored keys. Each is valid until the next.
func Recoder(m layout.TableMapping) func(*column.StateRows) iter.Seq[*column.StateRows] {
	switch {
	case m.From == nil:
		return nil
	case m.From.Role == layout.Dedupe && m.Widens(m.From.KeyCount-1) && !m.From.Columns[m.From.KeyCount-1].Type.IsArray:
		return func(rows *column.StateRows) iter.Seq[*column.StateRows] { return joinTails(m.From, rows) }
	case m.WidensMembers:
		return inPlace(func(rows *column.StateRows) { widenMembers(rows, m.From.KeyCount-1) })
	case slices.Contains(m.WidensSetAt, true):
		return inPlace(func(rows *column.StateRows) {
			for position, widens := range m.WidensSetAt {
				if widens {
					recodeEach(rows.Cols[position], agg.WidenSet)
				}
			}
		})
	default:
		return nil
	}
}

func inPlace(recode func(*column.StateRows)) func(*column.StateRows) iter.Seq[*column.StateRows] {
	return func(rows *column.StateRows) iter.Seq[*column.StateRows] {
		recode(rows)
		return slices.Values([]*column.StateRows{rows})
	}
}

func recodeEach(values *column.Vector, recode func([]byte) []byte) {
	for row := range values.Len() {
		if !values.IsNull(row) {
			values.SetText(row, recode(values.Text(row)))
		}
	}
}

// widenMembers converts the rows of a set, whose names are at this position. See plan.State.Sets.
func widenMembers(rows *column.StateRows, nameAt int) {
	recodeEach(rows.Cols[nameAt], func(name []byte) []byte {
		if isPageName(name) {
			return name
		}
		return agg.WidenMember(name)
	})
	recodeEach(rows.Cols[nameAt+2], func(page []byte) []byte { return agg.MemberPage(page).Widened() })
}

// joinTails gives each key in the rows of a dedupe step a row of its own, since a decimal is its own stem.
func joinTails(t *layout.Table, rows *column.StateRows) iter.Seq[*column.StateRows] {
	const rowsPerYield = 4096
	stemAt, listAt, expiryAt := t.KeyCount-1, t.KeyCount, t.Expiry()
	return func(yield func(*column.StateRows) bool) {
		whole := column.NewStateRows(t.Columns)
		addCopyOf := func(row int) (at int) {
			whole.Append(column.Rows{Cols: rows.Cols, Len: rows.Len, Sel: []int32{int32(row)}})
			whole.BatchIDs = append(whole.BatchIDs, rows.BatchIDs[row])
			return whole.Len - 1
		}
		for row := range rows.Len {
			if rows.Cols[listAt].IsNull(row) {
				addCopyOf(row) // It is of the first format, which has whole keys.
			} else {
				for tail, expiry := range tailList(rows.Cols[listAt].Text(row)).all() {
					at := addCopyOf(row)
					whole.Cols[stemAt].Ints[at] |= int64(tail)
					whole.Cols[expiryAt].Ints[at] = min(expiry, rows.Cols[expiryAt].Ints[row])
					list, _ := tailList(nil).emptied().with(0, expiry, 0)
					whole.Cols[listAt].SetText(at, list)
				}
			}
			if whole.Len >= rowsPerYield || row == rows.Len-1 {
				if !yield(whole) {
					return
				}
				whole = column.NewStateRows(t.Columns)
			}
		}
	}
}

// all yields each tail with its expiry.
func (l tailList) all() iter.Seq2[byte, int64] {
	return func(yield func(byte, int64) bool) {
		for start := 1; start < len(l); {
			expiry, tails, end := l.runAt(start)
			for _, tail := range tails {
				if !yield(tail, expiry) {
					return
				}
			}
			start = end
		}
	}
}
