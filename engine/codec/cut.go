package codec

import (
	"bytes"
	"errors"
	"unicode/utf8"
)

// Cutter finds where to cut a stream between two tuples, without decoding any. Text is what has been read of the stream,
// from its start or from the last cut. Each Cut method returns the first end of a tuple that is at least Size bytes in.
// If Text has none, it returns the last end before that, or 0. A tuple ends before its line break, so that a cut stays
// where it is when a file grows.
type Cutter struct {
	Text []byte
	Size int
	// Final says that a tuple which Text cuts short is malformed, and not merely still to come.
	Final bool
}

// CountLineBreaks counts as the lines in messages are counted.
func CountLineBreaks(text []byte) int { return countNewlines(text, 0, len(text)) }

// CutLines finds the end of a line that is not empty.
func (c Cutter) CutLines() int {
	if c.Size <= len(c.Text) {
		if end := lineEnd(c.Text, len(c.Text)-len(bytes.TrimLeft(c.Text[c.Size-1:], "\r\n"))); end < len(c.Text) {
			return end
		}
	}
	return len(bytes.TrimRight(c.wholeLines(), "\r\n"))
}

func (c Cutter) wholeLines() []byte { return c.Text[:bytes.LastIndexAny(c.Text, "\r\n")+1] }

// Header is the place of a CSV's header, and its separator.
type Header struct {
	Start, End int
	Separator  byte
}

// FindHeader returns the header, which has an End of 0 if the text is blank. With no fields to go by, it is taken to be
// the first row. Any error is an *InvalidError.
func (c Cutter) FindHeader(d *Decoder, format Format) (Header, error) {
	r := reader{Decoder: d, fields: d.fields, bodyState: bodyState{body: c.Text, options: Options{Format: format}}}
	if !c.Final {
		r.body = c.wholeLines()
	}
	switch h := r.findHeader(); {
	case h == nil:
		return Header{}, nil
	case len(d.fields) > 0 && !h.isComplete():
		return Header{}, r.refusal(r.noHeader(h))
	default:
		return Header{h.start, h.end, h.separator}, nil
	}
}

func (p *bodyState) refusal(invalid Invalid) error {
	invalid.Clues = append(invalid.Clues, formatClues(p.body, p.options.Format)...)
	return &InvalidError{Tuples: []Invalid{invalid}}
}

// CutRows finds the end of a CSV row that starts after this position.
func (c Cutter) CutRows(at int, separator byte) (end int) {
	if at == 0 && bytes.IndexByte(c.Text, '"') < 0 {
		return c.CutLines()
	}
	splitter := rowSplitter{separator: separator}
	for row := range splitter.rows(c.Text, at) {
		if end >= c.Size || row.end == len(c.Text) || errors.Is(row.err, errOpenQuote) && !c.Final && !hasBareQuote(c.Text[row.start:], separator) {
			break
		}
		end = row.end
	}
	return end
}

// CutSequence finds the end of a record among JSON values that follow one another.
func (c Cutter) CutSequence() (end int) {
	text := c.Text
	end = lastBreakBetweenObjects(text[:min(c.Size, len(text))])
	for at := skipSpace(text, end); at < len(text) && end < c.Size; {
		stop, known := c.endOfRecord(at)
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
		text = bytes.TrimRight(text[:at], " \t\r\n")
		if bytes.HasSuffix(text, []byte("}")) {
			return len(text)
		}
	}
}

// endOfRecord returns the end of the value at this position or, if it is malformed, of what readSequence would reject.
func (c Cutter) endOfRecord(at int) (end int, known bool) {
	if at = skipMark(c.Text, at); at == len(c.Text) {
		return 0, false
	}
	if value := valueAt(c.Text, at); value != nil {
		return at + len(value), true
	}
	if stop, _ := syntaxError(c.Text, at, DefaultMaxDepth); stop == len(c.Text) && !c.Final {
		return 0, false
	}
	end = recordEnd(c.Text, at, at)
	mayGoOn := isOpener(c.Text[at]) && c.Text[end-1] != '}' && skipSpace(c.Text, end) == len(c.Text)
	return end, end < len(c.Text) && !mayGoOn
}

// CutArray finds the end of an element of a JSON array, and counts those before it. Text starts before the opening
// bracket or after an element, with this many lines and elements before it. Bad syntax is an *InvalidError.
func (c Cutter) CutArray(lines, items int) (end, count int, err error) {
	text := c.Text
	p := bodyState{body: text, options: Options{LineOffset: lines}.withDefaults(), result: &Decoded{}}
	for end < c.Size {
		at := skipSpace(text, end)
		switch next := byteAt(text, at); {
		case at == len(text) && !c.Final:
			return end, count, nil
		case next == ']':
			at = skipSpace(text, at+1)
			if at == len(text) {
				return end, count, nil
			}
			p.refuseAt("", at, "the end of the body after the array")
		case next == ',' || next == '[' && items+count == 0:
			at = skipSpace(text, at+1)
			if value := valueAt(text, at); value != nil && (at+len(value) < len(text) || text[at] == '{' || c.Final) {
				end, count = at+len(value), count+1
				continue
			}
			if stop, _ := syntaxError(text, at, DefaultMaxDepth); stop == len(text) && !c.Final {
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

// CutEnvelope finds the end of a value or a bracket in envelopes, and counts the tuples before it. Text starts where e says,
// with this many lines before it, and e is moved to the cut. Bad syntax is an *InvalidError.
func (c Cutter) CutEnvelope(d *Decoder, e *Envelope, lines int) (end, count int, err error) {
	for text := c.Text; end < c.Size && (skipSpace(text, end) < len(text) || c.Final && e.Open != ""); {
		next := *e
		at, isTuple, err := next.step(text, end, d.settings.Path)
		if isTuple {
			if tuple := valueAt(text, at); tuple != nil {
				at += len(tuple)
			} else {
				at, err = syntaxError(text, at, DefaultMaxDepth)
			}
		}
		if !c.Final && (err != nil && !utf8.FullRune(text[at:]) || at == len(text) && isDigit(text[at-1])) {
			break // The rest of the value is still to come.
		}
		if err != nil {
			return 0, 0, &InvalidError{Tuples: []Invalid{{Line: lines + 1 + CountLineBreaks(text[:at]), Cause: err.Error()}}}
		}
		if *e, end = next, at; isTuple {
			count++
		}
	}
	return end, count, nil
}
