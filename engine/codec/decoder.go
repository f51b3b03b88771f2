package codec

import (
	"cmp"
	"sync"

	"github.com/tine-stream/tine/engine/column"
)

// The limits that apply where Options has 0.
const (
	DefaultMaxTupleBytes   = 1 << 20
	DefaultMaxDepth        = 100
	DefaultMaxDecodedBytes = 256 << 20
)

// Options says how to read a body.
type Options struct {
	Format  Format
	Charset string
	// Header has the headers of the request that brought the body, or is nil if none did.
	Header map[string][]string
	// SkipInvalid sets invalid tuples aside, where otherwise one refuses the body.
	SkipInvalid bool
	// MaxTupleBytes bounds a tuple's text, and MaxDepth its JSON nesting, in which the tuple is the first level.
	MaxTupleBytes, MaxDepth int
	// MaxDecodedBytes bounds the result, which nulls, defaults and rejections can make far larger than the body.
	MaxDecodedBytes int
	// LineOffset and TupleOffset are added to an Invalid's Line and Item, for a body that is part of a larger file.
	LineOffset, TupleOffset int
	// IsPiece says that the body is a piece of a file, so that Decoded.Carry is wanted. Carry is that of the piece before.
	IsPiece bool
	Carry   Carry
	// Reserve, unless nil, is told the result's size as it grows. It may block, and its error ends the decoding.
	Reserve func(bytes int) error
}

func (o Options) withDefaults() Options {
	o.MaxTupleBytes = cmp.Or(o.MaxTupleBytes, DefaultMaxTupleBytes)
	o.MaxDepth = cmp.Or(o.MaxDepth, DefaultMaxDepth)
	o.MaxDecodedBytes = cmp.Or(o.MaxDecodedBytes, DefaultMaxDecodedBytes)
	return o
}

// Decoded is what a body held. Nothing in it points into the body.
type Decoded struct {
	// Tables has an entry for each decoder, which is nil if the body did not name its source.
	Tables   []*column.Table
	Rejected []Invalid
	// Ignored has the first few keys or headers that no field took.
	Ignored []string
	// Notes tell of the rows that were left out because they are no tuples, such as totals, and of those that may be such.
	Notes []string
	// Carry is for the next piece of the file, if Options.IsPiece was set.
	Carry Carry

	decoders []*Decoder
	// only backs Tables when there is one source, to save an allocation.
	only [1]*column.Table
}

// Release hands the tables back for reuse. Calling it is optional; afterwards nothing may use them.
func (d *Decoded) Release() {
	for i, decoder := range d.decoders {
		if table := d.Tables[i]; table != nil {
			table.Reset()
			decoder.tables.Put(table)
		}
	}
	d.Tables, d.decoders = nil, nil
}

// Decoder reads the pushes to one source. It is safe for concurrent use, and grows faster with use, so keep it.
type Decoder struct {
	source   string
	fields   []Field
	settings Settings
	// plainStarts is that of the settings.
	plainStarts [256]bool
	// headers matches CSV headers to fields, and root leads from a JSON tuple to them.
	headers names
	root    *pathNode
	// alone lists this decoder only.
	alone   []*Decoder
	tables  *sync.Pool
	readers sync.Pool
	// forRequests reads the bodies that come with headers, into the same tables. It is nil unless a field comes from a header.
	forRequests *Decoder
}

// NewDecoder returns a decoder for tuples with these fields, and no settings.
func NewDecoder(source string, fields []Field) *Decoder { return Settings{}.NewDecoder(source, fields) }

// NewDecoder returns a decoder for a source with these settings and fields.
func (s Settings) NewDecoder(source string, fields []Field) *Decoder {
	schema := Schema(fields)
	tables := &sync.Pool{New: func() any { return column.NewTable(schema) }}
	build := func(fields []Field) *Decoder {
		d := &Decoder{source: source, fields: fields, settings: s, headers: newNames(schema.Names()), root: newPathTree(fields), tables: tables}
		d.alone, d.plainStarts = []*Decoder{d}, s.plainStarts()
		d.readers.New = func() any { return &reader{Decoder: d, fields: fields, values: make([][]byte, len(fields))} }
		return d
	}
	d := build(fields)
	if inBody := withHeadersUnread(fields); inBody != nil {
		d.forRequests = build(inBody)
	}
	return d
}

// HasEnvelope reports whether the source's JSON has its tuples inside other values.
func (d *Decoder) HasEnvelope() bool { return len(d.settings.Path) > 0 }

// Decode reads a body into one table. Any error is an *InvalidError, or that of Options.Reserve.
func (d *Decoder) Decode(body []byte, options Options) (*Decoded, error) {
	inEnvelope := d.HasEnvelope()
	if len(body) == 0 && d.forRequests != nil && options.Header["Ce-Id"] != nil {
		inEnvelope = false
		body, options.Format, options.Charset = []byte("{}"), JSON, "" // A CloudEvent with no data is still an event.
	}
	result := &Decoded{decoders: d.alone}
	result.Tables = result.only[:]
	if options.IsPiece {
		result.Carry = options.Carry
	}
	r := d.newReader(options)
	defer r.close()
	if r.open(result, body, options) {
		r.start(0)
		switch {
		case options.Format == Lines:
			r.readLines()
		case options.Format != JSON:
			r.readCSV()
		case inEnvelope:
			r.readEnvelopes()
		default:
			r.readJSON()
		}
	}
	return r.finish()
}
