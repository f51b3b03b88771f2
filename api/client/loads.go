package client

import (
	"context"
	"encoding/json"
	"iter"
	"net/http"
	"strconv"

	"github.com/tine-stream/tine/api/wire"
)

// StartLoad has the server load files into a source, and returns at once. Load says how far it has come.
func (c *Client) StartLoad(ctx context.Context, topology, source string, load wire.LoadRequest) (wire.Load, error) {
	body, err := json.Marshal(load)
	if err != nil {
		return wire.Load{}, err
	}
	return call[wire.Load](ctx, c, request{method: http.MethodPost, path: pathOf(topology, "sources", source, "loads"), body: body})
}

// Load returns one of a topology's loads.
func (c *Client) Load(ctx context.Context, topology string, id int64) (wire.Load, error) {
	return call[wire.Load](ctx, c, request{method: http.MethodGet, path: loadPath(topology, id)})
}

// CancelLoad ends a load, unless it has ended. The batches that it has appended stay.
func (c *Client) CancelLoad(ctx context.Context, topology string, id int64) (wire.Load, error) {
	return call[wire.Load](ctx, c, request{method: http.MethodDelete, path: loadPath(topology, id)})
}

func loadPath(topology string, id int64) string {
	return pathOf(topology, "loads", strconv.FormatInt(id, 10))
}

// Loads yields a topology's loads: the active ones and then the others, each newest first. It ends after an error.
func (c *Client) Loads(ctx context.Context, topology string) iter.Seq2[wire.Load, error] {
	return func(yield func(wire.Load, error) bool) {
		// A load that ends between two pages is on both.
		seen := map[int64]bool{}
		for load, err := range paged("", func(cursor string) ([]wire.Load, *string, error) {
			page, err := call[wire.Loads](ctx, c, request{method: http.MethodGet, path: pathOf(topology, "loads"), query: values{}.text("cursor", cursor)})
			return page.Loads, page.Cursor, err
		}) {
			if !seen[load.ID] && !yield(load, err) {
				return
			}
			seen[load.ID] = true
		}
	}
}

// SparkPlans says what a load would run on Spark for each source, for files of this format, or ndjson if it is empty.
func (c *Client) SparkPlans(ctx context.Context, topology, format string) ([]wire.SparkPlan, error) {
	query := values{}.text("engine", "spark").text("format", format)
	plan, err := call[wire.Plan](ctx, c, request{method: http.MethodGet, path: pathOf(topology, "plan"), query: query})
	return plan.Spark, err
}
