package codec

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/currency"
)

// numeral is a number as a spreadsheet shows it, such as "($1,250.50)" or "1 250,50 €".
type numeral struct {
	negative bool
	currency string
	// digits has the marks between them too. The exponent starts with its e.
	digits, exponent []byte
}

const (
	minusSigns = "-\u2212\u2013"
	// groupSigns separate thousands, and are never a decimal mark.
	groupSigns = " \u00a0\u202f\u2009'\u2019"
	allDigits  = "0123456789"
)

// parseNumeral takes the sign and the currency off a cell. It does not check what lies between the digits.
func parseNumeral(cell []byte) (n numeral, ok bool) {
	start, end := bytes.IndexAny(cell, allDigits), bytes.LastIndexAny(cell, allDigits)+1
	if start < 0 {
		// The accounting format shows zero as a dash beside the currency's sign.
		ok = n.takeSigns(cell, nil) && n.negative && n.currency != ""
		return numeral{currency: n.currency, digits: []byte("0")}, ok
	}
	if markOf(byteAt(cell, start-1)) != 0 {
		// The point of "Rs.500" ends an abbreviation.
		if before, _ := utf8.DecodeLastRune(cell[:start-1]); !unicode.IsLetter(before) {
			start--
		}
	}
	after := cell[end:]
	if markOf(byteAt(after, 0)) != 0 {
		after = bytes.TrimLeft(after[1:], minusSigns) // "12,-" is twelve and no cents.
	}
	n.digits = cell[start:end]
	if at := bytes.IndexAny(n.digits, "eE"); at >= 0 {
		n.digits, n.exponent = n.digits[:at], n.digits[at:]
	}
	return n, n.takeSigns(cell[:start], after)
}

// takeSigns reads the text on both sides of the digits, which may have one sign or pair of brackets, and one currency.
func (n *numeral) takeSigns(before, after []byte) bool {
	signs := 0
	if bytes.Count(before, []byte("(")) == 1 && bytes.Count(after, []byte(")")) == 1 {
		before, after = bytes.ReplaceAll(before, []byte("("), nil), bytes.ReplaceAll(after, []byte(")"), nil)
		n.negative, signs = true, 1
	}
	for side, text := range [][]byte{before, after} {
		word := bytes.TrimFunc(text, func(c rune) bool {
			if isMinus := strings.ContainsRune(minusSigns, c); isMinus || c == '+' && side == 0 {
				n.negative, signs = isMinus, signs+1
				return true
			}
			return unicode.IsSpace(c)
		})
		if len(word) == 0 {
			continue
		}
		if n.currency != "" {
			return false
		}
		n.currency = strings.TrimSuffix(string(word), ".")
		if !isCurrency(n.currency) {
			return false
		}
	}
	return signs <= 1
}

// currencyWords are the usual abbreviations that have no sign of their own. Those that could be a factor, such as K, are left out.
var currencyWords = []string{"kr", "Kr", "zł", "Kč", "Ft", "lei", "лв", "руб", "грн", "Fr", "Rs", "Rp", "RM", "TL", "円", "元", "원"}

// isCurrency takes a sign such as € or US$, a code of ISO 4217, or one of currencyWords.
func isCurrency(word string) bool {
	sign := strings.TrimLeft(word, "ABCDEFGHIJKLMNOPQRSTUVWXYZ")
	if c, size := utf8.DecodeRuneInString(sign); size == len(sign) && unicode.Is(unicode.Sc, c) {
		// M€ and K$ are millions and thousands, and ¢ is hundredths.
		country := strings.TrimSuffix(word, sign)
		return len(country) <= 3 && country != "K" && country != "M" && country != "B" && c != '¢'
	}
	if slices.Contains(currencyWords, word) {
		return true
	}
	_, err := currency.ParseISO(word)
	return err == nil && sign == ""
}

// mark returns the decimal mark that the numeral shows, or 0 if it has no point or comma. If that could as well separate
// thousands, as in 2.500, it is in doubt.
func (n *numeral) mark() (mark Marks, inDoubt bool) {
	at := bytes.LastIndexAny(n.digits, ".,")
	if at < 0 {
		return 0, false
	}
	whole, fraction := n.digits[:at], n.digits[at+1:]
	if mark = markOf(n.digits[at]); bytes.IndexByte(whole, n.digits[at]) >= 0 {
		return mark.other(), false
	}
	return mark, n.exponent == nil && isFirstGroup(whole) && len(fraction) == 3
}

func isFirstGroup(text []byte) bool {
	_, rest := cutDigits(text)
	return len(rest) == 0 && 1 <= len(text) && len(text) <= 3 && text[0] != '0'
}

// appendPlain appends the numeral as JSON would have it, if it is well formed with this decimal mark.
func (n *numeral) appendPlain(dst []byte, mark Marks) (_ []byte, ok bool) {
	if n.negative {
		dst = append(dst, '-')
	}
	whole, fraction, hasFraction := bytes.Cut(n.digits, []byte(mark.String()))
	group, rest := cutDigits(whole)
	if len(rest) > 0 && !isFirstGroup(group) {
		return dst, false
	}
	dst = append(dst, group...)
	for separator, size := utf8.DecodeRune(rest); len(rest) > 0; dst = append(dst, group...) {
		if !bytes.HasPrefix(rest, []byte(string(separator))) || !strings.ContainsRune(groupSigns+".,", separator) {
			return dst, false
		}
		group, rest = cutDigits(rest[size:])
		// In India all groups but the last have two digits.
		if isIndian := len(group) == 2 && len(rest) > 0 && separator == ','; len(group) != 3 && !isIndian {
			return dst, false
		}
	}
	if hasFraction {
		dst = append(append(dst, '.'), fraction...)
	}
	dst = append(dst, n.exponent...)
	_, ok = splitNumber(dst)
	return dst, ok
}

// isNumeral reports whether a text is a number with either decimal mark.
func isNumeral(text []byte) bool {
	n, ok := parseNumeral(text)
	if mark, _ := n.mark(); ok {
		_, ok = n.appendPlain(nil, cmp.Or(mark, Point))
	}
	return ok
}
