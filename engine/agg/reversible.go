package agg

import (
	"encoding/binary"
	"math"
	"math/big"
	"math/bits"
	"slices"

	"github.com/tine-stream/tine/engine/column"
)

// Reversible is an aggregator whose values can be withdrawn again, leaving no trace: a count, a sum, a mean, a spread, or
// bool_and or bool_or. Its results depend only on which values a Ledger has at the time.
type Reversible struct {
	name string
	// powers is 0 if it needs only a count, 1 if it needs a sum too, and 2 if also the sum of squares.
	powers  int
	isFloat bool
}

// NewReversible returns the built-in aggregator of this name for values of this type, if it is reversible.
func NewReversible(name string, value column.Type) (Reversible, bool) {
	r := Reversible{name: name, isFloat: value.Is(column.Float)}
	switch _, isSpread := spreads[name]; {
	case isSpread:
		r.powers = 2
	case slices.Contains([]string{"sum", "avg", "bool_and", "bool_or"}, name):
		r.powers = 1
	case name != "count":
		return r, false
	}
	return r, true
}

// Ledger has the exact sums of some values. The zero value has none.
//
// A sum is an integer over a power of ten or, for floats, over a power of two. So nothing is ever rounded until a result
// is asked for, and 1e20 does not swallow the values that come with it.
type Ledger struct {
	count        int64
	sum, squares big.Int
	// scale is the power that sum is over. That of squares is twice as much.
	scale int
	// scales counts the decimals by their digits after the point, rising, since a sum shows the most that any of them has.
	scales []scaleCount
	// The next two save allocations.
	term, factor big.Int
}

type scaleCount struct {
	scale int
	count int64
}

// Reset empties the ledger, and keeps its memory.
func (l *Ledger) Reset() {
	l.count, l.scale, l.scales = 0, 0, l.scales[:0]
	l.sum.SetInt64(0)
	l.squares.SetInt64(0)
}

// Add adds copies of a value that is not null, or withdraws them if their number is negative. count(*) has no values.
func (r Reversible) Add(l *Ledger, values *column.Vector, row int, copies int64) {
	l.count += copies
	if r.powers == 0 {
		return
	}
	scale := r.readTerm(l, values, row, copies)
	r.raise(&l.term, l.scale-scale)
	r.rescale(l, scale)
	if r.powers == 2 {
		l.factor.Mul(&l.term, &l.term)
		l.squares.Add(&l.squares, times(&l.factor, copies))
	}
	l.sum.Add(&l.sum, times(&l.term, copies))
}

// readTerm sets the ledger's term to a value's integer, and returns the power that this is over.
func (r Reversible) readTerm(l *Ledger, values *column.Vector, row int, copies int64) (scale int) {
	switch values.Type.Kind {
	case column.Float:
		const mantissaBits = 53
		fraction, exponent := math.Frexp(values.Floats[row])
		mantissa := int64(math.Ldexp(fraction, mantissaBits))
		zeros := min(bits.TrailingZeros64(uint64(mantissa)), mantissaBits)
		l.term.SetInt64(mantissa >> zeros)
		return mantissaBits - zeros - exponent
	case column.Decimal:
		value := values.Decimals[row]
		if small, ok := value.Small(); ok {
			l.term.SetInt64(small)
		} else {
			l.term.Set(value.Big(value.Scale()))
		}
		l.countScale(scaleCount{value.Scale(), copies})
		return value.Scale()
	default:
		l.term.SetInt64(values.Ints[row])
		return 0
	}
}

func times(n *big.Int, copies int64) *big.Int {
	switch copies {
	case 1:
		return n
	case -1:
		return n.Neg(n)
	default:
		return n.Mul(n, big.NewInt(copies))
	}
}

// raise multiplies an integer by the base so many times, if that number is positive.
func (r Reversible) raise(n *big.Int, power int) {
	switch {
	case power <= 0 || n.Sign() == 0:
	case r.isFloat:
		n.Lsh(n, uint(power))
	default:
		n.Mul(n, column.Pow10(power))
	}
}

// rescale raises the ledger's scale to at least this one.
func (r Reversible) rescale(l *Ledger, scale int) {
	if scale > l.scale {
		r.raise(&l.sum, scale-l.scale)
		r.raise(&l.squares, 2*(scale-l.scale))
		l.scale = scale
	}
}

func (l *Ledger) countScale(more scaleCount) {
	at, found := slices.BinarySearchFunc(l.scales, more.scale, func(c scaleCount, scale int) int { return c.scale - scale })
	switch {
	case !found:
		l.scales = slices.Insert(l.scales, at, more)
	case l.scales[at].count+more.count == 0:
		l.scales = slices.Delete(l.scales, at, at+1)
	default:
		l.scales[at].count += more.count
	}
}

// Merge adds the changes that another ledger has gathered, which it may alter.
func (r Reversible) Merge(l, changes *Ledger) {
	l.count += changes.count
	r.rescale(l, changes.scale)
	r.rescale(changes, l.scale)
	l.sum.Add(&l.sum, &changes.sum)
	l.squares.Add(&l.squares, &changes.squares)
	for _, more := range changes.scales {
		l.countScale(more)
	}
}

