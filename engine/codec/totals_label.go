package codec

import (
	"bytes"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// TotalsWords are what spreadsheets and reports call a row of totals, in lower case. Each has at least three bytes.
// A phrase starts or ends with one of the single words, which is all that a remote engine looks for.
var TotalsWords = []string{
	"total", "totals", "subtotal", "subtotals", "sub-total", "sub total", "grand total", "sum", "overall",
	"summe", "gesamt", "gesamtsumme", "gesamtergebnis", "gesamtbetrag", "zwischensumme", "insgesamt", "ergebnis",
	"totaux", "sous-total", "total général", "somme", "totale", "totali", "totale complessivo", "totales", "total general", "total geral", "suma", "soma",
	"totaal", "subtotaal", "eindtotaal", "totalt", "summa", "yhteensä", "razem", "celkem", "összesen", "toplam", "genel toplam",
	"итого", "итог", "всего", "общий итог", "разом", "σύνολο", "合計", "合计", "総計", "总计", "總計", "小計", "小计", "集計", "합계", "총계", "소계",
}

// vagueWord labels the totals of a pivot table, and many tuples too.
const vagueWord = "all"

// label says how much of a cell is one of TotalsWords.
type label uint8

const (
	noLabel label = iota
	// vagueLabel has none, but starts with vagueWord.
	vagueLabel
	// openingLabel starts with one, as "Total sales" does, and "Total Wine" too. closingLabel ends with one, as few names do.
	openingLabel
	closingLabel
	wholeLabel
)

// wordsByEnd has TotalsWords by their first byte, and by their last.
var wordsByEnd = func() (words struct{ first, last [256][]string }) {
	for _, word := range TotalsWords {
		first, last := word[0], word[len(word)-1]
		words.first[first], words.last[last] = append(words.first[first], word), append(words.last[last], word)
	}
	return words
}()

func labelOf(cell []byte) label {
	text := strings.ToLower(strings.TrimFunc(string(cell), func(c rune) bool { return !unicode.IsLetter(c) }))
	if text == "" {
		return noLabel
	}
	opening, closing := wordsByEnd.first[text[0]], wordsByEnd.last[text[len(text)-1]]
	if slices.Contains(opening, text) {
		return wholeLabel
	}
	goesOn := func(c rune, _ int) bool { return unicode.In(c, unicode.Latin, unicode.Cyrillic, unicode.Greek) }
	for _, word := range opening {
		if rest, ok := strings.CutPrefix(text, word); ok && !strings.ContainsAny(word, " -") && !goesOn(utf8.DecodeRuneInString(rest)) {
			return openingLabel
		}
	}
	for _, word := range closing {
		if rest, ok := strings.CutSuffix(text, word); ok && !goesOn(utf8.DecodeLastRuneInString(rest)) {
			return closingLabel
		}
	}
	switch {
	case bytes.HasSuffix(cell, []byte("Total")): // as in InvoiceTotal
		return closingLabel
	case text == vagueWord || strings.HasPrefix(text, vagueWord+" "):
		return vagueLabel
	}
	return noLabel
}

// IsTotalsWord reports whether a cell has one of TotalsWords, and no other.
func IsTotalsWord(cell string) bool {
	return mayBeLabel([]byte(cell)) && labelOf([]byte(cell)) == wholeLabel
}

// labelEnds is a hash set of the first three bytes of each label, and of the last three.
var labelEnds = func() (set [1 << 14]bool) {
	for _, word := range TotalsWords {
		_, size := utf8.DecodeRuneInString(word)
		for _, spelling := range []string{word, strings.ToUpper(word), strings.ToUpper(word[:size]) + word[size:], " " + word + " ", word + ":"} {
			set[hashOfThree([]byte(spelling))], set[hashOfThree([]byte(spelling[len(spelling)-3:]))] = true, true
		}
	}
	for _, start := range []string{vagueWord, "** ", "***", "-- ", "---", "== ", "===", "**t", "**g", "**s"} {
		set[hashOfThree([]byte(start))] = true
	}
	return set
}()

// hashOfThree ignores the case of ASCII letters.
func hashOfThree(text []byte) uint32 {
	return (uint32(text[2])<<16 | uint32(text[1])<<8 | uint32(text[0]) | 0x202020) * 0x9E3779B1 >> 18
}

// isLabel reports whether a cell has any kind of label. Many that only start like one, as "some" does, have none.
func isLabel(cell []byte) bool { return mayBeLabel(cell) && labelOf(cell) != noLabel }

// mayBeLabel spares nearly all cells a call of labelOf. Of decorations, it knows only the usual, as in "** Total **".
func mayBeLabel(cell []byte) bool {
	return len(cell) >= 3 && (!isDigit(cell[0]) && labelEnds[hashOfThree(cell)] || !isDigit(cell[len(cell)-1]) && labelEnds[hashOfThree(cell[len(cell)-3:])])
}
