package jobs

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/store"
)

// skipTimeout bounds the wait for a skipped batch's dead letters.
const skipTimeout = 30 * time.Second

// Pause stops a job. Nothing more is committed once it has returned; pushes are still accepted.
func (m *Manager) Pause(ctx context.Context, name string) (Status, error) {
	return m.control(ctx, name, func(j *job, _ store.Status) error { return m.store.Pause(ctx, j.id) })
}

// Resume lets a paused job go on, and has a failed one try its batch again.
func (m *Manager) Resume(ctx context.Context, name string) (Status, error) {
	return m.control(ctx, name, func(j *job, before store.Status) error {
		err := m.store.Resume(ctx, j.id)
		if err == nil && !before.Runnable() {
			j.adopt()
		}
		return err
	})
}

// Skip turns the batch that a job has failed on into dead letters, and waits for them unless the job is paused too.
// Skipping a batch again changes nothing.
func (m *Manager) Skip(ctx context.Context, name string, batchID int64) (Status, error) {
	return m.control(ctx, name, func(j *job, before store.Status) error {
		switch skipped, err := m.store.Skip(ctx, j.id, batchID); {
		case err != nil:
			return err
		case !skipped && before.Error == "":
			return errorf(ErrConflict, "the job has not failed, so there is no batch to skip")
		case !skipped:
			return errorf(ErrConflict, "the job has failed on batch %d, not on batch %d", before.Committed+1, batchID)
		case before.Paused:
			return nil
		}
		j.adopt()
		if _, err := j.awaitInAnyVersion(ctx, batchID, skipTimeout); !errors.Is(err, ErrTimeout) {
			return err
		}
		return nil // The skip is recorded, and the status tells the rest.
	})
}

// control changes a job, and returns its status after that.
func (m *Manager) control(ctx context.Context, name string, change func(*job, store.Status) error) (Status, error) {
	j, stored, err := m.load(ctx, name)
	if err == nil {
		err = change(j, stored.Status)
	}
	if err == nil {
		_, stored, err = m.load(ctx, name)
	}
	if err != nil {
		return Status{}, translate(err, name)
	}
	return m.describe(stored).Job, nil
}

// fault is the error of an unreadable entry, from one of its batches on.
func (e *entry) fault(batchID int64) error {
	which := fmt.Sprintf("batch %d", batchID)
	if e.lastID() > batchID {
		which += fmt.Sprintf(", stored with those up to %d,", e.lastID())
	}
	fault := faultIn(batchID, fmt.Errorf("%s cannot be read from the log: %w", which, e.unreadable))
	fault.takesAlong = e.lastID()
	return fault
}

// skippedBatch returns what runs in place of one of an entry's batches: a dead letter for each of its tuples, or a
// single one if it is a deletion, ran on Spark or cannot be read.
func (j *job) skippedBatch(e *entry, batch *engine.Batch, cause string) *engine.Batch {
	skipped := &engine.Batch{ID: batch.ID, Now: batch.Now}
	add := func(step string, tuple []byte) {
		skipped.Rejected = append(skipped.Rejected, engine.DeadLetter{Step: step, Code: engine.CodeSkipped, Error: cause, Tuple: tuple})
	}
	for i, table := range batch.Sources[:min(len(batch.Sources), len(j.plan.Sources))] {
		for row, source := 0, j.plan.Sources[i].Node; table != nil && row < table.Len; row++ {
			add(source.Path, codec.AppendTuple(nil, source.Schema, table.Cols, row))
		}
	}
	switch {
	case e.unreadable != nil:
		add("sources", []byte("null"))
	case e.kind == deleteEntry:
		add("sources", e.deletion.json())
	case e.ranOnSpark():
		add("sources", fmt.Appendf(nil, `{"load":%d,"tuples":%d}`, e.load.ID, e.load.Tuples))
	}
	skipped.Rejected = append(skipped.Rejected, batch.Rejected...)
	return skipped
}
