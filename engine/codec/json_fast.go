package codec

import "encoding/binary"

// lookahead has room for a literal of two words, a quote, and two words of a value.
type lookahead [16 + 1 + 16]byte

// readShortSegments is the inner loop of readKnownShape. It follows each first branch for as long as the literal is
// short and the value is a number or short ASCII text, and returns the segments and the position at which it stopped.
func (r *reader) readShortSegments(segments []segment, data []byte, at int) ([]segment, int) {
	for len(segments) > 0 && len(data)-at >= len(lookahead{}) {
		seg, ahead := &segments[0], (*lookahead)(data[at:])
		skip := uint(len(seg.literal))
		if skip > 16 || binary.LittleEndian.Uint64(ahead[:])&seg.masks[0] != seg.words[0] ||
			binary.LittleEndian.Uint64(ahead[8:])&seg.masks[1] != seg.words[1] {
			break
		}
		if seg.isText && ahead[skip] == '"' {
			length := appendShortString(r.table.Cols[seg.field], (*[16]byte)(ahead[skip+1:]))
			if length < 0 {
				break
			}
			at, segments = at+int(skip)+length+len(`""`), seg.next
			continue
		}
		if !seg.isNumber {
			break
		}
		coefficient, scale, end, ok := scanNumber(data, at+int(skip), '.')
		if !ok || !r.fields[seg.field].appendScanned(r.table.Cols[seg.field], coefficient, scale) {
			break
		}
		at, segments = end, seg.next
	}
	return segments, at
}

// readKnownShape is the fast path. It appends the fields of the tuple at data[start:] and returns its end, if it
// has a known shape and is valid. Otherwise it may leave some of them in the columns.
func (r *reader) readKnownShape(data []byte, start int) (end int, ok bool) {
	segments, at, nested := r.shapes.first, start, false
	for {
		segments, at = r.readShortSegments(segments, data, at)
		seg := matchSegment(segments, data, at)
		if seg == nil {
			return 0, false
		}
		at, segments = at+len(seg.literal), seg.next
		if seg.end != nil {
			ok = at-start <= r.options.MaxTupleBytes && (!nested || checkDepth(data[start:at], r.options.MaxDepth) == nil)
			return at, ok && r.endShape(seg.end)
		}
		end, ok = r.readPlainValue(seg, data, at)
		if !ok {
			nested = nested || isOpener(byteAt(data, at))
			end, ok = r.readAnyValue(seg.field, data, at)
			if !ok {
				return 0, false
			}
		}
		at = end
	}
}

// readPlainValue takes a short number, or a string with no escapes. If it declines, it has appended nothing.
func (r *reader) readPlainValue(seg *segment, data []byte, at int) (end int, ok bool) {
	isString := byteAt(data, at) == '"'
	if isString && seg.isTimestamp {
		if end, ok := r.readPlainTimestamp(seg.field, data, at+1); ok {
			return end, true
		}
	}
	switch {
	case isString && seg.isText:
		col := r.table.Cols[seg.field]
		text, end, ok := scanString(col.Data, data, at+1)
		if ok {
			col.AppendSpan(len(col.Data), len(text))
			col.Data = text
		}
		return end, ok
	case isString && (seg.field == noField || !r.fields[seg.field].takesJSON()):
		r.text, end, ok = scanString(r.text[:0], data, at+1)
		return end, ok && (seg.field == noField || r.fields[seg.field].appendScalar(r.table.Cols[seg.field], r.text) == nil)
	case seg.isNumber:
		coefficient, scale, end, ok := scanNumber(data, at, '.')
		return end, ok && r.fields[seg.field].appendScanned(r.table.Cols[seg.field], coefficient, scale)
	default:
		return 0, false
	}
}

// readPlainTimestamp reads a time in the usual form where it stands, without first looking for the end of its string.
func (r *reader) readPlainTimestamp(position int, data []byte, at int) (end int, ok bool) {
	var shown reading
	s := timeScanner{text: data[at:]}
	if !s.fullDateAndClock(&shown) {
		return 0, false
	}
	if byteAt(s.text, s.at) != '"' {
		s.accept(' ')
		s.offset(&shown)
	}
	micros, err := shown.instant(r.fields[position].Zone)
	if s.failed || !s.accept('"') || err != nil {
		return 0, false
	}
	r.table.Cols[position].AppendInt(micros)
	return at + s.at, true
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
