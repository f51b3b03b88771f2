package filter

import (
	"math"
	"math/big"
	"strconv"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/store"
)

// neighbours places a constant among the values of a field's type, which may be narrower than its own: 2.5 is between the
// ints 2 and 3. Each vector has one row.
type neighbours struct {
	// If isExact, below and above are the one value that equals the constant. Otherwise they compare as less and as greater.
	below, above *column.Vector
	isExact      bool
	// areAdjacent says that the type has no value between the two.
	areAdjacent bool
}

// satisfying returns the values for which a comparison with the constant can be true.
func (n neighbours) satisfying(operator string) store.Ranges {
	switch {
	case operator == ">", operator == ">=":
		return store.Above(n.below, n.isExact && operator == ">=")
	case operator == "<", operator == "<=":
		return store.Below(n.above, n.isExact && operator == "<=")
	case n.areAdjacent && !n.isExact:
		return nil
	default:
		return store.Above(n.below, n.isExact).Intersect(store.Below(n.above, n.isExact))
	}
}

// neighboursOf is not ok if the constant is out of the type's range.
func neighboursOf(constant *column.Vector, t column.Type) (_ neighbours, ok bool) {
	switch from := constant.Type; {
	case from == t:
		return neighbours{below: constant, above: constant, isExact: true}, true
	case t.Is(column.Date) && from.Is(column.Timestamp):
		day := column.DateOf(constant.Ints[0])
		return adjacent(t, day, column.MicrosPerDay, day == constant.Ints[0]), true
	case t.Is(column.Int) && from.Is(column.Decimal):
		d := constant.Decimals[0]
		floor, rest := new(big.Int).DivMod(d.Big(d.Scale()), column.Pow10(d.Scale()), new(big.Int))
		return adjacent(t, floor.Int64(), 1, rest.Sign() == 0), floor.IsInt64() && (rest.Sign() == 0 || floor.Int64() < math.MaxInt64)
	case t.Is(column.Int) && from.Is(column.Float):
		return intsAround(constant.Floats[0])
	case t.Is(column.Decimal) && from.Is(column.Float):
		return decimalsAround(constant.Floats[0])
	default:
		return neighbours{}, false
	}
}

// adjacent returns the neighbours of a constant that is floor, or else less than a step above it.
func adjacent(t column.Type, floor, step int64, isExact bool) neighbours {
	if isExact {
		step = 0
	}
	return neighbours{below: intValue(t, floor), above: intValue(t, floor+step), isExact: isExact, areAdjacent: true}
}

func intsAround(f float64) (_ neighbours, ok bool) {
	t := column.Int.Type()
	if math.Abs(f) < 1<<53 {
		return adjacent(t, int64(math.Floor(f)), 1, f == math.Floor(f)), true
	}
	// From here on, several ints round to one float.
	below, above := math.Nextafter(f, math.Inf(-1)), math.Nextafter(f, math.Inf(1))
	return neighbours{below: intValue(t, int64(below)), above: intValue(t, int64(above))}, -1<<63 <= below && above < 1<<63
}

// decimalsAround allows for the many decimals that round to one float.
func decimalsAround(f float64) (_ neighbours, ok bool) {
	// The margin is far wider than a float's last digit, and near 0 than a decimal's.
	margin := max(math.Abs(f)*1e-14, 1e-20)
	n := neighbours{below: column.NewVector(column.Decimal.Type()), above: column.NewVector(column.Decimal.Type())}
	below, belowErr := column.ParseDec(strconv.AppendFloat(nil, f-margin, 'e', -1, 64))
	above, aboveErr := column.ParseDec(strconv.AppendFloat(nil, f+margin, 'e', -1, 64))
	n.below.AppendDecimal(below)
	n.above.AppendDecimal(above)
	return n, belowErr == nil && aboveErr == nil
}

func intValue(t column.Type, value int64) *column.Vector {
	v := column.NewVector(t)
	v.AppendInt(value)
	return v
}
