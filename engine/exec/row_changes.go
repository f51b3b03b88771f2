package exec

import (
	"encoding/json"
	"iter"
	"slices"

	"github.com/tine-stream/tine/engine/column"
)

// A connector can give a keyed source changes in place of tuples. Their table has the source's fields, and then ChangeFields.

// ChangeFields are a change's Action, and its ChangeNote as JSON or null.
var ChangeFields = column.Schema{{Name: "action", Type: column.Int.Type()}, {Name: "note", Type: column.Text.Type()}}

// WithChangeFields returns the schema of the changes of a source that has these fields.
func WithChangeFields(fields column.Schema) column.Schema { return slices.Concat(fields, ChangeFields) }

// AreChanges reports whether a table, which may be nil, has the changes of a source with these fields, and not its tuples.
func AreChanges(table *column.Table, fields column.Schema) bool {
	return table != nil && len(table.Cols) > len(fields)
}

// Action says what a change does to the row of its key.
type Action = int64

// The actions are written into the log: never renumber one.
const (
	// ActionPut is what a tuple does.
	ActionPut Action = 0
	// ActionDelete removes the row, whatever its version. Only the change's key has values.
	ActionDelete Action = 1
	// ActionMove is ActionDelete for a row that the next change puts under another key.
	ActionMove Action = 2
)

// ChangeNote says which of a change's values are not what they seem. They are null.
type ChangeNote struct {
	// Omitted names the fields that keep their values.
	Omitted []string `json:"omitted,omitempty"`
	// Unheld says, by field, why the source cannot hold its value. Such a row is left out of the source.
	Unheld map[string]string `json:"unheld,omitempty"`
	// Key identifies the row, if one of the key's own fields is among Unheld.
	Key string `json:"key,omitempty"`
}

// AppendChange ends the row of a table of changes whose fields have just been given their values. The note may be nil.
func AppendChange(table *column.Table, action Action, note *ChangeNote) {
	actions, notes := table.Cols[len(table.Cols)-2], table.Cols[len(table.Cols)-1]
	actions.AppendInt(action)
	if note == nil {
		notes.AppendNull()
	} else {
		text, _ := json.Marshal(note) // strings always marshal
		notes.AppendText(text)
	}
	table.Len++
}

// TableChanges says more about the changes of a source that follows a table.
type TableChanges struct {
	// Signature is the plan.Mirror.Signature that they were read for. It is empty if changes have been missed.
	Signature string
	// IsCopy says that they put every row of the table, so the source's other rows are gone. All earlier batches must have
	// been committed.
	IsCopy bool
	// Staged, unless nil, has StagedRows changes that come before those in Batch.Sources.
	Staged     iter.Seq2[*column.Table, error]
	StagedRows int64
}
