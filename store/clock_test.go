package store

import (
	"errors"
	"math"
	"testing"
	"time"
)

const year = 365 * 24 * time.Hour

func TestJumpsOfTheClockAreDoubtedForAWhile(t *testing.T) {
	t.Parallel()
	var clock databaseClock
	start := time.Now()
	for _, c := range []struct{ after, off, doubted time.Duration }{
		{0, time.Second, 0},
		{time.Second, year, year - time.Second},
		{time.Hour, year, year - time.Second},
		{2 * time.Hour, 0, 0},
		{3 * time.Hour, -year, -year},
		{3*time.Hour + 2*jumpBackGrace, -year, 0},
		{4 * time.Hour, 0, year},
		{5*time.Hour + jumpAheadGrace, 0, 0},
	} {
		at := start.Add(c.after)
		clock.observe(at.Add(c.off).Round(0), at)
		if shown, steady := clock.times(at); !shown.Equal(at.Add(c.off).Round(0)) || shown.Sub(steady) != c.doubted {
			t.Errorf("after %v: it shows %v, of which %v is doubted; want %v", c.after, shown, shown.Sub(steady), c.doubted)
		}
	}
}

// fillRetained gives the log, the keys and a feed ten committed batches with this time.
func (f *fixture) fillRetained(at string) {
	f.t.Helper()
	f.exec(`INSERT INTO tine.job_1_log SELECT i, i, ` + at + `, i, 0, 1, 'data' FROM generate_series(1, 10) i;
		INSERT INTO tine.job_1_keys SELECT i, i, ` + at + `, int4send(i), '', '' FROM generate_series(1, 10) i;
		INSERT INTO tine.job_1_feeds SELECT i, 0, 1, ` + at + `, 'a', 'x' FROM generate_series(1, 10) i;
		UPDATE tine.progress SET committed = 10`)
	_, _, err := f.MeasureFeed(f.t.Context(), 1, "a")
	check(f.t, err)
}

func (f *fixture) wantSweptOfEach(rows int64) {
	f.t.Helper()
	ctx, keep := f.t.Context(), Retention{keyRetention, math.MaxInt64}
	f.wantSwept(rows, false)(f.SweepLog(ctx, 1, keep))
	f.wantSwept(rows, false)(f.SweepKeys(ctx, 1))
	f.wantSwept(rows, false)(f.SweepFeed(ctx, 1, "a", keep))
}

func TestJumpAheadSweepsNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t, counts)
	f.fillRetained(`now() - interval '365 days'`)
	f.clock.observe(time.Now().Add(-year), time.Now().Add(-2*jumpBackGrace))
	f.clock.observe(time.Now().Add(-year+2*jumpBackGrace), time.Now())
	_, err := f.ReadClock(t.Context())
	check(t, err)
	f.wantSweptOfEach(0)
	f.clock.observe(time.Now().Add(2*jumpAheadGrace), time.Now().Add(2*jumpAheadGrace))
	f.wantSweptOfEach(10)
}

func TestWhatWasKeptWhileTheClockWasAheadAgesFromItsReturn(t *testing.T) {
	t.Parallel()
	f := newFixture(t, counts)
	f.fillRetained(`now() + interval '1 year'`)
	f.exec(`INSERT INTO tine.clocks (job_id, set_back_batch, set_back_to) VALUES (1, 11, now() - interval '23 hours')`)
	f.wantSweptOfEach(0)
	f.exec(`UPDATE tine.clocks SET set_back_to = now() - interval '25 hours'`)
	f.wantSweptOfEach(10)
}

func TestTimeIsSetBackOnceAndBeforeAnyOtherAppend(t *testing.T) {
	t.Parallel()
	f, ctx := newFixture(t, counts), t.Context()
	f.exec(`UPDATE tine.counters SET accepted_at = now() + interval '1 year'`)
	run := Run{Job: 1, Version: 1, Batches: 1, Data: []byte("data"), MaxBacklog: 100}
	if _, _, err := f.Append(ctx, run); !errors.Is(err, ErrClockSetBack) {
		t.Fatalf("got %v, want %v", err, ErrClockSetBack)
	}
	for _, wanted := range []BatchID{1, 0} {
		if id, err := f.AppendSetBack(ctx, 1, func(time.Time) ([]byte, int64) { return run.Data, 4 }); id != wanted || err != nil {
			t.Fatalf("got batch %d, %v; want %d", id, err, wanted)
		}
	}
	if id, at, err := f.Append(ctx, run); id != 2 || time.Until(at) > time.Hour || err != nil {
		t.Fatalf("got batch %d at %v, %v", id, at, err)
	}
}
