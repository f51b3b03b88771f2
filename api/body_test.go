package api

import (
	"context"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tine-stream/tine/engine/memory"
)

func TestAWaitForMemoryEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := memory.NewRequestPool(1 << 20)
		wait := func(ctx context.Context) error {
			b := &body{ctx: ctx, timeout: time.Minute, work: pool.Open("a")}
			return b.reserve(9 << 20)
		}
		if err := wait(t.Context()); err != nil {
			t.Fatal(err)
		}
		leaving, leave := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, leave)
		if left, refused := problemOf(wait(leaving)), problemOf(wait(t.Context())); left.Status != statusClientLeft || refused.Status != http.StatusTooManyRequests {
			t.Errorf("got %+v and %+v", left, refused)
		}
	})
}
