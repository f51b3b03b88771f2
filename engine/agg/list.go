package agg

import (
	"errors"
	"slices"

	"github.com/tine-stream/tine/engine/column"
)

// listing resolves an aggregator that lists its values, for a call whose order by and distinct s has.
type listing func(s sorting) (*function, error)

var listings = map[string]listing{"array_agg": sortedArrayAgg, "string_agg": stringAgg}

func sortedArrayAgg(s sorting) (*function, error) {
	if s.kept[0].IsArray {
		return nil, needs("a value that is not an array", s.kept[0])
	}
	s.newFinisher = stateless(appendArray)
	return s.completeList(function{result: s.kept[0].Array()})
}

func appendArray(kept []*column.Vector, rows []int32, out *column.Vector) error {
	start := out.Elems.Len()
	out.Elems.AppendRows(kept[0], rows)
	out.AppendSpan(start, out.Elems.Len())
	return nil
}

func stringAgg(s sorting) (*function, error) {
	for _, arg := range s.kept[:2] {
		if !arg.Is(column.Text) {
			return nil, needs("text, as x::text gives", arg)
		}
	}
	s.newFinisher = stateless(appendJoined)
	return s.completeList(function{result: column.Text.Type(), skipNull: 1})
}

// appendJoined puts before each text but the first the separator that came with it.
func appendJoined(kept []*column.Vector, rows []int32, out *column.Vector) error {
	texts, separators, start := kept[0], kept[1], len(out.Data)
	for i, row := range rows {
		if i > 0 && !separators.IsNull(int(row)) {
			out.Data = append(out.Data, separators.Text(int(row))...)
		}
		out.Data = append(out.Data, texts.Text(int(row))...)
	}
	out.AppendSpan(start, len(out.Data))
	return nil
}

// completeList settles the order of what the call's order by leaves tied.
func (s sorting) completeList(f function) (*function, error) {
	if !s.distinct {
		f.followsOrder = len(s.order) == 0
		return s.completeWithPlaces(f), nil
	}
	if slices.ContainsFunc(s.kept, func(t column.Type) bool { return !t.HasOrder() }) {
		return nil, errors.New("with distinct sorts its values, and json has no order: cast it to text")
	}
	// PostgreSQL finds the distinct values by sorting on every argument, and lists them in that order.
	for position := range s.kept {
		s.order = append(s.order, sortTerm{position: position})
	}
	return s.complete(f), nil
}
