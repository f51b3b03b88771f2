package registry

import (
	"context"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/store"
)

// StateReader lets the engine read the job's tables through a reader of the store.
func (j *Job) StateReader(reader store.Reader) engine.StateReader {
	return stateReader{reader, j.Tables}
}

type stateReader struct {
	reader store.Reader
	tables []*store.Table
}

func (r stateReader) Lookup(ctx context.Context, state *plan.State, keys *column.Vector) (*column.StateRows, error) {
	return r.reader.Lookup(ctx, r.tables[state.Index], keys)
}

func (r stateReader) Scan(ctx context.Context, state *plan.State, limit int, yield func(*column.StateRows) error) error {
	return r.reader.Scan(ctx, r.tables[state.Index], limit, yield)
}

func (r stateReader) Seek(ctx context.Context, state *plan.State, seek column.Seek) (column.Found, error) {
	return r.reader.Seek(ctx, r.tables[state.Index], seek)
}
