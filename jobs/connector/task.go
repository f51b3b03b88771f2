package connector

import (
	"context"
	"errors"
	"log/slog"

	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/store"
)

// Task is the work of one connector, or of a job's tables on one connection, for one version of the topology.
type Task struct {
	Host
	Job        *registry.Job
	Connectors []plan.Connector
	Connection Connection
	// Scope is that of the task's checkpoints, which outlast it and any update. Lease must be named by each write.
	Scope  string
	Lease  store.Lease
	Logger *slog.Logger

	reporter *reporter
}

// Checkpoints returns the values of those of the task's named checkpoints that exist.
func (t *Task) Checkpoints(ctx context.Context, names ...string) (map[string]string, error) {
	return t.Job.Log.Checkpoints(ctx, t.Scope, names)
}

// Change returns what makes these moves of the task's checkpoints, under its lease. It is for log.Log.AppendWithCheckpoint, or
// for store.Store.MoveCheckpoints.
func (t *Task) Change(moves ...store.CheckpointMove) store.CheckpointChange {
	return store.CheckpointChange{Scope: t.Scope, Moves: moves, Lease: &t.Lease}
}

// Report says that the task works, or with an error that it does not and keeps trying. It does not block, and any goroutine
// may call it. Until the first call, the task has the status that its last run ended with.
func (t *Task) Report(trouble error) { t.reporter.setOutcome(trouble, t.Connection) }

// ReportLag says how far behind the task is, and how many bytes another database retains for it. It is like Report.
func (t *Task) ReportLag(lag, retained int64) { t.reporter.setLag(lag, retained) }

// ErrUnreachable is the failure to get any answer from a connection's server.
var ErrUnreachable = errors.New("unreachable")

// lasting marks an error that will not pass until someone acts.
type lasting struct{ error }

func (e lasting) Unwrap() error { return e.error }

// Failed marks an error that will not pass until someone acts, such as a dropped column. The connector's status is then failed
// and not retrying. It is still tried again now and then, so that it goes on once the cause is mended.
func Failed(cause error) error { return lasting{cause} }

// IsFailure reports whether an error is marked by Failed.
func IsFailure(err error) bool {
	_, is := errors.AsType[lasting](err)
	return is
}
