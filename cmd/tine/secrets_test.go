package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tine-stream/tine/cmd/tine/apptest"
	"github.com/tine-stream/tine/store/pgtest"
)

func printsNoSecret(t *testing.T, tine apptest.Binary) {
	// This one refuses everything, and repeats the key that it was sent.
	refuser := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Api-Key") == "" && !strings.Contains(r.URL.String(), "postgresql") {
			panic(http.ErrAbortHandler)
		}
		http.Error(w, "unknown key "+r.Header.Get("Api-Key"), http.StatusForbidden)
	}))
	defer refuser.Close()
	address := refuser.Listener.Addr().String()

	// Data of a version that is not installed makes tine ask the mirror.
	data := t.TempDir()
	version := filepath.Join(data, "postgres", "PG_VERSION")
	if err := os.Mkdir(filepath.Dir(version), 0o700); err != nil {
		t.Fatal(err)
	}
	major := 15
	for installed := true; installed && major < 18; {
		major++
		_, err := os.Stat(fmt.Sprint("/usr/lib/postgresql/", major))
		installed = err == nil
	}
	if err := os.WriteFile(version, fmt.Appendln(nil, major), 0o600); err != nil {
		t.Fatal(err)
	}
	if os.Geteuid() == 0 {
		if err := os.Chown(filepath.Dir(version), 12345, 12345); err != nil {
			t.Fatal(err)
		}
	}

	const serve = "serve --listen=127.0.0.1:0 "
	for _, test := range []struct{ variable, command, want string }{
		{"", serve + "--spark-url sc://ADDRESS/path;token=SECRET", "sc://HOST:PORT"},
		{"", serve + "--spark-url=sc://ADDRESS/;SECRET", "NAME=VALUE"},
		{"", serve + "--spark-url=SECRET", "sc://HOST:PORT"},
		{"TINE_SPARK_URL=https://ADDRESS/;token=SECRET\"", serve, "TINE_SPARK_URL"},
		{"", serve + "-spark-url=sc://ADDRESS/;token=SECRET", "unknown shorthand"},
		{"", serve + "---token=SECRET", "bad flag syntax"},
		{"", serve + "--spark-url= sc://ADDRESS/;token=SECRET", "spark-url"},
		{"", serve + "postgres://tine:SECRET@ADDRESS/db", "unknown command"},
		{"", serve + "--memory postgres://ADDRESS/db?password=SECRET", "--memory"},
		{"", serve + "--database-url postgres://tine:p@SECRET@ADDRESS/db", "%40"},
		{"", serve + "--database-url postgres://tine:SECRET/x@ADDRESS/db", ""},
		{"", serve + "--database-url postgresql+psycopg://tine:SECRET@ADDRESS/db", "database URL"},
		{"", serve + "--data-dir DATA --postgres-mirror http://SECRET@ADDRESS", "403"},
		{"", serve + "--data-dir DATA --postgres-mirror http://SECRET:x@ADDRESS", "403"},
		{"", serve + "--data-dir DATA --postgres-mirror http://ADDRESS/?signature=SECRET", "403"},
		{"TINE_POSTGRES_MIRROR=http://tine:SECRET#@ADDRESS", serve + "--data-dir DATA", "not a URL"},
		{"", "ls --url http://tine:SECRET@ADDRESS/", "no answer"},
		{"TINE_URL=tine:SECRET@ADDRESS", "ls", "no answer"},
		{"", "ls --url http://ADDRESS/?token=SECRET", "not a server's URL"},
	} {
		fill := strings.NewReplacer("SECRET", password, "ADDRESS", address, "DATA ", data+" ")
		tine.Env = []string{"TINE_POSTGRES_BIN=", "TINE_POSTGRES_MIRROR=", "XDG_CACHE_HOME=" + data}
		if test.variable != "" {
			tine.Env = append(tine.Env, fill.Replace(test.variable))
		}
		output, err := tine.Command(strings.Fields(fill.Replace(test.command + " "))...).CombinedOutput()
		if err == nil || strings.Contains(string(output), password) || !strings.Contains(string(output), test.want) {
			t.Errorf("%s tine %s: got %v: %s", test.variable, test.command, err, output)
		}
	}

	tine.Env = []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + refuser.URL, "OTEL_EXPORTER_OTLP_HEADERS=api-key=" + password}
	server := tine.Serve(t, "--database-url="+pgtest.Database(t), "--load-from=ftp://", "--log-level=debug")
	server.PostTopology(t, wordcount)
	answer := server.Do(t, http.StatusUnprocessableEntity, http.MethodPost, sentences+"/loads", `{"path": "ftp://tine:`+password+`@`+address+`/a.csv", "engine": "spark"}`)
	if said := answer + server.Terminate(t); strings.Contains(said, password) || !strings.Contains(said, "unknown key") || !strings.Contains(said, "has a password") {
		t.Errorf("the server said %s", said)
	}
}
