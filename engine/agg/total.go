package agg

import (
	"errors"
	"math"

	"github.com/tine-stream/tine/engine/column"
)

var errFloatOverflow = errors.New("float out of range: overflow")

// hugeFloat is where a sum of floats stops rounding. It lies well below the largest float, so that the values which
// bring a sum to overflow do not swallow the ordinary ones first, and those are still there when the sum comes back.
const hugeFloat = 1e290

// totals holds a running sum of decimals or floats for each group. Adding to one never fails.
//
// An ordinary sum is its row of plain, and its row of exact is null. For a decimal of more than 38 digits, or a float
// past hugeFloat, exact has the whole sum. Then plain has the nearest value of its type, or null if there is none.
type totals struct{ plain, exact *column.Vector }

// totalsIn finds the totals among the stored columns of sum or avg.
func totalsIn(cols []*column.Vector) totals { return totals{cols[0], cols[len(cols)-1]} }

// add adds the selected numbers, each to the group that groupOf has at its row.
func (t totals) add(groupOf []int32, numbers *column.Vector, sel column.Selection) {
	switch numbers.Type.Kind {
	case column.Float:
		t.addFloats(groupOf, numbers.Floats, sel)
	case column.Int:
		t.addInts(groupOf, numbers.Ints, sel)
	default:
		t.addDecimals(groupOf, numbers.Decimals, sel)
	}
}

// isOrdinary reports whether a group's sum is its row of plain. While all are, it spares a read of another array.
func (t totals) isOrdinary(group int32) bool { return len(t.exact.Data) == 0 || t.exact.Nulls[group] }

func (t totals) addFloats(groupOf []int32, numbers []float64, sel column.Selection) {
	sums := t.plain.Floats
	for _, row := range sel {
		group := groupOf[row]
		if sum := sums[group] + numbers[row]; math.Abs(sum) <= hugeFloat && t.isOrdinary(group) {
			sums[group] = sum
		} else {
			t.addWide(int(group), widenFloat(numbers[row]))
		}
	}
}

func (t totals) addInts(groupOf []int32, numbers []int64, sel column.Selection) {
	sums := t.plain.Decimals
	for _, row := range sel {
		if group := groupOf[row]; !t.isOrdinary(group) || !sums[group].Increase(column.NewDec(numbers[row], 0)) {
			t.addWide(int(group), widen(column.NewDec(numbers[row], 0)))
		}
	}
}

func (t totals) addDecimals(groupOf []int32, numbers []column.Dec, sel column.Selection) {
	sums := t.plain.Decimals
	for _, row := range sel {
		group := groupOf[row]
		switch sum, ordinary := &sums[group], t.isOrdinary(group); {
		case ordinary && *sum == column.Dec{}:
			*sum = numbers[row] // This saves aligning the scales for each group of each batch.
		case !ordinary || !sum.Increase(numbers[row]):
			t.addWide(int(group), widen(numbers[row]))
		}
	}
}

// merge is add for the selected rows of other totals.
func (t totals) merge(groupOf []int32, other totals, sel column.Selection) {
	if holdsNoWide(other.exact) {
		t.add(groupOf, other.plain, sel)
		return
	}
	start := 0
	for i, row := range sel {
		if !other.exact.IsNull(int(row)) {
			t.add(groupOf, other.plain, sel[start:i])
			t.addWide(int(groupOf[row]), wideAt(other.exact, int(row)))
			start = i + 1
		}
	}
	t.add(groupOf, other.plain, sel[start:])
}

func (t totals) addWide(group int, x wide) {
	var ordinary bool
	sum := t.at(group).plus(x)
	setNotNull(t.plain, group)
	if t.plain.Type.Is(column.Float) {
		nearest := sum.floatOver(1)
		t.plain.Floats[group], ordinary = nearest, math.Abs(nearest) <= hugeFloat
		if math.IsInf(nearest, 0) {
			t.plain.SetNull(group)
		}
	} else {
		nearest, err := column.DecFromBig(sum.coefficient, sum.scale)
		t.plain.Decimals[group], ordinary = nearest, err == nil && nearest.Scale() == sum.scale
		if err != nil {
			t.plain.SetNull(group)
		}
	}
	if ordinary {
		t.exact.SetNull(group)
	} else {
		setWide(t.exact, group, sum)
	}
}

func (t totals) at(group int) wide {
	switch {
	case !t.exact.IsNull(group):
		return wideAt(t.exact, group)
	case t.plain.Type.Is(column.Float):
		return widenFloat(t.plain.Floats[group])
	default:
		return widen(t.plain.Decimals[group])
	}
}
