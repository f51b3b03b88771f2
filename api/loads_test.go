package api_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/tine-stream/tine/api"
	"github.com/tine-stream/tine/api/wire"
	"github.com/tine-stream/tine/jobs"
	"github.com/tine-stream/tine/jobs/load"
	"github.com/tine-stream/tine/jobs/source/files"
	"github.com/tine-stream/tine/jobs/source/spark"
)

// These are what tine serve gives a server that has no cluster.
var (
	loadEngines   = []load.Engine{files.Connector{}, spark.Connector{}}
	loadManifests = []load.ManifestFormat{spark.SinkLogs{}}
)

const loadSentences = "/v1/topologies/wc/sources/sentences/loads"

func TestLoadsAreStartedFollowedListedAndCancelled(t *testing.T) {
	folder := t.TempDir()
	if err := os.WriteFile(filepath.Join(folder, "a.csv"), []byte("sentence\nto be or not to be\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	c := newClientWith(t, jobs.Config{LoadFrom: load.Places{folder}}, api.Config{}, wordcount)
	location := c.post(loadSentences, fmt.Sprintf(`{"path": %q}`, folder)).is(http.StatusAccepted).header.Get("Location")
	for decode[wire.Load](c.get(location).is(http.StatusOK)).Status == "running" {
		time.Sleep(time.Millisecond)
	}
	c.get(location).has("format", `"csv"`).has("engine", `"local"`).has("status", `"done"`).has("files", "1").has("accepted", "1").has("batch_id", "1").has("error", "null")
	c.get("/v1/topologies/wc/states/counts?word=be").has("rows", `[{"word":"be","count":2}]`)
	c.delete(location).is(http.StatusOK).has("status", `"done"`)

	watching := c.post(loadSentences, fmt.Sprintf(`{"path": %q, "every": "60s"}`, folder)).is(http.StatusAccepted)
	c.delete(watching.header.Get("Location")).is(http.StatusOK).has("every", `"1m"`).has("status", `"cancelled"`).has("batch_id", "null")
	newest := decode[wire.Loads](c.get("/v1/topologies/wc/loads?limit=1").is(http.StatusOK))
	oldest := decode[wire.Loads](c.get("/v1/topologies/wc/loads?cursor="+*newest.Cursor).has("cursor", "null"))
	if got := newest.Loads[0].Status + " " + oldest.Loads[0].Status; got != "cancelled done" || len(oldest.Loads) != 1 {
		t.Errorf("the pages have %v and %v", newest, oldest)
	}

	c.get("/v1/topologies/wc/loads?cursor=x").isProblem(http.StatusBadRequest, "cursor")
	c.get("/v1/topologies/none/loads").is(http.StatusNotFound)
	c.get("/v1/topologies/wc/loads/99").isProblem(http.StatusNotFound, "no load 99")
	c.delete("/v1/topologies/wc/loads/first").isProblem(http.StatusNotFound, "a number")
}

func TestActiveLoadsAreListedFirst(t *testing.T) {
	folder := t.TempDir()
	c := newClientWith(t, jobs.Config{LoadFrom: load.Places{folder}}, api.Config{}, wordcount)
	for i := range 6 {
		location := c.post(loadSentences, fmt.Sprintf(`{"path": %q, "format": "csv", "every": "1h"}`, folder)).is(http.StatusAccepted).header.Get("Location")
		if i%2 == 1 {
			c.delete(location).is(http.StatusOK)
		}
	}
	for limit := 1; limit <= 6; limit++ {
		var ids []int64
		for cursor := new(""); cursor != nil; {
			page := decode[wire.Loads](c.get(fmt.Sprintf("/v1/topologies/wc/loads?limit=%d&cursor=%s", limit, *cursor)).is(http.StatusOK))
			for _, listed := range page.Loads {
				ids = append(ids, listed.ID)
			}
			cursor = page.Cursor
		}
		if got, want := fmt.Sprint(ids), "[5 3 1 6 4 2]"; got != want {
			t.Errorf("pages of %d have the loads %s, want %s", limit, got, want)
		}
	}
}

func TestLoadsThatCannotWorkAreRefused(t *testing.T) {
	folder := t.TempDir()
	if err := os.Symlink(t.TempDir(), folder+"/link"); err != nil {
		t.Fatal(err)
	}
	c := newClientWith(t, jobs.Config{LoadFrom: load.Places{folder, "s3a://bucket"}}, api.Config{}, wordcount)
	for _, refused := range []struct {
		path, rest string
		status     int
		cause      string
	}{
		{folder + "/../x.csv", ``, http.StatusForbidden, "--load-from"},
		{folder + "/link", ``, http.StatusForbidden, "--load-from"},
		{folder + "/l*", ``, http.StatusForbidden, "--load-from"},
		{folder + "/a.csv", `, "evry": "1m"`, http.StatusBadRequest, "evry"},
		{"", ``, http.StatusUnprocessableEntity, "path must name"},
		{"a.csv", ``, http.StatusUnprocessableEntity, "must be absolute"},
		{folder + "/*.log", ``, http.StatusUnprocessableEntity, "do not tell their format"},
		{folder + "/a", `, "format": "xml"`, http.StatusUnprocessableEntity, "xml"},
		{folder + "/a.csv", `, "engine": "flink"`, http.StatusUnprocessableEntity, "flink"},
		{folder + "/a.csv", `, "every": "often"`, http.StatusUnprocessableEntity, "a duration such as"},
		{folder + "/a.csv", `, "every": "1ms"`, http.StatusUnprocessableEntity, "at least 100ms"},
		{folder + "/a.parquet", ``, http.StatusUnprocessableEntity, "parquet needs the engine spark"},
		{"s3a://bucket/a.csv", ``, http.StatusUnprocessableEntity, "a URL needs the engine spark"},
	} {
		c.post(loadSentences, fmt.Sprintf(`{"path": %q%s}`, refused.path, refused.rest)).isProblem(refused.status, refused.cause)
	}
	c.post("/v1/topologies/wc/sources/sentence/loads", `{"path": "/a.csv"}`).isProblem(http.StatusNotFound, "sentences")
	c.get("/v1/topologies/wc/loads").has("loads", "[]")
}

func TestAServerWithNoPlacesTakesNoLoads(t *testing.T) {
	newClient(t, wordcount).post(loadSentences, `{"path": "/a.csv"}`).isProblem(http.StatusForbidden, "start it with --load-from")
}

func TestAWatchingLoadTakesAStreamsFilesOnceTheyAreCommitted(t *testing.T) {
	folder := t.TempDir()
	// write moves a file into place, as old enough for a load that watches.
	write := func(name, content string) {
		path, hidden, old := filepath.Join(folder, name), filepath.Join(folder, ".new"), time.Now().Add(-time.Minute)
		err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(hidden, []byte(content), 0o644), os.Chtimes(hidden, old, old), os.Rename(hidden, path))
		if err != nil {
			t.Fatal(err)
		}
	}
	c := newClientWith(t, jobs.Config{LoadFrom: load.Places{folder}}, api.Config{}, `
name: t
sources: {in: {fields: {key: text, n: int}}}
streams: {totals: {from: in, steps: [{group_by: [key]}, {persistent_aggregate: {state: totals, values: {total: sum(n)}}}]}}`)
	write("key=a/first.json", `{"n":1}`)
	write("key=a/failed-attempt.json", `{"n":1}`)
	write("key=b%2Fc/second.json", `{"n":2}`+"\n"+`{"n`)
	write("_spark_metadata/0", "v1\n"+`{"path":"file:///out/key=a/first.json","action":"add"}`)
	location := c.post("/v1/topologies/t/sources/in/loads", fmt.Sprintf(`{"path": %q, "every": "100ms"}`, folder)).is(http.StatusAccepted).header.Get("Location")
	c.await(location, `"status":"watching"`)
	c.get("/v1/topologies/t/states/totals").has("rows", `[{"key":"a","total":1}]`)

	write("key=b%2Fc/second.json", `{"n":2}`+"\n"+`{"n":3}`)
	write("_spark_metadata/1", "v1\n"+`{"path":"file:///out/key=b%252Fc/second.json","action":"add"}`)
	c.await(location, `"status":"watching","files":2`).has("accepted", "3").has("rejected", "0").has("skipped_files", "0").has("changed_files", "[]")
	c.get("/v1/topologies/t/states/totals").has("rows", `[{"key":"a","total":1},{"key":"b/c","total":5}]`)
}
