package codec

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/tine-stream/tine/engine/column"
)

// Messages reads tuples that come one at a time, each as one whole JSON value, into a table. It is not safe for concurrent use.
type Messages struct {
	reader *reader
	// headerValues has a vector for each field that comes from a header, and nil for the others. It is empty if none does.
	headerValues []*column.Vector
}

// NewMessages heeds only the options' limits on a tuple. The caller bounds the table, by taking it in time.
func (d *Decoder) NewMessages(options Options) *Messages {
	options.Header = map[string][]string{} // The fields that come from headers are then not looked for in the JSON.
	r := d.newReader(options)
	r.bodyState = bodyState{options: options.withDefaults(), result: &Decoded{Tables: make([]*column.Table, 1)}}
	r.start(0)
	m := &Messages{reader: r}
	if d.forRequests != nil {
		m.headerValues = make([]*column.Vector, len(d.fields))
		for i, field := range d.fields {
			if field.Header != "" {
				m.headerValues[i] = column.NewVector(field.Type)
			}
		}
	}
	return m
}

// SetHeaders comes before each Add, if any field is from a header. header returns the value of the one with a name, or nothing.
func (m *Messages) SetHeaders(header func(name string) []byte) {
	r := m.reader
	for i, value := range m.headerValues {
		if value == nil {
			continue
		}
		field := &r.fields[i]
		*field = r.Decoder.fields[i]
		switch text := header(field.Header); {
		case len(text) > longestHeader:
			field.unavailable = fmt.Errorf("the header %s has %d bytes, past the limit of %d", field.Header, len(text), longestHeader)
		case len(text) > 0:
			value.Reset()
			if err := field.appendText(value, text, r.options.MaxDepth); err != nil {
				field.unavailable = fmt.Errorf("in the header %s, %w", field.Header, err)
			}
			field.Default = value
		case field.required():
			field.unavailable = fmt.Errorf("is required, but there is no header %s", field.Header)
		}
	}
}

// Table has the tuples so far. The caller may add rows of its own to it, or empty it.
func (m *Messages) Table() *column.Table { return m.reader.table }

// Take returns the table, and starts another.
func (m *Messages) Take() *column.Table {
	table := m.reader.table
	m.reader.start(0)
	return table
}

// AddAll appends the tuples of a message, which for a source with a path is an envelope, and returns the invalid ones.
func (m *Messages) AddAll(message []byte) (rejected []*Invalid) {
	r := m.reader
	if !r.HasEnvelope() {
		if invalid := m.Add(message); invalid != nil {
			return []*Invalid{invalid}
		}
		return nil
	}
	tuples, err := tuplesIn(message, r.settings.Path)
	if err != nil {
		return []*Invalid{{Source: r.source, Cause: err.Error(), Raw: Excerpt(message), Syntax: r.syntax()}}
	}
	for i, tuple := range tuples {
		if invalid := m.Add(tuple); invalid != nil {
			invalid.Item = i + 1
			rejected = append(rejected, invalid)
		}
	}
	return rejected
}

// tuplesIn returns the tuples of one whole envelope.
func tuplesIn(message []byte, path []PathStep) (tuples [][]byte, err error) {
	envelope, err := wholeValue(message, math.MaxInt)
	for e, at := (Envelope{}), 0; err == nil && at < len(envelope); {
		var isTuple bool
		if at, isTuple, err = e.step(envelope, at, path); isTuple {
			tuples = append(tuples, valueAt(envelope, at))
			at += len(tuples[len(tuples)-1])
		}
	}
	return tuples, err
}

// Add appends one tuple, in no envelope, or says why it is invalid. The table does not point into the message.
func (m *Messages) Add(message []byte) *Invalid {
	r := m.reader
	if end, ok := r.readKnownShape(message, skipSpace(message, 0)); ok && skipSpace(message, end) == len(message) {
		r.table.Len++
		return nil
	}
	r.truncate(r.table.Len)
	f := m.readAny(message)
	if f.cause == nil {
		r.table.Len++
		return nil
	}
	r.truncate(r.table.Len)
	return &Invalid{Source: r.source, Field: f.field, Cause: f.cause.Error(), Raw: Excerpt(message), Syntax: r.syntax()}
}

func (m *Messages) readAny(message []byte) tupleError {
	r := m.reader
	if skipSpace(message, 0) == len(message) {
		return tupleError{cause: errors.New("it is empty, which is not JSON")}
	}
	tuple, err := wholeValue(message, r.options.MaxDepth)
	if err != nil {
		return tupleError{cause: cmp.Or(r.checkTupleSize(len(message)), err)}
	}
	f := r.readTuple(tuple)
	if f.cause == nil {
		r.learn(tuple)
	}
	return f
}

// Excerpt returns what Invalid.Raw has of a text.
func Excerpt(text []byte) []byte { return storable(text, longestRaw) }
