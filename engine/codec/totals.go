package codec

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"unicode"

	"github.com/tine-stream/tine/engine/column"
)

// A row of totals is known by two signs together: its numbers are sums of the rows above, and it does not look like those
// rows. Either alone is common in tuples. The rows below have no say, so a file gives the same tuples however it is cut,
// and while it grows.

const totalsAdvice = "remove it, or if it is a tuple, give the source keep_totals: true"

var (
	errTotalsDiffer = errors.New("ambiguous row: it looks like a row of totals, but has no sum of the valid rows above it; " + totalsAdvice)
	errMayBeTotals  = errors.New("ambiguous row: it may be a row of totals, since it has the sum of the rows above it; " + totalsAdvice)
)

// rowLook is what sets a row apart from a tuple, other than its sums.
type rowLook struct {
	label label
	// labelLeads says that the cells before the label are empty.
	labelLeads bool
	// hasNumbers and hasWords are about the cells other than the label. isDated says that one of them is for a time.
	hasNumbers, hasWords, isDated bool
	// hasNewBlank says that a cell is empty where no tuple's has been. lacksLabel says so of one where a label could be,
	// and lacksRequired of a required field's.
	hasNewBlank, lacksLabel, lacksRequired bool
}

// judgeTotals reports whether the row that has just been split is one of totals, and notes that. If that cannot be told, it says why.
func (c *csvReader) judgeTotals(row csvRow) (isTotals bool, doubt error) {
	if c.settings.KeepsTotals || c.row.count != len(c.header.titles) {
		return false, nil
	}
	look := c.lookAtRow()
	if !look.hasNumbers || look.label == noLabel && (look.isDated || !look.lacksLabel) {
		return false, nil
	}
	match := c.matchSums(c.figures())
	switch look.judge(match) {
	case totalsVerdict:
		c.carry.Runs.restart(match.level)
		c.note(row, fmt.Sprintf("was left out as a row of totals: its %q is the sum of the rows above", match.hits[0].field))
		return true, nil
	case ambiguousVerdict:
		c.carry.Runs.restart(match.level) // If invalid rows are skipped, the next subtotal is of the rows after this one.
		return false, errMayBeTotals
	case tupleVerdict:
	}
	if hasRowsAbove := c.carry.Runs.whole().Rows > 0; look.isOnlyLabel() && (look.hasNewBlank && hasRowsAbove || c.carry.HasGaps) {
		return false, errTotalsDiffer
	}
	if look.isOnlyLabel() || len(match.hits) > 0 && match.rows > 1 && (look.label == wholeLabel || match.misses == 0 && !look.hasWords) {
		c.note(row, "may be a row of totals, but was read as a tuple; if it is one, remove it")
	}
	return false, nil
}

// isOnlyLabel reports whether the row has nothing but a word for totals, and then numbers.
func (l *rowLook) isOnlyLabel() bool { return l.label == wholeLabel && l.labelLeads && !l.hasWords }

func (c *csvReader) lookAtRow() (look rowLook) {
	for position, cell := range c.row.cells {
		field := c.fieldAt(position)
		if len(bytes.TrimSpace(cell)) == 0 && (position == 0 || field != nil) && !slices.Contains(c.carry.Blank, position) {
			look.hasNewBlank = true
			look.lacksLabel = look.lacksLabel || position == 0 || !field.Type.IsNumber()
			look.lacksRequired = look.lacksRequired || field != nil && field.required()
		}
	}
	leads := true
	for position, cell := range c.row.cells {
		if len(bytes.TrimSpace(cell)) == 0 {
			continue
		}
		if look.label == noLabel && (leads || look.hasNewBlank && mayBeLabel(cell) || slices.Contains(c.header.labelColumns, position)) {
			look.label, look.labelLeads = labelOf(cell), leads
			if leads = false; look.label != noLabel {
				continue
			}
		}
		look.add(c.fieldAt(position), cell)
	}
	return look
}

// fieldAt returns the field that takes a column, or nil.
func (c *csvReader) fieldAt(position int) *Field {
	if i := c.header.fields[position]; i != noField {
		return &c.fields[i]
	}
	return nil
}

// add looks at a cell that is not empty, and not the label. The field is nil if none takes the cell.
func (l *rowLook) add(field *Field, cell []byte) {
	switch {
	case field != nil && field.Type.HoldsTimes() && bytes.ContainsAny(cell, allDigits):
		l.hasWords, l.isDated = true, true
	case (field == nil || !field.Type.Is(column.Text)) && isNumeral(cell):
		l.hasNumbers = true
	case field != nil && field.Type.IsNumber(): // a null, or an error of the spreadsheet
	case bytes.ContainsFunc(cell, func(c rune) bool { return unicode.IsLetter(c) || unicode.IsDigit(c) }):
		l.hasWords = true
	}
}

// figures returns the row's numbers for the fields that can be added up.
func (c *csvReader) figures() (figures []figure) {
	for i, position := range c.header.columns {
		if position < 0 || !c.fields[i].Type.IsNumber() {
			continue
		}
		if f, ok := c.figureOf(&c.fields[i], c.row.cells[position]); ok {
			figures = append(figures, f)
		}
	}
	return figures
}

// rememberBlanks notes the empty cells of a row that is a tuple.
func (c *csvReader) rememberBlanks() {
	for position, cell := range c.row.cells {
		if (position == 0 || c.header.fields[position] != noField) && len(bytes.TrimSpace(cell)) == 0 && !slices.Contains(c.carry.Blank, position) {
			c.carry.Blank = append(c.carry.Blank, position)
		}
	}
}

// note tells the sender what became of a row. It quotes no cell, since a receipt is stored where no erasure looks.
func (c *csvReader) note(row csvRow, what string) {
	if len(c.result.Notes) == mostNotes {
		c.untold++
		return
	}
	c.result.Notes = append(c.result.Notes, fmt.Sprintf("line %d %s", c.lineOf(row.start), what))
}
