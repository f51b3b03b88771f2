package codec

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/tine-stream/tine/engine/column"
)

// escapedNull is how Postgres, MySQL and Hive export a null.
const escapedNull = `\N`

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

// isNullWord reports whether a cell is a null in every source. As text, NULL could be somebody's name.
func (f *Field) isNullWord(cell []byte) bool {
	if f.Type.Is(column.Text) {
		return string(cell) == escapedNull
	}
	if len(cell) == 0 || isDigit(cell[0]) {
		return false
	}
	cell = bytes.TrimSpace(cell)
	return string(cell) == escapedNull || len(cell) == len("null") && bytes.EqualFold(cell, []byte("null"))
}

// namesAsNull reports whether a cell is one of the source's nulls.
func (s *Settings) namesAsNull(cell []byte) bool {
	return slices.ContainsFunc(s.Nulls, func(null string) bool { return null == string(bytes.Trim(cell, " ")) })
}

// plainStarts has the bytes with which no cell starts that is blank, escapedNull or one of the source's nulls.
func (s *Settings) plainStarts() (starts [256]bool) {
	for c := range starts {
		starts[c] = c > ' ' && c != int(escapedNull[0])
	}
	for _, null := range s.Nulls {
		starts[byteAt([]byte(null), 0)] = false
	}
	return starts
}

// appendNull appends what a cell that stands for null means.
func (f *Field) appendNull(dst *column.Vector, cell []byte) error {
	if f.required() {
		return fmt.Errorf(`is required, but its cell is %s, which stands for null: add "or null" to its type, or give it a default`, quote(cell))
	}
	return f.appendMissing(dst)
}
