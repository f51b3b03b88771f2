package engine

import (
	"slices"

	"github.com/tine-stream/tine/engine/column"
)

// keyEncoder encodes the keys that some fields of a tuple make up.
type keyEncoder struct {
	positions []int
	// fields are those of the tuples last encoded.
	fields []*column.Vector
	keys   *column.Vector
}

func newKeyEncoder(positions []int) keyEncoder {
	return keyEncoder{positions, make([]*column.Vector, len(positions)), column.NewVector(column.Bytes.Type())}
}

// encode returns a vector whose row i is the key of the i-th selected tuple, valid until the next call.
func (e *keyEncoder) encode(rows column.Rows) *column.Vector {
	for i, position := range e.positions {
		e.fields[i] = rows.Cols[position]
	}
	column.EncodeKeys(e.keys, e.fields, rows.Sel)
	return e.keys
}

// divide returns the tuples that belong to each of so many partitions.
func (e *keyEncoder) divide(rows column.Rows, partitions int) []column.Selection {
	keys, shares := e.encode(rows), make([]column.Selection, partitions)
	for i, row := range rows.Sel {
		partition := partitionOf(keys.Text(i), partitions)
		shares[partition] = append(shares[partition], row)
	}
	return shares
}

// grouper numbers the groups of one batch in the order of their first tuples.
type grouper struct {
	keyEncoder
	// firsts has each group's key, as its first tuple spelled it.
	firsts *column.Table
	// groupOf has the group of each selected row of the tuples last assigned; opened has the rows that began a group.
	groupOf, opened []int32

	seen column.KeySet
	ids  []int32
}

// newGrouper groups by the input's fields at key, which have these types.
func newGrouper(fields column.Schema, key []int) *grouper {
	return &grouper{keyEncoder: newKeyEncoder(key), firsts: column.NewTable(fields)}
}

func (g *grouper) reset() {
	g.seen.Reset()
	g.firsts.Reset()
}

// assign finds or opens each tuple's group.
func (g *grouper) assign(rows column.Rows) {
	g.prepare(rows)
	if len(g.positions) == 0 {
		clear(g.groupOf)
		if g.firsts.Len == 0 {
			g.opened = append(g.opened, rows.Sel[0])
		}
	} else {
		g.ids = g.seen.AddAll(g.ids[:0], g.encode(rows))
		for i, row := range rows.Sel {
			if g.groupOf[row] = g.ids[i]; int(g.ids[i]) == g.firsts.Len+len(g.opened) {
				g.opened = append(g.opened, row)
			}
		}
	}
	g.keepFirsts()
}

func (g *grouper) prepare(rows column.Rows) {
	g.groupOf, g.opened = slices.Grow(g.groupOf[:0], rows.Len)[:rows.Len], g.opened[:0]
}

func (g *grouper) keepFirsts() { g.firsts.Append(column.Rows{Cols: g.fields, Sel: g.opened}) }

// countFrom returns the n numbers from start on, in the memory of dst.
func countFrom(dst []int32, start, n int) []int32 {
	dst = dst[:0]
	for i := range n {
		dst = append(dst, int32(start+i))
	}
	return dst
}
