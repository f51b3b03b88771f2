package api

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/tine-stream/tine/engine/codec/split"
	"github.com/tine-stream/tine/engine/memory"
)

const (
	firstBufferBytes = memory.UnreservedBytes / 2
	// likelyInflation is a guess at how much larger a body gets when it is decompressed.
	likelyInflation = 8
)

var (
	gzipReaders = sync.Pool{New: func() any { return new(gzip.Reader) }}
	// zstdDecoder writes only into the buffer that it is given, where a streaming one would hold a window too.
	zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
		return zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderMaxWindow(split.LargestZstdWindow))
	})

	errBodyTooLarge = errors.New("the body is too large")
)

// The costs of a bodyKind. Tuples are held as columns, as a chunk, and as part of an append.
const (
	tuplesCost = 3
	yamlCost   = 150
)

// bodyKind says what a route does with its body.
type bodyKind struct {
	// what names it, and the flag that sets its limit after decompression.
	what  string
	limit int64
	// cost is about how many bytes it takes to work on one byte of it.
	cost int64
}

// body is a request's body, and the memory that is reserved for it and for the work on it.
//
// It arrives in one pool's memory and is worked on in another's. So a slow client holds none of the second, and a
// request waits for the second while it holds the first but never the other way round.
type body struct {
	buffer
	ctx   context.Context
	limit int64
	// timeout bounds each wait for memory.
	timeout       time.Duration
	arrival, work memory.Reservation
	inflatedBytes int64
	// inflate is nil unless the body was sent compressed.
	inflate func(packed []byte) error
}

// readBody returns the decompressed body, for the caller to release. It stops reading as soon as the limit is passed.
func (s *server) readBody(w http.ResponseWriter, r *http.Request, kind bodyKind) (*body, error) {
	b, err := s.receiveBody(w, r, kind, s.arrivals.Open(r.PathValue("topology")))
	if err != nil {
		return nil, err
	}
	if err := s.unpackBody(r, b, kind); err != nil {
		b.release()
		return nil, err
	}
	return b, nil
}

// receiveBody is the first half of readBody. It returns the body as it was sent, in the memory of an unused reservation.
func (s *server) receiveBody(w http.ResponseWriter, r *http.Request, kind bodyKind, arrival memory.Reservation) (*body, error) {
	b := s.newBody(r, kind, arrival)
	if err := b.receive(r, &pacedBody{w: w, from: r.Body, reservation: &b.arrival, timeout: s.config.ClientTimeout}); err != nil {
		b.release()
		return nil, s.explainBody(r, kind, err)
	}
	return b, nil
}

func (s *server) newBody(r *http.Request, kind bodyKind, arrival memory.Reservation) *body {
	return &body{ctx: r.Context(), limit: kind.limit, timeout: s.config.ClientTimeout, arrival: arrival, work: s.work.Open(r.PathValue("topology"))}
}

// unpackBody is the second half of readBody. It decompresses the body, and reserves the memory for the work on it.
func (s *server) unpackBody(r *http.Request, b *body, kind bodyKind) error {
	err := b.decompress()
	if err == nil {
		err = b.reserve(kind.cost * int64(len(b.bytes)))
	}
	if err != nil {
		return s.explainBody(r, kind, err)
	}
	return nil
}

func (s *server) explainBody(r *http.Request, kind bodyKind, err error) error {
	_, refused := errors.AsType[*refusal](err)
	switch encoding := r.Header.Get("Content-Encoding"); {
	case refused || errors.Is(err, context.Canceled):
		return err
	case errors.Is(err, errBodyTooLarge):
		return refuse(http.StatusRequestEntityTooLarge, "%s is limited to %s, after decompression", kind.what, formatBytes(kind.limit))
	case errors.Is(err, os.ErrDeadlineExceeded):
		return refuse(http.StatusRequestTimeout, "too little of the body came in %v (--client-timeout)", s.config.ClientTimeout)
	case encoding != "":
		return refuse(http.StatusBadRequest, "the body cannot be read as %s: %v", encoding, err)
	default:
		return refuse(http.StatusBadRequest, "the body cannot be read: %v", err)
	}
}

// reserve returns once the work on the body may use this many bytes.
func (b *body) reserve(bytes int64) error { return b.awaitMemory(&b.work, b.inflatedBytes+bytes) }

