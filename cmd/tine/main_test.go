package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tine-stream/tine/api/wire"
	"github.com/tine-stream/tine/cmd/tine/apptest"
	"github.com/tine-stream/tine/store/pgtest"
)

const (
	wordcount = "../../examples/wordcount.yaml"
	sentences = "/v1/topologies/wordcount/sources/sentences"
	counts    = "/v1/topologies/wordcount/states/counts?order_by=word"
	plainText = "Content-Type: text/plain"
	password  = "correct-horse"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func TestBinary(t *testing.T) {
	tine := apptest.Build(t)
	for name, test := range map[string]func(*testing.T, apptest.Binary){
		"counts a push once after kill -9":             countsOnceAfterKill,
		"keeps its private Postgres's data":            keepsPrivateData,
		"answers a waiting reader on SIGTERM":          answersWaitersOnSIGTERM,
		"says that its port is taken":                  saysThatItsPortIsTaken,
		"keeps the password out of errors and logs":    keepsThePasswordOut,
		"keeps tokens and users' lines out of its log": keepsItsLogClean,
		"links a commit to its pushes":                 linksACommitToItsPushes,
		"obeys the telemetry variables":                obeysTheTelemetryVariables,
		"outlives malformed telemetry variables":       outlivesMalformedTelemetryVariables,
		"times every request":                          timesEveryRequest,
		"prints no secret":                             printsNoSecret,
		"delivers each item once to a bad receiver":    deliversEachItemOnceThroughFailuresAndKills,
		"refuses a webhook without a secret":           refusesAWebhookWithoutASecret,
		"counts a webhook once and tells no secret":    countsAWebhookOnceAndTellsNoSecret,
		"keeps its connections' secrets":               keepsConnectionsSecret,
		"follows a table of its private Postgres":      followsItsPrivatePostgres,
		"applies its limits":                           appliesLimits,
		"prints its version":                           printsItsVersion,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, tine)
		})
	}
}

func countsOnceAfterKill(t *testing.T, tine apptest.Binary) {
	database := "--database-url=" + pgtest.Database(t)
	server := tine.Serve(t, database)
	server.PostTopology(t, wordcount)
	const lines = 20_000
	text := strings.Repeat("a b a\n", lines)
	server.Do(t, http.StatusAccepted, http.MethodPost, sentences, text, plainText, "Idempotency-Key: k")
	server.Kill(t)

	server = tine.Serve(t, database)
	want := fmt.Sprintf(`[{"word":"a","count":%d},{"word":"b","count":%d}]`, 2*lines, lines)
	server.WantRows(t, counts+"&after=1", want)
	server.Do(t, http.StatusOK, http.MethodPost, sentences+"?wait=true", text, plainText, "Idempotency-Key: k")
	server.WantRows(t, counts, want)
}

func keepsPrivateData(t *testing.T, tine apptest.Binary) {
	dir := t.TempDir()
	tine.Env = []string{"TINE_DATA_DIR=" + dir}
	postgresHasStopped := func() bool {
		_, err := os.Stat(filepath.Join(dir, "postgres", "postmaster.pid"))
		return errors.Is(err, fs.ErrNotExist)
	}

	server := tine.Serve(t)
	server.PostTopology(t, wordcount)
	server.Do(t, http.StatusAccepted, http.MethodPost, sentences, "terminated", plainText)
	if log := server.Terminate(t); !strings.Contains(log, "psql -h") {
		t.Errorf("the log does not say how to connect:\n%s", log)
	}
	if !postgresHasStopped() {
		t.Error("Postgres outlived the server")
	}

	server = tine.Serve(t)
	server.Do(t, http.StatusAccepted, http.MethodPost, sentences, "killed", plainText)
	server.Kill(t)

	server = tine.Serve(t)
	server.WantRows(t, counts+"&after=2", `[{"word":"killed","count":1},{"word":"terminated","count":1}]`)
	server.Kill(t)

	// The watchdog is not this test's child, so there is nothing to wait on.
	for deadline := time.Now().Add(time.Minute); !postgresHasStopped(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the watchdog did not stop Postgres")
		}
	}
}

