// Package split cuts a stream of any length into bodies for pushes, in constant memory. Decoded one by one, they give
// the tuples and the messages that the whole would.
package split

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/tine-stream/tine/engine/codec"
)

const (
	// maxOvershoot is how far past a piece's size its last tuple may end. It is well over the longest valid one.
	maxOvershoot = 16 * codec.DefaultMaxTupleBytes
	// lookahead is read beyond a piece's size, so that one scan mostly finds its end.
	lookahead = 64 << 10
)

// ErrIdle is what a reader returns to say that it has nothing more for now. The whole tuples so far then make a piece.
var ErrIdle = errors.New("the input is idle")

// Options says how to read a stream.
type Options struct {
	Format codec.Format
	// Decoder is the one that will read the pieces. Its fields tell a CSV's header from the rows above it.
	Decoder *codec.Decoder
	// From is the End of an earlier piece, if the reader starts there and not at the start of the stream.
	From Place
	// Buffer, if it is large enough, is where the text is read to.
	Buffer []byte
}

// Splitter cuts one stream. Where it cuts depends only on the text and the sizes asked for, unless the reader idles.
type Splitter struct {
	from    io.Reader
	options Options
	// text has been read from place on, and lies in buffer.
	place        Place
	text, buffer []byte
	ended        bool
}

// New returns a splitter of UTF-8 text, such as Text gives.
func New(text io.Reader, options Options) *Splitter {
	return &Splitter{from: text, options: options, place: options.From, buffer: options.Buffer}
}

// Peek returns the shortest piece that has size bytes, or a shorter one if the reader ends or idles first. It gives
// the same text again until Advance is called. After the last piece it returns io.EOF, or ErrIdle.
// Text that cannot be cut, such as an array with bad syntax, is a *codec.InvalidError.
func (s *Splitter) Peek(size int) (Piece, error) {
	for want := size + lookahead; ; want = size + min(max(lookahead, 2*(len(s.text)-size)), maxOvershoot) {
		idle, err := s.fill(want)
		if err != nil {
			return Piece{}, err
		}
		exhausted := len(s.text) >= size+maxOvershoot
		piece, err := s.cut(size, s.ended || exhausted)
		switch {
		case err != nil:
			return Piece{}, err
		case len(piece.Text) >= size:
			return piece, nil
		case len(piece.Text) > 0 && (idle || s.ended || exhausted):
			return piece, nil
		case s.ended:
			return Piece{}, io.EOF
		case exhausted:
			return Piece{}, s.tooLong()
		case idle:
			return Piece{}, ErrIdle
		}
	}
}

// Advance goes past a piece that Peek has just returned, whose text is no longer valid after the next Peek.
func (s *Splitter) Advance(piece Piece) {
	s.place, s.text = piece.End, s.text[len(piece.Text):]
}

// HasMore reports whether anything but closing brackets has been read after the last piece.
func (s *Splitter) HasMore() bool { return len(bytes.Trim(s.text, " \t\r\n]}")) > 0 }

// fill reads until the text has this many bytes, or the reader ends or idles.
func (s *Splitter) fill(want int) (idle bool, err error) {
	if len(s.text) < want && cap(s.text) < want {
		s.buffer = slices.Grow(s.buffer[:0], want)
		s.text = append(s.buffer, s.text...)
	}
	for len(s.text) < want && !s.ended && err == nil {
		var n int
		n, err = s.from.Read(s.text[len(s.text):want])
		s.text, s.ended = s.text[:len(s.text)+n], errors.Is(err, io.EOF)
	}
	idle = errors.Is(err, ErrIdle)
	if idle || s.ended {
		return idle, nil
	}
	return false, err
}

func (s *Splitter) tooLong() error {
	return &codec.InvalidError{Tuples: []codec.Invalid{{
		Line:  s.place.firstLine(s.text),
		Cause: fmt.Sprintf("no tuple ends within the next %d MiB; the input may be in another format, or an envelope that needs the source's path", maxOvershoot>>20),
	}}}
}

// cut returns the piece that the text so far makes, which may be empty.
func (s *Splitter) cut(size int, final bool) (Piece, error) {
	mark := 0
	if s.place.Offset == 0 && bytes.HasPrefix(s.text, []byte(codec.ByteOrderMark)) {
		mark = len(codec.ByteOrderMark)
	}
	cutter := codec.Cutter{Text: slices.Clip(s.text[mark:]), Size: max(size-mark, 1), Final: final}
	next := s.place
	length, err := s.measure(cutter, &next)
	if err != nil {
		return Piece{}, err
	}
	if s.ended && length < cutter.Size && !next.inArray(s.options.Format) {
		length = len(bytes.TrimRight(cutter.Text, s.trailing()))
	}
	if length == 0 {
		return Piece{}, nil
	}
	text := s.text[:mark+length]
	next.Offset, next.Lines = next.Offset+int64(len(text)), next.Lines+codec.CountLineBreaks(text)
	return Piece{Text: text, Start: s.place, End: next, inArray: next.inArray(s.options.Format)}, nil
}

// trailing is what may follow the last tuple, and mean nothing.
func (s *Splitter) trailing() string {
	if s.options.Format == codec.JSON {
		return " \t\r\n"
	}
	return "\r\n"
}

// measure returns the length of the piece that a cutter finds, and notes in next what the pieces after it need.
func (s *Splitter) measure(cutter codec.Cutter, next *Place) (length int, err error) {
	switch format := s.options.Format; {
	case format == codec.Lines:
		return cutter.CutLines(), nil
	case format != codec.JSON:
		return s.measureRows(cutter, next)
	case s.options.Decoder.HasEnvelope():
		length, items, err := cutter.CutEnvelope(s.options.Decoder, &next.Envelope, next.Lines)
		next.Items += items
		return length, err
	case next.inArray(format) || next.Offset == 0 && opensArray(cutter.Text):
		length, items, err := cutter.CutArray(next.Lines, next.Items)
		next.Prefix, next.Items = arrayPrefix, next.Items+items
		return length, err
	default:
		return cutter.CutSequence(), nil
	}
}

// opensArray tells an array of tuples from lines of which the first is a bad one, such as "[INFO] up".
func opensArray(text []byte) bool {
	rest, opens := bytes.CutPrefix(bytes.TrimSpace(text), []byte(arrayPrefix))
	return opens && bytes.HasPrefix(bytes.TrimSpace(rest), []byte("{"))
}

func (s *Splitter) measureRows(cutter codec.Cutter, next *Place) (int, error) {
	if next.Offset > 0 {
		return cutter.CutRows(0, next.Separator), nil
	}
	header, err := cutter.FindHeader(s.options.Decoder, s.options.Format)
	switch {
	case header.End > 0:
		next.Prefix, next.Separator = string(cutter.Text[header.Start:header.End]), header.Separator
		return cutter.CutRows(header.End, header.Separator), nil
	case cutter.Final:
		return 0, err
	default:
		return 0, nil // The header may be still to come.
	}
}
