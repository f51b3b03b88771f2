package agg

import "github.com/tine-stream/tine/engine/column"

// exactSum adds decimals with no rounding. A group's sum is its row of head, plus its row of spill where a
// decimal's digits were not enough.
type exactSum struct{ head, spill *column.Vector }

func (s exactSum) add(group int, x column.Dec) {
	head := s.head.Decimals[group]
	if sum, err := head.Add(x); err == nil && sum.Scale() == max(head.Scale(), x.Scale()) {
		s.head.Decimals[group] = sum
		return
	}
	s.addWide(group, widen(x))
}

func (s exactSum) addSquare(group int, x column.Dec) {
	if square, err := x.Mul(x); err == nil && square.Scale() == 2*x.Scale() {
		s.add(group, square)
		return
	}
	s.addWide(group, widen(x).times(widen(x)))
}

func (s exactSum) merge(group int, other exactSum, row int) {
	if other.spill.IsNull(row) {
		s.add(group, other.head.Decimals[row])
		return
	}
	s.addWide(group, other.total(row))
}

func (s exactSum) addWide(group int, x wide) {
	setWide(s.spill, group, s.total(group).plus(x))
	s.head.Decimals[group] = column.Dec{}
}

func (s exactSum) total(group int) wide {
	head := widen(s.head.Decimals[group])
	if s.spill.IsNull(group) {
		return head
	}
	return head.plus(wideAt(s.spill, group))
}
