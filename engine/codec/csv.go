package codec

import (
	"bytes"
	"fmt"
	"slices"
	"unicode"

	"github.com/tine-stream/tine/engine/column"
)

// csvReader reads the rows below a header.
type csvReader struct {
	*reader
	// header is the latest one, and firstHeader that which the body starts with.
	header, firstHeader *header
	row                 *rowSplitter
	// carry is what the rows so far have shown.
	carry  Carry
	doubts doubts
	// cleanText means that the whole body is valid text, so that no cell needs checking.
	cleanText bool
	// mayHaveCommas says that decimal commas are likely enough for the fast path to look for them.
	mayHaveCommas bool
	// rowStart is the position of the row being read, and hasNewBlank says that it leaves empty a column that no tuple has.
	rowStart    int
	hasNewBlank bool
	// summed counts the table's rows that are in carry.Runs.
	summed int
	// knownSyntax is empty until a row is invalid. It is that of the decimal marks in syntaxMarks.
	knownSyntax string
	syntaxMarks Marks
	// marksAtFirstLetter had been shown when the first invalid row came.
	marksAtFirstLetter Marks
}

func (r *reader) readCSV() {
	h := r.lastHeader
	if h == nil || !h.opens(r.body, r.options.Format) {
		h = r.findHeader()
	}
	if h == nil || !r.checkHeader(h) {
		return
	}
	if h.start == 0 {
		h.format, r.lastHeader = r.options.Format, h
	}
	defer r.splitter.release()
	c := r.readRows(h, r.options.Carry.Shown, false)
	if c.needsSecondReading() {
		r.truncate(0)
		r.result.Rejected, r.result.Notes, r.refused, r.otherBytes, r.untold = nil, nil, false, 0, 0
		c = r.readRows(h, c.carry.Shown, true)
	}
	if r.options.IsPiece {
		c.addToRuns()
		r.result.Carry = c.carry
		if c.carry.Shown == 0 {
			r.result.Carry.Presumed |= c.doubts.relied
		}
	}
}

// readRows reads the body below its first header, with these decimal marks known from the start.
func (r *reader) readRows(h *header, shown Marks, isSecondReading bool) *csvReader {
	_, dirty := checkText(r.body)
	c := &r.rows
	*c = csvReader{reader: r, firstHeader: h, row: &r.splitter, carry: r.options.Carry.clone(), cleanText: dirty == nil}
	c.carry.Shown, c.doubts.isSecondReading = shown, isSecondReading
	c.row.separator, c.row.most = h.separator, mostColumns
	c.mayHaveCommas = h.separator == ';' || r.settings.DecimalMark == Comma
	r.csv = c
	c.setHeader(h)
	if c.carry.Header != nil && !c.resumeHeader() {
		return c
	}
	mayHaveBareQuotes := h.separator == '\t' && bytes.IndexByte(r.body, '"') >= 0
	for row := range c.row.rows(r.body, h.end) {
		if mayHaveBareQuotes {
			c.takeTabbedRow(row)
		} else {
			c.takeRow(row)
		}
		if r.refused {
			break
		}
	}
	return c
}

// takeRow makes a tuple, valid or not, of the row that has just been split, unless it is none.
func (c *csvReader) takeRow(row csvRow) {
	if row.err == nil && c.isEmpty(row) {
		return
	}
	c.rowStart, c.hasNewBlank = row.start, false
	f := c.readRow(row)
	if c.carry.Presumed != 0 {
		c.checkPresumedMark(row)
	}
	switch {
	case c.refused:
	case f.cause == nil && !c.standsOut():
		c.accept()
	default:
		c.takeUnusualRow(row, f)
	}
}

// standsOut is a quick test that every valid row passes if it is a header or a row of totals, and few others do.
func (c *csvReader) standsOut() bool {
	first := c.row.cells[0]
	if len(first) == 0 {
		c.noteBlank(0)
	} else if c.header.initials[first[0]] && c.mayStartHeader(first) || isLabel(first) {
		return true
	}
	for _, position := range c.header.labelColumns {
		if isLabel(c.row.cells[position]) {
			return true
		}
	}
	return c.hasNewBlank
}

