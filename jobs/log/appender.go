package log

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/store"
)

const (
	// A record takes no further request once it has maxRecordBytes. One request alone may be as large as maxEntryBytes.
	maxRecordBytes = 16 << 20
	maxEntryBytes  = 512 << 20
	// Once an append is appendStall overdue, new pushes are refused. Once it is appendTimeout overdue, it is given up.
	appendStall   = 5 * time.Second
	appendTimeout = 15 * time.Second
)

var errStalled = joberr.Errorf(joberr.ErrUnavailable, "Postgres is not completing this job's appends; it may be waiting for a lock, a disk or a standby")

// appender writes a job's log for this server. There is no timer: the requests that arrive during one append share
// the next. It works for all of them at once, so no client's disconnect cancels it.
type appender struct {
	log *Log

	mutex   sync.Mutex
	queue   []*request
	running bool
	// due is when the append in flight should have ended, on the slowest of networks.
	due time.Time
	// failedAt is when pushes were last turned away for a reason that is not their own.
	failedAt time.Time
}

// request is an entry on its way into the log.
type request struct {
	entry   *Entry
	section []byte
	// key.Key is nil if the client gave no idempotency key.
	key store.Key
	// checkpoint is set if the entry is a connector's. It is then appended alone, so that its refusal fails no push.
	checkpoint *store.CheckpointChange

	// The outcome is set before done is closed.
	done            chan struct{}
	firstID, lastID store.BatchID
	repeats         *store.Key
	err             error
}

// drop ends a request whose entry is not needed any more.
func (r *request) drop(err error) {
	if r.checkpoint == nil { // A connector submits its entry again once there is room.
		r.entry.release()
	}
	r.err = err
	close(r.done)
}

// submit takes over an entry, and returns once it is in the log, or its key is found there. It waits even for
// a client that has gone, whose push holds memory until then.
func (a *appender) submit(e *Entry, key store.Key, checkpoint *store.CheckpointChange) (Appended, error) {
	section := takeBuffer()
	defer section.giveBack()
	section.bytes = e.appendTo(section.bytes, a.log.config.Plan)
	r := &request{entry: e, section: section.bytes, key: key, checkpoint: checkpoint, done: make(chan struct{})}
	e.storedSize = int64(len(r.section))
	if e.Tables != nil {
		e.storedSize += e.Tables.Bytes
	}
	if len(r.section) > maxEntryBytes {
		r.drop(joberr.Errorf(joberr.ErrInvalid, "the push would take more than %d MiB in the log; send it in parts", maxEntryBytes>>20))
	} else if err := a.enqueue(r); err != nil {
		r.drop(err)
	}
	<-r.done
	return Appended{r.firstID, r.lastID, r.repeats}, r.err
}

func (a *appender) enqueue(r *request) error {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	switch {
	case a.running && time.Since(a.due) > appendStall:
		return errStalled
	case a.running:
	case a.log.config.Group.Go(a.run):
		a.running, a.due = true, time.Now()
	default:
		return joberr.ErrStopping
	}
	a.queue = append(a.queue, r)
	return nil
}

func (a *appender) run() {
	for group := a.nextGroup(); len(group) > 0; group = a.nextGroup() {
		ctx, cancel := context.WithDeadline(a.log.config.Group.Running(), a.due.Add(appendTimeout))
		unstored, err := a.appendNew(ctx, group)
		cancel()
		if err != nil && !errors.Is(err, store.ErrNoJob) && group[0].checkpoint == nil {
			a.noteFailure()
		}
		switch {
		case errors.Is(err, context.Canceled):
			err = joberr.ErrStopping
		case errors.Is(err, context.DeadlineExceeded):
			unstored, err = append(unstored, a.takeQueue()...), errStalled
		case errors.Is(err, store.ErrBacklog):
			err = joberr.Errorf(joberr.ErrBacklog, "the job's unprocessed input has reached the limit of %d bytes (--max-backlog); send the push again once the job has caught up", a.log.config.MaxBacklog)
		}
		for _, r := range unstored {
			r.drop(err)
		}
	}
}

func (a *appender) noteFailure() {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.failedAt = time.Now()
}

// failedSince reports whether an append has failed since a time, or one is in flight that should have ended by then.
func (a *appender) failedSince(t time.Time) bool {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	return a.failedAt.After(t) || a.running && a.due.Before(t)
}

func (a *appender) takeQueue() (queue []*request) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	queue, a.queue = a.queue, nil
	return queue
}

// nextGroup takes the requests of the next append. A second one with the same key waits, and is then a repeat.
func (a *appender) nextGroup() []*request {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	var group []*request
	size, keys := 0, map[string]bool{}
	a.queue = slices.DeleteFunc(a.queue, func(r *request) bool {
		if size >= maxRecordBytes || keys[string(r.key.Key)] || len(group) > 0 && cmp.Or(r.checkpoint, group[0].checkpoint) != nil {
			return false
		}
		if r.key.Key != nil {
			keys[string(r.key.Key)] = true
		}
		group, size = append(group, r), size+len(r.section)
		return true
	})
	a.running, a.due = len(group) > 0, time.Now().Add(TransferTime(size))
	return group
}

