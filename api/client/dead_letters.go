package client

import (
	"context"
	"net/http"
	"time"

	"github.com/tine-stream/tine/api/wire"
)

// RetryOptions chooses dead letters to run again. The zero value chooses all that are retained.
type RetryOptions struct {
	// Step, a path in the plan, and Code, such as "missing", choose unless they are empty.
	Step, Code string
	// FromBatch and ToBatch are the first and the last batch to choose from, unless they are 0.
	FromBatch, ToBatch int64
	// DryRun changes nothing, and answers with what would happen.
	DryRun bool
	// Wait holds the answer until the tuples have been processed, or Timeout has passed. Only in the first case does the
	// receipt have DeadLetters.
	Wait    bool
	Timeout time.Duration
}

// RetryDeadLetters runs dead letters again, each in the stream in which it failed. None counts twice, however often it is called.
func (c *Client) RetryDeadLetters(ctx context.Context, topology string, options RetryOptions) (wire.RetryReceipt, error) {
	query := values{}.text("step", options.Step).text("code", options.Code).number("from_batch", options.FromBatch).number("to_batch", options.ToBatch).
		flag("dry_run", options.DryRun).flag("wait", options.Wait).timeout(options.Timeout)
	// Sending it twice does no harm, so it is tried again as a read is.
	return call[wire.RetryReceipt](ctx, c, request{method: http.MethodPost, path: pathOf(topology, "dead-letters", "retry"), query: query, readOnly: true})
}