// awaitMemory grows one of the body's reservations, and refuses the request if that takes too long.
func (b *body) awaitMemory(reservation *memory.Reservation, bytes int64) error {
	if reservation.TryGrow(bytes) {
		return nil
	}
	ctx, cancel := context.WithTimeoutCause(b.ctx, b.timeout, refuse(http.StatusTooManyRequests,
		"other requests have held this one's share of --memory for %v: send fewer or smaller ones at a time", b.timeout))
	defer cancel()
	return reservation.Grow(ctx, bytes)
}

// release ends the use of the body. It may be called again.
func (b *body) release() {
	b.buffer.release()
	b.arrival.Release()
	b.work.Release()
}

// contentEncoding returns "gzip", "zstd" or "".
func contentEncoding(r *http.Request) (string, error) {
	switch encoding := strings.ToLower(strings.Join(r.Header["Content-Encoding"], ", ")); encoding {
	case "", "identity":
		return "", nil
	case "gzip", "x-gzip", "zstd":
		return strings.TrimPrefix(encoding, "x-"), nil
	default:
		return "", refuse(http.StatusUnsupportedMediaType, "the Content-Encoding %q is not supported: use gzip or zstd", encoding)
	}
}

func (b *body) receive(r *http.Request, from *pacedBody) error {
	switch encoding, err := contentEncoding(r); {
	case err != nil:
		return err
	case encoding == "gzip":
		b.inflate = b.inflateGzip
	case encoding == "zstd":
		b.inflate = b.inflateZstd
	}
	if r.ContentLength > b.limit {
		return errBodyTooLarge
	}
	return b.fill(from, &b.arrival, firstBufferBytes, r.ContentLength)
}

func (b *body) decompress() error {
	if b.inflate == nil {
		return nil
	}
	packed := b.buffer
	b.buffer = buffer{}
	defer b.arrival.Release()
	defer packed.release()
	err := b.inflate(packed.bytes)
	b.inflatedBytes = int64(cap(b.bytes))
	return err
}

// fill reads to the end, into a buffer that grows from about the first size. length is -1 if it is not known.
func (b *body) fill(from io.Reader, under *memory.Reservation, first, length int64) error {
	for {
		if len(b.bytes) == cap(b.bytes) {
			if err := b.grow(under, first, length); err != nil {
				return err
			}
		}
		n, err := from.Read(b.bytes[len(b.bytes):cap(b.bytes)])
		b.bytes = b.bytes[:len(b.bytes)+n]
		if int64(len(b.bytes)) > b.limit {
			return errBodyTooLarge
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// grow takes steps in proportion to what has arrived, so that a client must send much to hold much.
func (b *body) grow(under *memory.Reservation, first, length int64) error {
	have, most := int64(cap(b.bytes)), b.limit+1
	size := max(first, 4*have)
	if length >= have {
		most = length + 1
		size = max(size, min(16*have, largestPooledBuffer)) // Little of a usual push is then copied.
	}
	if 2*size >= most {
		size = most
	}
	size = capacityFor(size)
	if err := b.awaitMemory(under, size); err != nil {
		return err
	}
	b.resize(size)
	return nil
}

func firstInflatedSize(packed []byte) int64 {
	return max(2*memory.UnreservedBytes, likelyInflation*int64(len(packed)))
}

func (b *body) inflateGzip(packed []byte) error {
	// A reader is larger than a connection, so it is not taken before the request's turn has come.
	if err := b.grow(&b.work, firstInflatedSize(packed), -1); err != nil {
		return err
	}
	reader, from := gzipReaders.Get().(*gzip.Reader), bytes.NewReader(packed)
	defer gzipReaders.Put(reader)
	defer from.Reset(nil) // The pool must not keep the body alive.
	if err := reader.Reset(from); err != nil {
		return err
	}
	return b.fill(reader, &b.work, 0, -1)
}

func (b *body) inflateZstd(packed []byte) error {
	decoder, err := zstdDecoder()
	if err != nil {
		return err
	}
	for int64(cap(b.bytes)) <= b.limit {
		if err := b.grow(&b.work, firstInflatedSize(packed), -1); err != nil {
			return err
		}
		inflated, err := decoder.DecodeAll(packed, b.bytes)
		if !errors.Is(err, zstd.ErrDecoderSizeExceeded) && int64(len(inflated)) <= b.limit {
			b.bytes = inflated
			return err
		}
	}
	return errBodyTooLarge
}

func formatBytes(n int64) string {
	for shift, unit := 30, 0; shift > 0; shift, unit = shift-10, unit+1 {
		if n%(1<<shift) == 0 {
			return fmt.Sprintf("%d %ciB", n>>shift, "GMK"[unit])
		}
	}
	return fmt.Sprintf("%d bytes", n)
}
