package expr

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

// formatFunctions write and read values by PostgreSQL's patterns, such as 'YYYY-MM-DD' and 'FM9,990.00'.
var formatFunctions = []*overload{
	define("to_char", tTimestamp, tText).gives(tText, writing(timestampToChar)).unless(malformed(1, parseTimePattern)),
	define("to_char", tInterval, tText).gives(tText, writing(intervalToChar)).unless(malformed(1, parseIntervalPattern)),
	define("to_char", tInt, tText).gives(tText, writing(numberToChar)).unless(malformed(1, parseNumberPattern)),
	define("to_char", tFloat, tText).gives(tText, writing(numberToChar)).unless(malformed(1, parseNumberPattern)),
	define("to_char", tDecimal, tText).gives(tText, writing(numberToChar)).unless(malformed(1, parseNumberPattern)),
	define("to_timestamp", tText, tText).gives(tTimestamp, reading((*timeParts).timestamp)).ofKind(instant).unless(malformed(1, parseReadingPattern)),
	define("to_date", tText, tText).gives(tDate, reading((*timeParts).date)).unless(malformed(1, parseReadingPattern)),
}

// unsupportedError is a part of a pattern that PostgreSQL knows, and tine does not.
type unsupportedError struct{ keyword, where string }

func (e *unsupportedError) Error() string {
	return fmt.Sprintf("the pattern %s is not supported %s; if it is meant as plain text, put it in double quotes", e.keyword, e.where)
}

// checkSupported refuses a constant argument that asks for something unsupported. Other faulty constants only fail
// the tuples that reach them, as they would in PostgreSQL.
func (o *overload) checkSupported(args []*Expr) error {
	if unsupported, ok := errors.AsType[*unsupportedError](o.checkConstants(args)); ok {
		return unsupported
	}
	return nil
}

// cutKeyword takes the longest of the keywords off the start of a pattern. It returns "" if none is there.
func cutKeyword(pattern string, keywords []string) (keyword, rest string) {
	for _, candidate := range keywords {
		if len(candidate) > len(keyword) && strings.HasPrefix(pattern, candidate) {
			keyword = candidate
		}
	}
	return keyword, pattern[len(keyword):]
}

// inBothCases returns each of these words as it is written, and in lower case.
func inBothCases(words string) []string { return strings.Fields(words + " " + strings.ToLower(words)) }

// cutLiteral takes plain text off the start of a pattern: one character, or all that is in double quotes.
func cutLiteral(pattern string) (literal, rest string) {
	rest, isQuoted := strings.CutPrefix(pattern, `"`)
	if !isQuoted {
		if strings.HasPrefix(rest, `\"`) {
			rest = rest[1:]
		}
		_, size := utf8.DecodeRuneInString(rest)
		return rest[:size], rest[size:]
	}
	var text []byte
	for ; rest != "" && rest[0] != '"'; rest = rest[1:] {
		if rest[0] == '\\' && len(rest) > 1 {
			rest = rest[1:]
		}
		text = append(text, rest[0])
	}
	return string(text), strings.TrimPrefix(rest, `"`)
}

// appendOrdinal appends st, nd, rd or th for a number with these digits, in the case of keyword, which is TH or th.
func appendOrdinal(dst, digits []byte, keyword string) []byte {
	suffix, last := "th", len(digits)-1
	if isTeen := last > 0 && digits[last-1] == '1'; !isTeen && '1' <= digits[last] && digits[last] <= '3' {
		suffix = [...]string{"st", "nd", "rd"}[digits[last]-'1']
	}
	return append(dst, inCaseOf(keyword, suffix)...)
}

// inCaseOf gives a name the case in which its keyword is written: MONTH, month or, leaving the name as it is, Month.
func inCaseOf(keyword, name string) string {
	switch {
	case keyword[0] >= 'a':
		return strings.ToLower(name)
	case keyword[1] >= 'a':
		return name
	default:
		return strings.ToUpper(name)
	}
}

// powerOfTen returns 10 to a power from 0 to 18.
func powerOfTen(exponent int) int64 {
	power := int64(1)
	for range exponent {
		power *= 10
	}
	return power
}
