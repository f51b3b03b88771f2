package codec

import (
	"bytes"
	"errors"
)

// There are two kinds of TSV. Spreadsheets quote a cell as in CSV, while databases and scripts quote nothing, so that a value
// may start with a quote of its own. Read as CSV, such a value would swallow the rows up to the next quote.

var errQuoteOrRows = errors.New(`ambiguous rows: a value starts with ", so this line and the next may be one row with a quoted cell, or a row each; ` +
	`quote the value as """like this", or send the rows as CSV or JSON`)

// takeTabbedRow is takeRow for a row that has been split as if its quotes were those of CSV. It never reads past the row,
// so a file is cut in the same places whichever kind it is.
func (c *csvReader) takeTabbedRow(row csvRow) {
	text, want := c.body[row.start:row.end], len(c.header.titles)
	fits := func(line []byte) bool { return bytes.Count(line, []byte("\t"))+1 == want }
	first, last := text[:lineEnd(text, 0)], text[bytes.LastIndexAny(text, "\r\n")+1:]
	fitsAsQuoted, plainRows := row.err == nil && c.row.count == want, 0
	if want > 1 && len(first) < len(text) {
		plainRows = countRows(text, fits)
	}
	switch {
	case plainRows >= surelyRows:
		c.takeLines(row)
	case fitsAsQuoted && len(first) < len(text) && fits(first) && fits(last) && (!c.row.showsQuoting() || plainRows > 2):
		row.err = errQuoteOrRows
		c.takeRow(row)
	case fitsAsQuoted || !fits(first):
		c.takeRow(row)
	default:
		c.takeLines(row)
	}
}

// surelyRows is so many lines that those of a quoted cell would not all have as many tabs as the header.
const surelyRows = 10

// countRows counts the lines of a text if each fits the header, and otherwise returns 0.
func countRows(text []byte, fits func(line []byte) bool) (rows int) {
	for line := range bytes.FieldsFuncSeq(text, func(c rune) bool { return c == '\r' || c == '\n' }) {
		if !fits(line) {
			return 0
		}
		rows++
	}
	return rows
}

// takeLines takes each line of what was split as one row as a row of its own.
func (c *csvReader) takeLines(row csvRow) {
	for start := row.start; start < row.end && !c.refused; {
		end := lineEnd(c.body, start)
		if end > start {
			c.row.splitAtEverySeparator(c.body[start:end])
			c.takeRow(csvRow{start: start, end: end})
		}
		start = end + 1
	}
}

// showsQuoting reports whether the row has more than two stray quotes could explain: a doubled quote within a quoted cell,
// or a second cell that needs its quotes.
func (s *rowSplitter) showsQuoting() bool {
	spanning := 0
	for _, cell := range s.cells {
		if bytes.ContainsAny(cell, "\t\r\n") {
			spanning++
		}
	}
	return spanning > 1 || len(s.unescaped) > 0
}

// splitAtEverySeparator takes a cell as quoted only if its quotes close within it, at its end.
func (s *rowSplitter) splitAtEverySeparator(line []byte) {
	s.cells, s.unescaped, s.count = s.cells[:0], s.unescaped[:0], 0
	for cell := range bytes.SplitSeq(line, []byte{s.separator}) {
		if byteAt(cell, 0) == '"' {
			if content, _, err := s.quotedCell(cell, 1); err == nil {
				cell = content
			}
		}
		s.count++
		if s.count <= s.most {
			s.cells = append(s.cells, cell)
		}
	}
}

// hasBareQuote reports whether the quote that a text's first line leaves open is part of a value, since a whole line of as
// many cells follows. The rest of a growing file would otherwise wait for a closing quote that never comes.
func hasBareQuote(text []byte, separator byte) bool {
	end := lineEnd(text, 0)
	rest := bytes.TrimLeft(text[end:], "\r\n")
	tabs, next := bytes.Count(text[:end], []byte("\t")), lineEnd(rest, 0)
	return separator == '\t' && tabs > 0 && next < len(rest) && bytes.Count(rest[:next], []byte("\t")) == tabs
}
