package steps

import (
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/views"
)

// sourceChanges gives views what one partition of a keyed source has done to its rows. Its methods do nothing if it is nil.
type sourceChanges struct {
	to *exec.Buffer
	// replaced has the rows that the present vector has replaced or removed.
	replaced       *column.Table
	added, removed views.EqualWeights
}

func newSourceChanges(state *plan.State, to *exec.Buffer) *sourceChanges {
	return &sourceChanges{to: to, replaced: column.NewTable(state.Fields()), added: views.EqualWeights{Weight: 1}, removed: views.EqualWeights{Weight: -1}}
}

func (c *sourceChanges) withdraw(rows *column.Table, slot int32) {
	if c == nil {
		return
	}
	for i, col := range c.replaced.Cols {
		col.Append(rows.Cols[i], int(slot))
	}
	c.replaced.Len++
}

// passOn ends a vector that has written these rows. They come first, since one may have been replaced within the vector,
// and a view must have a row before it is withdrawn.
func (c *sourceChanges) passOn(written column.Rows) error {
	if c == nil {
		return nil
	}
	defer c.replaced.Reset()
	written.Cols, written.Order = append(slices.Clip(written.Cols), c.added.For(written.Len)), nil
	if err := c.to.Add(written); err != nil {
		return err
	}
	replaced := c.replaced.Rows()
	replaced.Cols = append(slices.Clip(replaced.Cols), c.removed.For(replaced.Len))
	return c.to.Add(replaced)
}
