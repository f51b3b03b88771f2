package views

import (
	"bytes"
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/erasure"
	"github.com/tine-stream/tine/engine/exec"
)

// search finds an erasure's value in what an operator has stored of one input.
type search struct {
	value  *erasure.Value
	schema column.Schema
	// removesBy has the fields of the input in which the value makes a row leave.
	removesBy []int
	// hasWork is also true if there are none such, but the operator may have traces of rows that have been withdrawn.
	hasWork bool

	decoded       []*column.Vector
	upright, want []byte
}

// searchedBy returns all the fields of an input whose values an op keeps.
func searchedBy(op storer, input int) []int {
	fields := slices.Clone(op.stored(input))
	if op, ok := op.(*Aggregate); ok {
		for _, b := range op.Bags {
			fields = slices.Concat(fields, fieldsOf(b.order), b.fields)
		}
	}
	return fields
}

// newSearch returns one with no work unless the batch is an erasure.
func newSearch(c *exec.Context, input int) search {
	if c.Batch().Erasure == nil {
		return search{}
	}
	p, from := newErasurePlan(c.Batch().Erasure), c.Node.Inputs[input].From
	// Whatever the operator has received in this batch comes of erased rows, whose other fields should go too.
	s := search{value: p.Value, schema: from.Schema, hasWork: c.Counts.In > 0, decoded: column.NewTable(from.Schema).Cols}
	for _, field := range searchedBy(c.Node.Op.(storer), input) {
		origin := inputField{input, field}.of(c.Node)
		s.hasWork = s.hasWork || p.IsCarrier(origin)
		if p.removesBy(origin) {
			s.removesBy = append(s.removesBy, field)
		}
	}
	return s
}

// looksAt reports whether the value in any of these fields makes a row leave.
func (s *search) looksAt(fields ...[]int) bool {
	return slices.ContainsFunc(slices.Concat(fields...), func(field int) bool { return slices.Contains(s.removesBy, field) })
}

// isInRow searches a stored row that has these fields.
func (s *search) isInRow(row []byte, fields []int) bool {
	for _, field := range fields {
		col := s.decoded[field]
		col.Reset()
		if row = readValue(row, col); slices.Contains(s.removesBy, field) && s.value.IsAt(col, 0) {
			return true
		}
	}
	return false
}

// cutKey searches the start of a blob's key, which has these fields, and returns what follows them.
func (s *search) cutKey(key []byte, fields []int) (rest []byte, found bool) {
	for _, field := range fields {
		length, isValue := s.readKeyField(key, s.schema[field].Type)
		key, found = key[length:], found || isValue && slices.Contains(s.removesBy, field)
	}
	return key, found
}

// isInSortKey searches what appendSortKey has made.
func (s *search) isInSortKey(key []byte, order []sortTerm) bool {
	for _, term := range order {
		field := key
		if term.descending {
			s.upright = append(s.upright[:0], key[0])
			for _, b := range key[1:] {
				s.upright = append(s.upright, ^b)
			}
			field = s.upright
		}
		length, isValue := s.readKeyField(field, s.schema[term.field].Type)
		if isValue && slices.Contains(s.removesBy, term.field) {
			return true
		}
		key = key[length:]
	}
	return false
}

// isInEntry searches an entry that edits.addRow has made.
func (s *search) isInEntry(e entry, order []sortTerm, fields []int) bool {
	sortKey, row, _ := e.parts()
	return s.isInSortKey(sortKey, order) || s.isInRow(row, fields)
}

// readKeyField is erasure.Value.IsAt for the first field of a key.
func (s *search) readKeyField(key []byte, t column.Type) (length int, isValue bool) {
	length = column.KeyFieldLength(key, t)
	switch typed := s.value.As(t.Kind); {
	case length == 1: // It is null.
	case t.IsArray:
		for elements := key[1 : length-1]; len(elements) > 0 && !isValue; {
			var size int
			size, isValue = s.readKeyField(elements, t.Kind.Type())
			elements = elements[size:]
		}
	case t.Kind == column.JSON:
		isValue = s.value.IsJSON(key[1 : length-1])
	case typed != nil:
		s.want = column.AppendKey(s.want[:0], typed, 0)
		isValue = bytes.Equal(key[:length], s.want)
	}
	return length, isValue
}

// eachChosen gives visit the keys' fields of the rows that choose picks among all that a state has, a few at a time. It may
// give a row twice, or one that this batch has since changed or removed. Visit may change the state, and must make room.
func eachChosen(c *exec.Context, cache *exec.KeyedState, keyFields column.Schema, choose func(column.Rows) column.Selection, visit exec.Receiver) error {
	// Postgres does not have the rows that this batch has made, and the cache may drop them as soon as visit makes room.
	cached, isAll := cache.Rows.Rows(), cache.Complete
	cached.Sel = slices.DeleteFunc(slices.Clone(cached.Sel), func(slot int32) bool { return !cache.Slots[slot].Exists })
	keys := column.NewTable(keyFields)
	visitChosen := func(rows column.Rows) error {
		keys.Reset()
		keys.Append(column.Rows{Cols: rows.Cols[:len(keyFields)], Len: rows.Len, Sel: choose(rows)})
		if keys.Len == 0 {
			return nil
		}
		return exec.EmitTable(keys, 0, keys.Len, cache.ReadLimit(), visit)
	}
	if err := visitChosen(cached); err != nil || isAll {
		return err
	}
	return cache.EachStored(c.Ctx(), visitChosen)
}

// eachKey is eachChosen for blobs, whose keys it prefetches.
func (b *blobs) eachKey(chooses func(key []byte) bool, visit func(key []byte) error) error {
	choose := func(rows column.Rows) column.Selection {
		return slices.DeleteFunc(slices.Clone(rows.Sel), func(row int32) bool { return !chooses(rows.Cols[0].Text(int(row))) })
	}
	return eachChosen(b.c, b.cache, newBlobTable().Columns[:1], choose, func(keys column.Rows) error {
		keyAt := func(i int) []byte { return keys.Cols[0].Text(int(keys.Sel[i])) }
		return b.inPieces(len(keys.Sel), func(i int) { b.want(keyAt(i)) }, func(i int) error {
			if err := b.c.Ctx().Err(); err != nil {
				return err
			}
			return visit(keyAt(i))
		})
	})
}

// withoutErased returns the changes that a view's output may have. An erasure takes the value's tuples out of the output, and
// must not put it back there with their withdrawals.
func withoutErased(c *exec.Context, changes column.Rows) column.Selection {
	e := c.Batch().Erasure
	if e == nil {
		return changes.Sel
	}
	from := c.Node.Inputs[0].From
	return column.Without(nil, changes.Sel, e.Value.Select(changes, e.In(from)))
}
