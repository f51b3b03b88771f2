package jobs

import (
	"context"
	"errors"
	"slices"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/store"
)

// matchRows is how many rows a where is evaluated on between two looks at the time limit.
const matchRows = 64

// leastQueryBytes is what a step of a query may hold however small the memory budget is.
const leastQueryBytes = 64 << 20

var errQueryTimeout = errors.New("the time limit has passed")

// bounded runs a read under the time limit.
func (j *job) bounded(ctx context.Context, what string, read func(context.Context) error) error {
	limit := j.manager.config.QueryTimeout
	ctx, cancel := context.WithTimeoutCause(ctx, limit, errQueryTimeout)
	defer cancel()
	err := read(ctx)
	if err != nil && errors.Is(context.Cause(ctx), errQueryTimeout) {
		return errorf(ErrTimeout, "%s is limited to %v (--query-timeout)", what, limit)
	}
	return err
}

// queryOptions allow less than a batch has, because any reader can start a query, and several run at once.
func (j *job) queryOptions() engine.Options {
	options := j.engineOptions()
	options.MaxHeldBytes = int(max(j.manager.config.Memory/8, leastQueryBytes))
	options.MaxFanOut, options.ReaderTime = j.manager.config.MaxQueryFanOut, j.store.Now().UnixMicro()
	return options
}

// matchAll is match for a reader, which a failure on any row ends, and so does the end of the context.
func (m *matcher) matchAll(ctx context.Context, rows *column.StateRows, at store.Position) (column.Selection, error) {
	if m.where == nil {
		return column.All(rows.Len), nil
	}
	var matching column.Selection
	for part := range slices.Chunk(column.All(rows.Len), matchRows) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		first := part[0]
		found, failures := m.match(&column.StateRows{Table: *rows.Slice(int(first), int(first)+len(part))}, at)
		if len(failures) > 0 {
			return nil, errorf(ErrInvalid, "where fails on a row: %s", failures[0].Err.Error())
		}
		for _, row := range found {
			matching = append(matching, first+row)
		}
	}
	return matching, nil
}
