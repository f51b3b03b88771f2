package exec

import (
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/tine-stream/tine/engine/column"
)

// KeyEncoder encodes the keys that some fields of a tuple make up.
type KeyEncoder struct {
	Positions []int
	// Fields are those of the tuples last encoded.
	Fields []*column.Vector
	keys   *column.Vector
}

// NewKeyEncoder encodes the fields at these positions.
func NewKeyEncoder(positions []int) KeyEncoder {
	return KeyEncoder{positions, make([]*column.Vector, len(positions)), column.NewVector(column.Bytes.Type())}
}

// Encode returns a vector whose row i is the key of the i-th selected tuple, valid until the next call.
func (e *KeyEncoder) Encode(rows column.Rows) *column.Vector {
	for i, position := range e.Positions {
		e.Fields[i] = rows.Cols[position]
	}
	column.EncodeKeys(e.keys, e.Fields, rows.Sel)
	return e.keys
}

// ByPartition returns the tuples that belong to each of so many partitions.
func (e *KeyEncoder) ByPartition(rows column.Rows, partitions int) []column.Selection {
	keys, shares := e.Encode(rows), make([]column.Selection, partitions)
	for i, row := range rows.Sel {
		partition := PartitionOf(keys.Text(i), partitions)
		shares[partition] = append(shares[partition], row)
	}
	return shares
}

// Grouper numbers the groups of one batch in the order of their first tuples.
type Grouper struct {
	KeyEncoder
	// GroupKeys has each group's key, as its first tuple spelled it.
	GroupKeys *column.Table
	// GroupOf has the group of each selected row of the tuples last assigned; Opened has the rows that began a group.
	GroupOf, Opened []int32

	Seen column.KeySet
	ids  []int32
}

// NewGrouper groups by the input's fields at key, which have these types.
func NewGrouper(fields column.Schema, key []int) *Grouper {
	return &Grouper{KeyEncoder: NewKeyEncoder(key), GroupKeys: column.NewTable(fields)}
}

// Reset forgets all groups.
func (g *Grouper) Reset() {
	g.Seen.Reset()
	g.GroupKeys.Reset()
}

// Free is Reset, and gives the memory back.
func (g *Grouper) Free() {
	g.Seen, g.GroupKeys.Len = column.KeySet{}, 0
	for i, col := range g.GroupKeys.Cols {
		g.GroupKeys.Cols[i] = column.NewVector(col.Type)
	}
}

// Size returns about how many bytes the groups' keys take.
func (g *Grouper) Size() int { return g.Seen.Size() + g.GroupKeys.Size() }

// AssignByLeadingFields is Assign for rows that have the key's fields first, wherever the tuples have them.
func (g *Grouper) AssignByLeadingFields(rows column.Rows) {
	positions := g.Positions
	g.Positions = Positions(len(positions))
	g.Assign(rows)
	g.Positions = positions
}

// Assign finds or opens each tuple's group.
func (g *Grouper) Assign(rows column.Rows) {
	g.Prepare(rows)
	if len(g.Positions) == 0 {
		clear(g.GroupOf)
		if g.GroupKeys.Len == 0 {
			g.Opened = append(g.Opened, rows.Sel[0])
		}
	} else {
		g.ids = g.Seen.AddAll(g.ids[:0], g.Encode(rows))
		for i, row := range rows.Sel {
			g.GroupOf[row] = g.ids[i]
			if int(g.ids[i]) == g.GroupKeys.Len+len(g.Opened) {
				g.Opened = append(g.Opened, row)
			}
		}
	}
	g.KeepGroupKeys()
}

// Prepare sizes GroupOf and empties Opened, for a caller that fills them in itself instead of calling Assign.
func (g *Grouper) Prepare(rows column.Rows) {
	g.GroupOf, g.Opened = slices.Grow(g.GroupOf[:0], rows.Len)[:rows.Len], g.Opened[:0]
}

// KeepGroupKeys appends the keys of the rows in Opened to GroupKeys.
func (g *Grouper) KeepGroupKeys() { g.GroupKeys.Append(column.Rows{Cols: g.Fields, Sel: g.Opened}) }

// PartitionOf places an encoded key. Users can observe it, so it never changes between releases.
func PartitionOf(key []byte, partitions int) int {
	if partitions == 1 || len(key) == 0 {
		return 0
	}
	return int(xxh3.Hash(key) % uint64(partitions))
}
