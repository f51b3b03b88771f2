package files

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/codec/split"
	"github.com/tine-stream/tine/jobs/load"
)

const (
	// segmentBytes of text make a batch: enough to repay its transaction, and brief enough for a push to wait behind.
	segmentBytes = 4 << 20
	// decodedBytes bounds a segment of several tuples. Short lines that are invalid, or mostly defaults, grow a hundredfold.
	decodedBytes = 32 << 20
)

var errTooLarge = errors.New("the segment is too large once decoded")

// Reader reads one local file, plain or compressed, in constant memory.
type Reader struct {
	file     load.File
	format   load.Format
	opened   *os.File
	splitter *split.Splitter
	decoder  *codec.Decoder
	options  codec.Options
	// isPartitioned says that the names of the file's folders give values to its tuples.
	isPartitioned bool
	// bytes is how much of the file the segments so far account for, and sum is the checksum of their text.
	bytes int64
	sum   uint32
	// size is how much text the next segment tries to take.
	size int
	body []byte
}

// Open returns a reader of a listed file from a point on. Of the options, only the limits count.
func Open(places load.Places, file load.File, format load.Format, from *load.ResumePoint, fields []codec.Field, options codec.Options) (*Reader, error) {
	if from != nil && from.Syntax != format {
		return nil, fmt.Errorf("%q: part of it has been loaded as %s, so the rest must be too", file.Path, from.Syntax)
	}
	partition, err := file.Partition(format, fields)
	if err != nil {
		return nil, err
	}
	fields = partition.Apply(fields)
	opened, text, err := places.OpenText(file, from)
	if err != nil {
		return nil, err
	}
	options.SkipInvalid, options.Format = true, codec.JSON
	if format == load.CSV {
		options.Format = codec.CSV
	}
	r := &Reader{file: file, format: format, opened: opened, decoder: codec.NewDecoder("", fields), options: options, size: segmentBytes}
	r.options.Reserve, r.isPartitioned = r.checkSize, len(partition) > 0
	splitting := split.Options{Format: options.Format, Decoder: r.decoder}
	if from != nil {
		r.bytes, r.sum = file.BytesBefore(from), from.Sum
		splitting.From = split.Place{Offset: from.Offset, Lines: from.Lines, Items: from.Items, Prefix: string(from.Prefix), Separator: from.Separator}
	}
	r.splitter = split.New(text, splitting)
	return r, nil
}

// checkSize keeps a segment well within the decoder's limit, since reaching that would fail the load.
func (r *Reader) checkSize(bytes int) error {
	if r.size > 1 && bytes > min(decodedBytes, cmp.Or(r.options.MaxDecodedBytes, codec.DefaultMaxDecodedBytes)/2) {
		return errTooLarge
	}
	return nil
}

// Next returns the next segment. The last may have no tuple.
func (r *Reader) Next() (load.Segment, error) {
	segment, err := r.next()
	for errors.Is(err, errTooLarge) {
		r.size /= 2
		segment, err = r.next()
	}
	r.size = min(2*r.size, segmentBytes)
	// A file that is still being written may end in the middle of a tuple, so this error comes before the decoder's.
	if err := r.file.CheckUnchanged(r.opened); err != nil {
		return load.Segment{}, fmt.Errorf("%w while it was being read: move files into place once they are whole", err)
	}
	if err != nil {
		return load.Segment{}, load.InFile(r.file.Path, err)
	}
	return segment, nil
}

func (r *Reader) next() (segment load.Segment, err error) {
	segment = load.Segment{File: r.file, Bytes: r.file.Size - r.bytes}
	cut, err := r.splitter.Peek(r.size)
	if errors.Is(err, io.EOF) {
		segment.Decoded, err = r.decoder.Decode(nil, r.options)
		return segment, err
	}
	if err != nil {
		return segment, err
	}
	r.body = cut.AppendBody(r.body[:0])
	r.options.LineOffset, r.options.TupleOffset = cut.Offsets()
	segment.Decoded, err = r.decoder.Decode(r.body, r.options)
	if err != nil {
		return segment, err
	}
	if r.isPartitioned {
		for i := range segment.Rejected {
			segment.Rejected[i].Syntax = codec.Unrepeatable
		}
	}
	r.sum = crc32.Update(r.sum, crc32.IEEETable, cut.Text)
	r.splitter.Advance(cut)
	_, err = r.splitter.Peek(1) // Any error but the end of the file comes again with the next segment.
	if !errors.Is(err, io.EOF) {
		read, err := r.opened.Seek(0, io.SeekCurrent)
		if err != nil {
			return segment, err
		}
		end := cut.End
		segment.Bytes = max(read-r.bytes, 0)
		segment.Next = &load.ResumePoint{
			Format: load.ResumeFormat, Syntax: r.format, Bytes: r.bytes + segment.Bytes, Sum: r.sum,
			Offset: end.Offset, Lines: end.Lines, Items: end.Items, Prefix: []byte(end.Prefix), Separator: end.Separator,
		}
	}
	r.bytes += segment.Bytes
	return segment, nil
}

// Close closes the file.
func (r *Reader) Close() error { return r.opened.Close() }
