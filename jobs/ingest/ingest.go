// Package ingest turns the requests of clients into entries of a job's log: pushes, and deletions of rows. It answers
// each with a receipt, for which it can wait until the request is committed.
package ingest

import (
	"context"
	"encoding/json"
	"time"

	"golang.org/x/time/rate"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/jobs/connector"
	"github.com/tine-stream/tine/jobs/filter"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/store"
)

// OutputReader reads what some batches have added to a job's outputs.
type OutputReader interface {
	// Outputs returns the tuples by output, and the names of the outputs of which it could not return all.
	Outputs(ctx context.Context, job *registry.Job, firstID, lastID store.BatchID, names []string, tenant filter.Tenant) (map[string][]json.RawMessage, []string, error)
	// CountDeadLetters counts, as Outputs returns, only what is the tenant's, unless that is empty.
	CountDeadLetters(ctx context.Context, job *registry.Job, firstID, lastID store.BatchID, tenant filter.Tenant) (int, error)
}

// Config has the limits on what is written, and where a waiting client's results come from.
type Config struct {
	// Decoding has the limits on a push's body.
	Decoding codec.Options
	// MaxWhereDepth is how deep the where of a deletion may nest.
	MaxWhereDepth int
	Outputs       OutputReader
	// Connections has the secrets with which signatures are checked.
	Connections connector.Connections
}

// Writer takes requests for any job, whichever server owns it. It is safe for concurrent use.
type Writer struct {
	store  *store.Store
	jobs   *registry.Registry
	config Config

	// strangersTurn has an element while a job is being fetched for a client that may be anyone.
	strangersTurn chan struct{}
	// refusalLog keeps such clients from filling the log.
	refusalLog rate.Sometimes
}

// New returns a Writer for the jobs of a registry.
func New(db *store.Store, jobs *registry.Registry, config Config) *Writer {
	return &Writer{store: db, jobs: jobs, config: config, strangersTurn: make(chan struct{}, 1), refusalLog: rate.Sometimes{First: 10, Interval: time.Second}}
}
