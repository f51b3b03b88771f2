package client

import (
	"context"
	"fmt"
	"io"
	"iter"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/tine-stream/tine/api/wire"
)

// TupleOptions says which of a source's tuples to read. By default they are all that its job has committed and retains.
type TupleOptions struct {
	Filter
	Freshness
	// FromBatch and ToBatch, unless 0, are the first and the last batch.
	FromBatch, ToBatch int64
	// FromTime and ToTime, unless zero, choose the batches that were accepted at or after the one and before the other.
	FromTime, ToTime time.Time
	// Limit bounds a page, by default at 1,000 tuples, or an export. Cursor is that of the page before.
	Limit  int
	Cursor string
	// OnGap, unless nil, is how Tuples reports wire.TuplePage.Gaps. It is called before the tuples of each page that has any.
	OnGap func(wire.Gap)
}

func (o TupleOptions) request(topology, source string) request {
	query := o.addTo(o.query()).number("from_batch", o.FromBatch).number("to_batch", o.ToBatch).number("limit", int64(o.Limit)).text("cursor", o.Cursor)
	for name, t := range map[string]time.Time{"from_time": o.FromTime, "to_time": o.ToTime} {
		if !t.IsZero() {
			query.text(name, t.UTC().Format(time.RFC3339Nano))
		}
	}
	return request{method: http.MethodGet, path: pathOf(topology, "sources", source, "tuples"), query: query}
}

// TuplePage returns one page of the tuples that a source has taken. It may be short or empty, so only a nil Cursor marks the last.
func (c *Client) TuplePage(ctx context.Context, topology, source string, options TupleOptions) (wire.TuplePage, error) {
	return call[wire.TuplePage](ctx, c, options.request(topology, source))
}

// Tuples yields the tuples of page after page, oldest first, and ends after an error.
func (c *Client) Tuples(ctx context.Context, topology, source string, options TupleOptions) iter.Seq2[wire.TupleItem, error] {
	return paged(options.Cursor, func(cursor string) ([]wire.TupleItem, *string, error) {
		options := options
		options.Cursor = cursor
		page, err := c.TuplePage(ctx, topology, source, options)
		if options.OnGap != nil {
			for _, gap := range page.Gaps {
				options.OnGap(gap)
			}
		}
		return page.Items, page.Cursor, err
	})
}

// TupleExport is tuples of a source, up to one batch. If it is cut short, reading it fails.
type TupleExport struct {
	io.ReadCloser
	BatchID int64
	// Gaps are as in wire.TuplePage, but have no messages.
	Gaps []wire.Gap
}

// ExportTuples streams every chosen tuple of a source from one snapshot, as CSV or NDJSON. The caller closes it.
func (c *Client) ExportTuples(ctx context.Context, topology, source, contentType string, options TupleOptions) (export TupleExport, err error) {
	r := options.request(topology, source)
	r.header = values{}.text("Accept", contentType)
	err = c.send(ctx, r, func(response *http.Response) error {
		export = TupleExport{ReadCloser: response.Body, Gaps: parseGaps(response.Header.Get(wire.GapsHeader))}
		export.BatchID, _ = strconv.ParseInt(response.Header.Get(wire.BatchIDHeader), 10, 64) // 0 if a proxy has dropped it
		return nil
	})
	return export, err
}

func parseGaps(header string) (gaps []wire.Gap) {
	for text := range strings.SplitSeq(header, ",") {
		if code, batches, found := strings.Cut(strings.TrimSpace(text), "="); found {
			gap := wire.Gap{Code: code}
			_, _ = fmt.Sscanf(batches, "%d-%d", &gap.FirstBatchID, &gap.LastBatchID) // A gap without its batches is still one.
			gaps = append(gaps, gap)
		}
	}
	return gaps
}
