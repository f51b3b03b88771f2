package steps

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/layout"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/topology"
)

// addMirror gives a keyed source what it needs to follow a table. An update keeps that only if no new copy is needed.
func addMirror(c *plan.Checker, state *plan.State, source *topology.Source) {
	mirror := &plan.Mirror{Signature: plan.SignatureOf(source)}
	mirror.Progress = c.AddInternalState(state.Writer, "copy", &plan.State{
		Columns:    column.Schema{{Name: "failing", Type: column.Int.Type()}, {Name: "copied", Type: column.Int.Type()}},
		ValueCount: 2, Resident: true, Role: layout.Companion, Settings: mirror.Signature,
	})
	columns := column.Schema{{Name: "identity", Type: column.Bytes.Type()}, {Name: "note", Type: column.Text.Type()}}
	for position, field := range state.Fields() {
		columns = append(columns, column.Field{Name: fmt.Sprint("field ", position), Type: field.Type})
	}
	mirror.Unheld = c.AddInternalState(state.Writer, "unheld", &plan.State{
		Columns: columns, KeyCount: 1, ValueCount: len(columns) - 1, PartitionedBy: 1, Role: layout.Companion, Settings: mirror.Signature,
	})
	state.Mirror = mirror
}

// The columns of plan.Mirror.Unheld: the identity, the note, and from there on the source's fields.
const (
	unheldNote  = 1
	unheldValue = 2
)

// unheldRows keeps the rows of a table that its source cannot hold, and counts them as failing. It is nil if the source
// follows no table, and its methods then do nothing. Those that take an index are for that change of the present vector.
type unheldRows struct {
	step     *exec.Context
	fields   column.Schema
	cache    *exec.KeyedState
	progress *exec.State
	keys     exec.KeyEncoder
	// identities and slots have an entry for each change, unless none of them can concern an unheld row.
	identities *column.Vector
	slots      []int32
	note       *column.Vector
}

func newUnheldRows(c *exec.Context, state *plan.State) *unheldRows {
	return &unheldRows{
		step: c, fields: state.Fields(), cache: c.KeyedState(state.Mirror.Unheld), progress: c.State(state.Mirror.Progress),
		keys: exec.NewKeyEncoder([]int{0}), identities: column.NewVector(column.Bytes.Type()), note: column.NewVector(column.Text.Type()),
	}
}

func (u *unheldRows) hasAny() bool { return u != nil && u.progress.Count(plan.Failing) > 0 }

// find starts a vector of changes that have these encoded keys.
func (u *unheldRows) find(keys *column.Vector, notes []exec.ChangeNote) (err error) {
	if u == nil {
		return nil
	}
	u.slots = nil
	if !u.hasAny() && !slices.ContainsFunc(notes, func(note exec.ChangeNote) bool { return len(note.Unheld) > 0 }) {
		return nil
	}
	u.identities.Reset()
	for i, note := range notes {
		if note.Key == "" {
			u.identities.AppendText(keys.Text(i))
		} else {
			u.identities.AppendText(append([]byte{0xff}, note.Key...)) // No encoded key starts so.
		}
	}
	rows := column.Rows{Cols: []*column.Vector{u.identities}, Len: len(notes), Sel: column.All(len(notes))}
	u.slots, err = u.cache.Find(u.step.Ctx(), u.keys.Encode(rows))
	return err
}

func (u *unheldRows) has(i int) bool {
	return u != nil && u.slots != nil && u.cache.Slots[u.slots[i]].Exists
}

func (u *unheldRows) row(i int) (former formerRow) {
	if u.has(i) {
		former.cols, former.row = u.cache.Rows.Cols[unheldValue:], int(u.slots[i])
		_ = json.Unmarshal(u.cache.Rows.Cols[unheldNote].Text(former.row), &former.note) // put has written it.
	}
	return former
}

// put keeps the last row of a table, and makes a dead letter of it.
func (u *unheldRows) put(i int, rows *column.Table, note exec.ChangeNote) error {
	if u == nil {
		return nil
	}
	if !u.has(i) {
		u.progress.Add(u.step.Batch(), plan.Failing, 1)
	}
	text, _ := json.Marshal(note) // strings always marshal
	u.note.Reset()
	u.note.AppendText(text)
	slot, cols := int(u.slots[i]), u.cache.Rows.Cols
	cols[0].Set(slot, u.identities, i)
	cols[unheldNote].Set(slot, u.note, 0)
	for at, col := range rows.Cols {
		cols[unheldValue+at].Set(slot, col, rows.Len-1)
	}
	u.cache.MarkChanged(u.slots[i], u.step.Batch(), true)

	var causes []string
	for _, name := range slices.Sorted(maps.Keys(note.Unheld)) {
		causes = append(causes, fmt.Sprintf("column %q: %s", name, note.Unheld[name]))
	}
	failure := expr.Failure{Row: int32(rows.Len - 1), Err: errors.New("the row is left out of the source; " + strings.Join(causes, "; "))}
	return u.step.RejectRow(exec.CodeInvalid, u.fields, rows.Cols, failure)
}

func (u *unheldRows) remove(i int) {
	if u.has(i) {
		u.cache.MarkChanged(u.slots[i], u.step.Batch(), false)
		u.progress.Add(u.step.Batch(), plan.Failing, -1)
	}
}

// release ends a vector.
func (u *unheldRows) release() error {
	if u == nil || u.slots == nil {
		return nil
	}
	for _, col := range u.cache.Rows.Cols {
		col.Compact()
	}
	return u.cache.MakeRoom(u.step.Ctx())
}

// clear removes all rows. They must be committed.
func (u *unheldRows) clear() error {
	if !u.hasAny() {
		return nil
	}
	u.progress.Add(u.step.Batch(), plan.Failing, -u.progress.Count(plan.Failing))
	return u.cache.EachStored(u.step.Ctx(), func(rows column.Rows) error {
		if err := u.cache.Remove(u.step.Ctx(), u.keys.Encode(rows), u.step.Batch()); err != nil {
			return err
		}
		return u.cache.MakeRoom(u.step.Ctx())
	})
}