// reduce lowers the scale as far as the present values allow, so that one set of values has one form.
func (r Reversible) reduce(l *Ledger) {
	spare := l.scale
	switch {
	case r.isFloat:
		if l.sum.Sign() != 0 {
			spare = min(spare, int(l.sum.TrailingZeroBits()))
		}
		if l.squares.Sign() != 0 {
			spare = min(spare, int(l.squares.TrailingZeroBits())/2)
		}
		l.sum.Rsh(&l.sum, uint(spare))
		l.squares.Rsh(&l.squares, uint(2*spare))
	case len(l.scales) > 0:
		spare -= l.scales[len(l.scales)-1].scale
		if spare > 0 {
			l.sum.Quo(&l.sum, column.Pow10(spare))
			l.squares.Quo(&l.squares, column.Pow10(2*spare))
		}
	}
	l.scale -= spare
}

// Result appends the aggregate of a ledger's values, unless it is out of range.
func (r Reversible) Result(l *Ledger, out *column.Vector) error {
	r.reduce(l)
	s, isSpread := spreads[r.name]
	switch {
	case r.powers == 0:
		out.AppendInt(l.count)
	case l.count == 0 || isSpread && s.divisor(l.count) < 1:
		out.AppendNull()
	case r.name == "bool_and":
		out.AppendBool(l.sum.Int64() == l.count)
	case r.name == "bool_or":
		out.AppendBool(l.sum.Sign() > 0)
	case r.isFloat:
		return r.appendFloat(l, out)
	case isSpread:
		return s.appendExact(l.count, wide{&l.sum, l.scale}, wide{&l.squares, 2 * l.scale}, out)
	case r.name == "avg":
		return wideMean(wide{&l.sum, l.scale}, l.count, out)
	case l.sum.IsInt64():
		out.AppendDecimal(column.NewDec(l.sum.Int64(), l.scale))
	default:
		sum, err := column.DecFromBig(&l.sum, l.scale)
		if err != nil {
			return err
		}
		out.AppendDecimal(sum)
	}
	return nil
}

func (r Reversible) appendFloat(l *Ledger, out *column.Vector) error {
	const precision = 128
	value, divisor, scale := new(big.Float).SetInt(&l.sum), big.NewInt(1), l.scale
	s, isSpread := spreads[r.name]
	switch {
	case isSpread:
		excess := new(big.Int).Mul(&l.squares, big.NewInt(l.count))
		value.SetPrec(0).SetInt(excess.Sub(excess, l.term.Mul(&l.sum, &l.sum)))
		divisor.Mul(big.NewInt(l.count), big.NewInt(s.divisor(l.count)))
		scale *= 2
	case r.name == "avg":
		divisor.SetInt64(l.count)
	}
	value.SetMantExp(value, -scale)
	if r.name != "sum" {
		value = new(big.Float).SetPrec(precision).Quo(value, new(big.Float).SetInt(divisor))
	}
	if s.root {
		value.Sqrt(value)
	}
	result, _ := value.Float64()
	if math.IsInf(result, 0) {
		return errFloatOverflow
	}
	out.AppendFloat(result)
	return nil
}

// Save appends a ledger in its stored form, as varints: the count; and for a sum its scale, the pairs of scale and count
// after their number, and each integer as its length in bytes, signed as the integer is, and then those bytes.
func (r Reversible) Save(dst []byte, l *Ledger) []byte {
	dst = binary.AppendVarint(dst, l.count)
	if r.powers == 0 {
		return dst
	}
	r.reduce(l)
	dst = binary.AppendVarint(binary.AppendVarint(dst, int64(l.scale)), int64(len(l.scales)))
	for _, c := range l.scales {
		dst = binary.AppendVarint(binary.AppendVarint(dst, int64(c.scale)), c.count)
	}
	for _, n := range []*big.Int{&l.sum, &l.squares}[:r.powers] {
		length := (n.BitLen() + 7) / 8
		dst = binary.AppendVarint(dst, int64(length*n.Sign()))
		dst = append(dst, make([]byte, length)...)
		n.FillBytes(dst[len(dst)-length:])
	}
	return dst
}

// Load sets a ledger to what Save has written, and returns what follows that.
func (r Reversible) Load(l *Ledger, src []byte) (rest []byte) {
	next := func() int64 {
		value, size := binary.Varint(src)
		src = src[size:]
		return value
	}
	l.Reset()
	l.count = next()
	if r.powers == 0 {
		return src
	}
	l.scale = int(next())
	for range next() {
		l.scales = append(l.scales, scaleCount{int(next()), next()})
	}
	for _, n := range []*big.Int{&l.sum, &l.squares}[:r.powers] {
		length := next()
		n.SetBytes(src[:max(length, -length)])
		if length < 0 {
			n.Neg(n)
		}
		src = src[max(length, -length):]
	}
	return src
}
