package exec

import (
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/plan"
)

// Amendment is a change of a state that no step has made, for the views that read it: rows that have been deleted from its
// table, or that a backfill has found there.
type Amendment struct {
	State *plan.State
	// Rows has the state's fields and, if it has a TTL, its expiry as the last column.
	Rows      column.Rows
	IsRemoval bool
}

// Amendable is the operator of a node that has plan.Node.ChangesOf.
type Amendable interface {
	// Amend comes between Start and Finish.
	Amend(Amendment) error
}

// Progress returns a field of the progress of the node's view, such as plan.Failing.
func (c *Context) Progress(field int) int64 { return c.ProgressOf(c.Node.View, field) }

// ProgressOf is Progress for any view.
func (c *Context) ProgressOf(view *plan.View, field int) int64 {
	return c.State(view.Progress).Count(field)
}

// AddProgress adds to a field of the progress of a view.
func (c *Context) AddProgress(view *plan.View, field int, amount int64) {
	if amount != 0 {
		c.State(view.Progress).Add(c.Batch(), field, amount)
	}
}

// Count returns a field of a resident state that has no key and only ints.
func (s *State) Count(field int) int64 {
	row := s.Partitions[0]
	if len(row.Slots) == 0 {
		return 0
	}
	return row.Rows.Cols[field].Ints[0]
}

// Add adds to a field of a resident state that has no key and only ints. Any partition may call it.
func (s *State) Add(batch *Batch, field int, amount int64) {
	s.adding.Lock()
	defer s.adding.Unlock()
	row := s.Partitions[0]
	if len(row.Slots) == 0 {
		row.Keys.Add(nil)
		row.Grow()
		for each := range row.Rows.Cols {
			row.SetInt(0, each, 0)
		}
	}
	row.Rows.Cols[field].Ints[0] += amount
	if len(row.changed) == 0 {
		row.MarkChanged(0, batch, true)
	}
}

// FailRow notes that a view leaves out so many more copies of a row, and makes a dead letter of it. If that number is
// negative, the row no longer fails or has been withdrawn, and there is no letter.
func (c *Context) FailRow(code string, schema column.Schema, cols []*column.Vector, failure expr.Failure, copies int64) error {
	if copies <= 0 {
		c.AddProgress(c.Node.View, plan.Failing, copies)
		return nil
	}
	c.AddProgress(c.Node.View, plan.Failing, copies-1) // RejectRow counts one.
	return c.RejectRow(code, schema, cols, failure)
}

// Follow returns the buffers, one for each of the writer's partitions, in which a state leaves the changes of each batch
// for this node. They have the node's schema, whose last field is a weight.
//
// A keyed source fills its own, by Followers. Any other state gives each row that the batch has written a weight of 1, and
// each that it has removed a weight of -1, and does not say what they replace.
func (c *Context) Follow(definition *plan.State, isKeyedSource bool) []*Buffer {
	state := c.State(definition)
	for _, cache := range state.Written() {
		buffer := new(c.runtime.Memory.NewBuffer(c.Node.Schema, c.LiveOutput()))
		state.Followers = append(state.Followers, buffer)
		if !isKeyedSource {
			cache.follower = buffer
		}
	}
	return state.Followers
}

// tracksChanges reports whether the cache must list the slots that each batch changes.
func (c *KeyedState) tracksChanges() bool { return c.state.History > 0 || c.follower != nil }

// PassOnChanges gives the views that read the state the rows that the batch has changed.
func (s *State) PassOnChanges() error {
	for _, c := range s.Written() {
		if err := c.passOnChanges(); err != nil {
			return err
		}
	}
	return nil
}

func (c *KeyedState) passOnChanges() error {
	if c.follower == nil {
		return nil
	}
	c.dropRepeatedChanges()
	for slots := range slices.Chunk(c.changed, c.ReadLimit()) {
		rows, weights := column.NewStateRows(c.state.Columns), column.NewVector(column.Int.Type())
		c.appendRows(rows, slots)
		for _, slot := range slots {
			if c.Slots[slot].Exists {
				weights.AppendInt(1)
			} else {
				weights.AppendInt(-1)
			}
		}
		changes := rows.Rows()
		changes.Cols = append(FieldsAndExpiry(c.state, rows.Cols), weights)
		if err := c.follower.Add(changes); err != nil {
			return err
		}
	}
	return nil
}

// FieldsAndExpiry picks, from a list that starts with a state's fields, those fields and the last column if it has a TTL.
func FieldsAndExpiry[S ~[]E, E any](state *plan.State, columns S) S {
	picked := slices.Clone(columns[:state.KeyCount+state.ValueCount])
	if state.TTL > 0 {
		picked = append(picked, columns[len(columns)-1])
	}
	return picked
}
