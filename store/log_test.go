package store

import (
	"sync"
	"testing"
)

func (f *fixture) run(batches int64, keys ...Key) Run {
	return Run{Job: f.job.ID, Version: 1, Batches: batches, Tuples: 10, Bytes: 4, Data: []byte("data"), Keys: keys, MaxBacklog: 1 << 20}
}

func testKey(name string, first, last BatchID) Key {
	return Key{Key: []byte(name), Fingerprint: []byte("f"), Answer: []byte("a"), FirstID: first, LastID: last}
}

func TestConcurrentAppendsLeaveNoGaps(t *testing.T) {
	t.Parallel()
	f, ctx := newFixture(t, counts), t.Context()
	var appenders sync.WaitGroup
	for range 40 {
		appenders.Go(func() {
			if _, _, err := f.Append(ctx, f.run(3)); err != nil {
				t.Error(err)
			}
		})
	}
	appenders.Wait()
	records, err := f.ReadLog(ctx, f.job.ID, 2, 120, 1<<20)
	check(t, err)
	for i, record := range records {
		if record.FirstID != BatchID(3*i+1) || record.LastID != BatchID(3*i+3) || i > 0 && record.AcceptedAt.Before(records[i-1].AcceptedAt) {
			t.Fatalf("record %d is %+v", i, record)
		}
	}
	job, err := f.Job(ctx, "job")
	check(t, err)
	if len(records) != 40 || job.Accepted != 120 || job.Lag != 400 {
		t.Fatalf("got %d records and %+v", len(records), job.Status)
	}
	records, _ = f.ReadLog(ctx, f.job.ID, 1, 120, 5)
	if len(records) != 2 {
		t.Fatalf("got %d records of 4 bytes for a limit of 5", len(records))
	}
}

func TestAppendSeesAKeyStoredWhileItWaited(t *testing.T) {
	t.Parallel()
	f, ctx := newFixture(t, counts), t.Context()
	rival := connect(t, f.url)
	_, err := rival.Exec(ctx, `BEGIN; SELECT tine.append(1, 1, 3, 0, 0, '', 1, '{k}', '{f}', '{a}', '{1}', '{2}')`)
	check(t, err)
	outcome := make(chan error)
	go func() {
		_, _, err := f.Append(ctx, f.run(2, testKey("new", 0, 0), testKey("k", 1, 1)))
		outcome <- err
	}()
	f.awaitBlocked()
	_, err = rival.Exec(ctx, `COMMIT`)
	check(t, err)
	wantError(t, <-outcome, ErrRepeated)

	keys, err := f.Keys(ctx, f.job.ID, [][]byte{[]byte("new"), nil, []byte("k")})
	check(t, err)
	if len(keys) != 1 || keys[0].FirstID != 2 || keys[0].LastID != 3 || f.number(`SELECT accepted FROM tine.counters`) != 3 {
		t.Fatalf("got keys %+v", keys)
	}
}

func TestBacklogRefusesAllButRepeats(t *testing.T) {
	t.Parallel()
	f, ctx := newFixture(t, counts), t.Context()
	appendWith := func(key string) error {
		run := f.run(1, testKey(key, 0, 0))
		run.MaxBacklog = 4
		_, _, err := f.Append(ctx, run)
		return err
	}
	check(t, appendWith("a"))
	wantError(t, appendWith("b"), ErrBacklog)
	wantError(t, appendWith("a"), ErrRepeated)
	step := f.advance()
	step.To.Bytes = 4
	check(t, f.Commit(ctx, step, nil, nil))
	check(t, appendWith("b"))
}
