package engine

import (
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
)

// The types that callers exchange with the engine are those that its operators use, and are described in package exec.
type (
	// Batch is one entry of a job's log.
	Batch = exec.Batch
	// BatchID numbers the batches of one job in the order of its log.
	BatchID = column.BatchID
	// Amendment is a change of a state that no step has made.
	Amendment = exec.Amendment
	// Erasure asks a batch to remove one value of a field.
	Erasure = exec.Erasure
	// TableChanges says more about the changes of a source that follows a table.
	TableChanges = exec.TableChanges
	// Transaction takes what a batch cannot keep in memory.
	Transaction = exec.Transaction
	// PartialGroups is some of the groups of a batch's Partials.
	PartialGroups = exec.PartialGroups
	// Uptime lists the periods in which some server would have taken a push.
	Uptime = exec.Uptime
	// Period is a part of an Uptime.
	Period = exec.Period
	// Options tune an engine.
	Options = exec.Options
	// StateReader reads committed state.
	StateReader = exec.StateReader
	// StateChanges has the changed rows of one state.
	StateChanges = exec.StateChanges
	// Versions has the history of a state's changed rows.
	Versions = exec.Versions
	// FeedChunk is a run of tuples that a batch added to an output or to the dead letters.
	FeedChunk = exec.FeedChunk
	// DeadLetter is a tuple that left its stream, and why.
	DeadLetter = exec.DeadLetter
	// LetterID identifies a tuple's failure.
	LetterID = exec.LetterID
	// Retry is the part of a batch that comes from dead letters.
	Retry = exec.Retry
	// RetriedTuples are those of a Retry that go to one node.
	RetriedTuples = exec.RetriedTuples
	// StepCounts counts a step's tuples.
	StepCounts = exec.StepCounts
	// StepError stops a job, or fails a query.
	StepError = exec.StepError
)

// The codes of dead letters.
const (
	CodeInvalid    = exec.CodeInvalid
	CodeExpression = exec.CodeExpression
	CodeAggregate  = exec.CodeAggregate
	CodeOperator   = exec.CodeOperator
	CodeSkipped    = exec.CodeSkipped
	CodeLate       = exec.CodeLate
	CodeAhead      = exec.CodeAhead
	CodeMissing    = exec.CodeMissing
)

const (
	// DeadLetterFeed is the FeedChunk.Feed of dead letters.
	DeadLetterFeed = exec.DeadLetterFeed
	// DefaultMaxFanOut is the default of Options.MaxFanOut.
	DefaultMaxFanOut = exec.DefaultMaxFanOut
	// Never is a time that does not come.
	Never = exec.Never
)

// DeadLetterSchema has the fields of the dead-letter feed's chunks.
var DeadLetterSchema = exec.DeadLetterSchema

// DeadLetterAt reads a row of a table of DeadLetterSchema. Its Tuple belongs to the table.
func DeadLetterAt(table *column.Table, row int) DeadLetter { return exec.DeadLetterAt(table, row) }

// IsDeadLetterSchema reports whether a chunk with these fields has dead letters.
func IsDeadLetterSchema(schema column.Schema) bool { return exec.IsDeadLetterSchema(schema) }
