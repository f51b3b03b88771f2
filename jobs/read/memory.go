package read

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tine-stream/tine/engine/memory"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/registry"
)

// A read reserves what it keeps: the rows of its page, the groups of its roll-up, what its query's steps hold. The
// fetch that is passing through is not reserved, since the number of connections bounds those.
//
// Memory that a read can do without, such as that for a longer page, it takes only if its topology's share has room.
// For memory that it needs, it waits. It never waits while it holds memory or a connection that others want, so a read
// that finds itself short gives up what it has, waits for twice what it needed, and starts again.

// A page is not cut short before it has minPageBytes, and does not grow past maxPageBytes.
const (
	minPageBytes = 1 << 20
	maxPageBytes = 64 << 20
)

// shortOfMemoryError ends a try at a read. No client sees it.
type shortOfMemoryError struct{ bytes int64 }

func (e *shortOfMemoryError) Error() string {
	return fmt.Sprintf("the read must wait for %d bytes of memory", e.bytes)
}

// require grows a reservation to memory that the read cannot do without. Its error must reach withMemory.
func require(reserved *memory.Reservation, bytes int) error {
	if reserved.TryGrow(int64(bytes)) {
		return nil
	}
	return &shortOfMemoryError{int64(bytes)}
}

// busyError ends a read that has waited for memory in vain. It is an ErrUnavailable, since a retry may succeed.
type busyError struct{ waited time.Duration }

func (e *busyError) Error() string {
	return fmt.Sprintf("other reads have held this one's share of --memory for %v: try again, or run fewer large reads at a time", e.waited)
}

func (e *busyError) Unwrap() error { return joberr.ErrUnavailable }

// withMemory tries a read until it has had the memory that it requires. The read returns the size of its answer, which
// is what stays reserved. After an error nothing does, so the read must then keep nothing of what it has gathered.
func (r *Reader) withMemory(ctx context.Context, reserved *memory.Reservation, read func() (answerBytes int, err error)) error {
	for {
		bytes, err := read()
		if err == nil {
			reserved.Set(int64(bytes))
			return nil
		}
		reserved.Release()
		short, isShort := errors.AsType[*shortOfMemoryError](err)
		if !isShort {
			return err
		}
		waiting, cancel := context.WithTimeoutCause(ctx, r.config.Timeout, &busyError{r.config.Timeout})
		err = reserved.Grow(waiting, 2*short.bytes)
		cancel()
		if err != nil {
			reserved.Release()
			return err
		}
	}
}

// answer is withMemory for an answer that stays reserved until the context ends.
func (r *Reader) answer(ctx context.Context, j *registry.Job, read func(*memory.Reservation) (answerBytes int, err error)) error {
	reserved := r.config.Memory.Open(j.Name)
	err := r.withMemory(ctx, &reserved, func() (int, error) { return read(&reserved) })
	if reserved.Bytes() > 0 {
		context.AfterFunc(ctx, reserved.Release)
	}
	return err
}
