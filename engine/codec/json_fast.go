package codec

import "encoding/binary"

// lookahead has room for a literal of two words, a quote, and two words of a value.
type lookahead [16 + 1 + 16]byte

// readShortSteps is the inner loop of readKnownShape. It follows each first branch for as long as the literal is
// short and the value is a number or short ASCII text, and returns the steps and the position at which it stopped.
func (r *reader) readShortSteps(steps []step, data []byte, at int) ([]step, int) {
	for len(steps) > 0 && len(data)-at >= len(lookahead{}) {
		step, ahead := &steps[0], (*lookahead)(data[at:])
		skip := uint(len(step.literal))
		if skip > 16 || binary.LittleEndian.Uint64(ahead[:])&step.masks[0] != step.words[0] ||
			binary.LittleEndian.Uint64(ahead[8:])&step.masks[1] != step.words[1] {
			break
		}
		if step.isText && ahead[skip] == '"' {
			length := appendShortString(r.table.Cols[step.field], (*[16]byte)(ahead[skip+1:]))
			if length < 0 {
				break
			}
			at, steps = at+int(skip)+length+len(`""`), step.next
			continue
		}
		if !step.isNumber {
			break
		}
		coefficient, scale, end, ok := scanNumber(data, at+int(skip), '.')
		if !ok || !r.fields[step.field].appendScanned(r.table.Cols[step.field], coefficient, scale) {
			break
		}
		at, steps = end, step.next
	}
	return steps, at
}

// readKnownShape is the fast path. It appends the fields of the tuple at data[start:] and returns its end, if it
// has a known shape and is valid. Otherwise it may leave some of them in the columns.
func (r *reader) readKnownShape(data []byte, start int) (end int, ok bool) {
	steps, at, nested := r.shapes.first, start, false
	for {
		steps, at = r.readShortSteps(steps, data, at)
		step := matchStep(steps, data, at)
		if step == nil {
			return 0, false
		}
		at, steps = at+len(step.literal), step.next
		if step.end != nil {
			ok = at-start <= r.options.MaxTupleBytes && (!nested || checkDepth(data[start:at], r.options.MaxDepth) == nil)
			return at, ok && r.endShape(step.end)
		}
		if end, ok = r.readPlainValue(step, data, at); !ok {
			nested = nested || isOpener(byteAt(data, at))
			if end, ok = r.readAnyValue(step.field, data, at); !ok {
				return 0, false
			}
		}
		at = end
	}
}

// readPlainValue takes a short number, or a string with no escapes. If it declines, it has appended nothing.
func (r *reader) readPlainValue(step *step, data []byte, at int) (end int, ok bool) {
	isString := byteAt(data, at) == '"'
	switch {
	case isString && step.isText:
		col := r.table.Cols[step.field]
		text, end, ok := scanString(col.Data, data, at+1)
		if ok {
			col.AppendSpan(len(col.Data), len(text))
			col.Data = text
		}
		return end, ok
	case isString && (step.field == noField || !r.fields[step.field].takesJSON()):
		r.text, end, ok = scanString(r.text[:0], data, at+1)
		return end, ok && (step.field == noField || r.fields[step.field].appendScalar(r.table.Cols[step.field], r.text) == nil)
	case step.isNumber:
		coefficient, scale, end, ok := scanNumber(data, at, '.')
		return end, ok && r.fields[step.field].appendScanned(r.table.Cols[step.field], coefficient, scale)
	default:
		return 0, false
	}
}

// readAnyValue gives a value to the field at this position as the general path would, and returns its end.
func (r *reader) readAnyValue(position int, data []byte, at int) (end int, ok bool) {
	value := valueAt(data, at)
	if value == nil || len(value) > r.options.MaxTupleBytes {
		return 0, false
	}
	return at + len(value), position == noField || r.fields[position].appendJSON(r.table.Cols[position], value) == nil
}

func (r *reader) endShape(end *shapeEnd) bool {
	for _, position := range end.missing {
		if r.fields[position].appendMissing(r.table.Cols[position]) != nil {
			return false
		}
	}
	if end.notedIn != r.shapes.body {
		end.notedIn = r.shapes.body
		for _, key := range end.ignored {
			r.ignore(key)
		}
	}
	return true
}
