package agg

import (
	"encoding/binary"
	"math/big"

	"github.com/tine-stream/tine/engine/column"
)

// wide is coefficient / 10^scale, with any number of digits.
type wide struct {
	coefficient *big.Int
	scale       int
}

func widen(d column.Dec) wide { return wide{d.Big(d.Scale()), d.Scale()} }

// widenFloat is exact: a float is n / 2^k, which is n * 5^k / 10^k.
func widenFloat(f float64) wide {
	fraction := new(big.Rat).SetFloat64(f)
	k := fraction.Denom().BitLen() - 1
	coefficient := new(big.Int).Mul(fraction.Num(), column.Pow10(k))
	return wide{coefficient.Rsh(coefficient, uint(k)), k}
}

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

// floatOver returns the float nearest to a / n, or an infinity if that is out of range.
func (a wide) floatOver(n int64) float64 {
	f, _ := new(big.Rat).SetFrac(a.coefficient, new(big.Int).Mul(column.Pow10(a.scale), big.NewInt(n))).Float64()
	return f
}

// setWide stores a number in a row of a bytes column, as a scale of four bytes, a sign byte, and the coefficient's
// magnitude. This is a stored format.
func setWide(col *column.Vector, row int, x wide) {
	encoded := append(binary.BigEndian.AppendUint32(nil, uint32(x.scale)), byte(x.coefficient.Sign()+1))
	setNotNull(col, row)
	col.SetText(row, append(encoded, x.coefficient.Bytes()...))
}

// wideAt reads what setWide has stored.
func wideAt(col *column.Vector, row int) wide {
	encoded := col.Text(row)
	coefficient := new(big.Int).SetBytes(encoded[5:])
	return wide{coefficient.Mul(coefficient, big.NewInt(int64(encoded[4])-1)), int(binary.BigEndian.Uint32(encoded))}
}

// holdsNoWide reports whether col is a column for wide numbers in which all rows are null. It reads none of them, so
// ordinary totals pay nothing for that column. It may say false for a while after the last wide number has gone.
func holdsNoWide(col *column.Vector) bool { return col.Type.Is(column.Bytes) && len(col.Data) == 0 }

func setNotNull(col *column.Vector, row int) {
	if col.IsNull(row) {
		col.Nulls[row] = false
	}
}
