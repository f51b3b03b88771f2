package read

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/plan"
)

// tupleItems is tuples as an answer has them. A row has batch_id, then the tuple as JSON or a column for each of its fields,
// and then change and omitted if a connector gives the source changes.
type tupleItems struct {
	schema column.Schema
	table  *column.Table

	fields           column.Schema
	isFlat, isChange bool
}

func newTupleItems(source *plan.Source, hasChanges, flat bool) *tupleItems {
	t := &tupleItems{fields: source.Node.Schema, isFlat: flat, isChange: hasChanges}
	values := column.Schema{{Name: "tuple", Type: column.JSON.Type()}}
	if flat {
		values = t.fields
	}
	// The source's fields keep their names, and a column that is added gives way.
	added := func(name string, of column.Type) column.Field {
		for values.Find(name) >= 0 {
			name = "_" + name
		}
		return column.Field{Name: name, Type: of}
	}
	t.schema = append(column.Schema{added("batch_id", column.Int.Type())}, values...)
	if hasChanges {
		t.schema = append(t.schema, added("change", column.Text.Type()), added("omitted", column.Text.Type().Array()))
	}
	t.table = column.NewTable(t.schema)
	return t
}

// fits reports whether a part's tuples can follow those in the table. A field may have had another type when they were logged.
func (t *tupleItems) fits(part *tuplePart) bool {
	return !t.isFlat || slices.EqualFunc(t.table.Cols[1:1+len(t.fields)], part.cols, func(a, b *column.Vector) bool { return a.Type == b.Type })
}

// add appends a tuple. The table must be empty if the part does not fit.
func (t *tupleItems) add(part *tuplePart, row int) error {
	cols := t.table.Cols
	cols[0].AppendInt(int64(part.entry.BatchOf(row)))
	if t.isFlat {
		for i, values := range part.cols {
			if cols[1+i].Type != values.Type {
				cols[1+i] = column.NewVector(values.Type)
			}
			cols[1+i].Append(values, row)
		}
	} else {
		tuples, start := cols[1], len(cols[1].Data)
		tuples.Data = codec.AppendTuple(tuples.Data, t.fields, part.cols, row)
		tuples.AppendSpan(start, len(tuples.Data))
	}
	t.table.Len++
	if !t.isChange {
		return nil
	}
	cols[len(cols)-2].AppendText([]byte(part.changeOf(row)))
	return part.appendOmitted(cols[len(cols)-1], row)
}

func (p *tuplePart) changeOf(row int) string {
	switch {
	case p.changes != nil && p.changes[0].Ints[row] != exec.ActionPut:
		return "delete"
	case p.entry.IsCopy:
		return "copy"
	default:
		return "put"
	}
}

// appendOmitted appends the names of the fields that are null only because the log lacks their values, or null if there are none.
func (p *tuplePart) appendOmitted(dst *column.Vector, row int) error {
	if p.changes == nil || p.changes[1].IsNull(row) {
		dst.AppendNull()
		return nil
	}
	var note exec.ChangeNote
	if err := json.Unmarshal(p.changes[1].Text(row), &note); err != nil {
		return unreadableBatch(p.entry.FirstID, err)
	}
	start := dst.Elems.Len()
	for _, name := range append(note.Omitted, slices.Sorted(maps.Keys(note.Unheld))...) {
		dst.Elems.AppendText([]byte(name))
	}
	dst.AppendSpan(start, dst.Elems.Len())
	return nil
}
