package jobs

import (
	"context"
	"errors"
	"time"

	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/store"
)

// StatusStalled is that of a job which should be running, and whose commits keep failing for a cause that is no batch's
// fault. Unlike a failed job, it keeps trying, and goes on by itself once the cause has gone.
const StatusStalled = "stalled"

// stallAfter is how long a job must have been failing before it is called stalled. One lost connection is no stall.
const stallAfter = time.Second

// noteFailure is told of each error that makes a job start again from its last commit.
func (t *tenure) noteFailure(err error) {
	// No one can ask for a status during an outage, and a job should not seem stalled just after it.
	if t.store.InOutage() {
		t.failingSince = time.Now()
		return
	}
	if t.failingSince.IsZero() {
		t.failingSince = time.Now()
	}
	// A timeout has taken longer than stallAfter already.
	if errors.Is(err, context.DeadlineExceeded) || time.Since(t.failingSince) >= stallAfter {
		t.store.SetStall(store.Stall{Job: t.ID, Generation: t.Generation, Committed: t.Log.Progress.Committed().BatchID, Cause: store.StallCause(err)})
	}
}

func (t *tenure) endStall() { t.store.SetStall(store.Stall{Job: t.ID, Generation: t.Generation}) }

// watchRecovery is called as an owner starts from a batch after a failure. It ends the stall once the owner commits, or
// has had nothing to commit for a while. The function that it returns stops the watch, and must be called.
func (t *tenure) watchRecovery(start int64) (stop func()) {
	ctx, cancel := context.WithCancel(t.Life())
	recovered := make(chan bool, 1)
	go func() {
		ok := t.awaitRecovery(ctx, start)
		if ok {
			t.endStall()
		}
		recovered <- ok
	}()
	return func() {
		if cancel(); <-recovered {
			t.failingSince = time.Time{}
		}
	}
}

func (t *tenure) awaitRecovery(ctx context.Context, start int64) bool {
	for {
		known := t.Log.Progress.Committed()
		if known.BatchID > start {
			return true
		}
		select {
		case <-known.Changed:
		case <-time.After(stallAfter):
			if accepted, _ := t.Log.Progress.Backlog(start, start); accepted <= start {
				return true
			}
		case <-ctx.Done():
			return t.Log.Progress.Committed().BatchID > start
		}
	}
}

// addStall puts any stall into a status. A job that is being rebuilt keeps that status, and has the stall as its error.
func (m *Manager) addStall(status *Status, stored store.Status) {
	cause := registry.StallOf(m.store, stored)
	if cause == "" || status.Error != "" {
		return
	}
	if status.Error = cause; status.Status == StatusRunning {
		status.Status = StatusStalled
	}
}
