package store

import (
	"encoding/binary"
	"fmt"

	"github.com/tine-stream/tine/engine/column"
)

// A binary numeric is four 16-bit words (the count of groups, the power of 10,000 of the first, the sign, the
// scale) and then its digits in groups of four, which are aligned at the point.
const (
	numericHeader   = 8
	numericNegative = 0x4000
	groupDigits     = 4
)

func appendNumeric(dst []byte, d column.Dec) []byte {
	var buffer [column.MaxDigits + 2*groupDigits]byte
	fractionGroups := (d.Scale() + groupDigits - 1) / groupDigits
	digits := append(d.AppendDigits(buffer[:0]), "000"[:fractionGroups*groupDigits-d.Scale()]...)
	groups := (len(digits) + groupDigits - 1) / groupDigits
	sign := 0
	if d.Sign() < 0 {
		sign = numericNegative
	}
	for _, word := range [...]int{groups, groups - fractionGroups - 1, sign, d.Scale()} {
		dst = binary.BigEndian.AppendUint16(dst, uint16(word))
	}
	var group uint16
	for i, digit := range digits {
		group = group*10 + uint16(digit-'0')
		if (len(digits)-1-i)%groupDigits == 0 {
			dst, group = binary.BigEndian.AppendUint16(dst, group), 0
		}
	}
	return dst
}

func parseNumeric(data []byte) (column.Dec, error) {
	word := func(i int) int { return int(binary.BigEndian.Uint16(data[2*i:])) }
	groups, weight, sign, scale := word(0), int(int16(word(1))), word(2), word(3)
	if sign != 0 && sign != numericNegative {
		return column.Dec{}, fmt.Errorf("%w: a decimal is not a finite number", ErrCorrupt)
	}
	var buffer [column.MaxDigits + 3*groupDigits]byte
	text := buffer[:0]
	if sign == numericNegative {
		text = append(text, '-')
	}
	point := 0
	for power := max(weight, 0); -power*groupDigits < scale+groupDigits; power-- {
		group := 0
		if i := weight - power; 0 <= i && i < groups {
			group = word(numericHeader/2 + i)
		}
		text = append(text, byte('0'+group/1000), byte('0'+group/100%10), byte('0'+group/10%10), byte('0'+group%10))
		if power == 0 {
			text = append(text, '.')
			point = len(text)
		}
	}
	d, err := column.ParseDec(text[:point+scale])
	if err != nil {
		return d, fmt.Errorf("%w: %w", ErrCorrupt, err)
	}
	return d, nil
}
