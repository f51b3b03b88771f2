package log

import (
	"context"
	"errors"
	"time"

	"github.com/tine-stream/tine/jobs/background"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/store"
)

const (
	// connectorLead is how many entries a connector may be ahead of an owner on the same server. It is small so that no
	// push waits long behind a connector that has much to catch up on.
	connectorLead = 4
	// A connector that is too far ahead looks again after leadPause, and one that meets a full backlog after backlogPause.
	leadPause    = 2 * time.Millisecond
	backlogPause = 250 * time.Millisecond
	// requestLeadWait bounds the first of those waits for a writer with no lease, whose client is waiting too.
	requestLeadWait = time.Second
)

// Checkpoints returns the values of those of the named checkpoints that exist. A connector starts from them.
func (l *Log) Checkpoints(ctx context.Context, scope string, names []string) (map[string]string, error) {
	return l.config.Store.Checkpoints(ctx, l.config.Job, scope, names)
}

// AppendWithCheckpoint is how every connector adds input. It takes over an entry, and in one transaction appends it and
// moves the connector's checkpoints past the input that it holds. Either both happen or neither does.
//
// It waits while the job's backlog is half full, which leaves the other half to pushes, and while its sinks are full. It fails with
//   - store.ErrCheckpointMoved if a checkpoint is not at the value that its move starts from;
//   - store.ErrFenced if the change's lease has been lost;
//   - store.ErrNoJob if the job has been deleted, or has a later version, for which the input must be decoded again.
//
// After any other error the entry may or may not be in the log. A connector recovers from all of them in the same way:
// it reads its checkpoints again, and goes on from there. That is what makes its input count exactly once.
func (l *Log) AppendWithCheckpoint(ctx context.Context, e *Entry, change store.CheckpointChange) (Appended, error) {
	for began := time.Now(); l.tail.length() >= connectorLead && ctx.Err() == nil; {
		if change.Lease == nil && time.Since(began) > requestLeadWait {
			break
		}
		background.Sleep(ctx, leadPause)
	}
	for ctx.Err() == nil {
		appended, err := l.appender.submit(e, store.Key{}, &change)
		if err == nil {
			return appended, nil
		}
		if !errors.Is(err, joberr.ErrBacklog) {
			e.release()
			return appended, err
		}
		background.Sleep(ctx, backlogPause)
	}
	e.release()
	return Appended{}, ctx.Err()
}
