package views

import (
	"bytes"
	"cmp"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/plan"
)

// GroupChanges turns the values that some groups had before a batch, and those that they have after it, into changes.
// It serves the operator of Planner.NewTotals, whose rows are a state's keys and values.
type GroupChanges struct {
	out   *emitter
	state *plan.State
	// old has the encoded row of each group, or null for a new one. oldFailed says which of them had a value that failed.
	old       *column.Vector
	oldFailed []bool
	row       []byte
}

// NewGroupChanges returns one for the writer of this state.
func NewGroupChanges(c *exec.Context, state *plan.State) *GroupChanges {
	return &GroupChanges{out: newEmitter(c, true), state: state, old: column.NewVector(column.Bytes.Type())}
}

// Reset starts on other groups, which count as new unless NoteOldValues follows.
func (g *GroupChanges) Reset() { g.old.Reset() }

// HasOldValues reports whether NoteOldValues has been called since Reset. It is false of nil.
func (g *GroupChanges) HasOldValues() bool { return g != nil && g.old.Len() > 0 }

// NoteOldValues takes the groups' rows as they are, of which some may not exist yet.
func (g *GroupChanges) NoteOldValues(rows column.Rows, failures []expr.Failure, exists func(row int) bool) {
	g.oldFailed = append(g.oldFailed[:0], make([]bool, rows.Len)...)
	for _, failure := range failures {
		g.oldFailed[failure.Row] = exists(int(failure.Row))
	}
	fields := exec.Positions(len(rows.Cols))
	for _, row := range rows.Sel {
		if exists(int(row)) {
			g.row = appendRow(g.row[:0], rows.Cols, fields, row)
			g.old.AppendText(g.row)
		} else {
			g.old.AppendNull()
		}
	}
}

// Emit takes the same groups' new rows.
func (g *GroupChanges) Emit(rows column.Rows, failures []expr.Failure) error {
	fields := exec.Positions(len(rows.Cols))
	for _, row := range rows.Sel {
		failure := expr.Failure{Row: row}
		for ; len(failures) > 0 && failures[0].Row == row; failures = failures[1:] {
			failure.Err = cmp.Or(failure.Err, failures[0].Err)
		}
		g.row = appendRow(g.row[:0], rows.Cols, fields, row)
		if err := g.replace(groupRow{g.row, failure.Err != nil}, rows.Cols, failure); err != nil {
			return err
		}
	}
	return g.out.flush()
}

// Withdraw takes the rows of groups that are being removed.
func (g *GroupChanges) Withdraw(rows column.Rows, failures []expr.Failure) error {
	g.Reset()
	g.NoteOldValues(rows, failures, func(int) bool { return true })
	for _, row := range rows.Sel {
		if err := g.replace(groupRow{}, rows.Cols, expr.Failure{Row: row}); err != nil {
			return err
		}
	}
	return g.out.flush()
}

// replace emits the change of the group at the failure's row, which need have no error.
func (g *GroupChanges) replace(after groupRow, cols []*column.Vector, failure expr.Failure) error {
	row, before := int(failure.Row), groupRow{}
	if g.HasOldValues() && !g.old.IsNull(row) {
		before = groupRow{g.old.Text(row), g.oldFailed[row]}
	}
	if err := countFailingGroup(g.out.Context, before, after, g.state.Columns[:g.state.KeyCount], cols, failure); err != nil {
		return err
	}
	if g.state.IsView() {
		// The state's row has the accumulators, so it stays in the view, with null for the value that fails.
		before.fails, after.fails = false, false
	}
	return g.out.replace(before, after)
}

// groupRow is what an aggregate has for a group. Its row is nil if there is no group.
type groupRow struct {
	row   []byte
	fails bool
}

func (g groupRow) isShown() bool { return g.row != nil && !g.fails }

// replace emits the change from one row to another, if there is any.
func (e *emitter) replace(before, after groupRow) error {
	if before.isShown() == after.isShown() && bytes.Equal(before.row, after.row) {
		return nil
	}
	if before.isShown() {
		if err := e.emit(-1, before.row); err != nil {
			return err
		}
	}
	if after.isShown() {
		return e.emit(1, after.row)
	}
	return nil
}

// countFailingGroup makes a dead letter of a group that has begun to fail, which shows its key.
func countFailingGroup(c *exec.Context, before, after groupRow, key column.Schema, cols []*column.Vector, failure expr.Failure) error {
	switch {
	case before.fails == after.fails:
		return nil
	case after.fails:
		return c.FailRow(exec.CodeAggregate, key, cols, failure, 1)
	default:
		return c.FailRow(exec.CodeAggregate, key, cols, failure, -1)
	}
}
