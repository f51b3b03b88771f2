package exec

import (
	"slices"
	"strings"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/plan"
)

// DeadLetter is a tuple that left its stream, and why.
type DeadLetter struct {
	Step, Code, Error string
	// Tuple is JSON: the step's input, the group's key, or the raw text as a string.
	Tuple []byte

	// The rest is what a retry needs. Readers do not see it, and a letter in the first format has none of it.

	// Version is that of the topology in which Step is a path. It is 0 for a letter that came with its batch.
	Version int
	// Syntax says how raw text was read: see codec.Invalid.
	Syntax string
	// CountedIn names the states, outputs and dedupe steps after Step that have the tuple all the same, as in a plan.Passage.
	CountedIn []string
	// ID is zero if the letter's own place in the dead letters identifies it.
	ID LetterID
}

// LetterID identifies a tuple's failure, in the dead letters and in every rebuild that repeats it.
type LetterID struct {
	// Rebuild is the version whose rebuild first had the failure, or 0 if the serving version had.
	Rebuild int
	// Batch is the one that had the tuple, and Offset counts its earlier failures.
	Batch  column.BatchID
	Offset int64
}

// Retry is the part of a batch that comes from dead letters. Those that start again at a source are in Batch.Sources.
type Retry struct {
	Tuples []RetriedTuples
	// Passage is that of all of the batch's tuples.
	plan.Passage
}

// RetriedTuples go to a node that has one input, and to no other reader of what feeds that.
type RetriedTuples struct {
	Node  *plan.Node
	Table *column.Table
}

// The codes of dead letters.
const (
	CodeInvalid    = "invalid"
	CodeExpression = "expression"
	CodeAggregate  = "aggregate"
	CodeOperator   = "operator"
	CodeSkipped    = "skipped"
	CodeLate       = "late"
	CodeAhead      = "ahead"
	CodeMissing    = "missing"
)

// DeadLetterSchema has the fields of the dead-letter feed's chunks. Its tuple is JSON held as text, which keeps
// the order of its fields. A chunk in the first format ends after that field.
var DeadLetterSchema = column.Schema{
	{Name: "step", Type: column.Text.Type()},
	{Name: "code", Type: column.Text.Type()},
	{Name: "error", Type: column.Text.Type()},
	{Name: "tuple", Type: column.Text.Type()},
	{Name: "syntax", Type: column.Text.Type()},
	{Name: "counted in", Type: column.Text.Type()},
	{Name: "version", Type: column.Int.Type()},
	{Name: "rebuild", Type: column.Int.Type()},
	{Name: "batch", Type: column.Int.Type()},
	{Name: "offset", Type: column.Int.Type()},
}

const (
	firstFormatFields = 4
	textFields        = 6
)

// IsDeadLetterSchema reports whether a chunk with these fields has dead letters, in either format.
func IsDeadLetterSchema(schema column.Schema) bool {
	return slices.Equal(schema, DeadLetterSchema) || slices.Equal(schema, DeadLetterSchema[:firstFormatFields])
}

// AppendTo adds the letter to a table of DeadLetterSchema.
func (l DeadLetter) AppendTo(table *column.Table) {
	for i, text := range [][]byte{[]byte(l.Step), []byte(l.Code), []byte(l.Error), l.Tuple, []byte(l.Syntax), []byte(strings.Join(l.CountedIn, ","))} {
		table.Cols[i].AppendText(text)
	}
	for i, number := range []int64{int64(l.Version), int64(l.ID.Rebuild), int64(l.ID.Batch), l.ID.Offset} {
		table.Cols[textFields+i].AppendInt(number)
	}
	table.Len++
}

// DeadLetterAt reads a row of a table of dead letters. Its Tuple belongs to the table.
func DeadLetterAt(table *column.Table, row int) DeadLetter {
	text := func(i int) []byte { return table.Cols[i].Text(row) }
	l := DeadLetter{Step: string(text(0)), Code: string(text(1)), Error: string(text(2)), Tuple: text(3)}
	if len(table.Cols) == firstFormatFields {
		return l
	}
	number := func(i int) int64 { return table.Cols[textFields+i].Ints[row] }
	l.Syntax, l.Version, l.ID = string(text(4)), int(number(0)), LetterID{int(number(1)), column.BatchID(number(2)), number(3)}
	if names := text(5); len(names) > 0 {
		l.CountedIn = strings.Split(string(names), ",")
	}
	return l
}

// NewDeadLetter returns the letter for a tuple that has failed in this batch.
func (b *Batch) NewDeadLetter(step, code, message string, tuple []byte) DeadLetter {
	letter := DeadLetter{Step: step, Code: code, Error: storable(message), Tuple: tuple, Version: b.Version}
	if b.Retry != nil {
		letter.CountedIn = b.Retry.CountedIn
	}
	return letter
}
