package split

import (
	"bytes"

	"github.com/tine-stream/tine/engine/codec"
)

const arrayPrefix = "["

// Place is a point between two tuples, with all that it takes to go on from there. The zero value is the start.
type Place struct {
	// Offset counts the bytes of text before it. Those are the file's own, unless Text decompressed or transcoded them.
	Offset int64
	// Lines counts the line breaks before it, and Items the elements of an array.
	Lines, Items int
	// Prefix starts each later body: a CSV's header, or an array's bracket.
	Prefix    string
	Separator byte
	Envelope  codec.Envelope `json:",omitzero"`
}

func (p Place) inArray(format codec.Format) bool {
	return format == codec.JSON && p.Prefix == arrayPrefix
}

// firstLine returns the first line that is not empty, in text that starts here.
func (p Place) firstLine(text []byte) int {
	return p.Lines + 1 + codec.CountLineBreaks(text[:len(text)-len(bytes.TrimLeft(text, "\r\n"))])
}

// Piece is a run of whole tuples.
type Piece struct {
	// Text is the stream's own, from Start to End.
	Text       []byte
	Start, End Place

	inArray bool
}

// Offsets returns the codec.Options.LineOffset and TupleOffset with which messages name places in the whole stream.
func (p Piece) Offsets() (lines, tuples int) {
	return p.Start.Lines - codec.CountLineBreaks([]byte(p.Start.Prefix)), p.Start.Items
}

// AppendBody appends the piece as a body that can be decoded by itself.
func (p Piece) AppendBody(dst []byte) []byte {
	start := len(dst)
	dst = append(append(dst, p.Start.Prefix...), p.Text...)
	if !p.inArray {
		return dst
	}
	if p.Start.Items > 0 {
		dst[start+bytes.IndexByte(dst[start:], ',')] = ' '
	}
	return append(dst, ']')
}
