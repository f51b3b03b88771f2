package client

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/tine-stream/tine/api/wire"
)

// EraseOptions are those of Erase.
type EraseOptions struct {
	// DryRun changes nothing, and counts what would be removed.
	DryRun bool
	// Wait holds the answer until all is done, or for Timeout, which is the server's default if 0. Its Status says which.
	Wait    bool
	Timeout time.Duration
}

// Erase removes the tuples and rows in which a field has a value from all that a job stores. The value is a string, a number
// or a bool. It cannot be undone.
func (c *Client) Erase(ctx context.Context, topology, field string, value any, options EraseOptions) (wire.Erasure, error) {
	body, err := json.Marshal(wire.ErasureRequest{Field: field, Value: value})
	if err != nil {
		return wire.Erasure{}, err
	}
	return call[wire.Erasure](ctx, c, request{
		method: http.MethodPost, path: pathOf(topology, "erase"), body: body, readOnly: options.DryRun,
		query: values{}.flag("dry_run", options.DryRun).flag("wait", options.Wait).timeout(options.Timeout),
	})
}

// Erasures returns a job's erasures, newest first: at most limit, or the server's default if that is 0.
func (c *Client) Erasures(ctx context.Context, topology string, limit int) ([]wire.Erasure, error) {
	return c.erasures(ctx, topology, values{}.number("limit", int64(limit)))
}

// Erasure returns the erasure that has this batch.
func (c *Client) Erasure(ctx context.Context, topology string, batchID int64) (wire.Erasure, error) {
	found, err := c.erasures(ctx, topology, values{}.number("to_batch", batchID).number("limit", 1))
	if err != nil {
		return wire.Erasure{}, err
	}
	if len(found) == 0 || *found[0].BatchID != batchID {
		return wire.Erasure{}, fmt.Errorf("batch %d of %s is no erasure", batchID, topology)
	}
	return found[0], nil
}

func (c *Client) erasures(ctx context.Context, topology string, query values) ([]wire.Erasure, error) {
	answer, err := call[wire.Erasures](ctx, c, request{method: http.MethodGet, path: pathOf(topology, "erasures"), query: query})
	return answer.Erasures, err
}
