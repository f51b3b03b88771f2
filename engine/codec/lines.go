package codec

import (
	"bytes"
	"fmt"

	"github.com/tine-stream/tine/engine/column"
)

func isNewline(c byte) bool { return c == '\n' || c == '\r' }

// lineEnd returns the position of the first CR or LF from at on, or the end of data.
func lineEnd(data []byte, at int) int { return cellEnd(data, at, '\n') }

// cellEnd is lineEnd, but also stops at the separator.
func cellEnd(data []byte, at int, separator byte) int {
	for ; at < len(data); at += 8 {
		word := wordAt(data, at)
		if stop := maskEqual(word, separator) | maskEqual(word, '\n') | maskEqual(word, '\r'); stop != 0 {
			return at + firstMarked(stop)
		}
	}
	return len(data)
}

// readLines takes each line that is not empty as the value of the source's only field.
func (r *reader) readLines() {
	if len(r.fields) != 1 && len(bytes.TrimSpace(r.body)) > 0 {
		r.refuse(Invalid{Source: r.source, Cause: fmt.Sprintf(
			"text/plain is one value a line, but this source has %d fields: send the content type application/json or text/csv", len(r.fields))})
		return
	}
	for start := 0; start < len(r.body) && len(r.fields) == 1 && !r.refused; {
		field, end := &r.fields[0], lineEnd(r.body, start)
		if line := r.body[start:end]; !field.isBlank(line) {
			f := tupleError{cause: r.checkTupleSize(len(line))}
			if f.cause == nil {
				f = tupleError{field.Name, field.appendText(r.table.Cols[0], line, r.options.MaxDepth)}
			}
			r.acceptOrReject(f, start, end, 0)
		}
		start = end + 1
	}
}

// isBlank reports whether a line or a cell has no value. Spaces are one only for text.
func (f *Field) isBlank(text []byte) bool {
	return len(text) == 0 || text[0] <= ' ' && !f.Type.Is(column.Text) && len(bytes.TrimSpace(text)) == 0
}
