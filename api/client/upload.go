package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"net/http"

	"github.com/tine-stream/tine/api/wire"
)

// UploadOptions says how to read a file. The counts in an answer are those of all calls with one IdempotencyKey.
type UploadOptions struct {
	WriteOptions
	// Name is the file's name or path. With its content, it is what the source knows the file by.
	Name string
	// ContentType is by default what the name says. PieceKiB of text make a batch, by default 8192.
	ContentType string
	PieceKiB    int
	// SkipInvalid turns invalid tuples into dead letters. Again stores all of the file, even if the source has it.
	SkipInvalid, Again bool
	// More says that the body is plain UTF-8, and that the file goes on. The next call then has the answer's Cursor,
	// and the file's text from the answer's Offset on.
	More   bool
	Cursor string
	// Pipe is Again for a name that one input after another has. With KeepOpen, the next upload with Again or Pipe
	// continues this one, until a call without it has ended this one.
	Pipe, KeepOpen bool
}

// Upload stores what a source lacks of a file, which may be gzip or zstd. If it fails part-way, Error.Stored says how far
// it has come, and another call goes on from there.
func (c *Client) Upload(ctx context.Context, topology, source string, body []byte, options UploadOptions) (wire.Upload, error) {
	query := values{}.text("name", options.Name).text("cursor", options.Cursor).number("piece_kib", int64(options.PieceKiB)).
		flag("again", options.Again).flag("more", options.More).flag("pipe", options.Pipe).flag("keep_open", options.KeepOpen).
		flag("wait", options.Wait).timeout(options.Timeout)
	if options.SkipInvalid {
		query.text("on_error", "skip")
	}
	header := values{}.text("Content-Type", options.ContentType).text(idempotencyKeyHeader, cmp.Or(options.IdempotencyKey, rand.Text()))
	return call[wire.Upload](ctx, c, request{method: http.MethodPost, path: pathOf(topology, "sources", source, "files"), body: body, query: query, header: header})
}
