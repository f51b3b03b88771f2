package api

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"sync"
	"time"
)

// unclaimedBytes is what a request may use of a budget without a claim. Its connection costs as much.
const unclaimedBytes = 32 << 10

// budget shares some memory among the requests in flight. Those for one topology are an account.
//
// An account gets more only while that leaves half of what it holds free, so a flood of large claims takes at most
// two thirds. A small claim need leave only an eighth, so it gets past large ones of its own account that have
// stalled. Either way there is room for another account.
//
// Claims grow, since a body's size is often known only at its end, and growing claims could wait for each other for
// ever. So one claim at a time has the overdraft: it grows past the budget without waiting. That is also how a request
// larger than the budget is served.
type budget struct {
	// patience is how long a claim waits before it is refused.
	patience time.Duration
	// small is the size of the largest small claim.
	small int64

	mutex     sync.Mutex
	free      int64
	accounts  map[string]*account
	waiting   []*waiter // oldest first
	overdrawn bool
	turns     int64
}

type account struct {
	held   int64
	claims int
	// lastTurn is when it last had the overdraft.
	lastTurn int64
}

// claim is one request's part of a budget. It is for one goroutine.
type claim struct {
	budget   *budget
	topology string
	// bytes is what the request may use.
	bytes int64

	// The budget's mutex guards the rest. account is nil until something is claimed.
	account   *account
	held      int64
	overdrawn bool
}

type waiter struct {
	claim   *claim
	more    int64
	granted chan struct{}
}

func newBudget(bytes int64, patience time.Duration) *budget {
	return &budget{patience: patience, small: bytes / 64, free: bytes, accounts: map[string]*account{}}
}

// cover returns once the request may use this many bytes in all.
func (c *claim) cover(ctx context.Context, bytes int64) error {
	if bytes <= max(c.bytes, unclaimedBytes) {
		return nil
	}
	bytes = max(bytes, c.bytes+c.bytes/2) // A claim that creeps up seldom takes the lock.
	if w := c.budget.ask(c, bytes-c.bytes); w != nil {
		if err := c.budget.await(ctx, w); err != nil {
			return err
		}
	}
	c.bytes = bytes
	return nil
}

// ask grants more bytes, or returns their place in the queue.
func (b *budget) ask(c *claim, more int64) *waiter {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if c.account == nil {
		if b.accounts[c.topology] == nil {
			b.accounts[c.topology] = &account{}
		}
		c.account = b.accounts[c.topology]
		c.account.claims++
	}
	if c.overdrawn || b.take(c, more) {
		return nil
	}
	if !b.overdrawn {
		b.overdraw(c)
		return nil
	}
	w := &waiter{c, more, make(chan struct{})}
	b.waiting = append(b.waiting, w)
	return w
}

func (b *budget) take(c *claim, more int64) bool {
	reserve := (c.account.held + more) / 2
	if c.held+more <= b.small {
		reserve /= 4
	}
	if b.free-more < reserve {
		return false
	}
	b.free -= more
	c.account.held += more
	c.held += more
	return true
}

func (b *budget) overdraw(c *claim) {
	b.turns++
	b.overdrawn, c.overdrawn, c.account.lastTurn = true, true, b.turns
}

func (b *budget) await(ctx context.Context, w *waiter) (err error) {
	select {
	case <-w.granted:
		return nil
	case <-ctx.Done():
		err = ctx.Err()
	case <-time.After(b.patience):
		err = refuse(http.StatusTooManyRequests,
			"other requests have held this one's share of --memory for %v: send fewer or smaller ones at a time", b.patience)
	}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.waiting = slices.DeleteFunc(b.waiting, func(other *waiter) bool { return other == w })
	return err
}

// release gives everything back. The claim is then as new.
func (c *claim) release() {
	if c.account == nil {
		return
	}
	b := c.budget
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.free += c.held
	c.account.held -= c.held
	if c.account.claims--; c.account.claims == 0 {
		delete(b.accounts, c.topology)
	}
	b.overdrawn = b.overdrawn && !c.overdrawn
	*c = claim{budget: b, topology: c.topology}
	b.grant()
}

// grant ends the waits that it can. Accounts take turns at the overdraft.
func (b *budget) grant() {
	b.waiting = slices.DeleteFunc(b.waiting, func(w *waiter) bool {
		taken := b.take(w.claim, w.more)
		if taken {
			close(w.granted)
		}
		return taken
	})
	if b.overdrawn || len(b.waiting) == 0 {
		return
	}
	next := slices.MinFunc(b.waiting, func(x, y *waiter) int { return cmp.Compare(x.claim.account.lastTurn, y.claim.account.lastTurn) })
	b.waiting = slices.DeleteFunc(b.waiting, func(w *waiter) bool { return w == next })
	b.overdraw(next.claim)
	close(next.granted)
}
