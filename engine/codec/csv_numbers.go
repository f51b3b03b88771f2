package codec

import (
	"bytes"
	"cmp"
	"fmt"

	"github.com/tine-stream/tine/engine/column"
)

// Marks is a set of decimal marks. Its values are stored in a Carry.
type Marks uint8

// The decimal marks.
const (
	Point Marks = 1
	Comma Marks = 2
)

// ParseDecimalMark reads "." or ",".
func ParseDecimalMark(text string) (Marks, error) {
	if len(text) != 1 || markOf(text[0]) == 0 {
		return 0, fmt.Errorf(`a decimal mark is "." or ",", not %s`, quote(text))
	}
	return markOf(text[0]), nil
}

func markOf(c byte) Marks {
	switch c {
	case '.':
		return Point
	case ',':
		return Comma
	}
	return 0
}

func (m Marks) String() string { return [...]string{"", ".", ",", ".,"}[m&(Point|Comma)] }

func (m Marks) other() Marks { return m ^ (Point | Comma) }

func (m Marks) isOne() bool { return m == Point || m == Comma }

// doubts records how the numbers that are in doubt, such as 2.500, have been read. The cell that settles them may come
// later, and looking for it first would slow every file. So a body is read once with what is known at each row, and
// again in the rare case that this turns out wrong.
type doubts struct {
	// relied has the marks by which such numbers were read, and guessed says that some were read by none.
	relied  Marks
	guessed bool
	// isSecondReading means that Carry.Shown is that of the whole body.
	isSecondReading bool
}

func (c *csvReader) needsSecondReading() bool {
	if c.reserveErr != nil || c.refused && c.options.SkipInvalid {
		return false // No number is to blame.
	}
	d, shown := c.doubts, c.carry.Shown
	// A dead letter records the marks, and a retry reads its numbers by them.
	hasStaleLetters := len(c.result.Rejected) > 0 && c.options.SkipInvalid && c.marksAtFirstLetter != shown
	return d.guessed || d.relied != 0 && shown != 0 && d.relied != shown || hasStaleLetters
}

// usualMark is the one that goes with the separator: spreadsheets write semicolons because they write decimal commas.
func (c *csvReader) usualMark() Marks {
	if c.row.separator == ';' {
		return Comma
	}
	return Point
}

func (c *csvReader) appendNumber(field *Field, dst *column.Vector, cell []byte) error {
	point, mark := byte('.'), Point
	if c.mayHaveCommas && bytes.IndexByte(cell, '.') < 0 {
		point, mark = ',', Comma
	}
	// Looking past the cell's end lets the scanner load whole words.
	coefficient, scale, end, ok := scanNumber(cell[:cap(cell)], 0, point)
	if ok && end == len(cell) && (scale == 0 || c.takesAsDecimalMark(mark, field, coefficient, scale)) && field.appendScanned(dst, coefficient, scale) {
		return nil
	}
	if field.isNullWord(cell) {
		return field.appendNull(dst, cell)
	}
	n, ok := parseNumeral(cell)
	if !ok {
		return field.appendScalar(dst, cell)
	}
	plain, err := c.plainNumber(field, &n, cell)
	if err != nil {
		return err
	}
	if n.currency != "" {
		c.checkCurrency(field, n.currency)
	}
	return field.appendScalar(dst, plain)
}

// takesAsDecimalMark is chooseMark for the fast path, which has scanned a number with this mark.
func (c *csvReader) takesAsDecimalMark(mark Marks, field *Field, coefficient int64, scale int) bool {
	if set := c.settings.DecimalMark; set != 0 {
		return mark == set
	}
	if size := max(coefficient, -coefficient); scale != 3 || size < 1_000 || size >= 1_000_000 {
		c.carry.Shown |= mark
		return true
	}
	if c.carry.Shown != mark && (c.carry.Shown != 0 || mark != c.usualMark() || field.Type.Is(column.Int)) {
		return false
	}
	c.doubts.relied |= mark
	return true
}

// plainNumber returns a numeral as JSON would have it, or the cell as it is if it is no number. The text lasts until the next call.
func (c *csvReader) plainNumber(field *Field, n *numeral, cell []byte) ([]byte, error) {
	own, inDoubt := n.mark()
	mark := cmp.Or(own, Point)
	if inDoubt {
		if mark = c.chooseMark(field, n, own); mark == 0 {
			return nil, fmt.Errorf(`%s is ambiguous, since %q may be the decimal mark or separate thousands, and the file's other numbers do not settle it: `+
				`give the source decimal_mark: "." or decimal_mark: ","`, quote(cell), own)
		}
	}
	var ok bool
	c.text, ok = n.appendPlain(c.text[:0], mark)
	switch set := c.settings.DecimalMark; {
	case !ok:
		return cell, nil
	case set != 0 && own != 0 && mark != set:
		return nil, fmt.Errorf("%s is not a number with the source's decimal_mark, %q", quote(cell), set)
	case !inDoubt:
		c.carry.Shown |= own
	}
	return c.text, nil
}

// chooseMark returns the decimal mark of a numeral whose own mark is in doubt, or 0 if nothing settles that.
func (c *csvReader) chooseMark(field *Field, n *numeral, own Marks) (mark Marks) {
	usual, isInt := c.usualMark(), field.Type.Is(column.Int)
	isPointMoney := n.currency == "$" || n.currency == "£" || n.currency == "¥"
	// Money seldom has three decimals, so the separator settles nothing against the currency's own habit.
	fitsCurrency := n.currency == "" || isPointMoney == (usual == Point)
	switch {
	case c.settings.DecimalMark != 0:
		return c.settings.DecimalMark
	case c.carry.Shown.isOne():
		mark = c.carry.Shown
	case own == usual && fitsCurrency && (usual == Point || !isInt):
		mark = usual
	case usual == Point && own == Comma && (isInt || isPointMoney):
		mark = Point // "1,250" is a count, or money of a country that writes decimal points.
	case !c.doubts.isSecondReading:
		c.doubts.guessed = true
		return own.other() // That makes a whole number, which fits any field.
	}
	c.doubts.relied |= mark
	return mark
}

// checkPresumedMark refuses the body if its numbers show that those of an earlier piece were misread.
func (c *csvReader) checkPresumedMark(row csvRow) {
	if c.carry.Shown == c.carry.Presumed.other() {
		c.refuse(Invalid{Source: c.source, Line: c.lineOf(row.start), Cause: fmt.Sprintf(
			"a number here has the decimal mark %q, but those in earlier parts of the file were read with %q: give the source a decimal_mark",
			c.carry.Shown, c.carry.Presumed)})
	}
}

// checkCurrency refuses the body if a column has two currencies. Skipping the rows of one would leave a sum that looks right.
func (c *csvReader) checkCurrency(field *Field, sign string) {
	switch first := c.carry.Currencies[field.Name]; {
	case first == "" && c.carry.Currencies == nil:
		c.carry.Currencies = map[string]string{field.Name: sign}
	case first == "":
		c.carry.Currencies[field.Name] = sign
	case first != sign && !c.refused:
		c.refuse(Invalid{Source: c.source, Line: c.lineOf(c.rowStart), Field: field.Name, Cause: fmt.Sprintf(
			"the column has two currencies, %q and %q, which do not add up: put the currency in a column of its own, or make the field text", first, sign)})
	}
}
