package expr

import (
	"fmt"
	"math/big"
	"strconv"

	"github.com/tine-stream/tine/engine/column"
)

var powersOfTen = [...]int64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18}

var decimalOne = column.NewDec(1, 0)

// smallAt returns the coefficient that d has at a scale no less than its own, if that fits 64 bits.
func smallAt(d column.Dec, scale int) (int64, bool) {
	small, ok := d.Small()
	if !ok || scale-d.Scale() >= len(powersOfTen) {
		return 0, false
	}
	scaled, err := multiplyInts(small, powersOfTen[scale-d.Scale()])
	return scaled, err == nil
}

// rounding says whether a number that has lost digits moves away from zero. It gets the sign of what was lost,
// and whether that was at least half a unit.
type rounding func(sign int, isHalf bool) bool

func halfAway(_ int, isHalf bool) bool { return isHalf }
func towardZero(int, bool) bool        { return false }
func upward(sign int, _ bool) bool     { return sign > 0 }
func downward(sign int, _ bool) bool   { return sign < 0 }

// rescale gives d this many digits after the point. A negative number of them rounds to tens, hundreds and so on.
func rescale(d column.Dec, digits int64, movesAway rounding) (column.Dec, error) {
	scale := int(min(max(digits, -2*column.MaxDigits), column.MaxScale))
	dropped := d.Scale() - scale
	if dropped <= 0 {
		if small, ok := smallAt(d, scale); ok {
			return column.NewDec(small, scale), nil
		}
		return column.DecFromBig(d.Big(scale), scale)
	}
	if small, ok := d.Small(); ok && dropped < len(powersOfTen) && scale >= 0 {
		return column.NewDec(dropDigits(small, dropped, movesAway), scale), nil
	}
	unit := column.Pow10(min(dropped, column.MaxDigits+1))
	kept, lost := new(big.Int).QuoRem(d.Big(d.Scale()), unit, new(big.Int))
	if sign := lost.Sign(); movesAway(sign, lost.Lsh(lost, 1).CmpAbs(unit) >= 0) {
		kept.Add(kept, big.NewInt(int64(sign)))
	}
	return column.DecFromBig(kept, scale)
}

func dropDigits(n int64, count int, movesAway rounding) int64 {
	unit := powersOfTen[count]
	kept, lost := n/unit, n%unit
	if sign := boolInt(lost > 0) - boolInt(lost < 0); movesAway(int(sign), 2*sign*lost >= unit) {
		return kept + sign
	}
	return kept
}

func absDecimal(d column.Dec) column.Dec {
	if d.Sign() < 0 {
		return d.Neg()
	}
	return d
}

// magnitude returns the power of ten of a number's first digit. The number is not zero.
func magnitude(d column.Dec) int {
	var buffer [column.MaxDigits + 1]byte
	return len(d.AppendDigits(buffer[:0])) - d.Scale() - 1
}

// fitDecimal is the cast to decimal(precision, scale).
func fitDecimal(d column.Dec, target typeName) (column.Dec, error) {
	d, err := rescale(d, int64(target.scale), halfAway)
	if err == nil && d.Sign() != 0 && magnitude(d) >= target.precision-target.scale {
		return d, fmt.Errorf("%s does not fit decimal(%d, %d)", quote(d.String()), target.precision, target.scale)
	}
	return d, err
}

func decimalToInt(d column.Dec) (int64, error) {
	whole, err := rescale(d, 0, halfAway)
	if n, ok := whole.Small(); ok && err == nil {
		return n, nil
	}
	return 0, errIntRange
}

// floatDigits is how many digits of a float PostgreSQL trusts when it makes a decimal.
const floatDigits = 15

// splitFloat returns f as coefficient / 10^scale, to floatDigits digits and without trailing zeros.
func splitFloat(f float64) (coefficient int64, scale int) {
	var buffer [32]byte
	text := strconv.AppendFloat(buffer[:0], max(f, -f), 'e', floatDigits-1, 64) // d.dddddddddddddde±xx
	coefficient = int64(text[0] - '0')
	for _, digit := range text[2 : floatDigits+1] {
		coefficient = 10*coefficient + int64(digit-'0')
	}
	exponent, _ := strconv.Atoi(string(text[floatDigits+2:]))
	for scale = floatDigits - 1 - exponent; scale > 0 && coefficient%10 == 0; scale-- {
		coefficient /= 10
	}
	if f < 0 {
		coefficient = -coefficient
	}
	return coefficient, scale
}

func floatToDecimal(f float64) (column.Dec, error) {
	coefficient, scale := splitFloat(f)
	if scale >= 0 {
		return column.NewDec(coefficient, scale), nil
	}
	return column.DecFromBig(big.NewInt(coefficient), scale)
}
