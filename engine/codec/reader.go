package codec

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/tine-stream/tine/engine/column"
)

const (
	mostIgnored    = 10
	longestIgnored = 128
	mostNotes      = 10
	// sizeCheckEvery tuples, the result is measured against its limit.
	sizeCheckEvery = 64
	// invalidOverhead is about what an Invalid costs besides its texts, on its way to becoming a dead letter.
	invalidOverhead = 512
)

// bodyState is the state of reading one body, which the readers of its sources hand on to each other.
type bodyState struct {
	body    []byte
	options Options
	result  *Decoded
	// refused means that the body cannot be taken, whatever the options, and that reading has stopped.
	refused bool
	// reserveErr is the error of Options.Reserve, if that is why.
	reserveErr error
	// otherBytes is the size of the result, but for the table being filled.
	otherBytes int
	// newlines counts those in body[:counted]. Lines are counted only when an error needs one.
	newlines, counted int
	// csv is nil unless the body's rows are being read.
	csv *csvReader
	// untold counts the notes past mostNotes.
	untold int
}

// reader fills one source's table. It is pooled, and keeps its buffers and shapes from one body to the next.
type reader struct {
	*Decoder
	bodyState
	// fields are the Decoder's, with the values of the request's headers.
	fields []Field
	table  *column.Table
	// values has the text that the current JSON tuple gives each field.
	values    [][]byte
	positions valuePositions
	shapes    shapes
	text      []byte
	// lastHeader spares a CSV that starts as the one before did the search for its header.
	lastHeader *header
	splitter   rowSplitter
	rows       csvReader
}

func (d *Decoder) newReader(options Options) *reader {
	if d.forRequests == nil || options.Header == nil {
		return d.readers.Get().(*reader)
	}
	r := d.forRequests.readers.Get().(*reader)
	r.takeHeaders(options)
	return r
}

func (r *reader) close() {
	// Nothing in the pool may keep a body alive.
	r.bodyState, r.table = bodyState{}, nil
	clear(r.values)
	r.positions.reset()
	r.readers.Put(r)
}

// start takes an empty table, which becomes the result's entry at this position.
func (r *reader) start(position int) {
	r.table = r.tables.Get().(*column.Table)
	r.result.Tables[position] = r.table
	r.shapes.startBody(r.options.MaxDepth)
}

// open reports whether the body can be read as text.
func (p *bodyState) open(result *Decoded, body []byte, options Options) bool {
	text, err := ToUTF8(body, options.Charset)
	*p = bodyState{body: slices.Clip(text), options: options.withDefaults(), result: result}
	if err != nil {
		p.refuse(Invalid{Cause: err.Error()})
	}
	return err == nil
}

// refuse ends the reading, for an error that is not one tuple's.
func (p *bodyState) refuse(invalid Invalid) {
	if p.options.SkipInvalid {
		p.result.Rejected = nil
	}
	p.result.Rejected, p.refused = append(p.result.Rejected, invalid), true
}

func (p *bodyState) finish() (*Decoded, error) {
	if p.reserveErr != nil {
		p.result.Release()
		return nil, p.reserveErr
	}
	if p.refused || len(p.result.Rejected) > 0 && !p.options.SkipInvalid {
		p.result.Release()
		first := &p.result.Rejected[0]
		first.Clues = append(first.Clues, formatClues(p.body, p.options.Format)...)
		return nil, &InvalidError{Tuples: p.result.Rejected}
	}
	if p.untold > 0 {
		p.result.Notes = append(p.result.Notes, fmt.Sprintf("and %d more such lines", p.untold))
	}
	return p.result, nil
}

// lineOf returns the line of a position in the body.
func (p *bodyState) lineOf(at int) int {
	if at < p.counted {
		p.newlines -= countNewlines(p.body, at, p.counted)
	} else {
		p.newlines += countNewlines(p.body, p.counted, at)
	}
	p.counted = at
	return p.options.LineOffset + p.newlines + 1
}

// countNewlines counts the LFs, and the CRs that no LF follows, in text[from:to].
func countNewlines(text []byte, from, to int) int {
	part := text[from:to]
	return bytes.Count(part, []byte("\n")) + bytes.Count(part, []byte("\r")) - bytes.Count(text[from:min(to+1, len(text))], []byte("\r\n"))
}

// ignore notes a key or header that no field took.
func (p *bodyState) ignore(key []byte) {
	ignored := p.result.Ignored
	if len(ignored) == mostIgnored || slices.ContainsFunc(ignored, func(known string) bool { return known == string(key) }) {
		return
	}
	if name := string(storable(key, longestIgnored)); !slices.Contains(ignored, name) {
		p.result.Ignored = append(p.result.Ignored, name)
	}
}

// tupleError is why a tuple is invalid. The zero value means that it is not.
type tupleError struct {
	field string
	cause error
}

// acceptOrReject ends the tuple at body[start:end], whose values are in the columns unless it has an error.
// item is its place in an array, or 0.
func (r *reader) acceptOrReject(f tupleError, start, end, item int) {
	if f.cause == nil {
		r.accept()
		return
	}
	r.truncate(r.table.Len)
	invalid := Invalid{
		Source: r.source, Line: r.lineOf(start), Item: item, Field: f.field, Cause: f.cause.Error(),
		Raw: storable(r.body[start:end], longestRaw), Syntax: r.syntax(),
	}
	if errors.Is(f.cause, errNotUTF8) {
		invalid.Clues = []Clue{ValueNotUTF8}
	}
	r.result.Rejected = append(r.result.Rejected, invalid)
	r.refused = !r.options.SkipInvalid && len(r.result.Rejected) == mostReported
	r.otherBytes += invalidOverhead + len(invalid.Cause) + len(invalid.Raw) + len(invalid.Syntax)
	r.checkSize()
}

// accept counts the tuple that has just been appended to every column.
func (r *reader) accept() {
	r.table.Len++
	if r.table.Len%sizeCheckEvery == 0 {
		r.checkSize()
	}
}

func (r *reader) checkSize() {
	switch size, limit := r.otherBytes+r.table.Size(), r.options.MaxDecodedBytes; {
	case size > limit:
		r.refuse(Invalid{Source: r.source, Cause: fmt.Sprintf("decoded, the push is past the limit of %d bytes: send it in parts", limit)})
	case r.options.Reserve != nil && !r.refused:
		r.reserveErr = r.options.Reserve(size)
		r.refused = r.reserveErr != nil
	}
}

// truncate keeps only the first n tuples, and drops the values of an unfinished one.
func (r *reader) truncate(n int) {
	for _, col := range r.table.Cols {
		col.Truncate(n)
	}
	r.table.Len = n
}

func (p *bodyState) checkTupleSize(size int) error {
	if size > p.options.MaxTupleBytes {
		return fmt.Errorf("the tuple has %d bytes, past the limit of %d", size, p.options.MaxTupleBytes)
	}
	return nil
}
