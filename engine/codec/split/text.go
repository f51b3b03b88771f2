package split

import (
	"bufio"
	"errors"
	"io"
	"regexp"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/transform"

	"github.com/tine-stream/tine/engine/codec"
)

const gzipMagic, zstdMagic = "\x1f\x8b", "\x28\xb5\x2f\xfd"

// LargestZstdWindow is the most that the zstd tool itself decodes unasked.
const LargestZstdWindow = 128 << 20

var formatsByExtension = map[string]codec.Format{
	".json": codec.JSON, ".ndjson": codec.JSON, ".jsonl": codec.JSON,
	".csv": codec.CSV, ".tsv": codec.TSV, ".tab": codec.TSV,
	".txt": codec.Lines, ".text": codec.Lines, ".md": codec.Lines,
}

var extension = regexp.MustCompile(`(\.[a-z]+)?(?:[-._]\d[-._t\d]*|\.old)?(?:\.gz|\.zst)?$`)

// FormatOf returns the format that a file's name stands for, looking past what rotation and compression add to it. If none is known, it is JSON.
func FormatOf(name string) (format codec.Format, known bool) {
	format, known = formatsByExtension[extension.FindStringSubmatch(strings.ToLower(name))[1]]
	return format, known
}

// Text returns a stream as UTF-8: decompressed if it is gzip or zstd, and decoded by its byte-order mark or, failing
// that, by the charset. It waits for the stream's first byte.
func Text(stream io.Reader, charset string) (io.Reader, error) {
	stream, start, err := peek(stream)
	switch {
	case err != nil:
	case strings.HasPrefix(start, gzipMagic):
		stream, err = gzip.NewReader(stream)
	case start == zstdMagic:
		stream, err = zstd.NewReader(stream, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(LargestZstdWindow)) // It then has no goroutines to close.
	}
	if err == nil {
		stream, start, err = peek(stream)
	}
	if err != nil {
		return nil, err
	}
	transcoder, err := codec.Transcoder([]byte(start), charset)
	if transcoder == nil {
		return stream, err
	}
	return transform.NewReader(stream, transcoder), nil
}

// peek returns a stream whole, and its first bytes. It waits for more than one only if they could be a mark.
func peek(stream io.Reader) (io.Reader, string, error) {
	buffered := bufio.NewReader(stream)
	start, err := buffered.Peek(1)
	if err == nil && (start[0] == gzipMagic[0] || start[0] == zstdMagic[0] || start[0] >= codec.ByteOrderMark[0]) {
		start, err = buffered.Peek(len(zstdMagic))
	}
	if errors.Is(err, io.EOF) {
		return strings.NewReader(string(start)), string(start), nil
	}
	return buffered, string(start), err
}

// Unfinished returns text that ends with ErrIdle.
func Unfinished(text io.Reader) io.Reader { return EndingWith(text, func() error { return ErrIdle }) }

// EndingWith returns text that ends with what end returns then: io.EOF or ErrIdle.
func EndingWith(text io.Reader, end func() error) io.Reader { return io.MultiReader(text, ending(end)) }

type ending func() error

func (end ending) Read([]byte) (int, error) { return 0, end() }