func answersWaitersOnSIGTERM(t *testing.T, tine apptest.Binary) {
	server := tine.Serve(t, "--database-url="+pgtest.Database(t))
	server.PostTopology(t, wordcount)
	waiter, err := net.Dial("tcp", strings.TrimPrefix(server.URL, "http://"))
	if err != nil {
		t.Fatal(err)
	}
	defer waiter.Close()
	fmt.Fprintf(waiter, "GET %s&after=2&timeout=5m HTTP/1.1\r\nHost: localhost\r\n\r\n", counts)
	// A whole push and commit later, the waiter's request has been taken up.
	server.Do(t, http.StatusOK, http.MethodPost, sentences+"?wait=true", "one batch", plainText)

	server.Terminate(t)
	if answer, err := io.ReadAll(waiter); err != nil || !bytes.HasPrefix(answer, []byte("HTTP/1.1 50")) {
		t.Errorf("the waiter got %q, %v; want to be told to try again", answer, err)
	}
}

func saysThatItsPortIsTaken(t *testing.T, tine apptest.Binary) {
	other := httptest.NewServer(http.NotFoundHandler())
	defer other.Close()
	address := other.Listener.Addr().String()
	output, err := tine.Command("serve", "--listen", address, "--data-dir", t.TempDir()).CombinedOutput()
	if err == nil || !strings.Contains(string(output), address+" is already in use") {
		t.Errorf("got %v: %s", err, output)
	}
}

func keepsThePasswordOut(t *testing.T, tine apptest.Binary) {
	nowhere := t.TempDir()
	for _, database := range []string{
		"postgres://tine:" + password + "@/db?host=" + url.QueryEscape(nowhere),
		"postgres://tine:" + password + "@localhost:no-port/db",
		"postgres://tine:%zz" + password + "@localhost:no-port/db",
		"postgres:///db?port=no-port&password=" + password,
		"port=no-port password=" + password,
		"port=no-port password = '" + password,
	} {
		tine.Env = []string{"TINE_DATABASE_URL=" + database}
		output, err := tine.Command("serve", "--listen=127.0.0.1:0", "--log-level=debug").CombinedOutput()
		if err == nil || strings.Contains(string(output), password) {
			t.Errorf("%s: got %v: %s", database, err, output)
		}
	}
	if help, err := tine.Command("serve", "--help").CombinedOutput(); err != nil || strings.Contains(string(help), password) {
		t.Errorf("got %v: %s", err, help)
	}
}

func keepsItsLogClean(t *testing.T, tine apptest.Binary) {
	const token = "open-sesame"
	const admin = "Authorization: Bearer " + token
	tine.Env = []string{"TINE_TOKEN=" + token}
	server := tine.Serve(t, "--database-url="+pgtest.Database(t), "--log-level=debug")
	server.Do(t, http.StatusUnauthorized, http.MethodGet, "/v1/topologies", "", admin+"x")
	server.Do(t, http.StatusCreated, http.MethodPost, "/v1/topologies",
		`{name: peeked, sources: {s: {fields: {t: text}}}, streams: {x: {from: s, steps: [{peek: "a\nforged"}, {output: out}]}}}`, admin)
	var made wire.Token
	if err := json.Unmarshal([]byte(server.Do(t, http.StatusCreated, http.MethodPost, "/v1/tokens", `{"scopes": ["push"]}`, admin)), &made); err != nil {
		t.Fatal(err)
	}
	server.Do(t, http.StatusOK, http.MethodPost, "/v1/topologies/peeked/sources/s?wait=true", `{"t": "a\nforged"}`, "Authorization: Bearer "+made.Token)

	help, err := tine.Command("serve", "--help").CombinedOutput()
	said := server.Terminate(t) + string(help)
	if err != nil || !strings.Contains(said, "forged") || strings.Contains(said, "\nforged") || strings.Contains(said, token) || strings.Contains(said, made.Token) {
		t.Errorf("got %v: %s", err, said)
	}
}

func appliesLimits(t *testing.T, tine apptest.Binary) {
	server := tine.Serve(t, "--database-url="+pgtest.Database(t), "--max-push-size=1KiB", "--max-tuple-size=100B")
	server.PostTopology(t, wordcount)
	server.Do(t, http.StatusAccepted, http.MethodPost, sentences, strings.Repeat("a\n", 512), plainText)
	server.Do(t, http.StatusRequestEntityTooLarge, http.MethodPost, sentences, strings.Repeat("a\n", 513), plainText)
	server.Do(t, http.StatusUnprocessableEntity, http.MethodPost, sentences, strings.Repeat("a", 200), plainText)
}

func printsItsVersion(t *testing.T, tine apptest.Binary) {
	if output, err := tine.Command("version").Output(); err != nil || !strings.HasPrefix(string(output), "tine (unknown version) go1.") {
		t.Errorf("got %q, %v", output, err)
	}
}
