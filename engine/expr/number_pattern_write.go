package expr

import (
	"bytes"
	"math"
	"strconv"

	"github.com/tine-stream/tine/engine/column"
)

func numberToChar(dst []byte, c *call, row int) ([]byte, error) {
	format, err := parsed(c, 1, row, parseNumberPattern)
	if err != nil {
		return nil, err
	}
	w := numberWriter{numberFormat: *format}
	switch c.typeOf(0) {
	case tFloat:
		c.scratch = w.spellFloat(c.scratch[:0], c.float(0, row))
	case tInt:
		c.scratch, err = w.spellDecimal(c.scratch[:0], column.NewDec(c.int(0, row), 0))
	default:
		c.scratch, err = w.spellDecimal(c.scratch[:0], c.decimal(0, row))
	}
	if err != nil {
		return nil, err
	}
	w.layOut(c.scratch)
	return w.write(dst), nil
}

// numberWriter writes one number by a pattern. Each 9, 0 and point of the pattern is a place. The first places
// are padding, and each of the others takes one character of digits.
type numberWriter struct {
	numberFormat
	isNegative bool
	// digits is the rounded number without its sign, with # for each digit if it does not fit.
	digits  []byte
	padding int
	// lastShown is the last position in digits that FM keeps, or -1 if nothing is to be dropped.
	lastShown int
	// signIsDue is set until the sign has been written before the first digit.
	signIsDue bool
}

// spellDecimal rounds half away from zero, to exactly the pattern's places.
func (w *numberWriter) spellDecimal(dst []byte, d column.Dec) (_ []byte, err error) {
	if d.Scale() > w.fraction {
		d, err = rescale(d, int64(w.fraction), halfAway)
	}
	dst = d.Append(dst)
	if d.Scale() == 0 && w.fraction > 0 {
		dst = append(dst, '.')
	}
	for range w.fraction - d.Scale() {
		dst = append(dst, '0')
	}
	return dst, err
}

// spellFloat gives up the places of the fraction that lie past the digits which a float is sure to hold.
func (w *numberWriter) spellFloat(dst []byte, f float64) []byte {
	const sureDigits = 15
	whole := len(strconv.AppendFloat(dst, math.Abs(f), 'f', 0, 64))
	w.fraction = max(0, min(w.fraction, sureDigits-whole))
	return strconv.AppendFloat(dst, f, 'f', w.fraction, 64)
}

func (w *numberWriter) layOut(number []byte) {
	w.digits, w.isNegative = bytes.CutPrefix(number, []byte("-"))
	whole, _, _ := bytes.Cut(w.digits, []byte("."))
	w.padding = max(0, w.whole-len(whole))
	if len(whole) > w.whole {
		w.digits = bytes.Repeat([]byte("#"), w.whole+1+w.fraction)
		w.digits[w.whole] = '.'
	}

	w.lastShown = -1
	if w.isUnpadded && w.hasPoint && bytes.IndexByte(w.digits, '.') >= 0 {
		lastZeroPlace := min(len(w.digits)-1, w.zerosEnd-w.padding)
		w.lastShown = max(len(bytes.TrimRight(w.digits, "0"))-1, lastZeroPlace)
	}

	if w.isUnpadded && !w.isNegative && (w.sign == signMinusOnly || w.sign == signBrackets) {
		w.sign = signInPlace // and the pattern has no place for it
	}
	w.signIsDue = w.sign != signInPlace && w.sign != signAfter
}

func (w *numberWriter) write(dst []byte) []byte {
	place, followsDigit := 0, false
	for _, item := range w.items {
		switch item.keyword {
		case "":
			dst = append(dst, item.written...)
		case "9", "0", ".", "D":
			dst = w.appendLeadingSign(dst, place)
			if place-w.padding >= len(w.digits) && (w.lastShown < 0 || item.keyword == "0") {
				// The number has run out, as a float's does after 15 digits. PostgreSQL drops the rest of the pattern.
				return dst
			}
			dst, followsDigit = w.appendPlace(dst, place, item.keyword == "0")
			dst = w.appendTrailingSign(dst, place)
			place++
		case ",", "G":
			dst = w.appendOrPad(dst, ',', followsDigit)
		case "MI":
			dst = w.appendOrPad(dst, '-', w.isNegative)
		case "SG":
			dst = append(dst, w.bySign('+', '-'))
		case "TH":
			if !w.isNegative && !w.hasPoint && isDigit(w.digits[0]) {
				dst = appendOrdinal(dst, w.digits, item.written)
			}
		}
	}
	return dst
}

// appendOrPad appends c if it is wanted, and otherwise a space that FM leaves out.
func (w *numberWriter) appendOrPad(dst []byte, c byte, isWanted bool) []byte {
	switch {
	case isWanted:
		return append(dst, c)
	case w.isUnpadded:
		return dst
	default:
		return append(dst, ' ')
	}
}

func (w *numberWriter) bySign(positive, negative byte) byte {
	if w.isNegative {
		return negative
	}
	return positive
}

// isZeroPadded reports whether a 0 of the pattern stands at this place or before it.
func (w *numberWriter) isZeroPadded(place int) bool { return 0 <= w.firstZero && w.firstZero <= place }

// isBareZero reports whether the place has the 0 of 0.5, which a pattern without zeros before its point leaves out.
func (w *numberWriter) isBareZero(place int) bool {
	return place == w.padding && w.digits[0] == '0' && w.firstZero < 0 && w.fraction > 0
}

// endsAtPoint reports whether FM has dropped the whole fraction. Then even a bare zero is written.
func (w *numberWriter) endsAtPoint() bool { return w.lastShown >= 0 && w.digits[w.lastShown] == '.' }

func (w *numberWriter) appendPlace(dst []byte, place int, isZeroPlace bool) (_ []byte, isDigit bool) {
	switch at := place - w.padding; {
	case at < 0:
		return w.appendOrPad(dst, '0', w.isZeroPadded(place)), w.isZeroPadded(place)
	case w.lastShown >= 0 && at > w.lastShown && !isZeroPlace:
		return dst, false
	case w.isBareZero(place):
		return w.appendOrPad(dst, '0', w.endsAtPoint()), false
	default:
		return append(dst, w.digits[at]), w.digits[at] != '.'
	}
}

func (w *numberWriter) appendLeadingSign(dst []byte, place int) []byte {
	isBlank := place < w.padding && !w.isZeroPadded(place) || w.isBareZero(place) && !w.endsAtPoint()
	if !w.signIsDue || isBlank {
		return dst
	}
	w.signIsDue = false
	switch w.sign {
	case signBefore:
		return append(dst, w.bySign('+', '-'))
	case signBrackets:
		return append(dst, w.bySign(' ', '<'))
	default:
		return append(dst, w.bySign(' ', '-'))
	}
}

func (w *numberWriter) appendTrailingSign(dst []byte, place int) []byte {
	switch last := w.whole + w.fraction - int(boolInt(!w.hasPoint)); {
	case place != last:
		return dst
	case w.sign == signAfter:
		return append(dst, w.bySign('+', '-'))
	case w.sign == signBrackets:
		return append(dst, w.bySign(' ', '>'))
	default:
		return dst
	}
}
