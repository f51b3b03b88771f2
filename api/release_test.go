package api_test

import (
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/tine-stream/tine/api"
	"github.com/tine-stream/tine/api/wire"
	"github.com/tine-stream/tine/jobs"
	"github.com/tine-stream/tine/store/pgtest"
)

// release is a folder that testdata/releases/record.sh has filled by running a released tine. Its database has every
// kind of state, open windows, history, a backlog, an updated job, a rebuild under way, a token and a load's ledger.
type release struct {
	*testing.T
	folder string
}

func (r release) file(name string) string {
	return string(must(os.ReadFile(filepath.Join(r.folder, name)))(r.T))
}

// open restores the release's database, runs the statements in it, and starts this tine on it.
func (r release) open(statements ...string) client {
	return r.openWith(map[string]string{"load.csv": r.file("load.csv")}, statements...)
}

// openWith is open for a database whose loads have read these files.
func (r release) openWith(files map[string]string, statements ...string) client {
	loads, url := r.TempDir(), pgtest.Database(r)
	for name, content := range files {
		path, modified := filepath.Join(loads, name), time.Unix(1600000000, 0)
		if err := errors.Join(os.WriteFile(path, []byte(content), 0o644), os.Chtimes(path, modified, modified)); err != nil {
			r.Fatal(err)
		}
	}
	dump := must(io.ReadAll(must(gzip.NewReader(strings.NewReader(r.file("database.sql.gz"))))(r.T)))(r.T)
	conn := must(pgx.Connect(r.Context(), url))(r.T)
	defer conn.Close(r.Context())
	must(conn.Exec(r.Context(), strings.ReplaceAll(string(dump), "LOAD_FOLDER", loads)))(r.T)
	for _, statement := range statements {
		must(conn.Exec(r.Context(), statement))(r.T)
	}

	c := startNode(r.T, jobs.Config{DatabaseURL: url, LoadFrom: []string{loads}}, api.Config{Token: adminToken})
	c.loadFolder = loads
	return c
}

// await repeats a request until its answer has some text.
func (c client) await(path, text string) answer {
	c.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		a := c.get(path).is(http.StatusOK)
		if strings.Contains(a.body, text) {
			return a
		}
		if time.Now().After(deadline) {
			c.Fatalf("%v\nwant %s", a, text)
		}
	}
}

var cursorMember = regexp.MustCompile(`"cursor":"[^"]*"`)

func TestADatabaseOfEachReleaseOpensAndGoesOn(t *testing.T) {
	t.Parallel()
	for _, folder := range []string{"migration4"} {
		t.Run(folder, func(t *testing.T) {
			r := release{t, filepath.Join("testdata", "releases", folder)}
			c := r.open()
			answers := strings.Split(r.file("answers.ndjson"), "\n")
			for line := range strings.Lines(r.file("after.txt")) {
				request := append(strings.SplitN(strings.TrimSpace(line), " ", 3), "")
				a := c.send(request[0], request[1], request[2], "Content-Type: application/json")
				if a.status >= 300 {
					t.Fatal(a)
				}
				if request[0] != http.MethodGet {
					continue
				}
				got, want := cursorMember.ReplaceAllString(strings.TrimSpace(a.body), ""), cursorMember.ReplaceAllString(answers[0], "")
				if answers = answers[1:]; got != want {
					t.Errorf("%s\ngot  %s\nwant %s", request[1], got, want)
				}
			}

			reader := c.as(decode[wire.Token](answer{t: t, body: r.file("token.json")}).Token)
			reader.get("/v1/topologies/updated").is(http.StatusForbidden)
			cursor := decode[struct{ Cursor string }](answer{t: t, body: r.file("page.json")}).Cursor
			reader.get("/v1/topologies/kinds/outputs/changes?limit=1&cursor="+cursor).has("items", `[{"batch_id":1,"tuple":{"k":"b","all":1,"decimals":2.25}}]`)
			c.await("/v1/topologies/kinds/job", `"dead_letters":{"expression":1,"invalid":1,"late":1},"duplicates":2`)

			load := c.post("/v1/topologies/updated/sources/in/loads", fmt.Sprintf(`{"path": %q}`, c.loadFolder)).is(http.StatusAccepted)
			c.await(load.header.Get("Location"), `"status":"done"`).has("accepted", "0")

			c.await("/v1/topologies/rebuilt", `"version":2`)
			c.get("/v1/topologies/rebuilt/states/totals").has("rows", `[{"k":"a","total":30,"mean":1.5000000000000000}]`)
			c.get("/v1/topologies/rebuilt/states/totals?as_of=1").has("rows", `[{"k":"a","total":3,"mean":null}]`)

			// An update finds every stored value in the recorded layout, and the views show what the API does.
			c.send(http.MethodPut, "/v1/topologies/kinds", r.file("kinds.yaml")+"description: again").is(http.StatusOK).has("added", "[]").has("dropped", "[]")
			var total string
			if err := c.connect().QueryRow(t.Context(), `SELECT decimals::text FROM tine_kinds.totals WHERE k = 'a'`).Scan(&total); err != nil || total != "17.25" {
				t.Errorf("the view has %s, %v", total, err)
			}
		})
	}
}

func TestAnUpgradeLeavesWhatUsersHaveMadeOfAView(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"VIEW", "TABLE"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			c := release{t, filepath.Join("testdata", "releases", "migration4")}.open(
				`ALTER VIEW tine_kinds.totals RENAME TO unfiltered`,
				`CREATE `+kind+` tine_kinds.totals AS SELECT * FROM tine_kinds.unfiltered WHERE k = 'a'`)
			c.get("/v1/topologies/kinds/states/totals").is(http.StatusOK)
			var keys string
			if err := c.connect().QueryRow(t.Context(), `SELECT string_agg(k, ' ') FROM tine_kinds.totals`).Scan(&keys); err != nil || keys != "a" {
				t.Errorf("the user's relation shows %q, %v", keys, err)
			}
		})
	}
}
