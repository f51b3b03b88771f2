package memory

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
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

func TestReserveWaitsForRoomUnlessItIsTheOldest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := NewPool(100)
		first, second, third := pool.Open(), pool.Open(), pool.Open()
		first.Set(60)
		second.Set(40)
		var errs [2]error
		ctx, cancel := context.WithCancel(t.Context())
		go func() { errs[0] = second.Reserve(t.Context(), 200) }()
		go func() { errs[1] = third.Reserve(ctx, 1) }()
		if err := first.Reserve(t.Context(), 50); err != nil {
			t.Fatal(err)
		}
		synctest.Wait()
		if pool.Held() != 150 {
			t.Fatalf("the pool holds %d; only the oldest account may pass its size", pool.Held())
		}
		cancel()
		synctest.Wait()
		first.Close()
		synctest.Wait()
		if errs[0] != nil || !errors.Is(errs[1], context.Canceled) || pool.Held() != 240 {
			t.Fatalf("got %v, and the pool holds %d", errs, pool.Held())
		}
	})
}
