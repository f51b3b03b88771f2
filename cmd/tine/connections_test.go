package main

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/tine-stream/tine/cmd/tine/apptest"
	"github.com/tine-stream/tine/store/embedded"
	"github.com/tine-stream/tine/store/pgtest"
)

const (
	ordersTable  = `CREATE TABLE orders (id int PRIMARY KEY); INSERT INTO orders VALUES (1)`
	ordersSource = "sources: {orders: {postgres: {connection: %s, table: public.orders}}}"
	shop         = "/v1/topologies/shop"
	freshOrders  = shop + "/states/orders?fresh=true&timeout=3m&order_by=id"
)

// followsItsPrivatePostgres also stops that under a stream, which Postgres waits for.
func followsItsPrivatePostgres(t *testing.T, tine apptest.Binary) {
	dir := t.TempDir()
	for round, statement := range []string{ordersTable, `UPDATE orders SET id = id + 1`} {
		server := tine.Serve(t, "--data-dir="+dir, "--connection=app=self")
		_, command, _ := strings.Cut(server.Log(), "psql -h '")
		socket, _, _ := strings.Cut(command, "'")
		pgtest.Execute(t, "postgres:///postgres?user=postgres&port=5432&host="+url.PathEscape(socket), statement)
		if round == 0 {
			server.Do(t, http.StatusCreated, http.MethodPut, shop, fmt.Sprintf(ordersSource, "app"))
		}
		server.WantRows(t, freshOrders, fmt.Sprintf(`[{"id":%d}]`, 1+round))
		if log := server.Terminate(t); strings.Count(log, "copying a table") != 1-round {
			t.Errorf("run %d has logged:\n%s", round, log)
		}
	}
}

// startGuardedPostgres returns the URL of a server's superuser, and that of a role which must give the password, with %s for it.
func startGuardedPostgres(t *testing.T) (admin, guarded string) {
	dir := t.TempDir()
	server, err := embedded.Start(t.Context(), embedded.Options{
		Dir: dir, BinDir: os.Getenv("TINE_POSTGRES_BIN"), Mirror: os.Getenv("TINE_POSTGRES_MIRROR"), Logger: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Stop() })
	if err := os.WriteFile(filepath.Join(dir, "postgres", "pg_hba.conf"), []byte("local all app scram-sha-256\nlocal all all trust\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	pgtest.Execute(t, server.URL(), `SELECT pg_reload_conf(); CREATE ROLE app LOGIN SUPERUSER PASSWORD '`+password+`-right';`+ordersTable)
	_, query, _ := strings.Cut(server.URL(), "?")
	return server.URL(), "postgres://app:%s@/postgres?" + strings.NewReplacer("user=postgres", "user=app", "%", "%%").Replace(query)
}

// keepsConnectionsSecret has a secret that starts with the password in each place of each kind of connection, and makes them all fail.
func keepsConnectionsSecret(t *testing.T, tine apptest.Binary) {
	admin, guarded := startGuardedPostgres(t)
	own, traces := pgtest.Database(t), newReceiver(t)
	// This receiver refuses everything, and repeats what it was sent.
	echo := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, secret, _ := r.BasicAuth()
		w.Header().Set("Location", r.URL.String())
		http.Error(w, fmt.Sprint(r.URL, user, secret), http.StatusTemporaryRedirect)
	}))
	defer echo.Close()
	key := base64.StdEncoding.EncodeToString([]byte(password + "-that-signs-requests"))
	fill := strings.NewReplacer("SECRET", password, "KEY", key, "ADDRESS", echo.Listener.Addr().String()).Replace
	found := map[string]string{"errors at the start": refuseConnections(t, tine, fill)}

	tine.Env = []string{
		"OTEL_EXPORTER_OTLP_ENDPOINT=" + traces.url, "OTEL_TRACES_SAMPLER=always_on", "TINE_CONNECTION_APP=" + fmt.Sprintf(guarded, password+"-right"),
		fill("TINE_CONNECTION_OPS=http://SECRET-user:SECRET-basic@ADDRESS/SECRET-path?key=SECRET-query#whsec_KEY"), fill("TINE_CONNECTION_HUB=secret:SECRET-hub"),
	}
	server := tine.Serve(t, "--database-url="+own, "--log-level=debug", "--connection=wrong="+fmt.Sprintf(guarded, password+"-wrong"),
		"--connection", fill("no-postgres=postgres://ADDRESS/shop?password=SECRET-parameter&connect_timeout=1"),
		"--connection", fill("no-tls=https://ADDRESS/SECRET-path#whsec_KEY"),
		"--connection", fill("no-kafka=kafka://tine:SECRET-sasl@ADDRESS?sasl=plain"))
	do := func(status int, method, path, body string, headers ...string) string {
		t.Helper()
		answer := server.Do(t, status, method, path, body, headers...)
		found["answers"] += answer
		return answer
	}
	awaitInJob := func(words ...string) {
		t.Helper()
		for _, word := range words {
			for deadline := time.Now().Add(3 * time.Minute); !strings.Contains(do(http.StatusOK, http.MethodGet, shop+"/job", ""), word); time.Sleep(50 * time.Millisecond) {
				if time.Now().After(deadline) {
					t.Fatalf("waited in vain for %s in %s", word, do(http.StatusOK, http.MethodGet, shop+"/job", ""))
				}
			}
		}
	}
	for connection, want := range map[string]string{"wrong": "password authentication failed", "no-postgres": "no-postgres", "hub": "needs postgres://", "ap": "no connection"} {
		if answer := do(http.StatusUnprocessableEntity, http.MethodPut, shop, fmt.Sprintf(ordersSource, connection)); !strings.Contains(answer, want) {
			t.Errorf("the connection %s is refused with %s", connection, answer)
		}
	}
	do(http.StatusUnprocessableEntity, http.MethodPut, shop, "sources: {s: {verify: {scheme: standard, connection: hub}, fields: {n: int}}}")
	do(http.StatusCreated, http.MethodPut, shop, `
sources:
  orders: {postgres: {connection: app, table: public.orders}}
  hooks: {verify: {scheme: github, connection: hub}, fields: {n: int}}
  topic: {kafka: {connection: no-kafka, topic: t}, fields: {n: int}}
views:
  ids: {output: ids, sql: select id from orders}
sinks:
  refused: {from: ids, webhook: {connection: ops}}
  unreached: {from: ids, webhook: {connection: no-tls}}`)
	do(http.StatusOK, http.MethodGet, freshOrders, "")
	do(http.StatusUnauthorized, http.MethodPost, shop+"/sources/hooks", `{"n": 1}`, "X-Hub-Signature-256: sha256="+strings.Repeat("0", 64), "X-GitHub-Delivery: 1")
	pgtest.Execute(t, admin, `ALTER ROLE app PASSWORD 'another'`)
	pgtest.Execute(t, admin, `SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE usename = 'app'`)
	awaitInJob("password authentication failed", "307", `"name":"unreached","kind":"webhook","status":"retrying"`, `"name":"topic","kind":"kafka","status":"retrying"`)
	do(http.StatusServiceUnavailable, http.MethodGet, freshOrders, "")
	for _, path := range []string{"/v1/topologies", shop, shop + "/dead-letters", "/metrics"} {
		do(http.StatusOK, http.MethodGet, path, "")
	}

	traces.after(t, server)
	found["the log"], found["the traces"], found["the exported metrics"], found["the tables"] = server.Log(), fmt.Sprint(traces.spans), traces.metrics, dumpTables(t, own)
	for place, sign := range map[string]string{"the log": "a connector is failing", "the traces": "PUT", "the exported metrics": "connector", "the tables": "authentication"} {
		if !strings.Contains(found[place], sign) {
			t.Errorf("%q is not in %s, which the search may then have missed", sign, place)
		}
	}
	basic := base64.StdEncoding.EncodeToString([]byte(fill("SECRET-user:SECRET-basic")))
	for place, text := range found {
		for _, secret := range []string{password, key, basic, hex.EncodeToString([]byte(password)), hex.EncodeToString([]byte(key))} {
			if at := strings.Index(text, secret); at >= 0 {
				t.Errorf("a secret is in %s: %.400s", place, text[max(0, at-200):])
			}
		}
	}
}

