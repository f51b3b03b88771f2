package memory

import (
	"cmp"
	"context"
	"slices"
	"sync"
)

// UnreservedBytes is what a request may use without reserving it. Its connection costs as much.
const UnreservedBytes = 32 << 10

// RequestPool shares memory among requests in flight. Unlike a cache, a request cannot give memory back when it is
// asked to, so it reserves what it needs beforehand, and may have to wait. It is safe for concurrent use.
//
// One topology's requests get more only while that leaves half of what they hold free, so a flood of large requests
// takes at most two thirds of the pool. A small request need leave only an eighth, so it gets past large ones of its own
// topology that have stalled. Either way there is room for another topology.
//
// Reservations grow, since a request's size is often known only at its end, and growing reservations could wait for
// each other for ever. So one at a time has the overdraft: it grows past the pool's size without waiting. That is also
// how a request larger than the pool is served. Its holder must bound it by a limit of its own.
type RequestPool struct {
	size int64

	mutex      sync.Mutex
	free       int64
	topologies map[string]*topologyShare
	waiting    []*waiter // oldest first
	overdrawn  bool
	// overdrafts counts the times that the overdraft was granted.
	overdrafts int64
}

// topologyShare is what the requests for one topology hold together.
type topologyShare struct {
	held         int64
	reservations int
	// lastOverdraft is the number of the last overdraft that it had.
	lastOverdraft int64
}

// Reservation is one request's account with a RequestPool. It is for one goroutine at a time, and must not be copied
// once it is in use.
type Reservation struct {
	pool     *RequestPool
	topology string
	// bytes is what the request may use. It is more than held only in the overdraft.
	bytes int64

	// The pool's mutex guards the rest. share is nil until something is reserved.
	share     *topologyShare
	held      int64
	overdrawn bool
}

type waiter struct {
	reservation *Reservation
	more        int64
	granted     chan struct{}
}

// NewRequestPool returns a pool of this many bytes.
func NewRequestPool(bytes int64) *RequestPool {
	return &RequestPool{size: bytes, free: bytes, topologies: map[string]*topologyShare{}}
}

// Size returns how many bytes the pool has in all.
func (p *RequestPool) Size() int64 { return p.size }

// Open returns an empty reservation for a request to this topology, which must be released. It takes no lock.
func (p *RequestPool) Open(topology string) Reservation {
	return Reservation{pool: p, topology: topology}
}

// Bytes returns how many bytes are reserved.
func (r *Reservation) Bytes() int64 { return r.bytes }

func (r *Reservation) covers(bytes int64) bool { return bytes <= max(r.bytes, UnreservedBytes) }

// Grow returns once the request may use this many bytes in all, or with the cause of the context's end.
func (r *Reservation) Grow(ctx context.Context, bytes int64) error {
	if r.covers(bytes) {
		return nil
	}
	if w := r.pool.growOrQueue(r, bytes); w != nil {
		return r.pool.await(ctx, w)
	}
	return nil
}

// TryGrow is Grow that reports false instead of waiting.
func (r *Reservation) TryGrow(bytes int64) bool {
	if r.covers(bytes) {
		return true
	}
	r.pool.mutex.Lock()
	defer r.pool.mutex.Unlock()
	return r.pool.takeOrOverdraw(r, r.growthTo(bytes))
}

// TryGrowWithinShare is TryGrow for memory that the request can do without. It never uses the overdraft.
func (r *Reservation) TryGrowWithinShare(bytes int64) bool {
	if r.covers(bytes) {
		return true
	}
	r.pool.mutex.Lock()
	defer r.pool.mutex.Unlock()
	return !r.overdrawn && r.pool.take(r, bytes-r.bytes)
}

// growthTo grows by at least a half, so that a reservation which creeps up seldom takes the lock.
func (r *Reservation) growthTo(bytes int64) int64 { return max(bytes-r.bytes, r.bytes/2) }

