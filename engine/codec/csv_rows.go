package codec

import (
	"bytes"
	"errors"
	"iter"
	"slices"
)

var (
	errOpenQuote  = errors.New("malformed row: a quoted cell is never closed")
	errAfterQuote = errors.New(`malformed row: text follows a quoted cell's closing quote; a quote inside such a cell is written ""`)
)

// rowSplitter cuts CSV rows into cells. Unlike encoding/csv it copies nothing for a plain row, keeps a quoted CRLF,
// and can start again at any line.
type rowSplitter struct {
	separator byte
	// padded means that a space after a separator belongs to it.
	padded bool
	// most bounds the cells that are kept, and count is how many the row had.
	most, count int
	// cells are valid until the next split.
	cells     [][]byte
	unescaped []byte
}

// split reads the row at data[at:], and returns the position of the newline that ends it, or of the error.
func (s *rowSplitter) split(data []byte, at int) (end int, err error) {
	s.cells, s.unescaped, s.count = s.cells[:0], s.unescaped[:0], 0
	for ; ; at = end + 1 {
		var cell []byte
		if first := skipBlanks(data, at); byteAt(data, first) != '"' {
			end = cellEnd(data, at, s.separator)
			cell = data[at:end]
		} else {
			cell, end, err = s.quotedCell(data, first+1)
			if err != nil {
				return end, err
			}
		}
		s.count++
		if s.count <= s.most {
			s.cells = append(s.cells, cell)
		}
		if byteAt(data, end) != s.separator {
			return end, nil
		}
		if s.padded && byteAt(data, end+1) == ' ' {
			end++
		}
	}
}

// release lets go of the text that was split.
func (s *rowSplitter) release() { clear(s.cells[:cap(s.cells)]) }

func skipBlanks(data []byte, at int) int {
	for byteAt(data, at) == ' ' {
		at++
	}
	return at
}

// quotedCell reads the cell whose opening quote is just before at.
func (s *rowSplitter) quotedCell(data []byte, at int) (cell []byte, end int, err error) {
	start := len(s.unescaped)
	for {
		length := bytes.IndexByte(data[at:], '"')
		if length < 0 {
			return nil, len(data), errOpenQuote
		}
		cell, at = data[at:at+length], at+length+1
		if byteAt(data, at) != '"' {
			break
		}
		s.unescaped, at = append(append(s.unescaped, cell...), '"'), at+1
	}
	if len(s.unescaped) > start {
		s.unescaped = append(s.unescaped, cell...)
		cell = s.unescaped[start:]
	}
	end = skipBlanks(data, at)
	if end < len(data) && data[end] != s.separator && !isNewline(data[end]) {
		return nil, end, errAfterQuote
	}
	return cell, end, nil
}

// isEmpty reports whether the row has nothing but separators, spaces and empty quotes.
func (s *rowSplitter) isEmpty() bool {
	return s.count <= s.most && !slices.ContainsFunc(s.cells, func(cell []byte) bool { return len(bytes.TrimSpace(cell)) > 0 })
}

// csvRow is the text data[start:end], and why it could not be split.
type csvRow struct {
	start, end int
	err        error
}

// rows splits each row from this position on. One with bad quotes is taken to be a single line.
func (s *rowSplitter) rows(data []byte, at int) iter.Seq[csvRow] {
	return func(yield func(csvRow) bool) {
		// The lines that a bad quote ran over are split each by itself, or many such would take quadratic time.
		overrun := 0
		for start := at; start < len(data); {
			if isNewline(data[start]) {
				start++
				continue
			}
			visible := data
			if start < overrun && lineEnd(data, start) < overrun {
				visible = data[:lineEnd(data, start)]
			}
			end, err := s.split(visible, start)
			if err != nil {
				end, overrun = lineEnd(data, start), max(overrun, end)
			}
			if !yield(csvRow{start, end, err}) {
				return
			}
			start = end
		}
	}
}
