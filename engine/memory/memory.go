// Package memory divides a server's memory among those who hold it.
//
// Go cannot say whose memory is whose, so each holder reports what it has. A job has an Account with a Pool, which says
// when it holds more than its share; it then evicts, or writes in pieces. A request has a Reservation with a RequestPool,
// which it grows before it takes more; if that fails, it returns a shorter page, or waits.
// One holder's growth can therefore shrink another's share, but never fails it.
package memory

import (
	"math"
	"slices"
	"sync"
	"sync/atomic"
)

// Budget is a server's --memory, divided by purpose. A quarter is in no pool: it is for pushes that are being
// decoded, for the copies that commits in flight make, and for garbage.
type Budget struct {
	// Jobs is for the caches and the running batches of the jobs that the server owns.
	Jobs *Pool
	// Log is for decoded entries that wait for their job's owner.
	Log *Pool
	// Readers is for queries, and for answers until they have been sent.
	Readers *RequestPool
}

// NewBudget divides this many bytes.
func NewBudget(bytes int64) Budget {
	return Budget{Jobs: NewPool(bytes / 8 * 3), Log: NewPool(bytes / 8), Readers: NewRequestPool(bytes / 4)}
}

// Pool is an amount of memory that several accounts share. It is safe for concurrent use.
type Pool struct {
	size int64
	held atomic.Int64
	// share is the most that one account should hold, as of the last Rebalance.
	share atomic.Int64

	mutex sync.Mutex
	// accounts are the open ones, oldest first.
	accounts []*Account
}

// NewPool returns a pool of this many bytes.
func NewPool(bytes int64) *Pool {
	p := &Pool{size: bytes}
	p.share.Store(bytes)
	return p
}

// Unlimited returns an account that is never over its limit, for work that runs outside a server.
func Unlimited() *Account { return NewPool(math.MaxInt64).Open() }

// Size returns how many bytes the pool has in all.
func (p *Pool) Size() int64 { return p.size }

// Held returns how many bytes its accounts hold together.
func (p *Pool) Held() int64 { return p.held.Load() }

// Open returns a new account, which must be closed.
func (p *Pool) Open() *Account {
	a := &Account{pool: p}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.accounts = append(p.accounts, a)
	return a
}

// Rebalance works out the accounts' Limit from what they hold now. The pool's owner calls it a few times a second.
func (p *Pool) Rebalance() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	sizes := make([]int64, len(p.accounts))
	for i, a := range p.accounts {
		sizes[i] = a.Held()
	}
	p.share.Store(FairShare(sizes, p.size))
}

// FairShare returns the most that any one of several users may have of a total. Those that need less than an equal part
// keep what they have, and the others divide the rest evenly. It sorts sizes.
func FairShare(sizes []int64, total int64) int64 {
	slices.Sort(sizes)
	for len(sizes) > 1 && sizes[0] <= total/int64(len(sizes)) {
		total, sizes = total-sizes[0], sizes[1:]
	}
	return total / int64(max(len(sizes), 1))
}

// Account is what one long-lived holder, such as a job, has of a pool. It is safe for concurrent use.
//
// A holder that can shrink uses Charge or Set, and compares with Limit. One that can do without uses TryReserve.
type Account struct {
	pool   *Pool
	held   atomic.Int64
	closed atomic.Bool
}

// Held returns how many bytes the account holds.
func (a *Account) Held() int64 { return a.held.Load() }

// Limit returns the account's fair share of its pool.
func (a *Account) Limit() int64 { return a.pool.share.Load() }

// OverLimit reports whether the holder should give memory back.
func (a *Account) OverLimit() bool { return a.Held() > a.Limit() }

// Charge records that the holder has taken this many more bytes, or given them back if the number is negative.
func (a *Account) Charge(bytes int64) {
	a.held.Add(bytes)
	a.pool.held.Add(bytes)
	a.emptyIfClosed()
}

// Set records how many bytes the holder has in all.
func (a *Account) Set(bytes int64) {
	a.pool.held.Add(bytes - a.held.Swap(bytes))
	a.emptyIfClosed()
}

// emptyIfClosed follows each change, so that it also undoes one that has raced with Close.
func (a *Account) emptyIfClosed() {
	if a.closed.Load() {
		a.pool.held.Add(-a.held.Swap(0))
	}
}

// TryReserve charges this many more bytes if the pool has room for them, and reports whether it had.
func (a *Account) TryReserve(bytes int64) bool {
	for {
		held := a.pool.held.Load()
		if bytes > a.pool.size-held {
			return false
		}
		if a.pool.held.CompareAndSwap(held, held+bytes) {
			a.held.Add(bytes)
			a.emptyIfClosed()
			return true
		}
	}
}

// Close gives back all that the account holds. Whatever is done to it afterwards leaves the pool as it is, so it can be
// closed while its holder is still at work.
func (a *Account) Close() {
	p := a.pool
	p.mutex.Lock()
	p.accounts = slices.DeleteFunc(p.accounts, func(other *Account) bool { return other == a })
	p.mutex.Unlock()
	a.closed.Store(true)
	a.emptyIfClosed()
}