// appendNew answers the group's repeats and appends the others. It returns those that an error left unanswered.
func (a *appender) appendNew(ctx context.Context, group []*request) (unstored []*request, err error) {
	for len(group) > 0 {
		err = a.append(ctx, group)
		switch {
		case err == nil:
			return nil, nil
		case errors.Is(err, store.ErrRepeated):
			group, err = a.answerRepeats(ctx, group)
		case errors.Is(err, store.ErrClockSetBack):
			err = a.log.AppendSetBack(ctx)
		}
		if err != nil {
			return group, err
		}
	}
	return nil, nil
}

func (a *appender) append(ctx context.Context, group []*request) error {
	l := a.log
	run := store.Run{Job: l.config.Job, Version: l.config.Version, MaxBacklog: l.config.MaxBacklog}
	sections, entries := make([][]byte, len(group)), make([]*Entry, len(group))
	for i, r := range group {
		sections[i], entries[i] = r.section, r.entry
		batches := run.Batches + r.entry.batches()
		r.key.FirstID, r.key.LastID = store.BatchID(run.Batches), store.BatchID(batches-1)
		if r.key.Key != nil {
			run.Keys = append(run.Keys, r.key)
		}
		run.Batches, run.Tuples, run.Bytes = batches, run.Tuples+r.entry.CountTuples(r.entry.Sources), run.Bytes+r.entry.storedSize
	}
	record := takeBuffer()
	defer record.giveBack()
	record.bytes = encodeRecord(record.bytes, l.config.MaxFanOut, sections...)
	run.Data = record.bytes
	committed := l.Progress.Committed().BatchID
	store.Reach("append.before")
	firstID, acceptedAt, err := a.writeUnlessSinksAreFull(ctx, run, group)
	if err != nil {
		return err
	}
	store.Reach("append.after")
	if firstID <= committed {
		l.Progress.Resume(0) // The database has gone back in time, and the poll has yet to notice.
	}
	for _, r := range group {
		r.firstID, r.lastID = firstID+r.key.FirstID, firstID+r.key.LastID
		r.entry.FirstID, r.entry.AcceptedAt, r.entry.FanOutLimit = r.firstID, acceptedAt, l.config.MaxFanOut
	}
	l.tail.offer(entries)
	l.Progress.Accept(firstID + store.BatchID(run.Batches) - 1)
	for _, r := range group {
		close(r.done)
	}
	return nil
}

// writeUnlessSinksAreFull lets ticks and erasures pass, since they are no input.
func (a *appender) writeUnlessSinksAreFull(ctx context.Context, run store.Run, group []*request) (firstID store.BatchID, acceptedAt time.Time, err error) {
	var full error
	if slices.ContainsFunc(group, func(r *request) bool { return r.entry.Kind != KindTick && r.entry.Kind != KindErase }) {
		full = a.log.CheckSinks(ctx)
	}
	if full == nil {
		return a.write(ctx, run, group[0].checkpoint)
	}
	if errors.Is(full, joberr.ErrBacklog) && len(run.Keys) > 0 {
		// With no room, the store appends nothing, but still tells of a repeat, which must get its first answer.
		run.MaxBacklog = math.MinInt64
		if _, _, err := a.write(ctx, run, nil); !errors.Is(err, store.ErrBacklog) {
			return 0, time.Time{}, err
		}
	}
	return 0, time.Time{}, full
}

func (a *appender) write(ctx context.Context, run store.Run, checkpoint *store.CheckpointChange) (firstID store.BatchID, acceptedAt time.Time, err error) {
	if checkpoint == nil {
		return a.log.config.Store.Append(ctx, run)
	}
	run.MaxBacklog = (run.MaxBacklog + 1) / 2 // The rest is for pushes.
	return a.log.config.Store.AppendWithCheckpoint(ctx, run, *checkpoint)
}

// answerRepeats ends the requests whose keys are stored, and returns the others.
func (a *appender) answerRepeats(ctx context.Context, group []*request) ([]*request, error) {
	keys := make([][]byte, len(group))
	for i, r := range group {
		keys[i] = r.key.Key
	}
	stored, err := a.log.config.Store.Keys(ctx, a.log.config.Job, keys)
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
			r.drop(&joberr.ParameterError{
				Kind: joberr.ErrInvalid, Parameter: "Idempotency-Key", Advice: "give each request a key of its own",
				Cause: fmt.Sprintf("this Idempotency-Key was used for a different request, which became batch %d", first.LastID),
			})
		}
		return true
	}), nil
}

// TransferTime is how long bytes take on the slowest network or disk that is worth waiting for.
func TransferTime(bytes int) time.Duration { return time.Duration(bytes) * time.Second / (2 << 20) }
