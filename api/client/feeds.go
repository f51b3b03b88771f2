package client

import (
	"context"
	"iter"
	"net/http"
	"time"

	"github.com/tine-stream/tine/api/wire"
)

// FromNext is the FeedOptions.FromBatch that starts after what is committed now.
const FromNext = -1

// followWait is how long a call that follows a feed waits for an item. It is below the idle timeouts of common proxies.
const followWait = 25 * time.Second

// FeedOptions says where to start in an output or the dead letters. By default that is the oldest item retained.
type FeedOptions struct {
	// Cursor is that of the page before. Without one, the feed starts at FromBatch.
	Cursor    string
	FromBatch int64
	// Limit bounds a page, by default at 1,000 items. A page of large tuples has fewer.
	Limit int
	// Follow has a page wait a while for its first item, and an iterator go on until its context ends.
	Follow bool
	// Newest reads from the end backwards. It does not go with FromBatch or Follow.
	Newest bool
}

func (o FeedOptions) query() values {
	query := values{}.number("limit", int64(o.Limit))
	if o.Newest {
		query.text("order", "newest")
	}
	if o.Follow {
		query.timeout(followWait)
	}
	switch {
	case o.Cursor != "":
		return query.text("cursor", o.Cursor)
	case o.FromBatch == FromNext:
		return query.text("from_batch", "next")
	default:
		return query.number("from_batch", o.FromBatch)
	}
}

// DeadLetterOptions chooses dead letters.
type DeadLetterOptions struct {
	FeedOptions
	// Step, a path in the plan, and Code, such as "invalid" or "late", filter unless they are empty.
	Step, Code string
}

// OutputPage returns one page of an output. Keep its cursor to go on from there later.
func (c *Client) OutputPage(ctx context.Context, topology, output string, options FeedOptions) (wire.OutputPage, error) {
	return call[wire.OutputPage](ctx, c, request{method: http.MethodGet, path: pathOf(topology, "outputs", output), query: options.query()})
}

// DeadLetterPage returns one page of a job's dead letters.
func (c *Client) DeadLetterPage(ctx context.Context, topology string, options DeadLetterOptions) (wire.DeadLetterPage, error) {
	query := options.query().text("step", options.Step).text("code", options.Code)
	return call[wire.DeadLetterPage](ctx, c, request{method: http.MethodGet, path: pathOf(topology, "dead-letters"), query: query})
}

// Output yields an output's tuples, by default oldest first, and ends after an error. Retries miss and repeat nothing.
func (c *Client) Output(ctx context.Context, topology, output string, options FeedOptions) iter.Seq2[wire.OutputItem, error] {
	return feed(options, func(options FeedOptions) ([]wire.OutputItem, string, error) {
		page, err := c.OutputPage(ctx, topology, output, options)
		return page.Items, page.Cursor, err
	})
}

// DeadLetters is Output for a job's dead letters.
func (c *Client) DeadLetters(ctx context.Context, topology string, options DeadLetterOptions) iter.Seq2[wire.DeadLetter, error] {
	return feed(options.FeedOptions, func(place FeedOptions) ([]wire.DeadLetter, string, error) {
		page, err := c.DeadLetterPage(ctx, topology, DeadLetterOptions{place, options.Step, options.Code})
		return page.Items, page.Cursor, err
	})
}

func feed[T any](options FeedOptions, read func(FeedOptions) (items []T, cursor string, err error)) iter.Seq2[T, error] {
	return paged(options.Cursor, func(cursor string) ([]T, *string, error) {
		place := options
		// The first page does not wait, so that FromNext becomes a cursor before any retry could move it.
		place.Cursor, place.Follow = cursor, options.Follow && cursor != ""
		items, next, err := read(place)
		if len(items) == 0 && (!options.Follow || options.Newest) {
			return nil, nil, err
		}
		return items, &next, err
	})
}
