// Package wire has the JSON bodies of tine's HTTP API.
//
// A tuple or row is a json.RawMessage, because a map would lose the order of its fields and the digits of its numbers.
package wire

import "encoding/json"

// ProblemType is the media type of a Problem.
const ProblemType = "application/problem+json"

// BatchIDHeader has the batch that the rows of an export are as of.
const BatchIDHeader = "Tine-Batch-Id"

// FailingHeader is StatePage.Failing for an export.
const FailingHeader = "Tine-Failing"

// CopyingHeader is true in an export whose rows come from a table that is being copied.
const CopyingHeader = "Tine-Copying"

// Problem is the body of every error, as in RFC 9457.
type Problem struct {
	Title  string `json:"title"`
	Status int    `json:"status"`
	Detail string `json:"detail"`
	// Each thing that is wrong. There is at least one.
	Errors []Fault `json:"errors"`
	// How far a file is stored, if its upload has failed after that.
	Stored *Upload `json:"stored,omitempty" validate:"optional"`
}

// Fault is an error or a warning, with the parts of its place that apply.
type Fault struct {
	Message string `json:"message"`
	// A path in a document, a tuple's field or a step.
	Path   string `json:"path,omitempty" validate:"optional"`
	Line   int    `json:"line,omitempty" validate:"optional"`
	Column int    `json:"column,omitempty" validate:"optional"`
}

// Health says that a probe passed.
type Health struct {
	Status string `json:"status" example:"ok"`
}

// Topology is a stored topology and its job.
type Topology struct {
	Name    string `json:"name"`
	Version int    `json:"version"`
	// The document as JSON. A list leaves it out.
	Definition json.RawMessage `json:"definition,omitempty" swaggertype:"object" validate:"optional"`
	// The text that was last posted or put, with its comments. Only the GET of one topology has it.
	Document string `json:"document,omitempty" validate:"optional"`
	Job      Job    `json:"job"`
	// What is allowed but probably not meant. Only the answer to a POST has these.
	Warnings []Fault `json:"warnings,omitzero" validate:"optional"`
}

// Topologies lists every topology, by name.
type Topologies struct {
	Topologies []Topology `json:"topologies"`
}

// Job says how far a topology has come.
type Job struct {
	// It stays through updates. A topology that is deleted and created again has another.
	ID               int64  `json:"id"`
	Status           string `json:"status" enums:"running,paused,rebuilding,stalled,failed"`
	AcceptedBatchID  int64  `json:"accepted_batch_id"`
	CommittedBatchID int64  `json:"committed_batch_id"`
	// The tuples accepted since the topology was created.
	AcceptedTuples int64 `json:"accepted_tuples"`
	// Those of them that are committed.
	CommittedTuples int64 `json:"committed_tuples"`
	// The tuples accepted and not yet committed.
	Lag int64 `json:"lag"`
	// How many dead letters there have been since the topology was created, by code. Retention does not lower them.
	DeadLetters map[string]int64 `json:"dead_letters"`
	// How many tuples dedupe steps have dropped since the topology was created.
	Duplicates int64 `json:"duplicates"`
	// The server that runs the job, or null while none does.
	Node *string `json:"node" extensions:"x-nullable"`
	// Why the job has failed or cannot commit, or null.
	Error *string `json:"error" extensions:"x-nullable"`
	// Present while a rebuild is under way, and after one has failed.
	Rebuild *Rebuild `json:"rebuild,omitempty" validate:"optional"`
	// The sources that read from outside, and then the sinks.
	Connectors []Connector `json:"connectors"`
	// Present if the topology has retain: forever.
	Retained *Retained `json:"retained,omitempty" validate:"optional"`
}

// Retained is what a job that retains forever has stored, in compressed bytes.
type Retained struct {
	BatchesBytes int64 `json:"batches_bytes"`
	// The outputs and dead letters, as measured in the last few minutes.
	OutputsBytes int64 `json:"outputs_bytes"`
	// The server's limits that the job has passed, such as --max-retained-batches. They remove nothing of such a job.
	PastLimits []string `json:"past_limits"`
}

