// Package webhooktest is a receiver of webhooks for tests.
package webhooktest

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

// Secret has each character of base64 that means something in a URL.
const Secret = "whsec_c2lnbmluZy+rZXktb2Yt/GhlLXRlc3RzIQ==" //nolint:gosec // It guards nothing.

// patience bounds waits that should end by themselves.
const patience = time.Minute

// Request is one that has come.
type Request struct {
	ID, Body string
	Items    []struct {
		BatchID int64 `json:"batch_id"`
		Tuple   json.RawMessage
	}
}

// Answer answers a request, and reports whether the receiver has acted on it.
type Answer func(http.ResponseWriter, *http.Request) (acted bool)

// Status answers with a code, and acts if that is a success.
func Status(code int) Answer {
	return func(w http.ResponseWriter, _ *http.Request) bool {
		w.WriteHeader(code)
		return code/100 == 2
	}
}

// Stall acts on a request, and never answers it.
func Stall(_ http.ResponseWriter, r *http.Request) bool {
	<-r.Context().Done()
	return true
}

// Receiver fails its test if the Standard Webhooks library refuses a request, or if an id comes with two bodies.
type Receiver struct {
	// Address is the host and the port, and URL is a connection's.
	Address, URL string

	t      testing.TB
	mutex  sync.Mutex
	answer Answer
	tries  []Request
	acted  map[string]bool
}

// Start returns a receiver on loopback, which lasts as long as the test.
func Start(t testing.TB, answer Answer) *Receiver {
	r := &Receiver{t: t, answer: answer, acted: map[string]bool{}}
	server := httptest.NewServer(http.HandlerFunc(r.serve))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	r.Address, r.URL = server.Listener.Addr().String(), server.URL+"/hook#"+Secret
	return r
}

// AnswerWith changes the answer to later requests.
func (r *Receiver) AnswerWith(answer Answer) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.answer = answer
}

// Forget drops the requests that have come so far, as a receiver does that has only refused them.
func (r *Receiver) Forget() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.tries = nil
}

func (r *Receiver) serve(w http.ResponseWriter, sent *http.Request) {
	body, err := io.ReadAll(sent.Body)
	if err != nil {
		return // The sender has been stopped halfway.
	}
	request := Request{ID: sent.Header.Get("Webhook-Id"), Body: string(body)}
	verifier, _ := standardwebhooks.NewWebhook(Secret) // The secret is well formed.
	if err := verifier.Verify(body, sent.Header); err != nil || json.Unmarshal(body, &request) != nil || len(request.Items) == 0 {
		r.t.Errorf("%s %s is no signed request with items: %v\n%s", sent.Method, sent.URL, err, body)
	}
	r.mutex.Lock()
	if slices.ContainsFunc(r.tries, func(earlier Request) bool { return earlier.ID == request.ID && earlier.Body != request.Body }) {
		r.t.Errorf("the id %s has come with another body:\n%s", request.ID, body)
	}
	r.tries = append(r.tries, request)
	answer := r.answer
	r.mutex.Unlock()
	if answer(w, sent) {
		r.mutex.Lock()
		defer r.mutex.Unlock()
		r.acted[request.ID] = true
	}
}

// Tries returns all requests that have come, in order.
func (r *Receiver) Tries() []Request {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return slices.Clone(r.tries)
}

// Taken returns the requests that the receiver has acted on, each id once.
func (r *Receiver) Taken() (taken []Request) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	seen := map[string]bool{}
	for _, request := range r.tries {
		if r.acted[request.ID] && !seen[request.ID] {
			taken, seen[request.ID] = append(taken, request), true
		}
	}
	return taken
}

// AwaitTries returns the Tries once there are at least so many.
func (r *Receiver) AwaitTries(count int) []Request {
	r.t.Helper()
	r.await(fmt.Sprint(count, " requests"), func() bool { return len(r.Tries()) >= count })
	return r.Tries()
}

// WantTuples waits until as many tuples have been Taken as these, and demands that they are the same.
func (r *Receiver) WantTuples(want ...string) {
	r.t.Helper()
	var got []string
	r.await(fmt.Sprint(len(want), " tuples"), func() bool {
		got = nil
		for _, request := range r.Taken() {
			for _, item := range request.Items {
				got = append(got, string(item.Tuple))
			}
		}
		return len(got) >= len(want)
	})
	if !slices.Equal(got, want) {
		r.t.Fatalf("the receiver has taken\n%.2000s\nand not\n%.2000s", strings.Join(got, " "), strings.Join(want, " "))
	}
}

func (r *Receiver) await(what string, holds func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatalf("the receiver has never had %s; it has had %d requests, and taken %d", what, len(r.Tries()), len(r.Taken()))
		}
	}
}
