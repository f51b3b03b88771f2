package store

import (
	"fmt"
	"math"
	"testing"
	"time"
)

func (f *fixture) exec(sql string) {
	f.t.Helper()
	_, err := f.reads.Exec(f.t.Context(), sql)
	check(f.t, err)
}

func (f *fixture) wantSwept(rows int64, full bool) func(Swept, error) {
	return func(swept Swept, err error) {
		f.t.Helper()
		check(f.t, err)
		if swept.Rows != rows || swept.Full() != full {
			f.t.Fatalf("swept %+v, want %d rows, full %t", swept, rows, full)
		}
	}
}

func TestLogIsSweptInSlicesUpToWhatIsCommitted(t *testing.T) {
	t.Parallel()
	f, ctx := newFixture(t, counts), t.Context()
	f.exec(`INSERT INTO tine.job_1_log SELECT i, i, now() - interval '1 hour', i, 4 * i, 1, 'data' FROM generate_series(1, 3000) i;
		UPDATE tine.counters SET bytes = 4 * 3000; UPDATE tine.progress SET committed = 2500`)
	f.wantSwept(0, false)(f.SweepLog(ctx, 1, Retention{2 * time.Hour, 4 * 3000}))
	f.wantSwept(10, false)(f.SweepLog(ctx, 1, Retention{2 * time.Hour, 4 * 2990}))
	f.wantSwept(sliceRows, true)(f.SweepLog(ctx, 1, Retention{time.Minute, math.MaxInt64}))
	f.wantSwept(490, false)(f.SweepLog(ctx, 1, Retention{}))
	f.wantSwept(0, false)(f.SweepLog(ctx, 1, Retention{}))
}

func TestKeysLastADayAndUntilTheyAreProcessed(t *testing.T) {
	t.Parallel()
	f, ctx := newFixture(t, counts), t.Context()
	f.exec(`INSERT INTO tine.job_1_keys SELECT i, i, now() - i * interval '1 hour' + interval '1 minute', int4send(i), '', ''
		FROM generate_series(1, 30) i; UPDATE tine.progress SET accepted_at = now() - interval '28 hours'`)
	f.wantSwept(2, false)(f.SweepKeys(ctx, 1))
	f.exec(`UPDATE tine.progress SET accepted_at = now()`)
	f.wantSwept(4, false)(f.SweepKeys(ctx, 1))
	if oldest := f.number(`SELECT max(last_id) FROM tine.job_1_keys`); oldest != 24 {
		t.Fatalf("the oldest key is about %d hours old", oldest)
	}
}

func TestKeysOfDeliveriesLastThirtyDays(t *testing.T) {
	t.Parallel()
	f, ctx := newFixture(t, counts), t.Context()
	f.exec(`UPDATE tine.progress SET accepted_at = now()`)
	for i, hours := range []int{25, 30*24 - 1, 30*24 + 1} {
		f.exec(fmt.Sprintf(`INSERT INTO tine.job_1_keys SELECT %d, %[1]d, now() - interval '%[1]d hours', key, '', '' FROM unnest(ARRAY['\x%x', '\x%x']::bytea[]) key`,
			hours, [32]byte{byte(i)}, DeliveryKey([32]byte{byte(i)})))
	}
	f.wantSwept(4, false)(f.SweepKeys(ctx, 1))
	if kept := f.number(`SELECT sum(last_id)::bigint FROM tine.job_1_keys WHERE length(key) > 32`); kept != 25+30*24-1 {
		t.Fatalf("the ages of the keys that are kept add up to %d hours", kept)
	}
}

func TestFeedIsSweptByWholeBatches(t *testing.T) {
	t.Parallel()
	f, ctx := newFixture(t, counts), t.Context()
	f.exec(`INSERT INTO tine.job_1_feeds (feed, batch_id, start, stop, data)
		SELECT feed, batch, i - 1, i, 'x' FROM unnest('{a,b}'::text[]) feed, generate_series(1, 2) batch, generate_series(1, 2500) i`)
	measure := func(want int64) {
		t.Helper()
		if _, bytes, err := f.MeasureFeed(ctx, 1, "a"); err != nil || bytes != want {
			t.Fatalf("got %d bytes, %v; want %d", bytes, err, want)
		}
	}
	measure(5000)
	keep := Retention{time.Hour, 4999}
	f.wantSwept(sliceRows, true)(f.SweepFeed(ctx, 1, "a", keep))
	f.wantSwept(500, false)(f.SweepFeed(ctx, 1, "a", keep))
	f.wantSwept(0, false)(f.SweepFeed(ctx, 1, "a", keep))
	measure(2500)
	read, err := f.ReadFeed(ctx, FeedRange{Job: 1, Feed: "a", ToBatch: 9}, 1)
	chunks, swept := read.Chunks, read.Swept
	if err != nil || swept != (FeedPosition{1, 2500}) || chunks[0].BatchID != 2 || f.number(`SELECT count(*) FROM tine.job_1_feeds`) != 7500 {
		t.Fatalf("got %+v after %+v, %v", chunks, swept, err)
	}
}

func TestKeysOutlastAnOutageOrAnOldBackupByADay(t *testing.T) {
	t.Parallel()
	f, ctx := newFixture(t, counts), t.Context()
	f.wantSwept(0, false)(f.SweepKeys(ctx, 1))
	f.exec(`UPDATE tine.key_sweeps SET swept_at = now() - interval '3 days';
		INSERT INTO tine.job_1_keys SELECT i, i, now() - i * interval '1 hour', int4send(i), '', '' FROM unnest('{73, 95, 97}'::integer[]) i`)
	f.wantSwept(1, false)(f.SweepKeys(ctx, 1))
	f.wantSwept(0, false)(f.SweepKeys(ctx, 1))
	f.exec(`UPDATE tine.key_sweeps SET gap_end = now() - interval '25 hours'`)
	f.wantSwept(2, false)(f.SweepKeys(ctx, 1))
}
