package store

import "testing"

func TestAnIntakeIsRefusedWholeOnceItIsOutOfDate(t *testing.T) {
	t.Parallel()
	f, ctx := newFixture(t, counts), t.Context()
	load, err := f.CreateLoad(ctx, f.job.ID, LoadOrder{Source: "in"})
	check(t, err)
	take := func(path string, from, to *string, attempt int) error {
		_, _, err := f.AppendIntake(ctx, f.run(1), Intake{Load: load.ID, Source: "in", Files: []LedgerFile{{Path: path, Place: to}}, From: from, Attempt: attempt})
		return err
	}
	wantError(t, take("a", nil, nil, 0), ErrFenced)
	_, err = f.ClaimLoads(ctx, "")
	check(t, err)

	check(t, take("a", nil, new("1"), 0))
	wantError(t, take("a", nil, new("1"), 0), ErrTaken)
	check(t, take("a", new("1"), nil, 0))
	wantError(t, take("a", new("1"), nil, 0), ErrTaken)

	for range 2 {
		_, err = f.StartRound(ctx, load.ID, LoadRunning, Survey{})
		check(t, err)
	}
	wantError(t, take("b", nil, nil, 1), ErrFenced)
	check(t, take("b", nil, nil, 2))

	check(t, f.CancelLoad(ctx, f.job.ID, load.ID))
	wantError(t, take("c", nil, nil, 0), ErrFenced)
	if batches, files := f.number(`SELECT accepted FROM tine.counters`), f.number(`SELECT count(*) FROM tine.load_files`); batches != 3 || files != 2 {
		t.Errorf("got %d batches of %d files", batches, files)
	}
}
