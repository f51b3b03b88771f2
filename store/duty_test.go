package store

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
)

func hold(t testing.TB, s *Store, duties ...Duty) map[string]Lease {
	t.Helper()
	held, err := s.HoldLeases(t.Context(), "test", duties)
	check(t, err)
	return held
}

func wantHeld(t testing.TB, held map[string]Lease, want string) {
	t.Helper()
	if got := strings.Join(slices.Sorted(maps.Keys(held)), " "); got != want {
		t.Fatalf("the server holds %q, want %q", got, want)
	}
}

// setLastHeartbeat moves a server's last heartbeat this far from the database's time. One in the future keeps the server
// alive however slowly the test runs.
func setLastHeartbeat(t testing.TB, s *Store, offset string) {
	t.Helper()
	_, err := s.control.Exec(t.Context(), `UPDATE tine.nodes SET seen_at = now() + $2::text::interval WHERE id = $1`, s.node, offset)
	check(t, err)
}

func TestALeaseLastsUntilItsNodeFallsSilentAndThenFencesIt(t *testing.T) {
	t.Parallel()
	f := newFixture(t, counts)
	other, duty := open(t, f.url), Duty{Name: "sink"}
	appendUnder := func(lease Lease) error { return f.appendWith(CheckpointChange{Lease: &lease}) }
	setLastHeartbeat(t, f.Store, "1 hour")
	first := hold(t, f.Store, duty)["sink"]
	wantHeld(t, hold(t, other, duty), "")
	if again := hold(t, f.Store, duty)["sink"]; again != first {
		t.Errorf("the lease %v has become %v", first, again)
	}
	ofOtherKind, err := other.HoldLeases(t.Context(), "other", []Duty{duty})
	check(t, err)
	wantHeld(t, ofOtherKind, "sink")
	check(t, appendUnder(first))

	setLastHeartbeat(t, f.Store, "-1 minute")
	setLastHeartbeat(t, other, "1 hour")
	second := hold(t, other, duty)["sink"]
	wantError(t, appendUnder(first), ErrFenced)
	check(t, appendUnder(second))
	wantHeld(t, hold(t, f.Store, duty), "")

	// The first server gets the duty back, but not the right to finish what it had begun before.
	wantHeld(t, hold(t, other), "")
	wantError(t, appendUnder(second), ErrFenced)
	check(t, appendUnder(hold(t, f.Store, duty)["sink"]))
	wantError(t, appendUnder(first), ErrFenced)
}

func TestALeaseDoesNotChangeHandsDuringAWrite(t *testing.T) {
	t.Parallel()
	f := newFixture(t, counts)
	other, duty := open(t, f.url), Duty{Name: "sink"}
	lease := hold(t, f.Store, duty)["sink"]
	tx, err := connect(t, f.url).Begin(t.Context())
	check(t, err)
	var fence pgx.Batch
	lease.queueLock(&fence)
	check(t, tx.SendBatch(t.Context(), &fence).Close())
	setLastHeartbeat(t, f.Store, "-1 minute")
	wantHeld(t, hold(t, other, duty), "")
	check(t, tx.Commit(t.Context()))
	wantHeld(t, hold(t, other, duty), "sink")
}

func TestAJobsDutiesGoToItsOwner(t *testing.T) {
	t.Parallel()
	f := newFixture(t, counts)
	other := open(t, f.url)
	duties := []Duty{{Name: "follows", Job: f.job.ID, FollowsJob: true}, {Name: "stays", Job: f.job.ID}}
	setLastHeartbeat(t, f.Store, "1 hour")
	setLastHeartbeat(t, other, "1 hour")
	wantHeld(t, hold(t, other, duties...), "")
	wantHeld(t, hold(t, f.Store, duties...), "follows stays")

	check(t, f.Release(t.Context(), f.claim))
	wantHeld(t, hold(t, other, duties...), "")
	_, err := other.Claim(t.Context(), f.job.ID, f.job.Generation)
	check(t, err)
	wantHeld(t, hold(t, other, duties...), "follows")
	wantHeld(t, hold(t, f.Store, duties...), "stays")

	// With the job's owner gone, any server will do. It also clears away the lease of a duty that has ended.
	check(t, other.Leave(t.Context()))
	wantHeld(t, hold(t, f.Store, duties[1], Duty{Name: "new", Job: f.job.ID}), "new stays")
	if leases := f.number(`SELECT count(*) FROM tine.leases`); leases != 2 {
		t.Errorf("there are %d leases for 2 duties", leases)
	}
}
