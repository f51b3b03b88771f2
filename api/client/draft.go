package client

import (
	"context"
	"net/http"

	"github.com/tine-stream/tine/api/wire"
)

// DraftOptions describe the file to draft a topology for. All are optional.
type DraftOptions struct {
	// Name is the file's, from which the topology gets its own.
	Name string
	// Charset is the file's encoding, unless that is UTF-8 or the file has a byte-order mark.
	Charset string
	// Size is that of the whole file, if only its start is given.
	Size int64
}

// Draft returns a first topology for a file, or for its first MiB, and stores nothing.
func (c *Client) Draft(ctx context.Context, start []byte, options DraftOptions) (wire.Draft, error) {
	return call[wire.Draft](ctx, c, request{
		method: http.MethodPost, path: "/v1/draft", body: start, readOnly: true,
		query: values{}.text("name", options.Name).text("charset", options.Charset).number("size", options.Size),
	})
}
