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
