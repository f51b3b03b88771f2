package memory

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

const mib = 1 << 20

// asking is a reservation that is growing in the background.
type asking struct {
	Reservation
	outcome chan error
}

func ask(ctx context.Context, b *RequestPool, topology string, bytes int64) *asking {
	a := &asking{b.Open(topology), make(chan error, 1)}
	go func() { a.outcome <- a.Grow(ctx, bytes) }()
	synctest.Wait()
	return a
}

func (a *asking) answered() bool {
	synctest.Wait()
	return len(a.outcome) > 0
}

func TestAFloodLeavesRoomForOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewRequestPool(90 * mib)
		flood := func(size int64) (granted int64) {
			for range 100 {
				if ask(t.Context(), b, "flood", size).answered() {
					granted += size
				}
			}
			return granted / mib
		}
		if large, small := flood(2*mib), flood(mib); large != 60+2 || small != 20 {
			t.Errorf("large requests got %d MiB and small ones %d; want two thirds and the overdraft, then up to eight ninths", large, small)
		}
		if !ask(t.Context(), b, "other", 5*mib).answered() || !ask(t.Context(), b, "flood", UnreservedBytes).answered() {
			t.Error("the flood holds up another topology, or a tiny request")
		}
	})
}

func TestTopologiesTakeTurnsAtTheOverdraft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewRequestPool(mib)
		first, second, other := ask(t.Context(), b, "a", 9*mib), ask(t.Context(), b, "a", 9*mib), ask(t.Context(), b, "b", 9*mib)
		for i, turn := range []*asking{first, other, second} {
			if !turn.answered() || second.answered() != (turn == second) {
				t.Fatalf("turn %d went to the wrong request", i)
			}
			turn.Release()
		}
	})
}

func TestAWaitForMemoryEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewRequestPool(mib)
		ask(t.Context(), b, "a", 9*mib)
		ctx, leave := context.WithCancel(t.Context())
		leaving := ask(ctx, b, "a", 9*mib)
		leave()
		if err := <-leaving.outcome; !errors.Is(err, context.Canceled) || len(b.waiting) > 0 {
			t.Errorf("got %v, and %d still wait", err, len(b.waiting))
		}
	})
}

func TestAReservationThatShrinksGivesUpTheOverdraft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewRequestPool(9 * mib)
		first := b.Open("a")
		if first.TryGrowWithinShare(7*mib) || !first.TryGrow(20*mib) {
			t.Fatal("only TryGrow should pass two thirds of the pool")
		}
		second := ask(t.Context(), b, "b", 20*mib)
		first.Set(10 * mib)
		if second.answered() {
			t.Fatal("two requests have the overdraft")
		}
		first.Set(mib)
		if !second.answered() || first.TryGrow(20*mib) || b.free != 8*mib {
			t.Fatalf("the overdraft has not moved on, and %d MiB are free", b.free/mib)
		}
	})
}

func TestGrowingReservationsAllFinishWithinThePool(t *testing.T) {
	const total, largest = 16 * mib, 24 * mib
	synctest.Test(t, func(t *testing.T) {
		b := NewRequestPool(total)
		var mutex sync.Mutex
		var used, peak int64
		use := func(more int64) {
			mutex.Lock()
			defer mutex.Unlock()
			used += more
			peak = max(peak, used)
		}
		var requests sync.WaitGroup
		for seed := range uint64(300) {
			requests.Go(func() {
				random := rand.New(rand.NewPCG(seed, 0))
				c, size := b.Open(string(rune('a'+seed%3))), int64(0)
				for range 6 {
					more := mib + random.Int64N(largest/6-mib)
					if err := c.Grow(t.Context(), size+more); err != nil {
						t.Error(err)
					}
					size += more
					use(more)
					time.Sleep(time.Duration(random.Int64N(1000)))
				}
				use(-size)
				c.Release()
			})
		}
		requests.Wait()
		if peak > total+largest || b.free != total || b.overdrawn || len(b.topologies) > 0 {
			t.Errorf("the peak was %d MiB, and the pool ends as %+v", peak/mib, b)
		}
	})
}
