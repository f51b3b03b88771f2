package agg

import (
	"encoding/binary"
	"math/big"

	"github.com/tine-stream/tine/engine/column"
)

// exactSum adds decimals with no rounding. A group's sum is its row of head, plus its row of spill where a
// decimal's digits were not enough: a scale of four bytes, a sign byte, and the coefficient's magnitude.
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
	sum := s.total(group).plus(x)
	encoded := append(binary.BigEndian.AppendUint32(nil, uint32(sum.scale)), byte(sum.coefficient.Sign()+1))
	s.head.Decimals[group] = column.Dec{}
	if s.spill.IsNull(group) {
		s.spill.Nulls[group] = false
	}
	s.spill.SetText(group, append(encoded, sum.coefficient.Bytes()...))
}

func (s exactSum) total(group int) wide {
	head := widen(s.head.Decimals[group])
	if s.spill.IsNull(group) {
		return head
	}
	encoded := s.spill.Text(group)
	coefficient := new(big.Int).SetBytes(encoded[5:])
	return head.plus(wide{coefficient.Mul(coefficient, big.NewInt(int64(encoded[4])-1)), int(binary.BigEndian.Uint32(encoded))})
}

// wide is coefficient / 10^scale, with any number of digits.
type wide struct {
	coefficient *big.Int
	scale       int
}

func widen(d column.Dec) wide { return wide{d.Big(d.Scale()), d.Scale()} }

func (a wide) plus(b wide) wide {
	if a.scale > b.scale {
		a, b = b, a
	}
	sum := new(big.Int).Mul(a.coefficient, column.Pow10(b.scale-a.scale))
	return wide{sum.Add(sum, b.coefficient), b.scale}
}

func (a wide) times(b wide) wide {
	return wide{new(big.Int).Mul(a.coefficient, b.coefficient), a.scale + b.scale}
}
