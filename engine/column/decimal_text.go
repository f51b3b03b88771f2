package column

import (
	"bytes"
	"errors"
	"math/big"
	"strconv"
)

// ErrDecimalSyntax is ParseDec's error for text that is not a number.
var ErrDecimalSyntax = errors.New("not a decimal number")

// ParseDec reads an optional sign, digits with an optional point, and an optional exponent.
func ParseDec(text []byte) (Dec, error) {
	mantissa, exponent := text, 0
	if at := bytes.IndexAny(text, "eE"); at >= 0 {
		// An exponent past 32 bits comes back as the nearest that fits, which gives the same result.
		parsed, err := strconv.ParseInt(string(text[at+1:]), 10, 32)
		if errors.Is(err, strconv.ErrSyntax) {
			return Dec{}, ErrDecimalSyntax
		}
		mantissa, exponent = text[:at], int(parsed)
	}
	negative := len(mantissa) > 0 && mantissa[0] == '-'
	if negative || len(mantissa) > 0 && mantissa[0] == '+' {
		mantissa = mantissa[1:]
	}
	d, err := parseMantissa(mantissa, exponent)
	if negative {
		d = d.Neg()
	}
	return d, err
}

func parseMantissa(mantissa []byte, exponent int) (Dec, error) {
	var small int64
	digits, scale, point := 0, -exponent, false
	for _, c := range mantissa {
		switch {
		case '0' <= c && c <= '9':
			small = small*10 + int64(c-'0')
			digits++
			scale += int(boolInt(point))
		case c == '.' && !point:
			point = true
		default:
			return Dec{}, ErrDecimalSyntax
		}
	}
	if digits == 0 {
		return Dec{}, ErrDecimalSyntax
	}
	if digits < len(powersOfTen) && 0 <= scale && scale <= MaxScale {
		return NewDec(small, scale), nil
	}
	// Only the first digit past the limit decides the rounding, and big numbers cost the square of their length.
	all := bytes.TrimLeft(bytes.ReplaceAll(mantissa, []byte("."), nil), "0")
	kept := all[:min(len(all), MaxDigits+1)]
	coefficient, _ := new(big.Int).SetString("0"+string(kept), 10)
	return DecFromBig(coefficient, scale-(len(all)-len(kept)))
}

// AppendDigits appends the coefficient's digits, with no sign.
func (d Dec) AppendDigits(dst []byte) []byte {
	if d.hi < 0 {
		d = d.Neg()
	}
	if d.hi == 0 {
		return strconv.AppendUint(dst, d.lo, 10)
	}
	return append(dst, d.Big(d.Scale()).Text(10)...)
}

// Append appends the number as PostgreSQL prints it: every digit of its scale, and no exponent.
func (d Dec) Append(dst []byte) []byte {
	if d.hi < 0 {
		dst = append(dst, '-')
	}
	var buffer [MaxDigits + 1]byte
	digits := d.AppendDigits(buffer[:0])
	whole := len(digits) - d.Scale()
	switch {
	case d.scale == 0:
		return append(dst, digits...)
	case whole > 0:
		return append(append(append(dst, digits[:whole]...), '.'), digits[whole:]...)
	default:
		return append(append(append(dst, "0."...), bytes.Repeat([]byte("0"), -whole)...), digits...)
	}
}

func (d Dec) String() string { return string(d.Append(nil)) }

// Float64 returns the nearest float.
func (d Dec) Float64() float64 {
	// Both operands are exact as floats, so their quotient is rounded once.
	if small, ok := d.Small(); ok && -1<<53 <= small && small <= 1<<53 && d.Scale() < len(powersOfTen) {
		return float64(small) / float64(powersOfTen[d.scale])
	}
	f, _ := strconv.ParseFloat(d.String(), 64)
	return f
}
