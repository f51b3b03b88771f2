package agg

import (
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
)

// sorting describes an aggregator that needs all of a group's values at once. It keeps them as array_agg does, and
// sorts them only for a result, so its accumulators merge in any order. A group with no values gives null.
type sorting struct {
	// kept has the types of what is kept of each tuple: the arguments, then the terms of order that are not among them.
	kept []column.Type
	// order leaves ties in the order that they were added.
	order []sortTerm
	// distinct keeps only the first of the tuples that are equal in all that is kept.
	distinct bool
	// newFinisher is called once for each goroutine.
	newFinisher func(ctx *expr.Context) finisher
}

// finisher appends one group's result, unless it fails. It gets the group's rows of the kept columns, at least one, in order.
type finisher func(kept []*column.Vector, rows []int32, out *column.Vector) error

// stateless adapts a finisher that goroutines can share.
func stateless(finish finisher) func(*expr.Context) finisher {
	return func(*expr.Context) finisher { return finish }
}

// sortTerm is one term of an order by, on the kept column at this position.
type sortTerm struct {
	position               int
	descending, nullsFirst bool
}

func (t sortTerm) compare(values *column.Vector, a, b int) int {
	reversed := t.descending
	if values.IsNull(a) || values.IsNull(b) {
		reversed = t.nullsFirst
	}
	if reversed {
		a, b = b, a
	}
	return column.Compare(values, a, values, b)
}

// complete makes f an aggregator that works as s describes.
func (s sorting) complete(f function) *function {
	f.stored, f.keeps = arrayTypes(s.kept), keepsAll
	f.newAccumulators = func(ctx *expr.Context) accumulators {
		all := newArrays(s.kept)
		result := &sorted{accumulators: all, all: all, order: s.order, finish: s.newFinisher(ctx)}
		if s.distinct {
			result.accumulators = &distinctArrays{arrays: all}
		}
		return result
	}
	return &f
}

// completeWithPlaces is complete for a result that shows the order of ties. Its placed form settles them by the stream.
func (s sorting) completeWithPlaces(f function) *function {
	placed := s
	placed.order = append(slices.Clip(s.order), sortTerm{position: len(s.kept)})
	placed.kept = append(slices.Clip(s.kept), column.Int.Type())
	f.byPlace = placed.complete(f)
	f.byPlace.placed = true
	return s.complete(f)
}

// sorted computes results from all, which the embedded accumulators fill.
type sorted struct {
	accumulators
	all    *arrays
	order  []sortTerm
	finish finisher
	rows   []int32
}

func (s *sorted) results(groups []int32, out []*column.Vector, fail failFunc) {
	for _, group := range groups {
		s.rows = slices.AppendSeq(s.rows[:0], s.all.members.Of(group))
		if len(s.rows) == 0 {
			out[0].AppendNull()
			continue
		}
		slices.SortFunc(s.rows, s.compare)
		if err := s.finish(s.all.values.Cols, s.rows, out[0]); err != nil {
			out[0].AppendNull()
			fail(group, err)
		}
	}
}

func (s *sorted) compare(a, b int32) int {
	for _, term := range s.order {
		if order := term.compare(s.all.values.Cols[term.position], int(a), int(b)); order != 0 {
			return order
		}
	}
	return int(a - b) // Rows are numbered as they are added.
}
