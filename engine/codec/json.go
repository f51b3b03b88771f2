package codec

import (
	"bytes"
	"fmt"
)

func (r *reader) readJSON() {
	at := skipSpace(r.body, 0)
	if !isArray(r.body[at:]) {
		r.readSequence(at)
		return
	}
	at = skipSpace(r.body, r.readArray(at))
	if at < len(r.body) && !r.refused {
		r.refuseAt(r.source, at, "the end of the body after the array")
	}
}

// isArray tells a body that is an array, even a broken one, from NDJSON whose first line is a bad one like "[INFO] up".
func isArray(body []byte) bool {
	return byteAt(body, 0) == '[' &&
		(byteAt(body, skipSpace(body, 1)) == '{' || bytes.HasSuffix(bytes.TrimSpace(body), []byte("]")))
}

// readValue takes the JSON value at data[start:] as a tuple, valid or not, and returns its end.
// It declines one that is malformed. data is the body, or the start of it.
func (r *reader) readValue(data []byte, start, item int) (end int, ok bool) {
	if end, ok := r.readKnownShape(data, start); ok {
		r.accept()
		return end, true
	}
	r.truncate(r.table.Len)
	tuple := valueAt(data, start)
	if tuple == nil {
		return start, false
	}
	f := r.readTuple(tuple)
	if f.cause == nil {
		r.learn(tuple)
	}
	r.acceptOrReject(f, start, start+len(tuple), item)
	return start + len(tuple), true
}

// readArray reads the tuples of the array that opens at this position, and returns its end. Bad syntax refuses the
// body, since nothing says where the next tuple starts.
func (r *reader) readArray(at int) (end int) {
	at = skipSpace(r.body, at+1)
	if byteAt(r.body, at) == ']' {
		return at + 1
	}
	for item := r.options.TupleOffset + 1; !r.refused; item++ {
		end, ok := r.readValue(r.body, at, item)
		if !ok {
			r.refuseMalformed(r.source, at, item)
			break
		}
		at = skipSpace(r.body, end)
		switch byteAt(r.body, at) {
		case ',':
			at = skipSpace(r.body, at+1)
		case ']':
			return at + 1
		default:
			r.refuseAt(r.source, at, `"," or "]" after a tuple`)
		}
	}
	return at
}

func (p *bodyState) refuseMalformed(source string, start, item int) {
	at, err := syntaxError(p.body, start, p.options.MaxDepth)
	p.refuse(Invalid{Source: source, Line: p.lineOf(at), Item: item, Cause: err.Error()})
}

func (p *bodyState) refuseAt(source string, at int, expected string) {
	found := "the end of the body"
	if at < len(p.body) {
		found = quote(p.body[at:])
	}
	p.refuse(Invalid{Source: source, Line: p.lineOf(at), Cause: fmt.Sprintf("malformed JSON: expected %s, found %s", expected, found)})
}

// recordStart is the first value on a line, and how much had been read before it.
type recordStart struct{ at, tuples, rejected int }

func (r *reader) recordAt(at int) recordStart {
	return recordStart{at, r.table.Len, len(r.result.Rejected)}
}

// readSequence reads values that follow one another. A malformed one spoils its record, and no more.
func (r *reader) readSequence(at int) {
	record := r.recordAt(at)
	// A value that is cut short runs on into the next records. Those are then read one by one, each as the end
	// of data, or many such values would take quadratic time.
	data, overrun := r.body, 0
	for at < len(r.body) && !r.refused {
		if at == record.at {
			data = r.body
			if at < overrun {
				data = r.body[:recordEnd(r.body, at, at)]
			}
		}
		end, ok := r.readValue(data, at, 0)
		if !ok {
			if next := skipMark(r.body, at); next > at {
				at, record = next, r.recordAt(next)
				continue
			}
			if at > lineEnd(r.body, record.at) { // after a value of several lines, which is not to blame
				record = r.recordAt(at)
			}
			stop, err := syntaxError(data, at, r.options.MaxDepth)
			end, overrun = recordEnd(r.body, record.at, at), max(overrun, stop)
			r.rejectRecord(record, end, stop, err)
		}
		newLine := false
		for at = end; at < len(r.body) && isSpace(r.body[at]); at++ {
			newLine = newLine || isNewline(r.body[at])
		}
		if newLine {
			record = r.recordAt(at)
		}
	}
}

// rejectRecord makes one invalid tuple of a record, with any values that came before the malformed one.
func (r *reader) rejectRecord(record recordStart, end, stop int, err error) {
	r.truncate(record.tuples)
	r.result.Rejected = r.result.Rejected[:record.rejected]
	switch {
	case stop >= end:
		err = errCutShort
	case stop > lineEnd(r.body, record.at):
		err = fmt.Errorf("%w, on line %d", err, r.lineOf(stop))
	}
	r.acceptOrReject(tupleError{cause: err}, record.at, end, 0)
}

// recordEnd returns the end of the line that has the value at this position. If the record that starts at first
// is printed over several lines, it goes on through those that are indented further, and the one that closes it.
func recordEnd(body []byte, first, at int) int {
	end := lineEnd(body, at)
	if line := bytes.TrimSpace(body[at:end]); !isOpener(body[at]) || bytes.HasSuffix(line, []byte("}")) {
		return end
	}
	indent := indentOf(body, first)
	for {
		next := skipSpace(body, end)
		if next == len(body) {
			return end
		}
		if indentOf(body, next) <= indent {
			if body[next] == '}' || body[next] == ']' {
				return lineEnd(body, next)
			}
			return end
		}
		end = lineEnd(body, next)
	}
}

func indentOf(body []byte, at int) int { return at - len(bytes.TrimRight(body[:at], " \t")) }
