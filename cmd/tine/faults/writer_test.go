package faults

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

// A writer is the only client of a job. It sends a request until that is acknowledged, and only then the next, so the
// order in which they apply is known.
type writer struct {
	*cluster
	path    string
	choices dice
	// prepare makes the next request, and applies it to the job's model.
	prepare func() request
	// requests counts those that the model has applied. The last of them is pending.
	requests atomic.Int64
	pending  request
}

// newWriter creates the job.
func (c *cluster) newWriter(name, document string, prepare func() request) *writer {
	w := &writer{cluster: c, path: "/v1/topologies/" + name, choices: c.dice.split(), prepare: prepare}
	c.mustSucceed(request{method: http.MethodPut, path: w.path, body: document}, nil)
	return w
}

func (w *writer) deleteJob() {
	w.await("the topology to be deleted", func() bool {
		answer := w.send(w.anyNode(), request{method: http.MethodDelete, path: w.path}, nil)
		return answer.ok() || answer.status == http.StatusNotFound
	})
}

// sourceRequest is a request to a source, whose path can take further parameters.
func (w *writer) sourceRequest(method, source string) request {
	// A request that waits keeps the client from outrunning the job on a slow machine.
	return request{
		method: method, path: fmt.Sprint(w.path, "/sources/", source, "?timeout=3s&wait=", pick(w.choices, "true", "false")),
		header: http.Header{"Idempotency-Key": {strconv.FormatInt(w.requests.Load(), 10)}},
	}
}

func (w *writer) prepareNext() {
	w.requests.Add(1)
	w.pending = w.prepare()
}

// writeDuring keeps writing while something is done to the cluster. It returns the batch at which the job has all that
// the model has.
func (w *writer) writeDuring(disturb func()) (batchID int64) {
	running, stop := context.WithCancel(w.t.Context())
	var client sync.WaitGroup
	defer client.Wait()
	defer stop()
	w.prepareNext()
	client.Go(func() {
		for ; running.Err() == nil; time.Sleep(w.choices.upTo(pushInterval)) {
			impatient := w.pending
			impatient.giveUpAfter = 5 * time.Second // Or else a frozen server would hold up all writing until it is woken.
			if w.send(w.anyNode(), impatient, nil).ok() {
				w.prepareNext()
			}
		}
	})
	disturb()
	w.awaitNodes()
	w.advance()
	stop()
	client.Wait()
	var receipt struct {
		BatchID int64 `json:"batch_id"`
	}
	w.mustSucceed(w.pending, &receipt)
	return receipt.BatchID
}

// awaitRequests returns once so many more have been acknowledged.
func (w *writer) awaitRequests(count int64) {
	goal := w.requests.Load() + count
	w.await("the writer to go on", func() bool { return w.requests.Load() >= goal })
}

// readState returns a state's rows, in the order of a field, once a batch is committed.
func readState[Row any](w *writer, state, order string, batchID int64) []Row {
	var page struct{ Rows []Row }
	w.mustSucceed(request{path: fmt.Sprint(w.path, "/states/", state, "?limit=100000&order_by=", order, "&after=", batchID)}, &page)
	return page.Rows
}

func readOutput[Tuple any](w *writer, output string) (tuples []Tuple) {
	for query := ""; ; {
		var page struct {
			Items  []struct{ Tuple Tuple }
			Cursor string
		}
		w.mustSucceed(request{path: w.path + "/outputs/" + output + "?limit=100000" + query}, &page)
		if len(page.Items) == 0 {
			return tuples
		}
		for _, item := range page.Items {
			tuples = append(tuples, item.Tuple)
		}
		query = "&cursor=" + url.QueryEscape(page.Cursor)
	}
}
