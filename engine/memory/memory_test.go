package memory

import (
	"testing"
)

func TestSmallHoldersKeepWhatTheyHave(t *testing.T) {
	pool := NewPool(100)
	small, large, larger := pool.Open(), pool.Open(), pool.Open()
	small.Set(10)
	large.Set(60)
	larger.Charge(80)
	pool.Rebalance()
	if small.OverLimit() || !large.OverLimit() || larger.Limit() != 45 {
		t.Fatalf("the limit is %d, and should be 45", larger.Limit())
	}
	larger.Close()
	pool.Rebalance()
	if large.Limit() != 90 || pool.Held() != 70 {
		t.Fatalf("after a close the limit is %d and the pool holds %d", large.Limit(), pool.Held())
	}
}

// An owner that is stuck in a Go operator is abandoned, and its batch and its commit end after its account is closed.
func TestAClosedAccountTakesNothingFromItsPool(t *testing.T) {
	for name, late := range map[string]func(*Account){
		"a charge":      func(a *Account) { a.Charge(7) },
		"a release":     func(a *Account) { a.Charge(-20) },
		"a new total":   func(a *Account) { a.Set(7) },
		"a reservation": func(a *Account) { a.TryReserve(7) },
	} {
		pool := NewPool(100)
		pool.Open().Set(10)
		abandoned := pool.Open()
		abandoned.Charge(20)
		abandoned.Close()
		late(abandoned)
		if pool.Held() != 10 {
			t.Errorf("after %s the pool holds %d, want 10", name, pool.Held())
		}
	}
}
