package expr

import (
	"errors"
	"slices"
	"strings"
)

// numberFormat is a pattern of to_char for numbers.
type numberFormat struct {
	items []numberItem
	// whole and fraction count the places for digits before and after the point.
	whole, fraction int
	hasPoint        bool
	// firstZero is the first place before the point that is written 0, or -1. zerosEnd is one past the last of all.
	firstZero, zerosEnd int
	// isUnpadded is set by FM.
	isUnpadded bool
	sign       signStyle
}

// numberItem is a keyword, or else plain text.
type numberItem struct {
	// keyword is in upper case, and written is as the pattern has it. For plain text, keyword is empty.
	keyword, written string
}

// signStyle says how a number shows its sign.
type signStyle uint8

const (
	signMinusOnly signStyle = iota // a minus or a space before the first digit
	signBefore                     // S: a minus or a plus before the first digit
	signAfter                      // S: the same after the last digit
	signInPlace                    // MI or SG: where the pattern has it
	signBrackets                   // PR: angle brackets around a negative number
)

var (
	numberKeywords = inBothCases("9 0 . , D G FM S MI SG PR TH PL B C L V RN SP EEEE")

	errTwoPoints     = errors.New("a pattern can have only one decimal point")
	errNoDigits      = errors.New("TH needs a 9 or a 0 in the pattern")
	errTwoSigns      = errors.New("a pattern can have only one of S, MI, SG and PR")
	errDigitsAfterPR = errors.New("PR must come after the digits of a pattern")
)

func parseNumberPattern(text []byte) (*numberFormat, error) {
	f := &numberFormat{firstZero: -1}
	for rest := string(text); rest != ""; {
		var item numberItem
		item.written, rest = cutKeyword(rest, numberKeywords)
		item.keyword = strings.ToUpper(item.written)
		if item.keyword == "" {
			item.written, rest = cutLiteral(rest)
		}
		if err := f.add(item); err != nil {
			return nil, err
		}
	}
	if f.whole == 0 && !f.hasPoint && slices.ContainsFunc(f.items, func(item numberItem) bool { return item.keyword == "TH" }) {
		return nil, errNoDigits
	}
	return f, nil
}

func (f *numberFormat) add(item numberItem) error {
	switch item.keyword {
	case "9", "0":
		if f.sign == signBrackets {
			return errDigitsAfterPR
		}
		f.addDigit(item.keyword == "0")
	case ".", "D":
		if f.hasPoint {
			return errTwoPoints
		}
		f.hasPoint = true
	case "FM":
		f.isUnpadded = true
	case "S", "MI", "SG", "PR":
		style := map[string]signStyle{"S": signAfter, "MI": signInPlace, "SG": signInPlace, "PR": signBrackets}[item.keyword]
		if f.sign != signMinusOnly && (f.sign != style || item.keyword == "S") {
			return errTwoSigns
		}
		f.sign = style
	case "PL", "B", "C", "L", "V", "RN", "SP", "EEEE":
		return &unsupportedError{item.written, "for numbers"}
	}
	f.items = append(f.items, item)
	return nil
}

func (f *numberFormat) addDigit(isZero bool) {
	if f.hasPoint {
		f.fraction++
	} else {
		if isZero && f.firstZero < 0 {
			f.firstZero = f.whole
		}
		// S leads only if a digit before the point comes after it.
		if f.sign == signAfter {
			f.sign = signBefore
		}
		f.whole++
	}
	if isZero {
		f.zerosEnd = f.whole + f.fraction
	}
}
