package codec

import (
	"bytes"
	"errors"
)

// Window is the text of a stream from some place on: its start, or the end of a tuple. Its methods find where
// the readers would end a tuple, and decode nothing. Each returns the first such end that is at least Size or, if Text
// has none, the last before that, or 0. A tuple's line break is not part of it, so its end stays where it is when
// more is appended to the stream.
type Window struct {
	Text []byte
	Size int
	// Final says that a tuple which Text cuts short is malformed, and not merely still to come.
	Final bool
}

// CountLineBreaks counts as the lines in messages are counted.
func CountLineBreaks(text []byte) int { return countNewlines(text, 0, len(text)) }

// CutLines finds the end of a line that is not empty.
func (w Window) CutLines() int {
	if w.Size <= len(w.Text) {
		if end := lineEnd(w.Text, len(w.Text)-len(bytes.TrimLeft(w.Text[w.Size-1:], "\r\n"))); end < len(w.Text) {
			return end
		}
	}
	return len(bytes.TrimRight(w.wholeLines(), "\r\n"))
}

func (w Window) wholeLines() []byte { return w.Text[:bytes.LastIndexAny(w.Text, "\r\n")+1] }

// Header is the place of a CSV's header, and its separator.
type Header struct {
	Start, End int
	Separator  byte
}

// FindHeader returns the header, which has an End of 0 if the text is blank. With no fields to go by, it is taken to be
// the first row. Any error is an *InvalidError.
func (w Window) FindHeader(fields []Field, format Format) (Header, error) {
	r := reader{Decoder: NewDecoder("", fields), progress: progress{body: w.Text, options: Options{Format: format}}}
	if !w.Final {
		r.body = w.wholeLines()
	}
	switch h := r.findHeader(); {
	case h == nil:
		return Header{}, nil
	case len(fields) > 0 && !h.isComplete():
		return Header{}, r.refusal(r.noHeader(h))
	default:
		return Header{h.start, h.end, h.separator}, nil
	}
}

func (p *progress) refusal(fault Invalid) error {
	fault.Clues = append(fault.Clues, formatClues(p.body, p.options.Format)...)
	return &InvalidError{Tuples: []Invalid{fault}}
}

// CutRows finds the end of a CSV row that starts after this position.
func (w Window) CutRows(at int, separator byte) (end int) {
	if at == 0 && bytes.IndexByte(w.Text, '"') < 0 {
		return w.CutLines()
	}
	splitter := rowSplitter{separator: separator}
	for row := range splitter.rows(w.Text, at) {
		if end >= w.Size || row.end == len(w.Text) || errors.Is(row.err, errOpenQuote) && !w.Final {
			break
		}
		end = row.end
	}
	return end
}

// CutSequence finds the end of a record among JSON values that follow one another.
func (w Window) CutSequence() (end int) {
	text := w.Text
	end = lastBreakBetweenObjects(text[:min(w.Size, len(text))])
	for at := skipSpace(text, end); at < len(text) && end < w.Size; {
		stop, known := w.endOfRecord(at)
		if !known {
			break
		}
		at = skipSpace(text, stop)
		endsLine := bytes.ContainsAny(text[stop:at], "\r\n")
		switch next := byteAt(text, at); {
		case next == '[': // A body that starts so may be read as an array.
		case endsLine, text[stop-1] == '}' && (next == '{' || at == len(text)):
			end = stop
		}
	}
	return end
}

// lastBreakBetweenObjects spares NDJSON and pretty-printed objects a scan from their start. No string has a line break,
// and no value has a } that a { follows, so such a place is between two records whatever came before.
func lastBreakBetweenObjects(text []byte) int {
	for {
		at := bytes.LastIndex(text, []byte("\n{"))
		if at < 0 {
			return 0
		}
		if text = bytes.TrimRight(text[:at], " \t\r\n"); bytes.HasSuffix(text, []byte("}")) {
			return len(text)
		}
	}
}

// endOfRecord returns the end of the value at this position or, if it is malformed, of what readSequence would reject.
func (w Window) endOfRecord(at int) (end int, known bool) {
	if value := valueAt(w.Text, at); value != nil {
		return at + len(value), true
	}
	if stop, _ := syntaxError(w.Text, at, DefaultMaxDepth); stop == len(w.Text) && !w.Final {
		return 0, false
	}
	end = recordEnd(w.Text, at, at)
	mayGoOn := isOpener(w.Text[at]) && w.Text[end-1] != '}' && skipSpace(w.Text, end) == len(w.Text)
	return end, end < len(w.Text) && !mayGoOn
}

// CutArray finds the end of an element of a JSON array, and counts those before it. Text starts before the opening
// bracket or after an element, with this many lines and elements before it. Bad syntax is an *InvalidError.
func (w Window) CutArray(lines, items int) (end, count int, err error) {
	text := w.Text
	p := progress{body: text, options: Options{LineOffset: lines}.withDefaults(), result: &Decoded{}}
	for end < w.Size {
		at := skipSpace(text, end)
		switch c := byteAt(text, at); {
		case at == len(text) && !w.Final:
			return end, count, nil
		case c == ']':
			if at = skipSpace(text, at+1); at == len(text) {
				return end, count, nil
			}
			p.refuseAt("", at, "the end of the body after the array")
		case c == ',' || c == '[' && items+count == 0:
			at = skipSpace(text, at+1)
			if value := valueAt(text, at); value != nil && (at+len(value) < len(text) || text[at] == '{' || w.Final) {
				end, count = at+len(value), count+1
				continue
			}
			if stop, _ := syntaxError(text, at, DefaultMaxDepth); stop == len(text) && !w.Final {
				return end, count, nil
			}
			p.refuseMalformed("", at, items+count+1)
		default:
			p.refuseAt("", at, `"," or "]" after a tuple`)
		}
		return 0, 0, p.refusal(p.result.Rejected[0])
	}
	return end, count, nil
}
