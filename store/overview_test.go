package store

import "testing"

func TestOverviewForgetsAChangeThatIsUndone(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		change, undo string
		shows        func(Status) bool
	}{
		"a rebuild starts and fails": {
			`INSERT INTO tine.progress (job_id, generation, rebuilding) VALUES (1, 2, true)`,
			`DELETE FROM tine.progress WHERE rebuilding`,
			func(s Status) bool { return s.Rebuilding != 0 },
		},
		"a lease lapses and is renewed": {
			`UPDATE tine.nodes SET seen_at = now() - interval '1 minute'`,
			`UPDATE tine.nodes SET seen_at = now() + interval '1 minute'`,
			Status.Orphaned,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f, ctx := newFixture(t, counts), t.Context()
			observer := open(t, f.url)
			f.exec(`UPDATE tine.nodes SET seen_at = now() + interval '1 minute'`)

			// Only the statuses need this table, so the change comes after the fingerprint and before them.
			tx := f.frozen(`LOCK tine.rebuilds;` + c.change)
			var view Overview
			refreshed := make(chan error, 1)
			go func() {
				_, err := observer.Refresh(ctx, &view)
				refreshed <- err
			}()
			f.awaitBlocked()
			check(t, tx.Commit(ctx))
			check(t, <-refreshed)
			if !c.shows(view.Statuses[0]) {
				t.Fatalf("the change is not in %+v", view.Statuses[0])
			}

			f.exec(c.undo)
			for _, wantChanged := range []bool{true, false} {
				changed, err := observer.Refresh(ctx, &view)
				check(t, err)
				if changed != wantChanged || c.shows(view.Statuses[0]) {
					t.Fatalf("got changed = %v and %+v, want changed = %v and the change undone", changed, view.Statuses[0], wantChanged)
				}
			}
		})
	}
}
