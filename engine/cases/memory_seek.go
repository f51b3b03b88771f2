package cases

import (
	"context"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/plan"
)

func (m memory) Seek(_ context.Context, state *plan.State, seek column.Seek) (column.Found, error) {
	return seek.Among(m.byKey(state, 0), state.Columns), nil
}