// Set records that the request holds exactly this many bytes, whether or not the pool has room for them.
// A request that now fits in its share gives up the overdraft.
func (r *Reservation) Set(bytes int64) {
	if bytes <= UnreservedBytes {
		r.Release()
		return
	}
	p := r.pool
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if r.overdrawn && p.hasRoom(r, bytes-r.held) {
		p.overdrawn, r.overdrawn = false, false
	}
	if !r.overdrawn {
		p.charge(r, bytes-r.held)
	}
	r.bytes = bytes
	p.grant()
}

// Release gives everything back. The reservation is then as new.
func (r *Reservation) Release() {
	if r.share == nil {
		return
	}
	p := r.pool
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.charge(r, -r.held)
	r.share.reservations--
	if r.share.reservations == 0 {
		delete(p.topologies, r.topology)
	}
	p.overdrawn = p.overdrawn && !r.overdrawn
	*r = p.Open(r.topology)
	p.grant()
}

// growOrQueue returns nil if it has grown the reservation, and otherwise its place in the queue.
func (p *RequestPool) growOrQueue(r *Reservation, bytes int64) *waiter {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	more := r.growthTo(bytes)
	if p.takeOrOverdraw(r, more) {
		return nil
	}
	w := &waiter{r, more, make(chan struct{})}
	p.waiting = append(p.waiting, w)
	return w
}

func (p *RequestPool) await(ctx context.Context, w *waiter) error {
	select {
	case <-w.granted:
		return nil
	case <-ctx.Done():
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.waiting = slices.DeleteFunc(p.waiting, func(other *waiter) bool { return other == w })
	return context.Cause(ctx)
}

// The methods below are called with the mutex held.

// shareOf returns the share of a reservation's topology, and counts the reservation in it if that is new.
func (p *RequestPool) shareOf(r *Reservation) *topologyShare {
	if r.share == nil {
		if p.topologies[r.topology] == nil {
			p.topologies[r.topology] = &topologyShare{}
		}
		r.share = p.topologies[r.topology]
		r.share.reservations++
	}
	return r.share
}

func (p *RequestPool) hasRoom(r *Reservation, more int64) bool {
	leftFree := (p.shareOf(r).held + more) / 2
	if isSmall := r.held+more <= p.size/64; isSmall {
		leftFree /= 4
	}
	return more <= 0 || p.free-more >= leftFree
}

func (p *RequestPool) charge(r *Reservation, more int64) {
	p.free -= more
	p.shareOf(r).held += more
	r.held += more
}

func (p *RequestPool) take(r *Reservation, more int64) bool {
	if !p.hasRoom(r, more) {
		return false
	}
	p.charge(r, more)
	r.bytes += more
	return true
}

func (p *RequestPool) takeOrOverdraw(r *Reservation, more int64) bool {
	switch {
	case r.overdrawn:
	case p.take(r, more):
		return true
	case p.overdrawn:
		return false
	default:
		p.overdrafts++
		p.overdrawn, r.overdrawn, r.share.lastOverdraft = true, true, p.overdrafts
	}
	r.bytes += more
	return true
}

// grant ends the waits that it can. Topologies take turns at the overdraft.
func (p *RequestPool) grant() {
	p.waiting = slices.DeleteFunc(p.waiting, func(w *waiter) bool {
		taken := p.take(w.reservation, w.more)
		if taken {
			close(w.granted)
		}
		return taken
	})
	if p.overdrawn || len(p.waiting) == 0 {
		return
	}
	next := slices.MinFunc(p.waiting, func(x, y *waiter) int {
		return cmp.Compare(x.reservation.share.lastOverdraft, y.reservation.share.lastOverdraft)
	})
	p.waiting = slices.DeleteFunc(p.waiting, func(w *waiter) bool { return w == next })
	p.takeOrOverdraw(next.reservation, next.more)
	close(next.granted)
}
