package cluster_test

import (
	"context"
	"log/slog"
	"sync/atomic"
	"testing"

	"github.com/tine-stream/tine/jobs/background"
	"github.com/tine-stream/tine/jobs/cluster"
	"github.com/tine-stream/tine/store"
	"github.com/tine-stream/tine/store/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// dutyRun is one call of a duty's Run, which lasts until its context ends or finish is closed.
type dutyRun struct {
	ctx    context.Context
	lease  store.Lease
	finish chan struct{}
}

// dutyNode offers one duty for as long as listed is set, and reports each run of it.
type dutyNode struct {
	*cluster.Duties
	db   *store.Store
	runs chan dutyRun
}

func startDutyNode(t *testing.T, url string, listed *atomic.Bool) dutyNode {
	db, err := store.Open(t.Context(), url, "test")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(db.Close)
	group := background.NewGroup(slog.New(slog.NewTextHandler(t.Output(), nil)))
	t.Cleanup(func() { group.Stop(0) })
	n := dutyNode{db: db, runs: make(chan dutyRun, 8)}
	duty := cluster.Duty{Duty: store.Duty{Name: "sink"}, Run: func(ctx context.Context, lease store.Lease) {
		run := dutyRun{ctx, lease, make(chan struct{})}
		n.runs <- run
		select {
		case <-ctx.Done():
		case <-run.finish:
		}
	}}
	n.Duties = cluster.NewDuties(db, group, "test", func(context.Context) ([]cluster.Duty, error) {
		if !listed.Load() {
			return nil, nil
		}
		return []cluster.Duty{duty}, nil
	})
	n.Start()
	n.Refresh()
	return n
}

func TestADutyRunsUntilItsLeaseIsLostOrItEnds(t *testing.T) {
	t.Parallel()
	url := pgtest.Database(t)
	var listed atomic.Bool
	listed.Store(true)
	first := startDutyNode(t, url, &listed)
	returned := <-first.runs
	close(returned.finish)
	again := <-first.runs
	if again.lease != returned.lease {
		t.Errorf("a duty that returned early was run again under %v, not %v", again.lease, returned.lease)
	}

	if err := first.db.Leave(t.Context()); err != nil {
		t.Fatal(err)
	}
	second := startDutyNode(t, url, &listed)
	moved := <-second.runs
	first.Refresh()
	<-again.ctx.Done()
	if moved.lease == again.lease {
		t.Error("two servers have run the duty under the same lease")
	}

	listed.Store(false)
	second.Refresh()
	<-moved.ctx.Done()
}
