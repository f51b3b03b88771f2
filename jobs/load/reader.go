package load

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/codec/split"
)

const (
	// pieceBytes of text make a batch: enough to repay its transaction, and brief enough for a push to wait behind.
	pieceBytes = 4 << 20
	// decodedBytes bounds a piece of several tuples. Short lines that are invalid, or mostly defaults, grow a hundredfold.
	decodedBytes = 32 << 20
)

var errTooLarge = errors.New("the piece is too large once decoded")

// Piece is a run of a file's tuples.
type Piece struct {
	*codec.Decoded
	// Place is where the next starts, or nil after the last. Bytes is how much of the file this one accounts for.
	Place *string
	Bytes int64
}

// Reader reads one local file, plain or compressed, in constant memory.
type Reader struct {
	file     File
	format   Format
	opened   *os.File
	splitter *split.Splitter
	decoder  *codec.Decoder
	options  codec.Options
	// bytes is what the pieces so far account for, and sum is that of their text.
	bytes int64
	sum   uint32
	// size is how much text the next piece tries to take.
	size int
	body []byte
}

// Open returns a reader of a listed file from an earlier piece's Place on, or from its start if that is nil.
func (p Places) Open(file File, format Format, place *string, fields []codec.Field, options codec.Options) (*Reader, error) {
	from, err := parsePlace(place)
	if err == nil && place != nil && from.Syntax != format {
		err = fmt.Errorf("part of it has been loaded as %s, so the rest must be too", from.Syntax)
	}
	if err != nil {
		return nil, explain(file.Path, err)
	}
	partition, err := file.Partition(format, fields)
	if err != nil {
		return nil, err
	}
	fields = partition.Apply(fields)
	opened, err := p.open(file)
	if err != nil {
		return nil, err
	}
	text, err := skipTo(from, opened)
	if err != nil {
		return nil, errors.Join(cmp.Or(file.unchanged(opened), explain(file.Path, err)), opened.Close())
	}
	options.SkipInvalid, options.Format = true, codec.JSON
	if format == CSV {
		options.Format = codec.CSV
	}
	start := split.Place{Offset: from.Offset, Lines: from.Lines, Items: from.Items, Prefix: string(from.Prefix), Separator: from.Separator}
	r := &Reader{
		file: file, format: format, opened: opened, decoder: codec.NewDecoder("", fields), options: options,
		bytes: file.BytesBefore(place), sum: from.Sum, size: pieceBytes,
		splitter: split.New(text, split.Options{Format: options.Format, Fields: fields, From: start}),
	}
	r.options.Reserve = r.checkSize
	return r, nil
}

// checkSize keeps well within the limit of a push, which would fail the load.
func (r *Reader) checkSize(bytes int) error {
	if r.size > 1 && bytes > min(decodedBytes, cmp.Or(r.options.MaxDecodedBytes, codec.DefaultMaxDecodedBytes)/2) {
		return errTooLarge
	}
	return nil
}

// Next returns the next piece. The last has no Place, and may have no tuple.
func (r *Reader) Next() (Piece, error) {
	piece, err := r.next()
	for errors.Is(err, errTooLarge) {
		r.size /= 2
		piece, err = r.next()
	}
	r.size = min(2*r.size, pieceBytes)
	// A file that is still being written ends in the middle of a tuple.
	if changed := r.file.unchanged(r.opened); changed != nil {
		return Piece{}, fmt.Errorf("%w while it was being read: move files into place once they are whole", changed)
	}
	if err != nil {
		return Piece{}, explain(r.file.Path, err)
	}
	return piece, nil
}

func (r *Reader) next() (piece Piece, err error) {
	cut, err := r.splitter.Peek(r.size)
	if errors.Is(err, io.EOF) {
		piece.Decoded, err = r.decoder.Decode(nil, r.options)
		piece.Bytes = r.file.Size - r.bytes
		return piece, err
	}
	if err != nil {
		return piece, err
	}
	r.body = cut.AppendBody(r.body[:0])
	r.options.LineOffset, r.options.TupleOffset = cut.Offsets()
	if piece.Decoded, err = r.decoder.Decode(r.body, r.options); err != nil {
		return piece, err
	}
	r.sum = crc32.Update(r.sum, crc32.IEEETable, cut.Text)
	r.splitter.Advance(cut)
	read := r.file.Size
	if _, err := r.splitter.Peek(1); !errors.Is(err, io.EOF) { // Any other error comes again with the next piece.
		if read, err = r.opened.Seek(0, io.SeekCurrent); err != nil {
			return piece, err
		}
		read = max(read, r.bytes)
		end := cut.End
		place, _ := json.Marshal(storedPlace{placeFormat, r.format, end.Offset, end.Lines, end.Items, []byte(end.Prefix), end.Separator, read, r.sum}) // it always marshals
		piece.Place = new(string(place))
	}
	piece.Bytes, r.bytes = read-r.bytes, read
	return piece, nil
}

// Close closes the file.
func (r *Reader) Close() error { return r.opened.Close() }
