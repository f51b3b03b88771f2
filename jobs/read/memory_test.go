package read

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tine-stream/tine/engine/memory"
	"github.com/tine-stream/tine/jobs/joberr"
)

func TestAReadThatIsShortOfMemoryWaitsAndStartsAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := memory.NewRequestPool(1 << 20)
		r := New(nil, nil, Config{Memory: pool, Timeout: time.Minute})
		other, own, tries := pool.Open("a"), pool.Open("a"), 0
		other.TryGrow(2 << 20)
		read := func() error {
			return r.withMemory(t.Context(), &own, func() (int, error) {
				tries++
				return 100_000, require(&own, 2<<20)
			})
		}
		if err := read(); !errors.Is(err, joberr.ErrUnavailable) || !strings.Contains(err.Error(), "--memory for 1m") || own.Bytes() != 0 {
			t.Fatalf("got %v, with %d bytes reserved", err, own.Bytes())
		}
		time.AfterFunc(time.Second, other.Release)
		if err := read(); err != nil || tries != 3 || own.Bytes() != 100_000 {
			t.Fatalf("got %v after %d tries in all, with %d bytes reserved", err, tries, own.Bytes())
		}
	})
}
