package codec

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"sync"

	"github.com/tine-stream/tine/engine/column"
)

// csvReader reads the rows below a header.
type csvReader struct {
	*reader
	header *header
	row    *rowSplitter
	// cleanText means that the whole body is valid text, so that no cell needs checking.
	cleanText bool
	// hasDecimalCommas looks through the body, at most once.
	hasDecimalCommas func() bool
	// knownSyntax is empty until a row is invalid.
	knownSyntax string
}

func (r *reader) readCSV() {
	h := r.lastHeader
	if h == nil || !h.opens(r.body, r.options.Format) {
		h = r.findHeader()
	}
	if h == nil || !r.checkHeader(h) {
		return
	}
	if h.start == 0 && h.text == "" {
		h.text, h.format, r.lastHeader = string(r.body[:h.end]), r.options.Format, h
	}
	_, dirty := checkText(r.body)
	c := &csvReader{reader: r, header: h, row: &r.splitter, cleanText: dirty == nil}
	c.row.separator, c.row.padded, c.row.most = h.separator, h.isPadded(r.body), mostColumns
	defer c.row.release()
	c.hasDecimalCommas = sync.OnceValue(c.findDecimalComma)
	r.csv = c
	for row := range c.row.rows(r.body, h.end) {
		if row.err != nil || !c.isEmpty(row) {
			r.acceptOrReject(c.readRow(row), row.start, row.end, 0)
		}
		if r.refused {
			return
		}
	}
}

// isEmpty reports whether a row is to be skipped. With one column, "" is how writers mark an empty cell.
func (c *csvReader) isEmpty(row csvRow) bool {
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
		if err := c.appendCell(&c.fields[i], c.table.Cols[i], cell); err != nil {
			return tupleError{c.fields[i].Name, err}
		}
	}
	return tupleError{}
}

var errEmptyCell = errors.New("is required, but its cell is empty")

// appendEmpty appends what an empty cell means.
func (f *Field) appendEmpty(dst *column.Vector) error {
	switch {
	case !f.required() || f.Unread:
		return f.appendMissing(dst)
	case f.Type.Is(column.Text):
		dst.AppendText(nil)
		return nil
	default:
		return errEmptyCell
	}
}

func (c *csvReader) appendCell(field *Field, dst *column.Vector, cell []byte) error {
	switch {
	case field.Type.Is(column.Text) && c.cleanText && len(cell) > 0:
		dst.AppendText(cell)
		return nil
	case field.isBlank(cell):
		return field.appendEmpty(dst)
	case field.takesNumber():
		return c.appendNumber(field, dst, cell)
	default:
		return field.appendText(dst, cell, c.options.MaxDepth)
	}
}

// grouped matches what is a number in the thousands to a spreadsheet that writes decimal commas.
var grouped = regexp.MustCompile(`^\s*[-+]?[1-9]\d{0,2}\.\d{3}\s*$`)

func (c *csvReader) appendNumber(field *Field, dst *column.Vector, cell []byte) error {
	point := byte('.')
	if c.row.separator == ';' {
		if bytes.IndexByte(cell, '.') < 0 {
			point = ','
		} else if (field.Type.Is(column.Int) || c.hasDecimalCommas()) && grouped.Match(cell) {
			return fmt.Errorf("%s is ambiguous: where the comma is the decimal mark, a point separates thousands", quote(cell))
		}
	}
	// Looking past the cell's end lets the scanner load whole words.
	coefficient, scale, end, ok := scanNumber(cell[:cap(cell)], 0, point)
	if ok && end == len(cell) && field.appendScanned(dst, coefficient, scale) {
		return nil
	}
	if point == ',' && bytes.Count(cell, []byte(",")) == 1 {
		cell = bytes.Replace(cell, []byte(","), []byte("."), 1)
	}
	return field.appendScalar(dst, cell)
}

// findDecimalComma reports whether any cell that is read as a number has a comma.
func (c *csvReader) findDecimalComma() bool {
	if c.options.hadDecimalCommas {
		return true
	}
	splitter := rowSplitter{separator: c.row.separator, most: len(c.header.titles)}
	for row := range splitter.rows(c.body, c.header.end) {
		if row.err != nil || splitter.count != splitter.most {
			continue
		}
		for i, position := range c.header.columns {
			if position >= 0 && c.fields[i].takesNumber() && bytes.IndexByte(splitter.cells[position], ',') >= 0 {
				return true
			}
		}
	}
	return false
}
