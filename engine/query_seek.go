package engine

import (
	"context"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/plan"
)

func (r *serialReader) Seek(ctx context.Context, state *plan.State, seek column.Seek) (column.Found, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.reader.Seek(ctx, state, seek)
}
