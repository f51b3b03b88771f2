package cli

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
)

func TestRemoveNeedsCascadeAndTheRightETag(t *testing.T) {
	sh := newShell(t)
	conn, err := pgx.Connect(t.Context(), sh.databaseURL)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(context.Background())
	if _, err := conn.Exec(t.Context(), `CREATE VIEW invoices AS TABLE tine_t.totals`); err != nil {
		t.Fatal(err)
	}
	sh.fails("rm t", "view public.invoices", "with --cascade")
	sh.fails("rm t --cascade --if-match 1-9", `ETag "1-1"`)
	sh.ok("rm t --cascade --if-match 1-1", "removed t")
}

func TestCommandsThatWriteFailBehindARedirect(t *testing.T) {
	sh, server := newShell(t), os.Getenv("TINE_URL")
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, server+r.URL.RequestURI(), http.StatusMovedPermanently)
	}))
	defer front.Close()
	sh.write("one.json", `{"k": "a", "n": 1}`)
	for _, line := range []string{"rm t", "apply t.yaml", "pause t", "push t s one.json", "load t s one.json"} {
		sh.fails(line+" --url "+front.URL, "the Location "+server+"/v1/topologies/t", "--url")
	}
	sh.ok("status t", "running", "0 accepted")
}

func TestStatusShowsWhatTheTotalsLackAndAStall(t *testing.T) {
	const answer = `{"name": "t", "version": 1, "job": {"status": "stalled", "error": "no room", "dead_letters": {"late": 2, "invalid": 1},
		"duplicates": 4, "rebuild": {"committed_batch_id": 7, "dead_letters": 5}}}`
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(answer)) }))
	defer server.Close()
	printed := (&shell{T: t}).ok("status t --url "+server.URL,
		"3 dead letters: 1 invalid, 2 late", "4 duplicates dropped", "at batch 7, with 5 new dead letters", "no room", "goes on by itself")
	if strings.Contains(printed, "tine skip") {
		t.Errorf("a stalled job has no batch to skip:\n%s", printed)
	}
}

func TestAPasswordInTheURLIsNotPrinted(t *testing.T) {
	gone := httptest.NewServer(nil)
	gone.Close()
	(&shell{T: t}).fails("ls --url "+strings.Replace(gone.URL, "//", "//me:secret@", 1), "no answer from http://me:xxxxx@")
}
