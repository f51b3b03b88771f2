package spark

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/jobs/source/spark/sparksql"
)

// The decoder knows a later header, or a row of totals, by the rows above it. Spark reads lines in no order, so it sends back
// every line that could be one, and the load is refused if the decoder finds a tuple in it.

const (
	// unspelled is what a title may have or lack, and still be the same to the decoder.
	unspelled = `[\s_."\x{FEFF}-]`
	// wordLetter is of a script that writes spaces between words. In the others, a word for totals has two characters.
	wordLetter = `[\p{IsLatin}\p{IsCyrillic}\p{IsGreek}]`
	firstWord  = `\A\P{L}*+(` + wordLetter + `++|..)`
	lastWord   = `((?<!` + wordLetter + `)` + wordLetter + `++|\p{L}\p{L})\P{L}*+\z`
)

var unspelledInGo = regexp.MustCompile(unspelled)

// takenCell is the column of a field, with the SQL for its text without quotes.
type takenCell struct {
	field codec.Field
	text  string
}

func textList(texts []string) string {
	literals := make([]string, len(texts))
	for i, text := range texts {
		literals[i] = sparksql.Text(text)
	}
	return "(" + strings.Join(literals, ", ") + ")"
}

// withoutNulls makes null of the cells that stand for it.
func (r *reading) withoutNulls(field codec.Field, text string) string {
	isNull := fmt.Sprintf("%s = %s", text, sparksql.Text(`\N`))
	if !field.Type.Is(column.Text) {
		isNull = fmt.Sprintf("(trim(%s) = %s OR lower(trim(%[1]s)) = 'null')", text, sparksql.Text(`\N`))
	}
	if nulls := r.source.Settings.Nulls; len(nulls) > 0 {
		isNull += fmt.Sprintf(" OR trim(%s) IN %s", text, textList(nulls))
	}
	return fmt.Sprintf("IF(%s, NULL, %s)", isNull, text)
}

// excludeHeaders is needed only if every field is text. Otherwise a header is an invalid line.
func (r *reading) excludeHeaders(titles []string, taken []takenCell) {
	if slices.ContainsFunc(taken, func(c takenCell) bool { return !c.field.Type.Is(column.Text) }) {
		return
	}
	names := slices.Concat(titles, codec.Schema(r.source.Fields).Names())
	for i, name := range names {
		names[i] = unspelledInGo.ReplaceAllString(strings.ToLower(name), "")
	}
	r.validIf = append(r.validIf, fmt.Sprintf("cardinality(filter(split(regexp_replace(lower(line), %s, ''), ','), x -> x != '' AND x IN %s)) < %d",
		sparksql.Text(unspelled), textList(names), min(2, len(titles))))
}

// excludeTotals passes a row that has a time and no empty cell without a closer look.
func (r *reading) excludeTotals(taken []takenCell) {
	const lacksFirst = `trim(replace(substring_index(line, ',', 1), '"')) = ''`
	var filled, unlabelled []string
	labels := []string{fmt.Sprintf(`regexp_extract(line, %s)`, sparksql.Text(`\A(?:[ ,]|""(?=,))*+("[^"]*|[^,]*)`))}
	hasTime, hasNumber := false, false
	for _, c := range taken {
		filled, hasTime = append(filled, "trim("+c.text+") != ''"), hasTime || c.field.Type.HoldsTimes()
		if c.field.Type.IsNumber() {
			hasNumber = true
		} else {
			unlabelled = append(unlabelled, fmt.Sprintf("NOT rlike(%s, %s)", c.text, sparksql.Text(`[\p{L}\d]`)))
		}
		if c.field.Type.Is(column.Text) && len(labels) == 1 {
			labels = append(labels, c.text)
		}
	}
	var signs []string
	for _, label := range labels {
		for _, word := range []string{firstWord, lastWord} {
			signs = append(signs, fmt.Sprintf("regexp_extract(lower(%s), %s) IN %s", label, sparksql.Text(word), textList(codec.TotalsWords)))
		}
	}
	if len(unlabelled) == 0 {
		unlabelled = []string{lacksFirst}
	}
	if hasNumber {
		// Without a label, totals have no word in any column, and at least two rows above them.
		unlabelled = append(unlabelled, "NOT rlike(line, "+sparksql.Text(`(?i)\b(?!null)\p{L}{4}`)+")", "coalesce(number > 3, true)")
		signs = append(signs, strings.Join(unlabelled, " AND "))
	}
	isTuple := "NOT (rlike(line, '[0-9]') AND (" + strings.Join(signs, " OR ") + "))"
	if hasTime {
		isTuple = fmt.Sprintf("(%s AND NOT %s OR %s)", strings.Join(filled, " AND "), lacksFirst, isTuple)
	}
	r.validIf = append(r.validIf, isTuple)
}
