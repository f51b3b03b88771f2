// Package log writes and reads a job's log: the ordered record, in Postgres, of all that the job has accepted.
//
// An Entry is one request, and takes one batch id or several. Entries that are appended together share a record
// (record.go has its format). Any server may append (appender.go); only the job's owner reads (reader.go).
package log

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/tine-stream/tine/engine/memory"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/jobs/background"
	"github.com/tine-stream/tine/store"
)

// Config says whose log it is, and what it is written with.
type Config struct {
	Store  *store.Store
	Group  *background.Group
	Logger *slog.Logger
	Job    store.JobID
	// Version and Plan are those of the topology that entries are written and read for.
	// Appends fail with store.ErrNoJob once the job has a later version.
	Version int
	Plan    *plan.Plan
	// MaxBacklog is how many bytes of unprocessed input the job may have before appends are refused.
	MaxBacklog int64
	// MaxUndelivered is how many bytes its sinks may have to deliver before input is refused.
	MaxUndelivered int64
	// MaxFanOut is logged with each entry, since it decides which tuples become dead letters.
	MaxFanOut int64
	// Memory is for decoded entries that wait to be run.
	Memory *memory.Pool
}

// Log is this server's access to one job's log, for one version of its topology. It is safe for concurrent use.
type Log struct {
	config   Config
	appender appender
	tail     tail
	sinkRoom sinkRoom

	// Progress is how far the log is known to be appended and committed.
	Progress Progress
	// Arriving counts the writers on this server that are about to append. While there are any, the input has not paused.
	Arriving atomic.Int64
}

// New does no I/O, and starts no goroutine.
func New(config Config) *Log {
	l := &Log{config: config, Progress: newProgress()}
	l.appender.log = l
	return l
}

// Appended says where an entry is in the log.
type Appended struct {
	FirstID, LastID store.BatchID
	// Repeats is set if the idempotency key was stored already. The ids are then those of the earlier request.
	Repeats *store.Key
}

// Append takes over an entry, and returns once it is durable, or its idempotency key is found to be stored.
// This is the point at which a push is acknowledged. key.Key is nil if there is no idempotency key.
func (l *Log) Append(e *Entry, key store.Key) (Appended, error) {
	return l.appender.submit(e, key, nil)
}

// FailedSince reports whether an append has failed since a time, or one is in flight that should have ended by then.
func (l *Log) FailedSince(t time.Time) bool { return l.appender.failedSince(t) }

// AppendSetBack appends the entry that sets the job's time back, unless another server has just done so.
func (l *Log) AppendSetBack(ctx context.Context) error {
	id, err := l.config.Store.AppendSetBack(ctx, l.config.Job, func(sweptThrough time.Time) ([]byte, int64) {
		section := (&Entry{Kind: KindSetBack, SweptThrough: sweptThrough}).appendTo(nil, l.config.Plan)
		return encodeRecord(nil, l.config.MaxFanOut, section), int64(len(section))
	})
	if err == nil && id > 0 {
		l.config.Logger.Warn("Postgres's clock has been set back, and so is the job's now()", "batch_id", id)
		l.Progress.Accept(id)
	}
	return err
}

// SwitchRun returns the empty batch with which a rebuild takes over from a version, for store.AwaitSwitch to append.
func SwitchRun(job store.JobID, version int) store.Run {
	section := (&Entry{Kind: KindSwitch}).appendTo(nil, nil)
	return store.Run{Job: job, Version: version, Batches: 1, Bytes: int64(len(section)), Data: encodeRecord(nil, 0, section)}
}
