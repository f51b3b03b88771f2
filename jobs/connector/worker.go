package connector

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/jobs/background"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/store"
)

// The pause before a task is run again doubles from minRetryDelay to maxRetryDelay. It starts anew after a run that has lasted
// longer than that.
const (
	minRetryDelay = 100 * time.Millisecond
	maxRetryDelay = 5 * time.Second
)

// worker runs one task, for each version of the topology in turn, while this server holds its lease.
type worker struct {
	connectors *Connectors
	jobID      store.JobID
	topology   string
	scope      string
	lease      store.Lease
}

func (w *worker) run(ctx context.Context) {
	for ctx.Err() == nil {
		j := w.connectors.host.Jobs.Cached(w.topology)
		if j == nil || j.ID != w.jobID || j.Unusable != nil {
			return
		}
		own := slices.DeleteFunc(runnable(j), func(c plan.Connector) bool { return scopeOf(c) != w.scope })
		if len(own) == 0 || errors.Is(w.runVersion(ctx, j, own), store.ErrFenced) {
			return
		}
		background.Sleep(ctx, minRetryDelay)
	}
}

// runVersion returns once the version is replaced, or the lease is lost.
func (w *worker) runVersion(ctx context.Context, j *registry.Job, own []plan.Connector) error {
	scope := background.NewScope(ctx)
	defer context.AfterFunc(j.Life(), scope.End)()
	task := &Task{Host: w.connectors.host, Job: j, Connectors: own, Scope: w.scope, Lease: w.lease, Logger: j.Logger.With("connector", w.scope)}
	task.reporter = newReporter(task)
	reported := make(chan struct{})
	go func() {
		defer close(reported)
		task.reporter.run(scope)
	}()
	defer func() {
		scope.End()
		<-reported
	}()
	for delay := minRetryDelay; ; delay = min(2*delay, maxRetryDelay) {
		start := time.Now()
		err := w.runOnce(scope, task)
		switch {
		case scope.Err() != nil, errors.Is(err, store.ErrFenced):
			return err
		case errors.Is(err, store.ErrNoJob), errors.Is(err, store.ErrCheckpointMoved):
			// Another server has updated the job, or was at work until just now. Neither is trouble.
		default:
			task.Report(err)
		}
		if time.Since(start) > maxRetryDelay {
			delay = minRetryDelay
		}
		background.Sleep(scope, delay)
	}
}

func (w *worker) runOnce(ctx context.Context, task *Task) (err error) {
	first := task.Connectors[0]
	kind := w.connectors.kinds[first.Kind]
	if kind == nil {
		return Failed(fmt.Errorf("this server has no %s connector", first.Kind))
	}
	if task.Connection, err = task.Connections.Named(first.Connection.Text, first.Kind); err != nil {
		return Failed(err)
	}
	return kind.Run(ctx, task)
}
