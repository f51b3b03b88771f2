package column

import (
	"cmp"
	"encoding/binary"
	"errors"
	"math/big"
	"math/bits"
)

// The limits of a decimal: its significant digits, and PostgreSQL's on the digits after the point.
const (
	MaxDigits = 38
	MaxScale  = 16383
)

// The ways that decimal arithmetic fails.
var (
	ErrDecimalRange   = errors.New("decimal out of range: more than 38 digits before the point")
	ErrDivisionByZero = errors.New("division by zero")
)

// Dec is an exact decimal: a signed 128-bit coefficient of at most MaxDigits digits, over 10^scale.
// It holds no pointer, so vectors of them cost the garbage collector nothing. The zero value is 0.
type Dec struct {
	lo    uint64
	hi    int64
	scale int32
}

var powersOfTen = func() (powers [19]int64) {
	powers[0] = 1
	for i := 1; i < len(powers); i++ {
		powers[i] = powers[i-1] * 10
	}
	return powers
}()

// safeHigh bounds the high word of coefficients that certainly have at most MaxDigits digits: 10^38 / 2^64.
const safeHigh = 0x4B3B4CA85A86C47A

// NewDec returns coefficient / 10^scale, for a scale from 0 to MaxScale.
func NewDec(coefficient int64, scale int) Dec {
	return Dec{uint64(coefficient), coefficient >> 63, int32(scale)}
}

// DecFromParts is the inverse of Parts.
func DecFromParts(hi int64, lo uint64, scale int) Dec { return Dec{lo, hi, int32(scale)} }

// DecFromBig returns coefficient / 10^scale for any scale, rounding the fraction half away from zero to fit.
func DecFromBig(coefficient *big.Int, scale int) (Dec, error) {
	if coefficient.Sign() == 0 {
		return NewDec(0, min(max(scale, 0), MaxScale)), nil
	}
	digits := len(new(big.Int).Abs(coefficient).Text(10))
	if digits-scale > MaxDigits {
		return Dec{}, ErrDecimalRange
	}
	if scale < 0 {
		return DecFromBig(new(big.Int).Mul(coefficient, Pow10(-scale)), 0)
	}
	if excess := max(digits-MaxDigits, scale-MaxScale); excess > 0 {
		// Rounding up can add a digit, so the result is checked again.
		return DecFromBig(QuoRound(coefficient, Pow10(min(excess, digits+1))), scale-excess)
	}
	var words [16]byte
	coefficient.FillBytes(words[:])
	d := Dec{binary.BigEndian.Uint64(words[8:]), int64(binary.BigEndian.Uint64(words[:8])), int32(scale)}
	if coefficient.Sign() < 0 {
		return d.Neg(), nil
	}
	return d, nil
}

// Pow10 returns 10^n.
func Pow10(n int) *big.Int {
	if n < len(powersOfTen) {
		return big.NewInt(powersOfTen[n])
	}
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil)
}

// QuoRound returns a / b, rounded half away from zero.
func QuoRound(a, b *big.Int) *big.Int {
	quotient, remainder := new(big.Int).QuoRem(a, b, new(big.Int))
	if remainder.Lsh(remainder, 1).CmpAbs(b) >= 0 {
		quotient.Add(quotient, big.NewInt(int64(a.Sign()*b.Sign())))
	}
	return quotient
}

// Parts returns the coefficient in two's complement, and the scale.
func (d Dec) Parts() (hi int64, lo uint64, scale int) { return d.hi, d.lo, int(d.scale) }

// Scale returns the number of digits after the point.
func (d Dec) Scale() int { return int(d.scale) }

// Small returns the coefficient, and whether it fits 64 bits.
func (d Dec) Small() (int64, bool) { return int64(d.lo), d.hi == int64(d.lo)>>63 }

// Big returns the coefficient that d has at a scale no less than its own.
func (d Dec) Big(scale int) *big.Int {
	n := big.NewInt(d.hi)
	n.Lsh(n, 64).Add(n, new(big.Int).SetUint64(d.lo))
	return n.Mul(n, Pow10(scale-d.Scale()))
}

// Sign returns -1, 0 or 1.
func (d Dec) Sign() int {
	if d.hi == 0 && d.lo != 0 {
		return 1
	}
	return cmp.Compare(d.hi, 0)
}

// Neg returns -d.
func (d Dec) Neg() Dec {
	lo, borrow := bits.Sub64(0, d.lo, 0)
	return Dec{lo, -d.hi - int64(borrow), d.scale}
}

