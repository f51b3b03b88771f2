package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/tine-stream/tine/cmd/tine/apptest"
	"github.com/tine-stream/tine/jobs/sink/webhook/webhooktest"
	"github.com/tine-stream/tine/store/pgtest"
)

const relay = `
name: relay
sources: {in: {fields: {n: int}}}
streams: {all: {from: in, steps: [output: all]}}
sinks: {notify: {from: all, webhook: {connection: ops, max_items: 7}}}`

func deliversEachItemOnceThroughFailuresAndKills(t *testing.T, tine apptest.Binary) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") }))
	defer elsewhere.Close()
	redirect := func(code int) webhooktest.Answer {
		return func(w http.ResponseWriter, r *http.Request) bool {
			http.Redirect(w, r, elsewhere.URL+"/SECRET", code)
			return false
		}
	}
	fail := func(w http.ResponseWriter, _ *http.Request) bool {
		http.Error(w, "SECRET", http.StatusServiceUnavailable)
		return false
	}
	// This one sends a body where none belongs, which net/http would log.
	overrun := func(w http.ResponseWriter, _ *http.Request) bool {
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		_, _ = io.WriteString(conn, "HTTP/1.1 204 No Content\r\n\r\nSECRET")
		_, _ = conn.Read(make([]byte, 1))
		return true
	}
	stalled := make(chan struct{}, 3)
	stall := func(w http.ResponseWriter, r *http.Request) bool {
		stalled <- struct{}{}
		return webhooktest.Stall(w, r)
	}
	ok := webhooktest.Status(http.StatusOK)
	script := []webhooktest.Answer{ok, fail, stall, redirect(http.StatusFound), overrun, ok, stall, redirect(http.StatusTemporaryRedirect), stall, fail}
	var mutex sync.Mutex
	receiver := webhooktest.Start(t, func(w http.ResponseWriter, r *http.Request) bool {
		answer := ok
		mutex.Lock()
		if len(script) > 0 {
			answer, script = script[0], script[1:]
		}
		mutex.Unlock()
		return answer(w, r)
	})

	tine.Env = []string{"TINE_CONNECTION_OPS=http://SECRET:SECRET@" + receiver.Address + "/SECRET?key=SECRET#" + webhooktest.Secret}
	flags := []string{"--database-url=" + pgtest.Database(t)}
	server := tine.Serve(t, flags...)
	server.Do(t, http.StatusCreated, http.MethodPost, "/v1/topologies", relay)
	var tuples []string
	var said string
	for range cap(stalled) {
		for range 5 {
			start := len(tuples)
			for range 10 {
				tuples = append(tuples, fmt.Sprintf(`{"n":%d}`, len(tuples)))
			}
			server.Do(t, http.StatusAccepted, http.MethodPost, "/v1/topologies/relay/sources/in", strings.Join(tuples[start:], "\n"), "Content-Type: application/x-ndjson")
		}
		<-stalled
		said += server.Do(t, http.StatusOK, http.MethodGet, "/v1/topologies/relay/job", "") + server.Do(t, http.StatusOK, http.MethodGet, "/metrics", "")
		server.Kill(t)
		said += server.Log()
		server = tine.Serve(t, flags...)
	}
	receiver.WantTuples(tuples...)

	receiver.AnswerWith(fail)
	tries := len(receiver.Tries())
	server.Do(t, http.StatusAccepted, http.MethodPost, "/v1/topologies/relay/sources/in", `{"n":-1}`, "Content-Type: application/json")
	poison := receiver.AwaitTries(tries + 1)[tries]
	if output, err := tine.Command("skip-request", "relay", "notify", poison.ID, "--url", server.URL).CombinedOutput(); err != nil {
		t.Fatalf("tine skip-request: %v\n%s", err, output)
	}
	server.Do(t, http.StatusConflict, http.MethodPost, "/v1/topologies/relay/sinks/notify/skip", "")

	said += server.Terminate(t)
	if !strings.Contains(said, "answered 503") || strings.Contains(said, "SECRET") || strings.Contains(said, webhooktest.Secret[6:]) {
		t.Errorf("the server has not told of the failures, or has told a secret:\n%s", said)
	}
}

func refusesAWebhookWithoutASecret(t *testing.T, tine apptest.Binary) {
	output, err := tine.Command("serve", "--listen=127.0.0.1:0", "--data-dir="+t.TempDir(), "--connection=ops=http://127.0.0.1/SECRET").CombinedOutput()
	if err == nil || !strings.Contains(string(output), "must end with #") || strings.Contains(string(output), "SECRET") {
		t.Errorf("got %v\n%s", err, output)
	}
}
