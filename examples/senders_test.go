//go:build extended

package examples

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/tine-stream/tine/cmd/tine/apptest"
	"github.com/tine-stream/tine/store/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

const (
	// tally has no key and no dedupe, so a tuple that is stored twice counts twice.
	tally = `
name: tally
sources: {in: {fields: {n: int, word: text, amount: decimal}}}
views:
  seen: select n, word, count(*) as times, sum(amount) as amount from "in" group by 1, 2`
	token   = "a-token-for-this-test-alone"
	asAdmin = "Authorization: Bearer " + token
	// A float would round this.
	amount = "0.12345678901234567890"
)

func TestSenders(t *testing.T) {
	tine := apptest.Build(t, "../cmd/tine")
	for program, file := range map[string]string{"python3": "sender.py", "node": "sender.mjs"} {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			flags := []string{"--database-url=" + pgtest.Database(t), "--token=" + token}
			r := &relay{T: t, serve: func() *apptest.Server { return tine.Serve(t, flags...) }}
			r.server = r.serve()
			r.server.Do(t, http.StatusCreated, http.MethodPost, "/v1/topologies", tally, asAdmin)
			sender := func(url, input string) *exec.Cmd {
				cmd := exec.CommandContext(t.Context(), program, file, "tally", "in", "seen")
				cmd.Env, cmd.Stdin = append(os.Environ(), "TINE_URL="+url, "TINE_TOKEN="+token), strings.NewReader(input)
				return cmd
			}

			const tuples = 4500
			var input strings.Builder
			for n := range tuples {
				fmt.Fprintf(&input, `{"n": %d, "word": "é \"1\"", "amount": %s}`+"\n", n, amount)
			}
			wantEachOnce(t, r.run(func(url string) *exec.Cmd { return sender(url, input.String()) }), tuples)

			said, err := sender(r.server.URL, `{"n": "one", "word": "", "amount": 1}`).CombinedOutput()
			if err == nil || !bytes.Contains(said, []byte("422")) || !bytes.Contains(said, []byte("is not an int")) {
				t.Errorf("an invalid tuple gave %v\n%s", err, said)
			}
		})
	}
}

func wantEachOnce(t *testing.T, printed []byte, tuples int) {
	t.Helper()
	found := map[json.Number]bool{}
	for line := range bytes.Lines(printed) {
		var row struct {
			N, Times, Amount json.Number
			Word             string
		}
		if err := json.Unmarshal(line, &row); err != nil || row.Times != "1" || row.Amount != amount || row.Word != `é "1"` || found[row.N] {
			t.Fatalf("got the row %s, %v", line, err)
		}
		found[row.N] = true
	}
	if len(found) != tuples {
		t.Errorf("the sender read %d tuples back, want %d", len(found), tuples)
	}
}

// A relay stands between a sender and its server, so that each fault strikes at a chosen request.
type relay struct {
	*testing.T
	serve  func() *apptest.Server
	server *apptest.Server

	pushes    int
	notBefore time.Time
	lastBatch json.Number
}

// run passes on a sender's requests until it has exited, and returns what it printed.
func (r *relay) run(sender func(url string) *exec.Cmd) []byte {
	// The requests are handled on the test's goroutine, the only one on which a failure may stop the test.
	requests := make(chan func())
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		handled := make(chan struct{})
		select {
		case requests <- func() { defer close(handled); r.handle(w, request) }:
			<-handled
		case <-r.Context().Done():
		}
	}))
	r.Cleanup(front.Close)

	var stdout, stderr bytes.Buffer
	cmd, exited := sender(front.URL), make(chan error, 1)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	go func() { exited <- cmd.Run() }()
	for {
		select {
		case handle := <-requests:
			handle()
		case err := <-exited:
			// Five batches, three of which are sent twice.
			if err != nil || r.pushes != 8 {
				r.Fatalf("the sender ended with %v after %d pushes, want 8\n%s", err, r.pushes, &stderr)
			}
			return stdout.Bytes()
		}
	}
}

func (r *relay) handle(w http.ResponseWriter, request *http.Request) {
	if early := time.Until(r.notBefore); early > 0 {
		r.Errorf("a request came %v before Retry-After had passed", early)
	}
	if request.Method == http.MethodGet {
		if after := request.URL.Query().Get("after"); after != r.lastBatch.String() {
			r.Errorf("a read waits for batch %q, want the sender's last, %s", after, r.lastBatch)
		}
		_, _ = io.WriteString(w, r.forward(request, http.StatusOK))
		return
	}
	switch r.pushes++; r.pushes {
	case 2: // The batch is stored, and its answer is lost.
		r.forward(request, http.StatusAccepted)
		r.killAndHangUp(w)
	case 4:
		r.notBefore = time.Now().Add(time.Second)
		_, _ = io.Copy(io.Discard, request.Body)
		w.Header().Set("Retry-After", "1")
		w.WriteHeader(http.StatusTooManyRequests)
	case 6: // The batch never arrives.
		r.killAndHangUp(w)
	default:
		answer := r.forward(request, http.StatusAccepted)
		var receipt struct {
			BatchID json.Number `json:"batch_id"`
		}
		if err := json.Unmarshal([]byte(answer), &receipt); err != nil {
			r.Fatal(err)
		}
		r.lastBatch = receipt.BatchID
		w.WriteHeader(http.StatusAccepted)
		_, _ = io.WriteString(w, answer)
	}
}

// forward demands that status of the server, and returns its answer.
func (r *relay) forward(request *http.Request, status int) string {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		r.Fatal(err)
	}
	var headers []string
	for name := range request.Header {
		if name != "Accept-Encoding" {
			headers = append(headers, name+": "+request.Header.Get(name))
		}
	}
	return r.server.Do(r.T, status, request.Method, request.RequestURI, string(body), headers...)
}

func (r *relay) killAndHangUp(w http.ResponseWriter) {
	r.server.Kill(r.T)
	connection, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		r.Fatal(err)
	}
	connection.Close()
	r.server = r.serve()
}