// product returns a * b / 10^scale. Its coefficient is at most 2^126, which has 38 digits.
func product(a, b int64, scale int32) Dec {
	hi, lo := bits.Mul64(uint64(a), uint64(b))
	return Dec{lo, int64(hi) - (a>>63)&b - (b>>63)&a, scale}
}

// align brings two decimals to one scale, where that needs no big arithmetic.
func align(a, b Dec) (Dec, Dec, bool) {
	if a.scale > b.scale {
		b, a, ok := align(b, a)
		return a, b, ok
	}
	if a.scale == b.scale {
		return a, b, true
	}
	if small, ok := a.Small(); ok && int(b.scale-a.scale) < len(powersOfTen) {
		return product(small, powersOfTen[b.scale-a.scale], b.scale), b, true
	}
	return a, b, false
}

// Cmp returns -1, 0 or 1 as d is less than, equal to or greater than other.
func (d Dec) Cmp(other Dec) int {
	if a, b, ok := align(d, other); ok {
		return cmp.Or(cmp.Compare(a.hi, b.hi), cmp.Compare(a.lo, b.lo))
	}
	scale := max(d.Scale(), other.Scale())
	return d.Big(scale).Cmp(other.Big(scale))
}

// Increase adds other to d exactly, at the larger scale, and reports whether it has. It leaves d as it is if that
// would take big arithmetic.
func (d *Dec) Increase(other Dec) bool {
	a := *d
	if a.scale != other.scale {
		var ok bool
		a, other, ok = align(a, other)
		if !ok {
			return false
		}
	}
	lo, carry := bits.Add64(a.lo, other.lo, 0)
	hi := a.hi + other.hi + int64(carry)
	if hi <= -safeHigh || hi >= safeHigh || (a.hi^hi)&(other.hi^hi) < 0 {
		return false
	}
	d.lo, d.hi, d.scale = lo, hi, a.scale
	return true
}

// Add returns d + other, at the larger scale.
func (d Dec) Add(other Dec) (Dec, error) {
	if d.Increase(other) {
		return d, nil
	}
	scale := max(d.Scale(), other.Scale())
	sum := d.Big(scale)
	return DecFromBig(sum.Add(sum, other.Big(scale)), scale)
}

// Mul returns d * other, at the sum of their scales.
func (d Dec) Mul(other Dec) (Dec, error) {
	a, aSmall := d.Small()
	b, bSmall := other.Small()
	scale := d.scale + other.scale
	if aSmall && bSmall && scale <= MaxScale {
		return product(a, b, scale), nil
	}
	n := d.Big(d.Scale())
	return DecFromBig(n.Mul(n, other.Big(other.Scale())), int(scale))
}

// Quo returns d / other, at the scale that PostgreSQL chooses.
func (d Dec) Quo(other Dec) (Dec, error) {
	if other.Sign() == 0 {
		return Dec{}, ErrDivisionByZero
	}
	return DecFromBig(QuoBig(d.Big(d.Scale()), d.Scale(), other.Big(other.Scale()), other.Scale()))
}

// QuoBig divides two scaled integers as PostgreSQL divides numerics: to at least 16 significant digits,
// estimated from their leading base-10000 digits, and to no smaller a scale than either has.
func QuoBig(a *big.Int, aScale int, b *big.Int, bScale int) (*big.Int, int) {
	const significant, maxDisplayScale = 16, 1000
	aWeight, aFirst := leadingGroup(a, aScale)
	bWeight, bFirst := leadingGroup(b, bScale)
	weight := aWeight - bWeight
	if aFirst <= bFirst {
		weight--
	}
	scale := min(max(significant-4*weight, aScale, bScale, 0), maxDisplayScale)
	return QuoRound(new(big.Int).Mul(a, Pow10(scale+bScale)), new(big.Int).Mul(b, Pow10(aScale))), scale
}

// leadingGroup returns the power of 10000 and the value of a number's first base-10000 digit.
func leadingGroup(coefficient *big.Int, scale int) (weight, first int) {
	if coefficient.Sign() == 0 {
		return 0, 0
	}
	digits := new(big.Int).Abs(coefficient).Text(10)
	exponent := len(digits) - scale - 1
	for _, digit := range (digits + "000")[:exponent&3+1] {
		first = first*10 + int(digit-'0')
	}
	return exponent >> 2, first
}
