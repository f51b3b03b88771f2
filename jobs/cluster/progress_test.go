package cluster

import (
	"errors"
	"log/slog"
	"testing"

	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/steps"
	"github.com/tine-stream/tine/jobs/background"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/store"
	"github.com/tine-stream/tine/store/pgtest"
)

// followingServer returns a member with no duty running, and its view of the job t, which it creates if need be.
func followingServer(t *testing.T, url string) (*Member, *registry.Job) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	db, err := store.Open(t.Context(), url, "test")
	must(err)
	t.Cleanup(db.Close)
	p, err := steps.Build([]byte("{name: t, sources: {in: {fields: {n: int}}}}"), plan.Options{})
	must(err)
	if _, err := db.CreateJob(t.Context(), p.Name, string(p.Definition), p.Layout(), nil); !errors.Is(err, store.ErrNameTaken) {
		must(err)
	}
	logger := slog.New(slog.DiscardHandler)
	jobs := registry.New(registry.Config{Store: db, Group: background.NewGroup(logger), Logger: logger, OnStatus: func(*registry.Job, store.Status) {}})
	job, _, err := jobs.Fetch(t.Context(), p.Name)
	must(err)
	return NewMember(db, jobs, nil), job
}

func TestOwnerHearsOfAWaitElsewhere(t *testing.T) {
	t.Parallel()
	url := pgtest.Database(t)
	owner, owned := followingServer(t, url)
	other, followed := followingServer(t, url)
	for _, batchID := range []store.BatchID{9, 7} {
		defer followed.Log.Progress.Demand(batchID)()
	}
	for _, member := range []*Member{other, owner} {
		member.PollProgressSoon()
		if _, err := member.progress.poll(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	if progress := &owned.Log.Progress; !progress.IsAwaited(0, 7) || progress.IsAwaited(0, 6) {
		t.Error("the owner does not know that the first wait is for batch 7")
	}
}
