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
	state   *plan.State
	keys    column.KeySet
	encoder KeyEncoder
	// Rows and exists are by the key's number. A removed row keeps its key.
	Rows   *column.Table
	exists []bool
	ids    []int32
}

func newOverlay(state *plan.State) *Overlay {
	return &Overlay{state: state, encoder: NewKeyEncoder(Positions(state.KeyCount)), Rows: column.NewTable(state.Fields())}
}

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

// LookUp corrects what LookupCache.LookUp has put in out, for the keys that have been written since.
func (o *Overlay) LookUp(keys *column.Vector, sel column.Selection, fields []int, out []*column.Vector) {
	if o.Rows.Len == 0 {
		return
	}
	for at, row := range sel {
		id, written := o.keys.Find(keys.Text(at))
		for i := 0; written && i < len(out); i++ {
			switch {
			case out[i] == nil:
			case o.exists[id]:
				out[i].Set(int(row), o.Rows.Cols[fields[i]], int(id))
			default:
				out[i].SetNull(int(row))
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

// LoopWrites is what a partition_persist in a loop has written in the present batch.
type LoopWrites struct {
	Latest *Overlay
	// beforeTurn, unless nil, is Latest without the writes of the present turn, which inTurn lists by their numbers in
	// Latest.
	beforeTurn *Overlay
	inTurn     []int32
}

// BeforeTurn returns an overlay that gets the writes of each turn only at EndTurn.
func (w *LoopWrites) BeforeTurn() *Overlay {
	if w.beforeTurn == nil {
		w.beforeTurn = newOverlay(w.Latest.state)
	}
	return w.beforeTurn
}

// Write stores rows of the state's fields, but removes those that are in deleting too.
func (w *LoopWrites) Write(rows column.Rows, deleting column.Selection) {
	if ids := w.Latest.write(rows, deleting); w.beforeTurn != nil {
		w.inTurn = append(w.inTurn, ids...)
	}
}

// EndTurn copies the present turn's writes to the overlay of BeforeTurn.
func (w *LoopWrites) EndTurn() {
	for i, id := range w.inTurn {
		one := w.inTurn[i : i+1]
		var deleting column.Selection
		if !w.Latest.exists[id] {
			deleting = one
		}
		w.beforeTurn.write(column.Rows{Cols: w.Latest.Rows.Cols, Len: w.Latest.Rows.Len, Sel: one}, deleting)
	}
	w.inTurn = w.inTurn[:0]
}

// drain passes on the last row of each key, as stored or as removed, and forgets them all.
func (w *LoopWrites) drain(stored, removed Receiver) error {
	exists := w.Latest.exists
	var kept, gone column.Selection
	err := EmitTable(w.Latest.Rows, 0, len(exists), DefaultVectorSize, func(rows column.Rows) error {
		kept, gone = kept[:0], gone[:0]
		for _, row := range rows.Sel {
			if exists[row] {
				kept = append(kept, row)
			} else {
				gone = append(gone, row)
			}
		}
		exists = exists[rows.Len:]
		if err := stored(column.Rows{Cols: rows.Cols, Len: rows.Len, Sel: kept}); err != nil {
			return err
		}
		return removed(column.Rows{Cols: rows.Cols, Len: rows.Len, Sel: gone})
	})
	w.Latest.reset()
	w.inTurn = w.inTurn[:0]
	if w.beforeTurn != nil {
		w.beforeTurn.reset()
	}
	return err
}
