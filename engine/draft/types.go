package draft

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
)

var (
	boolWord    = regexp.MustCompile(`^(?i:true|false|yes|no)$`)
	leadingZero = regexp.MustCompile(`^0\d+$`)
	hasExponent = regexp.MustCompile(`\d[eE][-+]?\d`)
	hasDigit    = regexp.MustCompile(`\d`)
	hasMark     = regexp.MustCompile(`[.,]`)
	hasComma    = regexp.MustCompile(`,`)
	hasCurrency = regexp.MustCompile(`\p{Sc}`)
	// numberLike matches a number in any spelling, with a sign or a unit.
	numberLike = regexp.MustCompile(`^[^\pL\d]*(\p{Lu}{3} ?)?\d[\d.,'’\pZ]*(%|\p{Sc}|\p{Lu}{3}|円)?[-)]?$`)
	// decimalComma and decimalPoint match the numbers that show which mark they have.
	decimalComma = regexp.MustCompile(`^[^\pL\d.,]*(\d+|\d{1,3}([.\pZ]\d{3})+),(\d\d?|\d{4,})[^\pL\d.,]*$|^[^\pL\d.,]*(0|\d{1,3}(\.\d{3})+),\d+[^\pL\d.,]*$`)
	decimalPoint = regexp.MustCompile(`^[^\pL\d.,]*[\d,]*\.(\d\d?|\d{4,})[^\pL\d.,]*$`)
	// missingWord matches what people and programs write for a value that they do not have.
	missingWord = regexp.MustCompile(`^(?i:#?n/?a|n\.a\.|nan|nat|none|nil|null|\\N|\(null\)|\(blank\)|unknown|missing|tbd|[-–—?.]+|#[a-z/0]+[!?])$`)
)

// some reports whether any of a field's values matches.
func (s *source) some(f *field, pattern *regexp.Regexp) bool {
	return slices.ContainsFunc(f.distinct, func(value string) bool { return pattern.MatchString(s.textOf(value)) })
}

// mostly reports whether more than half of a field's distinct values match, of those that do not stand for a missing one.
func (s *source) mostly(f *field, pattern *regexp.Regexp) bool {
	matching, others := 0, 0
	for _, value := range f.distinct[:min(len(f.distinct), 200)] {
		switch text := s.textOf(value); {
		case pattern.MatchString(text):
			matching++
		case !missingWord.MatchString(text):
			others++
		}
	}
	return matching > others
}

// findDecimalMark declares the mark if the sample shows it and a number could be in doubt, so that a later file need not show it.
func (s *source) findDecimalMark() {
	shows := func(mark *regexp.Regexp) bool {
		return slices.ContainsFunc(s.fields, func(f *field) bool {
			return !codeName.MatchString(f.words) && !idName.MatchString(f.words) && s.mostly(f, numberLike) && s.some(f, mark)
		})
	}
	switch comma, point := shows(decimalComma), shows(decimalPoint); {
	case !s.isTable() || comma == point:
	case comma:
		s.settings.DecimalMark = codec.Comma
	case s.separator == ';' || shows(hasComma):
		s.settings.DecimalMark = codec.Point
	}
}

// chooseType gives a field the first of its likely readings that takes all of its values.
func (s *source) chooseType(f *field, tuples int) {
	f.reading, f.read, f.note = reading{kind: column.Text}, nil, ""
	// The rest of a file may lack any value. Only in a table does text take that as it is.
	f.nullable = s.format != codec.Lines && (f.filled < tuples || s.isCut && !s.isTable())
	if !s.isTable() && slices.ContainsFunc(f.distinct, func(value string) bool { return value[0] == '{' || value[0] == '[' }) {
		f.kind = column.JSON
		return
	}
	if dateName.MatchString(f.words) && s.mostly(f, daySerial) {
		f.keepAsText(fmt.Sprintf("%s looks like a spreadsheet's number for a day, so format the column as dates and save the file again", s.textOf(f.distinct[0])))
		return
	}
	var nearest *outcome
	readings := s.likelyReadings(f)
	for i, as := range readings {
		o, settings := s.tryField(f, as)
		if o.taken() == 0 || len(o.refused) > 0 {
			if nearest == nil || len(o.refused) <= len(nearest.refused) && o.taken() > 0 {
				nearest = o
			}
			continue
		}
		if rival, found := s.findRival(f, o, readings[i+1:]); found {
			f.keepAsText(ambiguity(s.textOf(f.distinct[0]), as, rival))
			return
		}
		f.reading, f.read, s.settings = as, o.read, settings
		f.nullable = f.nullable || o.nulls > 0 || s.isCut
		return
	}
	if nearest != nil && len(nearest.refused) > 0 &&
		(nearest.taken() >= len(nearest.refused) || s.mostly(f, numberLike) || s.mostly(f, timeLike) || moneyName.MatchString(f.words) && s.mostly(f, hasDigit)) {
		f.keepAsText(nearest.cause)
	}
}

// likelyReadings lists those that are worth a try, the narrowest first. The decoder alone would not do: it reads 007 as an int,
// 1 as a bool, and 12.00 as an int.
func (s *source) likelyReadings(f *field) []reading {
	isID := idName.MatchString(f.words)
	switch {
	case s.mostly(f, boolWord):
		return []reading{{kind: column.Bool}}
	case !s.some(f, hasDigit), codeName.MatchString(f.words), s.some(f, leadingZero):
		return nil
	case s.mostly(f, timeLike):
		return s.timeReadings(f)
	case isID && (s.some(f, hasMark) || s.some(f, hasExponent) || !s.isTable() && f.distinct[0][0] == '"'):
		return nil
	case isID:
		return []reading{{kind: column.Int}}
	case s.isMoney(f):
		return []reading{{kind: column.Decimal}}
	case s.some(f, hasExponent):
		return []reading{{kind: column.Float}}
	case s.some(f, hasMark):
		return append(s.countReadings(f), reading{kind: column.Decimal})
	default:
		return append(s.countReadings(f), reading{kind: column.Int}, reading{kind: column.Decimal})
	}
}

func (s *source) isMoney(f *field) bool {
	return s.some(f, hasCurrency) || moneyName.MatchString(f.words) && !quantityName.MatchString(f.words) && !timeName.MatchString(f.words)
}

// tryField reads a field's values. If all that are refused stand for missing ones, it tries again with those among the source's nulls.
func (s *source) tryField(f *field, as reading) (*outcome, codec.Settings) {
	const mostNulls = 4
	o := s.try(f.distinct, as, s.settings)
	if o.taken() == 0 || len(o.refused) == 0 || len(o.refused) > mostNulls {
		return o, s.settings
	}
	settings := s.settings
	for _, value := range o.refused {
		text := s.textOf(value)
		if !missingWord.MatchString(text) && strings.TrimSpace(text) != "" {
			return o, s.settings
		}
		if !slices.Contains(settings.Nulls, text) {
			settings.Nulls = append(slices.Clip(settings.Nulls), text)
		}
	}
	return s.try(f.distinct, as, settings), settings
}
