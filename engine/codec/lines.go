package codec

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"github.com/tine-stream/tine/engine/column"
)

func isNewline(c byte) bool { return c == '\n' || c == '\r' }

// lineEnd returns the position of the first CR or LF from at on, or the end of data.
func lineEnd(data []byte, at int) int { return cellEnd(data, at, '\n') }

// cellEnd is lineEnd, but also stops at the separator.
func cellEnd(data []byte, at int, separator byte) int {
	separators := uint64(separator) * eachByte
	for ; at+8 <= len(data); at += 8 {
		word := binary.LittleEndian.Uint64(data[at : at+8])
		if stop := maskBelow(word^separators, 1) | maskEqual(word, '\n') | maskEqual(word, '\r'); stop != 0 {
			return at + firstMarked(stop)
		}
	}
	for at < len(data) && data[at] != separator && !isNewline(data[at]) {
		at++
	}
	return min(at, len(data))
}

// readLines takes each line that is not empty as the value of the only field that the body gives.
func (r *reader) readLines() {
	only, count := 0, 0
	for i := range r.fields {
		if !r.fields[i].Unread {
			only, count = i, count+1
		}
	}
	if count != 1 && len(bytes.TrimSpace(r.body)) > 0 {
		r.refuse(Invalid{Source: r.source, Cause: fmt.Sprintf(
			"text/plain is one value a line, but this source has %d fields: send the content type application/json or text/csv", count)})
		return
	}
	for start := 0; start < len(r.body) && count == 1 && !r.refused; {
		end := lineEnd(r.body, start)
		if line := r.body[start:end]; !r.fields[only].isBlank(line) {
			r.acceptOrReject(r.readLine(line, only), start, end, 0)
		}
		start = end + 1
	}
}

// readLine appends a tuple in which the field at this position has the line.
func (r *reader) readLine(line []byte, position int) tupleError {
	if err := r.checkTupleSize(len(line)); err != nil {
		return tupleError{cause: err}
	}
	for i := range r.fields {
		var err error
		if i == position {
			err = r.fields[i].appendText(r.table.Cols[i], line, r.options.MaxDepth)
		} else {
			err = r.fields[i].appendMissing(r.table.Cols[i])
		}
		if err != nil {
			return tupleError{r.fields[i].Name, err}
		}
	}
	return tupleError{}
}

// isBlank reports whether a line or a cell has no value. Spaces are one only for text.
func (f *Field) isBlank(text []byte) bool {
	return len(text) == 0 || text[0] <= ' ' && !f.Type.Is(column.Text) && len(bytes.TrimSpace(text)) == 0
}
