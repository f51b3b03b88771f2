package store

import (
	"cmp"
	"slices"

	"github.com/tine-stream/tine/engine/column"
)

// Ranges is a set of one field's values. Its ranges are in rising order, and none is empty or overlaps another.
// Null comes after every value, and is always a range of its own.
type Ranges []valueRange

// valueRange has the values between two cuts.
type valueRange struct{ from, to cut }

// cut is a place just before or just after a value, which is a vector's only row. A nil value stands for null, unless the
// side is beforeAll.
type cut struct {
	value *column.Vector
	side  side
}

type side int8

const (
	beforeAll side = iota
	before
	after
)

var (
	nonNulls  = valueRange{cut{side: beforeAll}, cut{side: before}}
	onlyNull  = valueRange{cut{side: before}, cut{side: after}}
	allValues = Ranges{nonNulls, onlyNull}
)

// OneOf returns the set of a vector's rows, which may be null.
func OneOf(values *column.Vector) Ranges {
	points := make(Ranges, values.Len())
	for row := range points {
		value := valueAt(values, row)
		points[row] = valueRange{cut{value, before}, cut{value, after}}
	}
	return Union(points)
}

// Above returns the values that are greater than a vector's only row, which is not null.
func Above(value *column.Vector, orEqual bool) Ranges {
	if orEqual {
		return Ranges{{cut{value, before}, nonNulls.to}}
	}
	return Ranges{{cut{value, after}, nonNulls.to}}
}

// Below returns the values that are less than a vector's only row, which is not null.
func Below(value *column.Vector, orEqual bool) Ranges {
	if orEqual {
		return Ranges{{nonNulls.from, cut{value, after}}}
	}
	return Ranges{{nonNulls.from, cut{value, before}}}
}

// Null returns the set that has only null.
func Null() Ranges { return Ranges{onlyNull} }

// Union returns the values that are in any of the sets.
func Union(sets ...Ranges) Ranges {
	all := slices.Concat(sets...)
	slices.SortFunc(all, func(a, b valueRange) int { return a.from.compare(b.from) })
	merged := all[:0]
	for _, next := range all {
		if last := len(merged) - 1; last < 0 || merged[last].to.compare(next.from) <= 0 {
			merged = append(merged, next)
		} else if merged[last].to.compare(next.to) < 0 {
			merged[last].to = next.to
		}
	}
	return merged
}

// Intersect returns the values that are in both sets.
func (r Ranges) Intersect(other Ranges) Ranges {
	var shared Ranges
	for len(r) > 0 && len(other) > 0 {
		if r[0].to.compare(other[0].to) > 0 {
			r, other = other, r
		}
		overlap := r[0]
		if overlap.from.compare(other[0].from) < 0 {
			overlap.from = other[0].from
		}
		if overlap.from.compare(overlap.to) < 0 {
			shared = append(shared, overlap)
		}
		r = r[1:]
	}
	return shared
}

// Spans counts the ranges that are more than one value.
func (r Ranges) Spans() (count int) {
	for _, each := range r {
		if !each.isPoint() {
			count++
		}
	}
	return count
}

func (r Ranges) contains(values *column.Vector, row int) bool {
	place := cut{valueAt(values, row), after}
	i, _ := slices.BinarySearchFunc(r, place, func(each valueRange, place cut) int { return each.to.compare(place) })
	return i < len(r) && r[i].from.compare(place) < 0
}

func (r Ranges) isPoint() bool { return len(r) == 1 && r[0].isPoint() }

// first returns the range with which an order starts. Null is last in both directions.
func (r Ranges) first(descending bool) valueRange {
	switch last := len(r) - 1; {
	case !descending:
		return r[0]
	case r[last] == onlyNull && last > 0:
		return r[last-1]
	default:
		return r[last]
	}
}

// following returns the values that an order has after all of a range.
func (r Ranges) following(passed valueRange, descending bool) Ranges {
	switch {
	case passed == onlyNull:
		return nil
	case descending:
		return r.Intersect(Ranges{{nonNulls.from, passed.from}, onlyNull})
	default:
		return r.Intersect(Ranges{{passed.to, nonNulls.to}, onlyNull})
	}
}

func (r valueRange) isPoint() bool {
	return r.from.side == before && cut{r.from.value, after}.compare(r.to) == 0
}

// valueAt returns a row as the value of a cut.
func valueAt(values *column.Vector, row int) *column.Vector {
	if values.IsNull(row) {
		return nil
	}
	return new(values.Slice(row, row+1))
}

func (c cut) compare(other cut) int {
	switch {
	case c.side == beforeAll || other.side == beforeAll, c.value == nil && other.value == nil:
		return cmp.Compare(c.side, other.side)
	case c.value == nil:
		return 1
	case other.value == nil:
		return -1
	default:
		return cmp.Or(column.Compare(c.value, 0, other.value, 0), cmp.Compare(c.side, other.side))
	}
}

// conditions returns SQL conditions on an expression, of which exactly one is true if its value is in the set. An index on
// the expression can find the rows of each.
func (r Ranges) conditions(p *parameters, expression string, t column.Type) (conditions []string) {
	points := column.NewVector(t)
	for _, each := range r {
		switch {
		case each == onlyNull:
			conditions = append(conditions, expression+" IS NULL")
		case each.isPoint():
			points.Append(each.from.value, 0)
		default:
			conditions = append(conditions, each.from.condition(p, expression, ">=", ">")+" AND "+each.to.condition(p, expression, "<", "<="))
		}
	}
	switch {
	case points.Len() == 0:
		return conditions
	case t.IsArray:
		return append(conditions, expression+" IN (SELECT "+unnest(p.add(vector(*points)), t)+")")
	default:
		// With a plain =, the planner would take the expression out of an ORDER BY, and be free to use another index.
		return append(conditions, expression+" = ANY("+p.placeholder(vector(*points))+"::"+sqlType(t)+"[])")
	}
}

// condition compares an expression with the value of a cut, by the operator for the cut's side.
func (c cut) condition(p *parameters, expression, ifBefore, ifAfter string) string {
	switch {
	case c.value == nil:
		return expression + " IS NOT NULL"
	case c.side == before:
		return expression + " " + ifBefore + " " + p.scalar(c.value)
	default:
		return expression + " " + ifAfter + " " + p.scalar(c.value)
	}
}
