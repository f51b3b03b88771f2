package api

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

const (
	// largestPooledBuffer keeps one huge body or answer from holding its memory for good.
	largestPooledBuffer = 4 << 20
	// trustedLength is how much of a longer body must arrive before memory is set aside for all of it.
	trustedLength = 1 << 20
	// largestZstdWindow is the most that the zstd tool itself decodes unasked.
	largestZstdWindow = 128 << 20
	longestLinger     = 5 * time.Second
)

var (
	buffers     = sync.Pool{New: func() any { return new(bytes.Buffer) }}
	gzipReaders = sync.Pool{New: func() any { return new(gzip.Reader) }}
	zstdReaders sync.Pool

	errBodyTooLarge = errors.New("the body is too large")
)

func newBuffer() *bytes.Buffer { return buffers.Get().(*bytes.Buffer) }

func release(buffer *bytes.Buffer) {
	if buffer.Cap() <= largestPooledBuffer {
		buffer.Reset()
		buffers.Put(buffer)
	}
}

// sizeLimit bounds a request's body after decompression.
type sizeLimit struct {
	what  string
	bytes int64
}

// readBody returns the decompressed body, for the caller to release. It stops reading as soon as the limit is passed.
func readBody(r *http.Request, limit sizeLimit) (*bytes.Buffer, error) {
	body := newBuffer()
	err := decompress(body, r, limit.bytes)
	if err == nil {
		return body, nil
	}
	release(body)
	if _, refused := errors.AsType[*refusal](err); refused {
		return nil, err
	}
	if errors.Is(err, errBodyTooLarge) {
		return nil, refuse(http.StatusRequestEntityTooLarge,
			"%s is limited to %s, after decompression", limit.what, formatBytes(limit.bytes))
	}
	if encoding := r.Header.Get("Content-Encoding"); encoding != "" {
		return nil, refuse(http.StatusBadRequest, "the body cannot be read as %s: %v", encoding, err)
	}
	return nil, refuse(http.StatusBadRequest, "the body cannot be read: %v", err)
}

func decompress(body *bytes.Buffer, r *http.Request, limit int64) error {
	encoding := strings.ToLower(strings.Join(r.Header["Content-Encoding"], ", "))
	switch encoding {
	case "", "identity":
		if r.ContentLength > limit {
			return errBodyTooLarge
		}
		if r.ContentLength > trustedLength {
			if _, err := io.CopyN(body, r.Body, trustedLength); err != nil {
				return err
			}
		}
		body.Grow(int(r.ContentLength) - body.Len() + bytes.MinRead)
		return fill(body, r.Body, limit)
	case "gzip", "x-gzip":
		return fillFromGzip(body, r.Body, limit)
	case "zstd":
		return fillFromZstd(body, r.Body, limit)
	default:
		return refuse(http.StatusUnsupportedMediaType, "the Content-Encoding %q is not supported: use gzip or zstd", encoding)
	}
}

func fill(body *bytes.Buffer, from io.Reader, limit int64) error {
	n, err := body.ReadFrom(io.LimitReader(from, limit+1))
	if n > limit {
		return errBodyTooLarge
	}
	return err
}

func fillFromGzip(body *bytes.Buffer, from io.Reader, limit int64) error {
	reader := gzipReaders.Get().(*gzip.Reader)
	defer gzipReaders.Put(reader)
	if err := reader.Reset(from); err != nil {
		return err
	}
	return fill(body, reader, limit)
}

func fillFromZstd(body *bytes.Buffer, from io.Reader, limit int64) (err error) {
	reader, ok := zstdReaders.Get().(*zstd.Decoder)
	if !ok {
		// With a concurrency of 1 a decoder starts no goroutine, so the pool can drop it unclosed.
		reader, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(largestZstdWindow))
		if err != nil {
			return err
		}
	}
	defer zstdReaders.Put(reader)
	if err := reader.Reset(from); err != nil {
		return err
	}
	return fill(body, reader, limit)
}

// linger sends the answer, and then discards what is left of the request for a while. Many clients read nothing
// until they have sent everything, and would otherwise see a broken connection in place of the answer.
func linger(w http.ResponseWriter, r *http.Request) {
	control := http.NewResponseController(w)
	if errors.Join(control.EnableFullDuplex(), control.Flush(), control.SetReadDeadline(time.Now().Add(longestLinger))) == nil {
		_, _ = io.Copy(io.Discard, r.Body) // However it ends, the connection is closed next.
	}
}

func formatBytes(n int64) string {
	for shift, unit := 30, 0; shift > 0; shift, unit = shift-10, unit+1 {
		if n%(1<<shift) == 0 {
			return fmt.Sprintf("%d %ciB", n>>shift, "GMK"[unit])
		}
	}
	return fmt.Sprintf("%d bytes", n)
}