// Connector says how a source or a sink that uses a connection stands.
type Connector struct {
	// The name of the source or the sink.
	Name   string `json:"name"`
	Kind   string `json:"kind" enums:"postgres,kafka,webhook"`
	Status string `json:"status" enums:"starting,running,retrying,failed"`
	// How far behind it is: in bytes of WAL for postgres, in records for kafka, and in items for webhook.
	Lag int64 `json:"lag"`
	// Why it is retrying or has failed, or null.
	Error *string `json:"error" extensions:"x-nullable"`
}

// Receipt says that a push or a deletion of rows is durable.
type Receipt struct {
	// The last of the request's batches.
	BatchID  int64 `json:"batch_id"`
	Accepted int   `json:"accepted"`
	// The invalid tuples that on_error=skip turned into dead letters.
	Rejected int `json:"rejected"`
	// The first few keys that no field took.
	IgnoredFields []string `json:"ignored_fields"`
	// The lines that were left out because they are no tuples, such as a row of totals, and those that may be such.
	Notes []string `json:"notes,omitempty" validate:"optional"`
	// How many dead letters the request made. Present once it is committed.
	DeadLetters *int `json:"dead_letters,omitempty" validate:"optional"`
	// What the request added to each output named by return. Present once it is committed.
	Outputs map[string][]json.RawMessage `json:"outputs,omitempty" swaggertype:"object,array,object" validate:"optional"`
	// The outputs of which some of those tuples are left out, because they are too large or no longer retained.
	Incomplete []string `json:"incomplete,omitempty" validate:"optional"`
}

// StatePage is rows of a state, all as of one committed batch.
type StatePage struct {
	BatchID int64 `json:"batch_id"`
	// How many rows are left out, here or in what this is built on: those on which a view's expression fails, and those of a
	// table that have values which tine cannot hold. Absent if none.
	Failing int64 `json:"failing,omitempty" validate:"optional"`
	// Present while a table that the rows come from is being copied. They are then as they were before, or empty.
	Copying bool `json:"copying,omitempty" validate:"optional"`
	// A row has the key's fields, then the values. That of a view has its columns in their order.
	Rows []json.RawMessage `json:"rows" swaggertype:"array,object"`
	// Leads to the next page, and is null on the last.
	Cursor *string `json:"cursor" extensions:"x-nullable"`
}

// QueryResult is the tuples that left a query's last step, with every state as of one committed batch.
type QueryResult struct {
	BatchID int64 `json:"batch_id"`
	// As in a page of a state, for the views that the query reads.
	Failing int64 `json:"failing,omitempty" validate:"optional"`
	// Present while a table that the query reads from is being copied.
	Copying bool              `json:"copying,omitempty" validate:"optional"`
	Rows    []json.RawMessage `json:"rows" swaggertype:"array,object"`
}

// OutputPage is a run of an output's tuples, oldest first.
type OutputPage struct {
	Items []OutputItem `json:"items"`
	// Leads to what follows, even if nothing does yet.
	Cursor string `json:"cursor"`
}

// OutputItem is a tuple, and the batch that wrote it.
type OutputItem struct {
	BatchID int64           `json:"batch_id"`
	Tuple   json.RawMessage `json:"tuple" swaggertype:"object"`
}

// DeadLetterPage is a run of a job's dead letters, oldest first.
type DeadLetterPage struct {
	Items []DeadLetter `json:"items"`
	// Leads to what follows, even if nothing does yet.
	Cursor string `json:"cursor"`
}

// DeadLetter is a tuple that left its stream, and why.
type DeadLetter struct {
	BatchID int64 `json:"batch_id"`
	// The step's path in the plan.
	Step string `json:"step"`
	// A fixed word for the kind of failure, such as invalid or expression.
	Code  string `json:"code"`
	Error string `json:"error"`
	// The step's input, the group's key, or the raw text as a string.
	Tuple json.RawMessage `json:"tuple"`
	// Present, and true, once the letter has been retried. If the tuple failed again, it has a newer letter.
	Retried bool `json:"retried,omitempty" validate:"optional"`
}
