package api

import (
	"context"
	"math/rand/v2"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

const mib = 1 << 20

// asking is a claim that is being covered in the background.
type asking struct {
	claim
	outcome chan error
}

func ask(ctx context.Context, b *budget, topology string, bytes int64) *asking {
	a := &asking{claim{budget: b, topology: topology}, make(chan error, 1)}
	go func() { a.outcome <- a.cover(ctx, bytes) }()
	synctest.Wait()
	return a
}

func (a *asking) answered() bool {
	synctest.Wait()
	return len(a.outcome) > 0
}

func TestAFloodLeavesRoomForOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBudget(90*mib, time.Minute)
		flood := func(size int64) (granted int64) {
			for range 100 {
				if ask(t.Context(), b, "flood", size).answered() {
					granted += size
				}
			}
			return granted / mib
		}
		if large, small := flood(2*mib), flood(mib); large != 60+2 || small != 20 {
			t.Errorf("large claims got %d MiB and small ones %d; want two thirds and the overdraft, then up to eight ninths", large, small)
		}
		if !ask(t.Context(), b, "other", 5*mib).answered() || !ask(t.Context(), b, "flood", unclaimedBytes).answered() {
			t.Error("the flood holds up another topology, or a tiny request")
		}
	})
}

func TestTopologiesTakeTurnsAtTheOverdraft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBudget(mib, time.Minute)
		first, second, other := ask(t.Context(), b, "a", 9*mib), ask(t.Context(), b, "a", 9*mib), ask(t.Context(), b, "b", 9*mib)
		for i, turn := range []*asking{first, other, second} {
			if !turn.answered() || second.answered() != (turn == second) {
				t.Fatalf("turn %d went to the wrong claim", i)
			}
			turn.release()
		}
	})
}

func TestAWaitForMemoryEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBudget(mib, time.Minute)
		ask(t.Context(), b, "a", 9*mib)
		ctx, leave := context.WithCancel(t.Context())
		patient, leaving := ask(t.Context(), b, "a", 9*mib), ask(ctx, b, "a", 9*mib)
		leave()
		if left, refused := problemOf(<-leaving.outcome), problemOf(<-patient.outcome); left.Status != statusClientLeft ||
			refused.Status != http.StatusTooManyRequests || len(b.waiting) > 0 {
			t.Errorf("got %+v and %+v, and %d still wait", left, refused, len(b.waiting))
		}
	})
}

func TestGrowingClaimsAllFinishWithinTheBudget(t *testing.T) {
	const total, largest = 16 * mib, 24 * mib
	synctest.Test(t, func(t *testing.T) {
		b := newBudget(total, 24*time.Hour)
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
				c, size := claim{budget: b, topology: string(rune('a' + seed%3))}, int64(0)
				for range 6 {
					more := mib + random.Int64N(largest/6-mib)
					if err := c.cover(t.Context(), size+more); err != nil {
						t.Error(err)
					}
					size += more
					use(more)
					time.Sleep(time.Duration(random.Int64N(1000)))
				}
				use(-size)
				c.release()
			})
		}
		requests.Wait()
		if peak > total+largest || b.free != total || b.overdrawn || len(b.accounts) > 0 {
			t.Errorf("the peak was %d MiB, and the budget ends as %+v", peak/mib, b)
		}
	})
}
