package background

import (
	"context"
	"time"
)

// Scope is a context together with the function that ends it.
type Scope struct {
	context.Context
	End context.CancelFunc
}

// NewScope returns a scope that ends with its parent at the latest.
func NewScope(parent context.Context) Scope {
	ctx, cancel := context.WithCancel(parent)
	return Scope{ctx, cancel}
}

// Wakeup wakes the one goroutine that receives from it. Notifications that it has yet to receive count as one.
type Wakeup chan struct{}

// NewWakeup returns a Wakeup with no notification pending.
func NewWakeup() Wakeup { return make(Wakeup, 1) }

// Notify never blocks.
func (w Wakeup) Notify() {
	select {
	case w <- struct{}{}:
	default:
	}
}

// Sleep returns after a duration, or when the context ends.
func Sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
