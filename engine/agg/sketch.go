package agg

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
)

// sketchFormat is the first byte of every sketch that is stored as bytes.
const sketchFormat = 1

// sketch is one group's summary. Its zero value has seen nothing. What it holds depends only on what was added and
// merged, and in which order: saving and loading it changes nothing.
type sketch[S any] interface {
	*S
	add(values *column.Vector, row int)
	// merge adds a stored sketch that is not null.
	merge(stored []*column.Vector, row int)
	// save appends a row to each stored column.
	save(stored []*column.Vector)
	size() int
}

// sketching returns an aggregator that keeps a sketch for each group.
func sketching[S any, P sketch[S]](result column.Type, stored []column.Type, empty S, answer func(P, *column.Vector)) *function {
	return &function{result: result, stored: stored, skipNull: 1, newAccumulators: func(*expr.Context) accumulators {
		return &sketches[S, P]{empty: empty, answer: answer, scratch: newVectors(stored), storedTypes: stored}
	}}
}

type sketches[S any, P sketch[S]] struct {
	all    []S
	empty  S
	answer func(P, *column.Vector)
	bytes  int
	// scratch has the result of stored, in columns of storedTypes.
	scratch     []*column.Vector
	storedTypes []column.Type
}

func (s *sketches[S, P]) grow(n int) {
	for range n {
		s.all = append(s.all, s.empty)
	}
}

func (s *sketches[S, P]) reset() {
	clear(s.all)
	s.all, s.bytes = s.all[:0], 0
}

func (s *sketches[S, P]) size() int { return s.bytes + int(unsafe.Sizeof(s.empty))*len(s.all) }

func (s *sketches[S, P]) keep(groups []int32) {
	all := make([]S, len(groups))
	s.bytes = 0
	for i, group := range groups {
		all[i] = s.all[group]
		s.bytes += P(&all[i]).size()
	}
	s.all, s.scratch = all, newVectors(s.storedTypes)
}

func (s *sketches[S, P]) change(group int32, update func(P)) {
	target := P(&s.all[group])
	s.bytes -= target.size()
	update(target)
	s.bytes += target.size()
}

func (s *sketches[S, P]) clear(group int32) { s.change(group, func(target P) { *target = s.empty }) }

func (s *sketches[S, P]) fold(groupOf []int32, args column.Rows, _ failFunc) {
	for _, row := range args.Sel {
		s.change(groupOf[row], func(target P) { target.add(args.Cols[0], int(row)) })
	}
}

func (s *sketches[S, P]) merge(groupOf []int32, stored column.Rows, _ failFunc) {
	for _, row := range stored.Sel {
		s.mergeRow(groupOf[row], stored.Cols, row)
	}
}

func (s *sketches[S, P]) load(groups []int32, stored []*column.Vector, rows []int32) {
	for i, row := range rows {
		s.mergeRow(groups[i], stored, row)
	}
}

func (s *sketches[S, P]) mergeRow(group int32, stored []*column.Vector, row int32) {
	if !stored[0].IsNull(int(row)) {
		s.change(group, func(target P) { target.merge(stored, int(row)) })
	}
}

func (s *sketches[S, P]) stored(groups []int32) ([]*column.Vector, []int32) {
	(&column.Table{Cols: s.scratch}).Reset()
	for _, group := range groups {
		P(&s.all[group]).save(s.scratch)
	}
	return s.scratch, column.All(len(groups))
}

func (s *sketches[S, P]) results(groups []int32, out []*column.Vector, _ failFunc) {
	for _, group := range groups {
		s.answer(&s.all[group], out[0])
	}
}

// setting returns the value of an argument that tunes a sketch, and so must be the same for every tuple.
func setting(arg *expr.Expr) (float64, error) {
	if len(arg.Columns()) > 0 || !arg.Type().IsNumber() {
		return 0, errors.New("needs a constant number as its second argument")
	}
	value, _, failures := evaluate(expr.Widen(arg, column.Float.Type()), &expr.Context{})(column.Rows{Len: 1, Sel: column.All(1)})
	switch {
	case len(failures) > 0:
		return 0, fmt.Errorf("has a second argument that fails: %w", failures[0].Err)
	case value.IsNull(0):
		return 0, errors.New("has a second argument that is null")
	default:
		return value.Floats[0], nil
	}
}
