// Package read answers questions about what jobs have committed: pages and exports of states, roll-ups, queries, and
// pages of feeds. Any server can serve any of them, from Postgres alone. memory.go says how they share memory.
package read

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/memory"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/store"
)

// Config is what a Reader works with, besides the store and the registry.
type Config struct {
	// Memory is for what reads hold, and for their answers until they have been sent.
	Memory *memory.RequestPool
	// Timeout bounds a query or a page of a state, and each wait for memory.
	Timeout time.Duration
	// MaxFanOut bounds the tuples that one query makes.
	MaxFanOut int64
	// MaxReturnBytes bounds the tuples that Outputs returns.
	MaxReturnBytes int64
	// MaxWhereDepth is how deeply a where may nest.
	MaxWhereDepth int
	// Decoding is for a query's arguments.
	Decoding codec.Options
	Tables   TableFollower
}

// TableFollower knows the databases whose tables sources follow.
type TableFollower interface {
	// AwaitFresh returns once the job's log has all that they had committed at the call.
	AwaitFresh(ctx context.Context, job *registry.Job) error
}

// Reader serves the reads of every job. It is safe for concurrent use.
//
// The memory of an answer stays reserved until the context of its call ends. So that context should last until the
// answer has been sent, and no longer.
type Reader struct {
	store  *store.Store
	jobs   *registry.Registry
	config Config
	// cursorSecret is nil until a tenant first needs it.
	cursorSecret atomic.Pointer[[]byte]
}

// New does no I/O.
func New(db *store.Store, jobs *registry.Registry, config Config) *Reader {
	return &Reader{store: db, jobs: jobs, config: config}
}

var errTimeLimit = errors.New("the time limit has passed")

// withTimeLimit runs a read, and names it in the error if it takes too long.
func (r *Reader) withTimeLimit(ctx context.Context, what string, read func(context.Context) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, r.config.Timeout, errTimeLimit)
	defer cancel()
	err := read(ctx)
	if err != nil && errors.Is(context.Cause(ctx), errTimeLimit) {
		return joberr.Errorf(joberr.ErrTimeout, "%s is limited to %v (--query-timeout)", what, r.config.Timeout)
	}
	return err
}
