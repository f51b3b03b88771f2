package client_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tine-stream/tine/api/client"
)

func TestWritersKeepTheirOrderThroughLostAnswers(t *testing.T) {
	const writers, each = 4, 200
	ctx, direct := t.Context(), withMeter("ordered")
	var pushes atomic.Int64
	c := through(t, client.Options{}, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if pushes.Add(1)%5 == 0 {
			server.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		server.ServeHTTP(w, r)
	})
	w := c.NewWriter(ctx, "ordered", "requests", client.WriterOptions{BatchBytes: 1000, BatchDelay: time.Millisecond})
	var all sync.WaitGroup
	for writer := range writers {
		all.Go(func() {
			for n := range int64(each) {
				must(0, w.Write(request{fmt.Sprint(writer), n}))
			}
		})
	}
	all.Wait()
	must(direct.Await(ctx, "ordered", must(w.Flush())))
	next := map[string]int64{}
	for _, item := range collect(direct.Output(ctx, "ordered", "seen", client.FeedOptions{})) {
		var r request
		if err := json.Unmarshal(item.Tuple, &r); err != nil || r.Bytes != next[r.Customer] {
			t.Fatalf("got %s, %v, want number %d", item.Tuple, err, next[r.Customer])
		}
		next[r.Customer]++
	}
	want(t, "tuples of each writer", fmt.Sprint(next), "map[0:200 1:200 2:200 3:200]")
}

func TestWriterSendsALoneTuple(t *testing.T) {
	receipts := make(chan client.Receipt, 1)
	options := client.WriterOptions{BatchDelay: time.Millisecond, OnReceipt: func(r client.Receipt) { receipts <- r }}
	w := withMeter("lone").NewWriter(t.Context(), "lone", "requests", options)
	must(0, w.Write(request{"a", 1}))
	want(t, "accepted", fmt.Sprint((<-receipts).Accepted), "1")
	must(0, w.Close())
	if err := w.Write(request{"a", 1}); !errors.Is(err, client.ErrClosed) {
		t.Errorf("after Close: got %v", err)
	}
}

func TestAStoppedWriterKeepsItsTuples(t *testing.T) {
	var w *client.Writer
	c := through(t, client.Options{RetryFor: -1}, func(answer http.ResponseWriter, _ *http.Request, _ http.Handler) {
		must(0, w.Write(2))
		answer.WriteHeader(http.StatusServiceUnavailable)
	})
	w = c.NewWriter(t.Context(), "away", "requests", client.WriterOptions{BatchDelay: time.Hour})
	must(0, w.Write(1))
	_, err := w.Flush()
	for _, err := range []error{err, w.Write(3), w.Close()} {
		wantStatus(t, "stopped", err, http.StatusServiceUnavailable)
	}
	kept := w.Unacknowledged()
	want(t, "kept", [][]byte{kept[0].Body, kept[1].Body}, "[1\n 2\n]")
}
