package expr

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/tine-stream/tine/engine/column"
)

// relation is the set of outcomes of a comparison for which an operator is true.
type relation uint8

const (
	less relation = 1 << iota
	equal
	greater
)

// holds returns 1 if an order of -1, 0 or 1 is in the relation, and otherwise 0.
func (r relation) holds(order int) int64 { return int64(r >> (uint(order+1) & 3) & 1) }

var comparisonOperators = slices.Concat(
	comparisons("=", equal), comparisons("<>", less|greater),
	comparisons("<", less), comparisons("<=", less|equal),
	comparisons(">", greater), comparisons(">=", greater|equal),
	[]*overload{
		define("is distinct from", tShared, tShared).gives(tBool, perRow(isDistinct)).onNulls().total(),
		define("nullif", tShared, tShared).gives(tShared, choosing(nullIf)).onNulls().total(),
		define("greatest", tShared, tShared).variadic().gives(tShared, choosing(extreme(1))).onNulls().total(),
		define("least", tShared, tShared).variadic().gives(tShared, choosing(extreme(-1))).onNulls().total(),
	},
)

func comparisons(operator string, r relation) []*overload {
	return []*overload{
		define(operator, tShared, tShared).gives(tBool, r.compare).total(),
		define(operator+" any", tShared, tSharedArray).gives(tBool, r.quantify(1)).onNulls().total(),
		define(operator+" all", tShared, tSharedArray).gives(tBool, r.quantify(0)).onNulls().total(),
	}
}

func (r relation) compare(c *call) {
	a, b, results := c.args[0], c.args[1], c.out.Ints
	switch t := c.typeOf(0); {
	case t == tText && (r == equal || r == less|greater):
		compareForEquality(c, boolInt(r != equal))
	case t == tText:
		for _, row := range c.sel {
			results[row] = r.holds(bytes.Compare(a.Text(int(row)), b.Text(int(row))))
		}
	case t == tFloat:
		compareNumbers(results, a.Floats, b.Floats, c.sel, r)
	case t == tInt, t == tTimestamp, t == tDate, t == tBool:
		compareNumbers(results, a.Ints, b.Ints, c.sel, r)
	default:
		for _, row := range c.sel {
			results[row] = r.holds(c.order(0, 1, int(row)))
		}
	}
}

func compareNumbers[T int64 | float64](results []int64, as, bs []T, sel column.Selection, r relation) {
	for _, row := range sel {
		a, b := as[row], bs[row]
		results[row] = r.holds(int(boolInt(a > b) - boolInt(a < b)))
	}
}

// compareForEquality compares texts, and flips each answer if negated is 1.
func compareForEquality(c *call, negated int64) {
	const wordSize = 8
	a, b, results := c.args[0], c.args[1], c.out.Ints
	if !c.isConstant(1) || len(b.Text(0)) > wordSize {
		for _, row := range c.sel {
			results[row] = boolInt(bytes.Equal(a.Text(int(row)), b.Text(int(row)))) ^ negated
		}
		return
	}
	// A short constant is compared as one word, with no call and no branch on the data.
	var padded [wordSize]byte
	length := copy(padded[:], b.Text(0))
	word, mask := binary.LittleEndian.Uint64(padded[:]), uint64(1)<<(8*length)-1
	spans, data := a.Spans, a.Data
	for _, row := range c.sel {
		span := spans[row]
		if start := int(span.Start); start+wordSize <= len(data) {
			difference := (binary.LittleEndian.Uint64(data[start:start+wordSize])^word)&mask | uint64(span.Len()^length)
			results[row] = boolInt(difference == 0) ^ negated
		} else {
			results[row] = boolInt(bytes.Equal(data[span.Start:span.End], padded[:length])) ^ negated
		}
	}
}

// order compares two arguments of one type in a row, as column.Compare does.
func (c *call) order(i, j, row int) int {
	if c.typeOf(i) == tInterval && !c.isNull(i, row) && !c.isNull(j, row) {
		return c.interval(i, row).compare(c.interval(j, row))
	}
	return column.Compare(c.args[i], row, c.args[j], row)
}

func isDistinct(c *call, row int) error {
	c.out.SetBool(row, c.order(0, 1, row) != 0)
	return nil
}

// choosing makes a kernel of a function that says which argument is a row's result, or -1 for null.
func choosing(choose func(c *call, row int) int) kernel {
	return func(c *call) {
		for _, row := range c.sel {
			arg := choose(c, int(row))
			if arg < 0 {
				c.out.SetNull(int(row))
				continue
			}
			c.out.Set(int(row), c.args[arg], int(row))
			if c.overfills(heapBytes(c.out)) {
				return
			}
		}
	}
}

func nullIf(c *call, row int) int {
	if c.order(0, 1, row) == 0 {
		return -1
	}
	return 0
}

// extreme chooses the first of the greatest arguments for a direction of 1, or of the least for -1. It skips nulls.
func extreme(direction int) func(c *call, row int) int {
	return func(c *call, row int) int {
		best := -1
		for arg := range c.args {
			if !c.isNull(arg, row) && (best < 0 || c.order(arg, best, row) == direction) {
				best = arg
			}
		}
		return best
	}
}

// quantify compares a value with an array's elements until one gives the decisive answer: 1 for any, 0 for all.
func (r relation) quantify(decisive int64) kernel {
	scan := perRow(func(c *call, row int) error {
		if c.isNull(1, row) {
			c.out.SetNull(row)
			return nil
		}
		elems, start, end := c.elements(1, row)
		isUnknown := false
		for at := start; at < end; at++ {
			if c.isNull(0, row) || elems.IsNull(at) {
				isUnknown = true
			} else if r.holds(column.Compare(c.args[0], row, elems, at)) == decisive {
				c.out.Ints[row] = decisive
				return nil
			}
		}
		c.out.Ints[row] = decisive ^ 1
		if isUnknown {
			c.out.SetNull(row)
		}
		return nil
	})
	return func(c *call) {
		if r == equal && decisive == 1 && c.isConstant(1) && !c.isNull(1, 0) && c.args[1].Spans[0].Len() > 0 {
			lookUpMembers(c)
		} else {
			scan(c)
		}
	}
}

// memberSet holds the keys of a constant array's elements.
type memberSet struct {
	keys    map[string]bool
	hasNull bool
}

func lookUpMembers(c *call) {
	set, ok := c.state.(*memberSet)
	if !ok {
		set = &memberSet{keys: map[string]bool{}}
		for elems, at, end := c.elements(1, 0); at < end; at++ {
			if elems.IsNull(at) {
				set.hasNull = true
			} else {
				set.keys[string(c.memberKey(elems, at))] = true
			}
		}
		c.state = set
	}
	for _, row := range c.sel {
		isNull := c.isNull(0, int(row))
		found := !isNull && set.keys[string(c.memberKey(c.args[0], int(row)))]
		c.out.SetBool(int(row), found)
		if isNull || set.hasNull && !found {
			c.out.SetNull(int(row))
		}
	}
}

// memberKey returns bytes that are equal exactly for equal values.
func (c *call) memberKey(v *column.Vector, row int) []byte {
	if v.Type == tText {
		return v.Text(row)
	}
	c.scratch = column.AppendKey(c.scratch[:0], v, row)
	return c.scratch
}