// mayStartHeader reports whether a row's first cell could be a title.
func (c *csvReader) mayStartHeader(cell []byte) bool {
	isTitle := func(title string) bool { return title == string(cell) }
	return cell[0] == ByteOrderMark[0] || slices.ContainsFunc(c.header.titles, isTitle) || c.namesField(cell)
}

func (c *csvReader) noteBlank(position int) {
	c.hasNewBlank = c.hasNewBlank || !slices.Contains(c.carry.Blank, position)
}

func (c *csvReader) takeUnusualRow(row csvRow, f tupleError) {
	if row.err == nil {
		if c.takeAsHeader(row) {
			c.truncate(c.table.Len)
			return
		}
		isTotals, doubt := c.judgeTotals(row)
		if isTotals {
			c.truncate(c.table.Len)
			return
		}
		if f.cause == nil {
			f.cause = doubt
		}
	}
	if f.cause == nil {
		c.rememberBlanks()
	} else {
		c.carry.HasGaps = true
	}
	if len(c.result.Rejected) == 0 {
		c.marksAtFirstLetter = c.carry.Shown
	}
	c.acceptOrReject(f, row.start, row.end, 0)
}

// isEmpty reports whether a row is to be skipped. With one column, "" is how writers mark an empty cell.
func (c *csvReader) isEmpty(row csvRow) bool {
	if first := c.body[row.start]; '0' <= first && first <= 'z' && first != ';' {
		return false
	}
	return c.row.isEmpty() && (len(c.header.titles) > 1 || c.body[row.start] != '"')
}

func (c *csvReader) readRow(row csvRow) tupleError {
	if row.err != nil {
		return tupleError{cause: row.err}
	}
	if err := c.checkTupleSize(row.end - row.start); err != nil {
		return tupleError{cause: err}
	}
	if want := len(c.header.titles); c.row.count != want {
		return tupleError{cause: fmt.Errorf("malformed row: split at %q it has %d cells, but the header has %d", c.row.separator, c.row.count, want)}
	}
	for i, position := range c.header.columns {
		var cell []byte
		if position >= 0 {
			cell = c.row.cells[position]
		}
		var err error
		switch field, dst, isPlain := &c.fields[i], c.table.Cols[i], len(cell) > 0 && c.plainStarts[cell[0]]; {
		case isPlain && field.Type.Is(column.Text) && c.cleanText:
			dst.AppendText(cell)
		case isPlain && field.takesNumber():
			err = c.appendNumber(field, dst, cell)
		default:
			err = c.appendCell(field, dst, position)
		}
		if err != nil {
			return tupleError{c.fields[i].Name, withNullsAdvice(err, &c.fields[i], cell)}
		}
	}
	return tupleError{}
}

// appendCell takes any cell, where readRow itself takes only plain text and numbers.
func (c *csvReader) appendCell(field *Field, dst *column.Vector, position int) error {
	if position < 0 {
		return field.appendEmpty(dst)
	}
	switch cell := c.row.cells[position]; {
	case c.settings.namesAsNull(cell), field.isNullWord(cell):
		return field.appendNull(dst, cell)
	case field.isBlank(cell):
		c.noteBlank(position)
		return field.appendEmpty(dst)
	case field.takesNumber():
		return c.appendNumber(field, dst, cell)
	default:
		return field.appendText(dst, cell, c.options.MaxDepth)
	}
}

// withNullsAdvice names the setting for a cell such as N/A, which has no digit and so is hardly a mistyped value.
func withNullsAdvice(err error, field *Field, cell []byte) error {
	if len(cell) == 0 || field.required() || field.Type.Is(column.Text) || bytes.ContainsFunc(cell, unicode.IsDigit) {
		return err
	}
	return fmt.Errorf("%w; if it stands for null, list it in the source's nulls", err)
}
