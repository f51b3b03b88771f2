package jobs

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/tine-stream/tine/store"
)

const (
	// maxRecordBytes ends a group of requests. One request alone may be as large as maxEntryBytes.
	maxRecordBytes = 16 << 20
	maxEntryBytes  = 512 << 20
	appendTimeout  = time.Minute
)

// appender writes a job's log for this node. There is no timer: the requests that arrive during one append share
// the next. It works for all of them at once, so no client's disconnect cancels it.
type appender struct {
	job *job

	mutex   sync.Mutex
	queue   []*request
	running bool
}

// request is an entry on its way into the log.
type request struct {
	entry   *entry
	section []byte
	// key.Key is nil if the client gave no idempotency key.
	key store.Key

	// The outcome is set before done is closed.
	done            chan struct{}
	firstID, lastID int64
	repeats         *store.Key
	err             error
}

// drop ends a request whose entry is not needed any more.
func (r *request) drop(err error) {
	r.entry.release()
	r.err = err
	close(r.done)
}

// submit takes over an entry, and returns once it is in the log, or its key is found there.
func (a *appender) submit(ctx context.Context, e *entry, key store.Key) (*request, error) {
	r := &request{entry: e, section: e.encode(a.job.plan), key: key, done: make(chan struct{})}
	e.storedSize = int64(len(r.section))
	if len(r.section) > maxEntryBytes {
		r.drop(errorf(ErrInvalid, "the push would take more than %d MiB in the log; send it in parts", maxEntryBytes>>20))
	} else if !a.enqueue(r) {
		r.drop(errClosed)
	}
	select {
	case <-r.done:
		return r, r.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (a *appender) enqueue(r *request) bool {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if a.running = a.running || a.job.manager.startWorker(a.run); a.running {
		a.queue = append(a.queue, r)
	}
	return a.running
}

func (a *appender) run() {
	for group := a.nextGroup(); len(group) > 0; group = a.nextGroup() {
		ctx, cancel := context.WithTimeout(a.job.manager.running, appendTimeout)
		unstored, err := a.appendNew(ctx, group)
		cancel()
		switch {
		case errors.Is(err, context.Canceled):
			err = errClosed
		case errors.Is(err, store.ErrBacklog):
			err = errorf(ErrBacklog, "the job's unprocessed input has reached the limit of %d bytes", a.job.manager.config.MaxBacklog)
		}
		for _, r := range unstored {
			r.drop(err)
		}
	}
}

// nextGroup takes the requests of the next append. A second one with the same key waits, and is then a repeat.
func (a *appender) nextGroup() []*request {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	var group []*request
	size, keys := 0, map[string]bool{}
	a.queue = slices.DeleteFunc(a.queue, func(r *request) bool {
		if size >= maxRecordBytes || keys[string(r.key.Key)] {
			return false
		}
		if r.key.Key != nil {
			keys[string(r.key.Key)] = true
		}
		group, size = append(group, r), size+len(r.section)
		return true
	})
	a.running = len(group) > 0
	return group
}

// appendNew answers the group's repeats and appends the others. It returns those that an error left unanswered.
func (a *appender) appendNew(ctx context.Context, group []*request) (unstored []*request, err error) {
	for len(group) > 0 {
		if err = a.append(ctx, group); err == nil {
			return nil, nil
		}
		if !errors.Is(err, store.ErrRepeated) {
			return group, err
		}
		if group, err = a.answerRepeats(ctx, group); err != nil {
			return group, err
		}
	}
	return nil, nil
}

func (a *appender) append(ctx context.Context, group []*request) error {
	j := a.job
	run := store.Run{Job: j.id, Version: j.version, MaxBacklog: j.manager.config.MaxBacklog}
	sections, entries := make([][]byte, len(group)), make([]*entry, len(group))
	for i, r := range group {
		sections[i], entries[i] = r.section, r.entry
		r.key.FirstID, r.key.LastID = run.Batches, run.Batches+r.entry.batches()-1
		if r.key.Key != nil {
			run.Keys = append(run.Keys, r.key)
		}
		run.Batches, run.Tuples, run.Bytes = r.key.LastID+1, run.Tuples+int64(countTuples(r.entry.sources)), run.Bytes+r.entry.storedSize
	}
	run.Data = encodeRecord(sections)
	firstID, acceptedAt, err := j.store.Append(ctx, run)
	if err != nil {
		return err
	}
	for _, r := range group {
		r.firstID, r.lastID = firstID+r.key.FirstID, firstID+r.key.LastID
		r.entry.firstID, r.entry.acceptedAt = r.firstID, acceptedAt
	}
	j.tail.offer(entries)
	j.progress.accept(firstID + run.Batches - 1)
	for _, r := range group {
		close(r.done)
	}
	return nil
}

// answerRepeats ends the requests whose keys are stored, and returns the others.
func (a *appender) answerRepeats(ctx context.Context, group []*request) ([]*request, error) {
	keys := make([][]byte, len(group))
	for i, r := range group {
		keys[i] = r.key.Key
	}
	stored, err := a.job.store.Keys(ctx, a.job.id, keys)
	if err != nil {
		return group, err
	}
	byKey := make(map[string]*store.Key, len(stored))
	for i, key := range stored {
		byKey[string(key.Key)] = &stored[i]
	}
	return slices.DeleteFunc(group, func(r *request) bool {
		first := byKey[string(r.key.Key)]
		switch {
		case first == nil:
			return false
		case bytes.Equal(first.Fingerprint, r.key.Fingerprint):
			r.firstID, r.lastID, r.repeats = first.FirstID, first.LastID, first
			r.drop(nil)
		default:
			r.drop(errorf(ErrInvalid, "this Idempotency-Key was used for a different request, which became batch %d", first.LastID))
		}
		return true
	}), nil
}
