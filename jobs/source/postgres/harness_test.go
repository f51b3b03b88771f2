package postgres_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/tine-stream/tine/api"
	"github.com/tine-stream/tine/api/wire"
	"github.com/tine-stream/tine/jobs"
	"github.com/tine-stream/tine/jobs/connector"
	"github.com/tine-stream/tine/jobs/source/postgres"
	"github.com/tine-stream/tine/store/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

const (
	job        = "/v1/topologies/shop"
	adminToken = "the-admin-token"
)

// world is a database of the user's, which is the connection app, and a tine with a database of its own.
type world struct {
	*testing.T
	app *pgx.Conn
	// A test may change these before it starts tine again.
	appURL     string
	config     jobs.Config
	maxSlotLag int64

	token  string
	url    string
	stop   func()
	logged *logBuffer
}

type logBuffer struct {
	mutex sync.Mutex
	text  bytes.Buffer
}

func (b *logBuffer) Write(line []byte) (int, error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.text.Write(line)
}

func (b *logBuffer) String() string {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.text.String()
}

// newWorld runs some statements in the user's database, and starts tine.
func newWorld(t *testing.T, statements string) *world {
	w := newStoppedWorld(t, statements)
	w.start()
	return w
}

func newStoppedWorld(t *testing.T, statements string) *world {
	t.Parallel()
	w := &world{T: t, appURL: pgtest.Database(t), token: adminToken, logged: &logBuffer{}}
	w.config.DatabaseURL, w.app = pgtest.Database(t), connect(t, w.appURL)
	w.sql("SET timezone = 'UTC'; " + statements)
	return w
}

