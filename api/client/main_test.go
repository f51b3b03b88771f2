package client_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/tine-stream/tine/api"
	"github.com/tine-stream/tine/api/client"
	"github.com/tine-stream/tine/jobs"
	"github.com/tine-stream/tine/store/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

const token = "correct-horse"

// server is shared by the tests and examples, each of which has a topology of its own.
var server = sync.OnceValue(func() *httptest.Server {
	config := jobs.Config{DatabaseURL: must(pgtest.LastingDatabase()), Logger: slog.New(slog.DiscardHandler)}
	return httptest.NewServer(api.New(must(jobs.Open(context.Background(), config)), api.Config{Token: token}))
})

func must[T any](value T, err error) T {
	if err != nil {
		log.Panic(err)
	}
	return value
}

const meter = `
sources:
  requests: {fields: {customer: text, bytes: int}}
streams:
  usage:
    from: requests
    steps:
      - output: seen
      - group_by: [customer]
      - persistent_aggregate: {state: usage, history: 1h, values: {requests: count(*), bytes: sum(bytes)}}
queries:
  bill:
    fields: {customer: text}
    steps:
      - state_query: {state: usage, key: [customer], values: {bytes: bytes}}
`

type request struct {
	Customer string `json:"customer"`
	Bytes    int64  `json:"bytes"`
}

// withMeter returns a client of a server that has a new topology meter of this name, with these requests committed.
func withMeter(name string, requests ...request) *client.Client {
	ctx, c := context.Background(), must(client.New(server().URL, client.Options{Token: token}))
	_ = c.Delete(ctx, name) // It is there if the tests are repeated.
	must(c.Apply(ctx, name, []byte(meter), client.ApplyOptions{}))
	for _, r := range requests {
		must(c.PushSources(ctx, name, map[string][]any{"requests": {r}}, client.PushOptions{WriteOptions: client.WriteOptions{Wait: true}}))
	}
	return c
}

// through returns a client whose requests go to this function, which may pass them on to the server.
func through(t *testing.T, options client.Options, proxy func(w http.ResponseWriter, r *http.Request, server http.Handler)) *client.Client {
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { proxy(w, r, server().Config.Handler) }))
	t.Cleanup(front.Close)
	options.Token = token
	return must(client.New(front.URL, options))
}

// want compares the printed forms.
func want(t *testing.T, what string, got any, expected string) {
	t.Helper()
	if text := fmt.Sprintf("%s", got); text != expected {
		t.Errorf("%s:\n got %s\nwant %s", what, text, expected)
	}
}
