// Package jobs runs topologies: it appends pushes to their logs, feeds the logs to the engine, commits what the
// engine changes, and reads the results.
package jobs

import (
	"context"
	"encoding/json"
	"log/slog"
	"time"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/operator"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/topology"
)

// Config sets up a Manager. A zero field has its default.
type Config struct {
	DatabaseURL string
	Operators   *operator.Registry
	// Memory is the budget in bytes for caches and batches in flight, shared by all jobs.
	Memory int64
	// MaxCommitDelay is the longest that a busy job puts off a commit that no one waits for.
	MaxCommitDelay time.Duration
	// MaxBacklog is how many bytes of unprocessed input a job may have before it refuses pushes.
	MaxBacklog int64
	// MaxFanOut is how many tuples one batch may make of itself.
	MaxFanOut int64
	// MaxTupleBytes and MaxDepth bound one pushed tuple.
	MaxTupleBytes, MaxDepth int
	// Limits bound a topology's document.
	Limits topology.Limits
	Logger *slog.Logger
}

// Manager is one node. Its methods are safe for concurrent use.
type Manager struct{}

// Open migrates the database and resumes its jobs. They run until Close, whatever becomes of ctx.
func Open(ctx context.Context, config Config) (*Manager, error) { return nil, ErrUnavailable }

// Drain ends every wait as if it had timed out, now and from now on, so that an HTTP server can shut down promptly.
func (m *Manager) Drain() {}

// Close commits what has been processed, hands the jobs back and disconnects.
func (m *Manager) Close() {}

// Ready returns an error if Postgres does not answer.
func (m *Manager) Ready(ctx context.Context) error { return nil }

// Topology is a stored topology and its job.
type Topology struct {
	Name    string
	Version int
	// Definition is the document as JSON.
	Definition json.RawMessage
	// Warnings is set by Create.
	Warnings []topology.Fault
	Job      Status
}

// Status says how far a job has come.
type Status struct {
	// Status is "running" or "failed".
	Status                            string
	AcceptedBatchID, CommittedBatchID int64
	// Lag counts the tuples accepted and not yet committed.
	Lag int64
	// Node names the owner, and is empty while there is none.
	Node string
	// Error is why the job failed, or empty.
	Error string
}

// Create stores a topology and starts its job. If the same definition is there already, created is false.
func (m *Manager) Create(ctx context.Context, document []byte) (t *Topology, created bool, err error) {
	return nil, false, ErrUnavailable
}

// List returns every topology, by name, without its definition.
func (m *Manager) List(ctx context.Context) ([]*Topology, error) { return nil, ErrUnavailable }

// Get returns one topology.
func (m *Manager) Get(ctx context.Context, name string) (*Topology, error) {
	return nil, ErrUnavailable
}

// Plan returns a topology's plan.
func (m *Manager) Plan(ctx context.Context, name string) (*plan.Plan, error) {
	return nil, ErrUnavailable
}

// Delete stops a job and removes all of its data.
func (m *Manager) Delete(ctx context.Context, name string) error { return ErrUnavailable }

// WriteOptions apply to every request that appends to a job's log.
type WriteOptions struct {
	// IdempotencyKey, if not empty, makes a repeat of the same request store nothing.
	IdempotencyKey string
	// Wait holds the answer until the batch is committed, the job fails, or Timeout has passed.
	Wait    bool
	Timeout time.Duration
}

// PushRequest is tuples for a job.
type PushRequest struct {
	Topology string
	// Source is empty for a body of the form {"SOURCE": [tuple, ...], ...}.
	Source string
	// Body is decompressed. Nothing keeps it once Push returns.
	Body    []byte
	Format  codec.Format
	Charset string
	// SkipInvalid turns invalid tuples into dead letters, instead of refusing the push.
	SkipInvalid bool
	// Return names outputs whose new tuples the receipt should have. It implies Wait.
	Return []string
	WriteOptions
}

// Receipt says that a request is durable in the log.
type Receipt struct {
	// BatchID is the last of the request's batches.
	BatchID            int64
	Accepted, Rejected int
	IgnoredFields      []string
	// Replayed is set if an earlier request with the same idempotency key was stored instead.
	Replayed bool
	// Committed is set if the request waited and its batches are in the state. Only then are the rest set.
	Committed bool
	// DeadLetters includes the rejected tuples.
	DeadLetters int
	// Outputs has, for each output in Return, its new tuples as JSON objects. No slice is nil.
	Outputs map[string][]json.RawMessage
}

// Push decodes a body and appends it to the job's log.
func (m *Manager) Push(ctx context.Context, request PushRequest) (*Receipt, error) {
	return nil, ErrUnavailable
}

// DeleteRequest chooses rows to remove from a state, by at least one of Equal and Where.
type DeleteRequest struct {
	Topology, State string
	Filter
	WriteOptions
}

// DeleteRows appends a batch that removes the rows which match when its turn comes.
func (m *Manager) DeleteRows(ctx context.Context, request DeleteRequest) (*Receipt, error) {
	return nil, ErrUnavailable
}

// Filter chooses rows of a state.
type Filter struct {
	// Equal has, by field name, values as plain text, of which the field must have one.
	Equal map[string][]string
	// Where is an expression that must be true, or empty.
	Where string
}

// Freshness makes a read wait until batch After is committed, and fail with ErrTimeout once Timeout has passed.
type Freshness struct {
	After   int64
	Timeout time.Duration
}

// StateRequest asks for a page of a state.
type StateRequest struct {
	Topology, State string
	Filter
	// OrderBy is a list such as "-count,word", or empty.
	OrderBy string
	// Limit is at least 1.
	Limit  int
	Cursor string
	Freshness
}

// Rows are tuples as of one committed batch. Table may have more columns than Schema, after those.
type Rows struct {
	BatchID int64
	Schema  column.Schema
	Table   *column.Table
	// Cursor leads to a state's next page, and is empty on the last.
	Cursor string
}

// ReadState returns a page of a state's rows.
func (m *Manager) ReadState(ctx context.Context, request StateRequest) (*Rows, error) {
	return nil, ErrUnavailable
}

// QueryRequest runs a topology's query.
type QueryRequest struct {
	Topology, Query string
	// Body is the arguments as a JSON object. If it is empty, Arguments has them, as plain text by name.
	Body      []byte
	Arguments map[string][]string
	Freshness
}

// Query runs a query on one snapshot of the states.
func (m *Manager) Query(ctx context.Context, request QueryRequest) (*Rows, error) {
	return nil, ErrUnavailable
}

// FromNext is the FeedRequest.FromBatch that starts after what is committed now.
const FromNext = -1

// FeedRequest asks for a page of an output or of the dead letters.
type FeedRequest struct {
	Topology string
	// Output is empty for the dead letters, which Step and Code filter if they are not empty.
	Output     string
	Step, Code string
	// The page starts at Cursor if there is one, and otherwise at FromBatch.
	Cursor    string
	FromBatch int64
	// Limit is at least 1.
	Limit int
	// Timeout is how long to wait if there is no item yet.
	Timeout time.Duration
}

// FeedPage is a run of a feed's items, oldest first.
type FeedPage struct {
	Items []FeedItem
	// Cursor leads to what follows, even if nothing does yet.
	Cursor string
}

// FeedItem is one tuple of a feed. Only a dead letter has Step, Code and Error.
type FeedItem struct {
	BatchID           int64
	Step, Code, Error string
	Tuple             json.RawMessage
}

// ReadFeed returns a page of a feed.
func (m *Manager) ReadFeed(ctx context.Context, request FeedRequest) (*FeedPage, error) {
	return nil, ErrUnavailable
}