func connect(t *testing.T, url string) *pgx.Conn {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

// start stops tine if it runs, and starts it.
func (w *world) start() {
	w.Helper()
	if w.stop != nil {
		w.stop()
	}
	app, err := connector.NewConnection("app", w.appURL)
	w.check(err)
	config := w.config
	if config.Connections == nil {
		config.Connections = connector.Connections{"app": app}
	}
	config.ConnectorKinds = []connector.Kind{&postgres.Connector{MaxSlotLag: cmp.Or(w.maxSlotLag, postgres.DefaultMaxSlotLag)}}
	config.Logger, config.QueryTimeout = slog.New(slog.NewTextHandler(io.MultiWriter(w.Output(), w.logged), nil)), 5*time.Minute
	manager, err := jobs.Open(w.Context(), config)
	w.check(err)
	server := httptest.NewServer(api.New(manager, api.Config{Token: adminToken, Logger: config.Logger}))
	w.url, w.stop = server.URL, sync.OnceFunc(func() {
		server.Close()
		manager.Close()
	})
	w.Cleanup(w.stop)
}

func (w *world) check(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// sql runs statements in the user's database, in one transaction unless they say otherwise.
func (w *world) sql(statements string) {
	w.Helper()
	_, err := w.app.Exec(w.Context(), statements)
	w.check(err)
}

// ask returns the one value of a query of the user's database, as text.
func (w *world) ask(query string, arguments ...any) string {
	w.Helper()
	return w.askOf(w.app, query, arguments...)
}

func (w *world) askOf(conn *pgx.Conn, query string, arguments ...any) (answer string) {
	w.Helper()
	w.check(conn.QueryRow(w.Context(), "SELECT coalesce(("+query+")::text, '')", arguments...).Scan(&answer))
	return answer
}

func (w *world) request(method, path, body string) (status int, answer string) {
	w.Helper()
	request, err := http.NewRequestWithContext(w.Context(), method, w.url+path, strings.NewReader(body))
	w.check(err)
	request.Header.Set("Authorization", "Bearer "+w.token)
	response, err := http.DefaultClient.Do(request)
	w.check(err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	w.check(err)
	return response.StatusCode, string(text)
}

// send demands a status, and some words in the answer.
func (w *world) send(want int, method, path, body string, words ...string) string {
	w.Helper()
	status, answer := w.request(method, path, body)
	readable := strings.NewReplacer(`\"`, `"`, `\u003e`, ">").Replace(answer)
	for _, word := range words {
		if !strings.Contains(readable, word) {
			w.Fatalf("%s %s: %d %.2000s\nwant %s", method, path, status, readable, word)
		}
	}
	if status != want {
		w.Fatalf("%s %s: %d %.2000s\nwant %d", method, path, status, readable, want)
	}
	return answer
}

// follow returns a topology with a source for each of these tables.
func follow(tables ...string) string {
	document := "sources:\n"
	for _, table := range tables {
		document += fmt.Sprintf("  %s: {postgres: {connection: app, table: public.%[1]s}}\n", table)
	}
	return document
}

func (w *world) create(document string) {
	w.Helper()
	w.send(http.StatusCreated, http.MethodPut, job, document)
}

// update returns once the new version serves.
func (w *world) update(parameters, document string) {
	w.Helper()
	if status, answer := w.request(http.MethodPut, job+parameters, document); status != http.StatusOK && status != http.StatusAccepted {
		w.Fatal(status, answer)
	}
	w.await("the new version", func() bool { return w.job().Status != "rebuilding" })
	if rebuild := w.job().Rebuild; rebuild != nil {
		w.Fatal(*rebuild.Error)
	}
}

func decode[T any](w *world, text string) (value T) {
	w.Helper()
	w.check(json.Unmarshal([]byte(text), &value))
	return value
}

func (w *world) job() wire.Job {
	w.Helper()
	return decode[wire.Job](w, w.send(http.StatusOK, http.MethodGet, job+"/job", ""))
}

type page struct {
	BatchID int64 `json:"batch_id"`
	Failing int64
	Copying bool
	Rows    json.RawMessage
}

func (w *world) read(state string) page {
	w.Helper()
	return decode[page](w, w.send(http.StatusOK, http.MethodGet, job+"/states/"+state, ""))
}

func (w *world) fresh(state string) page {
	w.Helper()
	return w.read(state + "?fresh=true&timeout=3m&limit=100000")
}

// wantSame demands that a fresh read of a state has the rows of a query of the user's database.
func (w *world) wantSame(state, query string) page {
	w.Helper()
	got := w.fresh(state)
	difference := w.ask(`
		WITH theirs AS (SELECT replace(to_jsonb(r.*)::text, '+00:00"', 'Z"')::jsonb FROM (`+query+`) r), ours AS (SELECT jsonb_array_elements($1))
		SELECT left(string_agg(side || row::text, E'\n'), 2000) FROM (
			SELECT 'extra ', * FROM (TABLE ours EXCEPT ALL TABLE theirs) e UNION ALL SELECT 'missing ', * FROM (TABLE theirs EXCEPT ALL TABLE ours) m
		) d (side, row)`, got.Rows)
	if difference != "" || got.Copying {
		w.Fatalf("%s, with copying %t, differs from %s:\n%s", state, got.Copying, query, difference)
	}
	return got
}

func (w *world) wantTable(table string) page {
	w.Helper()
	return w.wantSame(table, "TABLE "+table)
}

func (w *world) await(what string, condition func() bool) {
	w.Helper()
	for deadline := time.Now().Add(3 * time.Minute); !condition(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.Fatalf("waited in vain for %s", what)
		}
	}
}

// awaitStatus waits until the first connector has a status, with some words in its error.
func (w *world) awaitStatus(status, words string) {
	w.Helper()
	w.await(status+" "+words, func() bool {
		c := w.job().Connectors[0]
		return c.Status == status && (words == "" || c.Error != nil && strings.Contains(*c.Error, words))
	})
}

// copies counts the times that a source's copy has been begun.
func (w *world) copies(source string) int {
	return strings.Count(w.logged.String(), `msg="copying a table" topology=shop connector=postgres/app source=`+source+" ")
}

func (w *world) wantCopies(source string, want int) {
	w.Helper()
	if got := w.copies(source); got != want {
		w.Fatalf("%s has been copied %d times, want %d", source, got, want)
	}
}

// feed returns the items of an output, or the dead letters, as text.
func (w *world) feed(path string) []string {
	w.Helper()
	var items []string
	for _, item := range decode[struct{ Items []map[string]json.RawMessage }](w, w.send(http.StatusOK, http.MethodGet, job+path+"?limit=10000", "")).Items {
		items = append(items, string(item["tuple"])+string(item["error"]))
	}
	return items
}

const ownSlots = `FROM pg_replication_slots WHERE database = current_database()`

// holdings counts the slots and the publications in the user's database.
func (w *world) holdings() string {
	w.Helper()
	return w.ask(`SELECT concat((SELECT count(*) ` + ownSlots + `), ' ', (SELECT count(*) FROM pg_publication))`)
}

// dropSlot takes the job's slot from under it.
func (w *world) dropSlot() {
	w.Helper()
	w.await("the slot to be dropped", func() bool {
		tag, err := w.app.Exec(w.Context(), `SELECT pg_terminate_backend(active_pid, 1000), pg_drop_replication_slot(slot_name) `+ownSlots)
		return err == nil && tag.RowsAffected() > 0
	})
}
