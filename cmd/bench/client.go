package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

var client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 128}}

// load is pushes to send from several clients, cycling through them.
type load struct {
	pushes     []push
	n, clients int
	// If they are not 0, limit ends the load early, and pace is the time from one push to the next.
	limit, pace     time.Duration
	windowsPerTuple int64
}

// send returns how many pushes it sent, and the count that they add up to.
func (l load) send(ctx context.Context, target string) (sent, count int64, err error) {
	var next, done, total atomic.Int64
	var clients sync.WaitGroup
	failures, started := make([]error, l.clients), time.Now()
	for c := range l.clients {
		clients.Go(func() {
			for i := int(next.Add(1)) - 1; i < l.n && (l.limit == 0 || time.Since(started) < l.limit); i = int(next.Add(1)) - 1 {
				time.Sleep(time.Until(started.Add(time.Duration(i) * l.pace)))
				p := l.pushes[i%len(l.pushes)]
				if _, failures[c] = call(ctx, http.MethodPost, target, p); failures[c] != nil {
					return
				}
				done.Add(1)
				total.Add(int64(p.count))
			}
		})
	}
	clients.Wait()
	return done.Load(), total.Load(), cmp.Or(failures...)
}

// call waits out a 429, and fails on any other refusal.
func call(ctx context.Context, method, target string, p push) ([]byte, error) {
	for {
		request, err := http.NewRequestWithContext(ctx, method, target, bytes.NewReader(p.body))
		if err != nil {
			return nil, err
		}
		request.Header.Set("Content-Type", cmp.Or(p.contentType, "application/x-ndjson"))
		response, err := client.Do(request)
		if err != nil {
			return nil, err
		}
		answer, err := io.ReadAll(response.Body)
		switch err = errors.Join(err, response.Body.Close()); {
		case response.StatusCode == http.StatusTooManyRequests:
			time.Sleep(50 * time.Millisecond)
		case response.StatusCode >= http.StatusMultipleChoices:
			return nil, fmt.Errorf("%s %s: %s: %s", method, target, response.Status, answer)
		default:
			return answer, err
		}
	}
}

func get(ctx context.Context, target string, into any) error {
	answer, err := call(ctx, http.MethodGet, target, push{})
	if err != nil {
		return err
	}
	return json.Unmarshal(answer, into)
}

// timings are how long some requests took.
type timings []time.Duration

func (t *timings) time(ctx context.Context, method, target string, p push) error {
	started := time.Now()
	_, err := call(ctx, method, target, p)
	*t = append(*t, time.Since(started))
	return err
}

func (t *timings) percentile(p int) time.Duration {
	slices.Sort(*t)
	return (*t)[len(*t)*p/100].Round(10 * time.Microsecond)
}

// idleLatency is the median time until a push of one tuple is committed to state, with nothing else running.
func idleLatency(ctx context.Context, target string, pushes []push) (time.Duration, error) {
	var took timings
	for _, p := range pushes[:200] {
		p.body, _, _ = bytes.Cut(p.body, []byte("\n"))
		if err := took.time(ctx, http.MethodPost, target, p); err != nil {
			return 0, err
		}
	}
	return took.percentile(50), nil
}

func checkTotal(who string, got, want int64) error {
	if got != want {
		return fmt.Errorf("the counts in %s add up to %d, want %d", who, got, want)
	}
	return nil
}
