package main

import (
	"bytes"
	"context"
	"fmt"
	"net/url"
	"time"
)

// measureTuples pushes ten million events, and then finds those of one user, who has a few all through the log.
// Each search has a server of its own with little memory, so that its peak is not that of the pushes. Searching a tenth of the
// log and then all of it shows whether that peak grows with the log.
func measureTuples(ctx context.Context, b *bench) (string, error) {
	const user = "u0000042"
	w, tuples := eventsWorkload, max(int(10_000_000*b.scale), 10*eventsWorkload.perPush)
	l := load{pushes: eventsAs(jsonEvent, min(tuples, distinctTuples), randomUser(10_000)).pushes(w.perPush), n: tuples / w.perPush, clients: w.clients}
	wanted := 0
	for i := range l.n {
		wanted += bytes.Count(l.pushes[i%len(l.pushes)].body, []byte(user))
	}
	var pushing time.Duration
	err := b.withServer(ctx, func(s *server) error {
		j, err := s.post(ctx, w.topology)
		if err != nil {
			return err
		}
		// The time ends with the last acknowledgement, and so leaves out what the job then still has to commit.
		started := time.Now()
		j.batches, j.counted, err = l.send(ctx, j.source())
		pushing = time.Since(started)
		if err == nil {
			_, err = j.feed(ctx, load{})
		}
		if err == nil {
			s.jobs = 0 // The last server deletes it.
		}
		return err
	})
	if err != nil {
		return "", err
	}
	tenth, err := b.searchTuples(ctx, w.topology, fmt.Sprintf("user_id=%s&to_batch=%d", user, l.n/10), true)
	if err != nil {
		return "", err
	}
	all, err := b.searchTuples(ctx, w.topology, "user_id="+user, false)
	if err == nil && all.found != wanted {
		err = fmt.Errorf("found %d events of %s, want %d", all.found, user, wanted)
	}
	return fmt.Sprintf("one user's %d of %d events found in %v, pushed in %v, ratio %.2f; peak %d MiB with --memory %s, and %d MiB for a tenth of the log",
		all.found, l.n*w.perPush, all.took.Round(time.Millisecond), pushing.Round(time.Millisecond), all.took.Seconds()/pushing.Seconds(),
		all.peakMiB, smallMemory, tenth.peakMiB), err
}

type tupleSearch struct {
	found, peakMiB int
	took           time.Duration
}

// searchTuples reads every page of a search, on a new server for a job that is there already.
func (b *bench) searchTuples(ctx context.Context, topology, query string, keepJob bool) (search tupleSearch, err error) {
	err = b.withServer(ctx, func(s *server) error {
		j, err := s.post(ctx, topology)
		if err != nil {
			return err
		}
		started := time.Now()
		for cursor := new(""); cursor != nil; {
			var page struct {
				Items  []struct{}
				Cursor *string
			}
			if err := get(ctx, j.source()+"/tuples?"+query+"&cursor="+url.QueryEscape(*cursor), &page); err != nil {
				return err
			}
			search.found, cursor = search.found+len(page.Items), page.Cursor
		}
		search.took = time.Since(started)
		search.peakMiB, err = s.peakMiB()
		if keepJob && err == nil {
			s.jobs = 0
		}
		return err
	}, "--memory", smallMemory)
	return search, err
}
