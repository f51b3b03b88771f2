package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/tine-stream/tine/api/wire"
)

const idempotencyKeyHeader = "Idempotency-Key"

// The content types of pushes. CSV and NDJSON are also those of exports.
const (
	JSON   = "application/json"
	NDJSON = "application/x-ndjson"
	CSV    = "text/csv"
	TSV    = "text/tab-separated-values"
	Text   = "text/plain"
)

// WriteOptions apply to every call that appends to a job's log.
type WriteOptions struct {
	// IdempotencyKey makes a repeat of the call store nothing, for 24 hours at least.
	// If it is empty, the call draws a key, which covers only its own retries.
	IdempotencyKey string
	// Wait holds the answer until the batch is committed to state, the job fails, or Timeout (by default 30s) has passed.
	Wait    bool
	Timeout time.Duration
}

// PushOptions says how to read a push, and what to answer.
type PushOptions struct {
	WriteOptions
	// ContentType is JSON by default, which takes NDJSON too. ContentEncoding is "gzip" or "zstd" if the body is compressed.
	ContentType, ContentEncoding string
	// SkipInvalid turns invalid tuples into dead letters. Otherwise one refuses the whole push.
	SkipInvalid bool
	// Return names outputs whose new tuples the receipt should have. It implies Wait.
	Return []string
	// Watermark, unless zero, moves the event-time windows to at least that time.
	Watermark time.Time
	// LineOffset and TupleOffset are added to the lines, and the places in an array, that errors and dead letters
	// name. They are for a body that is part of a larger file.
	LineOffset, TupleOffset int
}

// Receipt says that a push or a deletion of rows is durable.
type Receipt struct {
	wire.Receipt
	// Replayed says that an earlier request with the same idempotency key was stored instead.
	Replayed bool
	// Retried says that the call took several tries, so that the earlier request may have been its own.
	Retried bool
}

// Committed reports whether the call waited, and its batch is in the state.
func (r Receipt) Committed() bool { return r.DeadLetters != nil }

// Push appends a body of tuples to a source. For a stream of tuples, see Writer.
func (c *Client) Push(ctx context.Context, topology, source string, body []byte, options PushOptions) (Receipt, error) {
	return c.push(ctx, pathOf(topology, "sources", source), body, options)
}

// PushSources appends tuples to several sources, as one batch. Each tuple is encoded by encoding/json.
func (c *Client) PushSources(ctx context.Context, topology string, tuples map[string][]any, options PushOptions) (Receipt, error) {
	body, err := json.Marshal(tuples)
	if err != nil {
		return Receipt{}, err
	}
	return c.push(ctx, pathOf(topology, "sources"), body, options)
}

func (c *Client) push(ctx context.Context, path string, body []byte, options PushOptions) (Receipt, error) {
	r := request{
		method: http.MethodPost, path: path, body: body,
		header: values{}.text("Content-Type", cmp.Or(options.ContentType, JSON)).text("Content-Encoding", options.ContentEncoding),
		query: values{}.all(url.Values{"return": options.Return}).
			number("line_offset", int64(options.LineOffset)).number("tuple_offset", int64(options.TupleOffset)),
	}
	if options.SkipInvalid {
		r.query.text("on_error", "skip")
	}
	if !options.Watermark.IsZero() {
		r.query.text("watermark", options.Watermark.Format(time.RFC3339Nano))
	}
	return c.write(ctx, r, options.WriteOptions)
}

// DeleteRowsOptions says what to answer to a deletion of rows.
type DeleteRowsOptions struct {
	WriteOptions
	// Return names outputs whose new tuples the receipt should have, such as a view's changes. It implies Wait.
	Return []string
}

// DeleteRows appends a batch that removes the rows of a state which match when its turn comes.
func (c *Client) DeleteRows(ctx context.Context, topology, state string, filter Filter, options WriteOptions) (Receipt, error) {
	return c.DeleteRowsWith(ctx, topology, state, filter, DeleteRowsOptions{WriteOptions: options})
}

// DeleteRowsWith is DeleteRows with more options.
func (c *Client) DeleteRowsWith(ctx context.Context, topology, state string, filter Filter, options DeleteRowsOptions) (Receipt, error) {
	return c.deleteRows(ctx, pathOf(topology, "states", state), filter, options)
}

// DeleteSourceRows is DeleteRowsWith for a source that has a key.
func (c *Client) DeleteSourceRows(ctx context.Context, topology, source string, filter Filter, options DeleteRowsOptions) (Receipt, error) {
	return c.deleteRows(ctx, pathOf(topology, "sources", source), filter, options)
}

func (c *Client) deleteRows(ctx context.Context, path string, filter Filter, options DeleteRowsOptions) (Receipt, error) {
	query := filter.query().all(url.Values{"return": options.Return})
	return c.write(ctx, request{method: http.MethodDelete, path: path, query: query, header: values{}}, options.WriteOptions)
}

func (c *Client) write(ctx context.Context, r request, options WriteOptions) (Receipt, error) {
	r.header.text(idempotencyKeyHeader, cmp.Or(options.IdempotencyKey, rand.Text()))
	r.query.flag("wait", options.Wait).timeout(options.Timeout)
	var tries atomic.Int64 // A trace also sees those that net/http makes by itself.
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GetConn: func(string) { tries.Add(1) }})
	answer, header, err := callWithHeader[wire.Receipt](ctx, c, r)
	return Receipt{answer, header.Get("Idempotent-Replayed") == "true", tries.Load() > 1}, err
}
