package expr

import (
	"slices"
	"strings"
)

// timeItem is a keyword of a pattern for times with its modifiers, or else one character of plain text.
type timeItem struct {
	// keyword is in upper case, and written is as the pattern has it. For plain text, keyword is empty.
	keyword, written string
	// isUnpadded is set by the prefix FM.
	isUnpadded bool
	// ordinal is the suffix TH or th, or empty.
	ordinal string
	// isQuoted is set for plain text that stood in double quotes.
	isQuoted bool
}

var (
	timeKeywords = append(inBothCases(`Y,YYY YYYY YYY YY Y IYYY IYY IY I CC AD BC A.D. B.C. Q MM MONTH MON RM WW IW W
		DDD IDDD DD D ID DAY DY J HH24 HH12 HH AM PM A.M. P.M. MI SS SSSS SSSSS MS US FF1 FF2 FF3 FF4 FF5 FF6 TZ TZH TZM OF FX`),
		"Month", "Mon", "Day", "Dy")
	timePrefixes = inBothCases("FM TM")
	timeSuffixes = []string{"TH", "th", "SP"}
)

func parseTimePattern(text []byte) ([]timeItem, error) {
	var items []timeItem
	for rest := string(text); rest != ""; {
		var prefix string
		var item timeItem
		prefix, rest = cutKeyword(rest, timePrefixes)
		item.written, rest = cutKeyword(rest, timeKeywords)
		if item.written == "" {
			var literal string
			isQuoted := strings.HasPrefix(rest, `"`)
			literal, rest = cutLiteral(rest)
			for _, character := range literal {
				items = append(items, timeItem{written: string(character), isQuoted: isQuoted})
			}
			continue
		}
		item.keyword, item.isUnpadded = strings.ToUpper(item.written), strings.EqualFold(prefix, "FM")
		item.ordinal, rest = cutKeyword(rest, timeSuffixes)
		switch {
		case strings.EqualFold(prefix, "TM"):
			return nil, &unsupportedError{prefix, "for times"}
		case item.ordinal == "SP":
			return nil, &unsupportedError{item.ordinal, "for times"}
		}
		items = append(items, item)
	}
	return items, nil
}

// parseTimePatternOf is parseTimePattern for a use that supports only some of the keywords.
func parseTimePatternOf(text []byte, supported []string, where string) ([]timeItem, error) {
	items, err := parseTimePattern(text)
	for _, item := range items {
		if item.keyword != "" && !slices.Contains(supported, item.keyword) {
			return nil, &unsupportedError{item.written, where}
		}
	}
	return items, err
}

// fractionDigits returns how many digits of a second's fraction the item stands for, which is 0 for most.
func (item timeItem) fractionDigits() int {
	switch {
	case item.keyword == "MS":
		return 3
	case item.keyword == "US":
		return 6
	case strings.HasPrefix(item.keyword, "FF"):
		return int(item.keyword[2] - '0')
	default:
		return 0
	}
}
