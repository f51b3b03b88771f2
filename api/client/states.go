package client

import (
	"context"
	"encoding/json"
	"io"
	"iter"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/tine-stream/tine/api/wire"
)

// Filter chooses rows of a state.
type Filter struct {
	// Equal has, for each field, the values that it may have. For null, or a field named like a parameter, use Where.
	Equal url.Values
	// Where is an expression that must be true.
	Where string
}

func (f Filter) query() values { return values{}.all(f.Equal).text("where", f.Where) }

// Freshness lets a read see a write.
type Freshness struct {
	// After is a batch that must be committed first. Past Timeout (by default 30s) the read fails with a 504.
	After int64
	// Fresh waits for all that the job had accepted when the read came, and all that its tables' databases had committed.
	Fresh   bool
	Timeout time.Duration
}

func (f Freshness) addTo(query values) values {
	return query.number("after", f.After).flag("fresh", f.Fresh).timeout(f.Timeout)
}

// StateOptions says which rows of a state to read, and how.
type StateOptions struct {
	Filter
	Freshness
	// OrderBy has fields, each with a leading - if it descends.
	OrderBy []string
	// Rollup, unless nil, merges the rows down to these terms. Each is a field of the key, or an expression over the key with
	// a name, such as "date_trunc('day', hour, 'Europe/Paris') as day". If it is empty, the rows become one.
	Rollup []string
	// AsOf, unless nil, is the batch whose state to read. The state needs a history.
	AsOf *int64
	// Limit bounds a page, by default at 1,000 rows, or an export. Cursor is that of the page before.
	Limit  int
	Cursor string
	// OnFailing, unless nil, is how Rows reports wire.StatePage.Failing. It is called before the rows of each page that has any.
	OnFailing func(rows int64)
	// OnCopying, unless nil, does the same for wire.StatePage.Copying.
	OnCopying func()
}

func (o StateOptions) request(topology, state string) request {
	query := o.addTo(o.query()).text("order_by", strings.Join(o.OrderBy, ",")).number("limit", int64(o.Limit)).text("cursor", o.Cursor)
	if o.Rollup != nil {
		query["rollup"] = []string{strings.Join(o.Rollup, ",")}
	}
	if o.AsOf != nil {
		query.text("as_of", strconv.FormatInt(*o.AsOf, 10))
	}
	return request{method: http.MethodGet, path: pathOf(topology, "states", state), query: query}
}

// StatePage returns one page of a state or a view. A page of large rows has fewer than Limit, so only a nil Cursor marks the last.
func (c *Client) StatePage(ctx context.Context, topology, state string, options StateOptions) (wire.StatePage, error) {
	return call[wire.StatePage](ctx, c, options.request(topology, state))
}

// PollState is StatePage for a caller that has read the same page before, and passes the ETag that came with it, or none the
// first time. If the page would be the same, it returns nil and that ETag.
func (c *Client) PollState(ctx context.Context, topology, state string, options StateOptions, etag string) (_ *wire.StatePage, nextETag string, err error) {
	r := options.request(topology, state)
	r.header = values{}.text("If-None-Match", etag)
	page, header, err := callWithHeader[wire.StatePage](ctx, c, r)
	switch {
	case StatusOf(err) == http.StatusNotModified:
		return nil, etag, nil
	case err != nil:
		return nil, etag, err
	}
	return &page, header.Get("ETag"), nil
}

// Rows yields the rows of page after page, and ends after an error. A later page may be as of a later batch;
// for one snapshot, use Export.
func (c *Client) Rows(ctx context.Context, topology, state string, options StateOptions) iter.Seq2[json.RawMessage, error] {
	return paged(options.Cursor, func(cursor string) ([]json.RawMessage, *string, error) {
		options := options
		options.Cursor = cursor
		page, err := c.StatePage(ctx, topology, state, options)
		if page.Failing > 0 && options.OnFailing != nil {
			options.OnFailing(page.Failing)
		}
		if page.Copying && options.OnCopying != nil {
			options.OnCopying()
		}
		return page.Rows, page.Cursor, err
	})
}

// paged yields the items of each page, until one has no next.
func paged[T any](first string, read func(cursor string) (items []T, next *string, err error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for cursor := &first; cursor != nil; {
			items, next, err := read(*cursor)
			if err != nil {
				var none T
				yield(none, err)
				return
			}
			for _, item := range items {
				if !yield(item, nil) {
					return
				}
			}
			cursor = next
		}
	}
}

// Export is the rows of a state as one batch left them. If it is cut short, reading it fails.
type Export struct {
	io.ReadCloser
	BatchID int64
	// Failing and Copying are as in wire.StatePage.
	Failing int64
	Copying bool
}

// Export streams every chosen row of a state from one snapshot, as CSV or NDJSON. The caller closes it.
func (c *Client) Export(ctx context.Context, topology, state, contentType string, options StateOptions) (export Export, err error) {
	r := options.request(topology, state)
	r.header = values{}.text("Accept", contentType)
	err = c.send(ctx, r, func(response *http.Response) error {
		export.ReadCloser = response.Body
		export.BatchID, _ = strconv.ParseInt(response.Header.Get(wire.BatchIDHeader), 10, 64) // 0 if a proxy has dropped it
		export.Failing, _ = strconv.ParseInt(response.Header.Get(wire.FailingHeader), 10, 64) // It is sent only if there are any.
		export.Copying = response.Header.Get(wire.CopyingHeader) == "true"
		return nil
	})
	return export, err
}

// Query runs a query. The arguments are a struct or a map, encoded by encoding/json, or url.Values with each as text.
func (c *Client) Query(ctx context.Context, topology, query string, arguments any, freshness Freshness) (_ wire.QueryResult, err error) {
	r := request{method: http.MethodGet, path: pathOf(topology, "queries", query), query: freshness.addTo(values{}), readOnly: true}
	switch arguments := arguments.(type) {
	case nil:
	case url.Values:
		r.query.all(arguments)
	default:
		r.method = http.MethodPost
		r.body, err = json.Marshal(arguments)
		if err != nil {
			return wire.QueryResult{}, err
		}
	}
	return call[wire.QueryResult](ctx, c, r)
}
