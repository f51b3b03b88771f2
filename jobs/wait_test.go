package jobs

import (
	"fmt"
	"testing"
	"time"
)

// await returns once a signal comes.
func await(t testing.TB, what string, signal <-chan struct{}) {
	t.Helper()
	select {
	case <-signal:
	case <-time.After(patience):
		t.Fatalf("waited in vain for %s", what)
	}
}

// commitsUntil waits for one commit after another, until a count that they change has this value.
func (n server) commitsUntil(wanted int64, from string) {
	n.t.Helper()
	job, _, err := n.jobs.Fetch(n.t.Context(), "t")
	check(n.t, err)
	for number := n.numbers(); ; {
		known := job.Log.Progress.Committed()
		got := number("SELECT count(*) FROM " + from)
		if got == wanted {
			return
		}
		await(n.t, fmt.Sprintf("a commit that takes the count of %s from %d to %d", from, got, wanted), known.Changed)
	}
}

// eventually polls for what Postgres has no signal for: locks, leases, sweeps and the status of loads.
func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("it never came about that %s", what)
		}
	}
}

// wantCount checks a count that the calls before it have settled.
func (n server) wantCount(wanted int64, from string) {
	n.t.Helper()
	want(n.t, n.numbers()("SELECT count(*) FROM "+from), wanted)
}

// countComesTo polls for a count that changes with no commit to signal it: by a sweep, the clock or a wait for a lock.
func (n server) countComesTo(wanted int, from string) {
	n.t.Helper()
	conn, got := n.session("SELECT"), -1
	for deadline := time.Now().Add(patience); got != wanted && time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		check(n.t, conn.QueryRow(n.t.Context(), "SELECT count(*) FROM "+from).Scan(&got))
	}
	want(n.t, got, wanted)
}
