package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"sync"
	"time"
)

const lagSampleInterval = 50 * time.Millisecond

// job is a topology on a server, and what has been pushed to it.
type job struct {
	url string
	// sourceName is the source that takes the pushes.
	sourceName       string
	batches, counted int64
}

func (j *job) source() string { return j.url + "/sources/" + j.sourceName }

// schema is where SQL finds the job's states.
func (j *job) schema() string { return "tine_" + path.Base(j.url) }

// run returns the pushes a second that the job took of a load, once it has checked the counts.
func (j *job) run(ctx context.Context, l load) (rate float64, err error) {
	if rate, _, err = j.time(ctx, func() (int64, error) { return j.feed(ctx, l) }); err == nil {
		err = j.checkCounts(ctx)
	}
	return rate, err
}

// time returns how much feed sent a second, and the longest that state ran behind meanwhile.
func (j *job) time(ctx context.Context, feed func() (sent int64, err error)) (rate float64, behind time.Duration, err error) {
	watching, stopWatching := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	var watchErr error
	watcher.Go(func() { behind, watchErr = j.watchLag(watching) })

	started := time.Now()
	sent, err := feed()
	elapsed := time.Since(started)
	stopWatching()
	watcher.Wait()
	return float64(sent) / elapsed.Seconds(), behind.Round(10 * time.Millisecond), cmp.Or(err, watchErr)
}

// feed sends a load's pushes, and returns their number once all are committed to state.
func (j *job) feed(ctx context.Context, l load) (int64, error) {
	sent, count, err := l.send(ctx, j.source())
	j.batches, j.counted = j.batches+sent, j.counted+count*max(l.windowsPerTuple, 1)
	if err == nil && l.windowsPerTuple > 0 {
		_, err = call(ctx, http.MethodPost, j.source()+"?watermark="+time.Now().UTC().Format(time.DateOnly), push{})
		j.batches++
	}
	if err == nil {
		_, err = call(ctx, http.MethodGet, fmt.Sprintf("%s/states/totals?limit=1&timeout=2m&after=%d", j.url, j.batches), push{})
	}
	return sent, err
}

// watchLag returns the greatest age of an accepted batch that was not yet committed. A batch is taken to have been
// accepted just after the last sample that did not show it, so the figure errs on the long side.
func (j *job) watchLag(ctx context.Context) (time.Duration, error) {
	type sample struct {
		after    time.Time
		accepted int64
	}
	var waiting []sample
	var longest time.Duration
	for previous := time.Now(); ; time.Sleep(lagSampleInterval) {
		var status struct {
			Accepted  int64 `json:"accepted_batch_id"`
			Committed int64 `json:"committed_batch_id"`
		}
		asked := time.Now()
		err := get(ctx, j.url+"/job", &status)
		if len(waiting) > 0 {
			longest = max(longest, time.Since(waiting[0].after))
		}
		if errors.Is(err, context.Canceled) {
			return longest, nil
		}
		if err != nil {
			return 0, err
		}
		waiting, previous = append(waiting, sample{previous, status.Accepted}), asked
		for len(waiting) > 0 && waiting[0].accepted <= status.Committed {
			waiting = waiting[1:]
		}
	}
}

func (j *job) checkNoDeadLetters(ctx context.Context) error {
	var dead struct{ Items []json.RawMessage }
	if err := get(ctx, j.url+"/dead-letters?limit=1", &dead); err != nil || len(dead.Items) > 0 {
		return cmp.Or(err, fmt.Errorf("there are dead letters: %s", dead.Items))
	}
	return nil
}

func (j *job) checkCounts(ctx context.Context) error {
	if err := j.checkNoDeadLetters(ctx); err != nil {
		return err
	}
	var sum int64
	for cursor := ""; ; {
		var page struct {
			Rows   []struct{ N int64 }
			Cursor *string
		}
		if err := get(ctx, j.url+"/states/totals?limit=100000"+cursor, &page); err != nil {
			return err
		}
		for _, row := range page.Rows {
			sum += row.N
		}
		if page.Cursor == nil {
			return checkTotal("tine", sum, j.counted)
		}
		cursor = "&cursor=" + url.QueryEscape(*page.Cursor)
	}
}
