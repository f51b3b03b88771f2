package connector

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tine-stream/tine/jobs/background"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/store"
)

// The values of Status.Status.
const (
	StatusStarting = "starting"
	StatusRunning  = "running"
	StatusRetrying = "retrying"
	StatusFailed   = "failed"
)

// Status is how a connector stands.
type Status = store.ConnectorStatus

// Statuses returns those of the connectors of some jobs, in the order of their documents. It costs no query if they have none.
func Statuses(ctx context.Context, db *store.Store, jobs ...*registry.Job) (map[store.JobID][]Status, error) {
	all := map[store.JobID][]Status{}
	var ids []store.JobID
	for _, j := range jobs {
		for _, c := range runnable(j) {
			all[j.ID] = append(all[j.ID], Status{Kind: string(c.Kind), Name: c.Name, Status: StatusStarting})
		}
		if all[j.ID] != nil {
			ids = append(ids, j.ID)
		}
	}
	if len(ids) == 0 {
		return all, nil
	}
	reported, err := db.ConnectorStatuses(ctx, ids)
	for id, statuses := range all {
		for _, r := range reported[id] {
			if at := slices.IndexFunc(statuses, func(s Status) bool { return s.Kind == r.Kind && s.Name == r.Name }); at >= 0 {
				statuses[at] = r
			}
		}
	}
	return all, err
}

const (
	// lagInterval is the least time between two reports that differ only in their figures.
	lagInterval = 500 * time.Millisecond
	// maxErrorBytes bounds what a server outside can have stored.
	maxErrorBytes = 2000
)

// reporter stores a task's status whenever that has changed, on a goroutine of its own.
type reporter struct {
	task *Task
	// changed is notified of a new status or error. New figures wait for the next tick.
	changed background.Wakeup
	mutex   sync.Mutex
	status  Status
}

func newReporter(task *Task) *reporter {
	return &reporter{task: task, changed: background.NewWakeup(), status: Status{Status: StatusStarting}}
}

func (r *reporter) setOutcome(trouble error, c Connection) {
	status, message := StatusRunning, ""
	if trouble != nil {
		status, message = StatusRetrying, storable(c.Redact(joberr.PublicMessage(trouble)))
		if IsFailure(trouble) {
			status = StatusFailed
		}
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	switch {
	case status == r.status.Status && message == r.status.Error:
		return
	case trouble != nil:
		r.task.Logger.Warn("a connector is failing", "error", c.Redact(trouble.Error()))
	case r.status.Status != StatusStarting:
		r.task.Logger.Info("a connector works again")
	}
	r.status.Status, r.status.Error = status, message
	r.changed.Notify()
}

func storable(message string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(message[:min(len(message), maxErrorBytes)], "\uFFFD"), "\x00", "\uFFFD")
}

func (r *reporter) setLag(lag, retained int64) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.status.Lag, r.status.Retained = lag, retained
}

func (r *reporter) run(ctx context.Context) {
	ticker := time.NewTicker(lagInterval)
	defer ticker.Stop()
	for stored := (Status{}); ctx.Err() == nil; {
		r.mutex.Lock()
		status := r.status
		r.mutex.Unlock()
		// A report that fails is made again at the next tick.
		if status != stored && r.store(ctx, status) == nil {
			stored = status
		}
		select {
		case <-r.changed:
		case <-ticker.C:
		case <-ctx.Done():
		}
	}
}

func (r *reporter) store(ctx context.Context, status Status) error {
	ctx, cancel := context.WithTimeout(ctx, background.DutyTimeout)
	defer cancel()
	t := r.task
	statuses := make([]Status, len(t.Connectors))
	for i, c := range t.Connectors {
		status.Kind, status.Name = string(c.Kind), c.Name
		statuses[i] = status
	}
	return t.Store.ReportConnectors(ctx, t.Lease, t.Job.ID, t.Job.Version, statuses)
}
