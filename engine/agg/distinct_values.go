package agg

import (
	"encoding/binary"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
)

// distinctArrays is arrays that takes no tuple twice into one group. Unlike the sets of count(distinct) it keeps the
// values themselves, since a key has lost a decimal's scale, and most of a long text.
type distinctArrays struct {
	*arrays
	// seen has the number of a group's set, then a tuple's key. Nothing can be removed from it, so a group is cleared
	// by giving it a new number.
	seen    column.KeySet
	setOf   []uint64
	lastSet uint64
	key     []byte
}

func (d *distinctArrays) newSet() uint64 {
	d.lastSet++
	return d.lastSet
}

func (d *distinctArrays) grow(n int) {
	d.arrays.grow(n)
	for range n {
		d.setOf = append(d.setOf, d.newSet())
	}
}

func (d *distinctArrays) size() int { return d.arrays.size() + d.seen.Size() + 8*len(d.setOf) }

func (d *distinctArrays) clear(group int32) {
	d.arrays.clear(group)
	d.setOf[group] = d.newSet()
}

func (d *distinctArrays) reset() {
	d.arrays.reset()
	d.seen.Reset()
	d.setOf = d.setOf[:0]
}

func (d *distinctArrays) fold(groupOf []int32, args column.Rows, _ failFunc) {
	for _, row := range args.Sel {
		d.add(groupOf[row], func(arg int) (*column.Vector, int) { return args.Cols[arg], int(row) })
	}
}

func (d *distinctArrays) merge(groupOf []int32, stored column.Rows, _ failFunc) {
	for _, row := range stored.Sel {
		d.addStored(groupOf[row], stored.Cols, row)
	}
}

func (d *distinctArrays) load(groups []int32, stored []*column.Vector, rows []int32) {
	for i, row := range rows {
		d.addStored(groups[i], stored, row)
	}
}

func (d *distinctArrays) addStored(group int32, stored []*column.Vector, row int32) {
	if stored[0].IsNull(int(row)) {
		return
	}
	for i := range stored[0].Spans[row].Len() {
		d.add(group, func(arg int) (*column.Vector, int) { return stored[arg].Elems, int(stored[arg].Spans[row].Start) + i })
	}
}

// add adds a tuple to a group, unless that has it. locate gives the vector and the row of each of its arguments.
func (d *distinctArrays) add(group int32, locate func(arg int) (*column.Vector, int)) {
	d.key = binary.AppendUvarint(d.key[:0], d.setOf[group])
	for arg := range d.values.Cols {
		values, row := locate(arg)
		d.key = column.AppendKey(d.key, values, row)
	}
	if _, added := d.seen.Add(d.key); !added {
		return
	}
	for arg, col := range d.values.Cols {
		col.Append(locate(arg))
	}
	d.members.Add(group)
}

// ofDistinctNumbers returns the aggregator that gives what f does for each distinct number once.
func ofDistinctNumbers(f *function, number column.Type) *function {
	s := sorting{kept: []column.Type{number}, distinct: true, newFinisher: func(ctx *expr.Context) finisher {
		return replaying(f.newAccumulators(ctx), number)
	}}
	if number.Is(column.Float) {
		s.order = []sortTerm{{}} // Their sum depends on the order, and PostgreSQL adds them from the least.
	}
	// No total of ints can overflow.
	return s.complete(function{result: f.result, skipNull: 1, resultCanFail: f.resultCanFail || !number.Is(column.Int)})
}

// replaying returns a finisher that folds a group's numbers into the only group of replay.
func replaying(replay accumulators, number column.Type) finisher {
	numbers := newVectors([]column.Type{number})
	return func(kept []*column.Vector, rows []int32, out *column.Vector) (failure error) {
		numbers[0].View(kept[0], rows)
		replay.reset()
		replay.grow(1)
		replay.fold(make([]int32, len(rows)), column.Rows{Cols: numbers, Len: len(rows), Sel: column.All(len(rows))}, nil)
		replay.results(column.All(1), []*column.Vector{out}, func(_ int32, err error) { failure = err })
		if failure != nil {
			out.Truncate(out.Len() - 1)
		}
		return failure
	}
}