// refuseConnections returns what the server says to malformed ones.
func refuseConnections(t *testing.T, tine apptest.Binary, fill func(string) string) (said string) {
	for _, connection := range []string{
		"app=postgres://tine:p@SECRET@ADDRESS/db", "app=postgres://tine:1/SECRET@ADDRESS/db", "app=postgres://tine:1#SECRET@ADDRESS/db",
		"app=postgres://tine:SECRET%@ADDRESS/db", "app=postgres://tine:SECRET@ADDRESS/db?sslmode=SECRET", "app=host=ADDRESS password=SECRET",
		"app=postgresql+psycopg://tine:SECRET@ADDRESS/db", "app=SECRET", "app=kafka://tine:SECRET@ADDRESS", "app=kafka://tine:SECRET?@ADDRESS",
		"app=http://ADDRESS/SECRET", "app=http://ADDRESS/#whsec_SECRET!", "app=http://tine:SECRET%@ADDRESS/#whsec_KEY",
		"SECRET", "postgres://tine:SECRET@ADDRESS/db?sslmode=disable",
	} {
		// Were a connection taken, the server would stop at its address, before it connects to anything.
		const serve, listen = "serve", "--listen=127.0.0.1:-1"
		tine.Env = nil
		commands := []*exec.Cmd{tine.Command(serve, listen, "--connection", fill(connection))}
		if address, isNamed := strings.CutPrefix(connection, "app="); isNamed {
			tine.Env = []string{"TINE_CONNECTION_APP=" + fill(address)}
			commands = append(commands, tine.Command(serve, listen))
		}
		for _, command := range commands {
			output, err := command.CombinedOutput()
			if said += string(output); err == nil || !strings.Contains(string(output), "connection") {
				t.Errorf("%s: got %v: %s", connection, err, output)
			}
		}
	}
	return said
}

// dumpTables returns each row of each table as text, in which bytes are in hex.
func dumpTables(t *testing.T, databaseURL string) (dump string) {
	conn, err := pgx.Connect(t.Context(), databaseURL)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())
	err = conn.QueryRow(t.Context(), `
		SELECT string_agg(query_to_xml(format('SELECT t::text FROM %s t', oid::regclass), true, false, '')::text, '')
		FROM pg_class WHERE relkind = 'r' AND relnamespace::regnamespace::text NOT IN ('pg_catalog', 'information_schema')`).Scan(&dump)
	if err != nil {
		t.Fatal(err)
	}
	return dump
}
