package exec

import (
	"bytes"
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/plan"
)

// Overlay has the rows that a loop has written so far in a batch. For the loop's own lookups they take precedence over
// the LookupCache, which all other streams go on reading until the batch has finished.
type Overlay struct {
	writes  *LoopWrites
	state   *plan.State
	keys    column.KeySet
	encoder KeyEncoder
	// Rows and exists are by the key's number. A removed row keeps its key.
	Rows   *column.Table
	exists []bool
	ids    []int32
}

func newOverlay(writes *LoopWrites) *Overlay {
	state := writes.state.Definition
	return &Overlay{writes: writes, state: state, encoder: NewKeyEncoder(Positions(state.KeyCount)), Rows: column.NewTable(state.Fields())}
}

// Below returns the cache that has the rows which the overlay lacks.
func (o *Overlay) Below() *LookupCache { return o.writes.Below() }

// KeepInMemory says that the state is scanned through the overlay, which must therefore have all of the batch's writes.
func (o *Overlay) KeepInMemory() { o.writes.scanned = true }

func (o *Overlay) size() int { return o.keys.Size() + o.Rows.Size() + len(o.exists) }

// write stores rows of the state's fields, but removes those that are in deleting too. It returns their keys' numbers.
func (o *Overlay) write(rows column.Rows, deleting column.Selection) []int32 {
	o.ids = o.keys.AddAll(o.ids[:0], o.encoder.Encode(rows))
	added := o.keys.Len() - o.Rows.Len
	o.Rows.Len, o.exists = o.keys.Len(), append(o.exists, make([]bool, added)...)
	for i, col := range o.Rows.Cols {
		col.AppendNulls(added)
		col.SetRows(o.ids, rows.Cols[i], rows.Sel)
		col.Compact()
	}
	for i, row := range rows.Sel {
		deleted := len(deleting) > 0 && deleting[0] == row
		o.exists[o.ids[i]] = !deleted
		if deleted {
			deleting = deleting[1:]
		}
	}
	return o.ids
}

// LookUp corrects what LookupCache.LookUp has answered, for the keys that have been written since.
func (o *Overlay) LookUp(l Lookup) {
	if o.Rows.Len == 0 {
		return
	}
	for at, row := range l.Sel {
		id, written := o.keys.Find(l.Keys.Text(at))
		if !written {
			continue
		}
		if l.Found != nil {
			l.Found[row] = o.exists[id]
		}
		for i, col := range l.Out {
			switch {
			case col == nil:
			case o.exists[id]:
				col.Set(int(row), o.Rows.Cols[l.Fields[i]], int(id))
			default:
				col.SetNull(int(row))
			}
		}
	}
}

// PartitionRows applies the overlay to one partition's rows as the previous batch left them, which have all fields, and
// returns these fields of the result, ordered by key.
func (o *Overlay) PartitionRows(previous *column.Table, index, count int, fields []int) *column.Table {
	type keyedRow struct {
		key  []byte
		from *column.Table
		row  int
	}
	var all []keyedRow
	keys := o.encoder.Encode(previous.Rows())
	for row := range previous.Len {
		if _, written := o.keys.Find(keys.Text(row)); !written {
			all = append(all, keyedRow{keys.Text(row), previous, row})
		}
	}
	for id, exists := range o.exists {
		if key := o.keys.Key(int32(id)); exists && PartitionOf(key, count) == index {
			all = append(all, keyedRow{key, o.Rows, id})
		}
	}
	slices.SortFunc(all, func(a, b keyedRow) int { return bytes.Compare(a.key, b.key) })
	share := column.NewTable(column.Pick(o.state.Fields(), fields))
	for _, row := range all {
		for i, field := range fields {
			share.Cols[i].Append(row.from.Cols[field], row.row)
		}
	}
	share.Len = len(all)
	return share
}

func (o *Overlay) reset() {
	o.keys.Reset()
	o.Rows.Reset()
	o.exists = o.exists[:0]
}
