package api_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// The database is one that testdata/releases/record-loads.sh has recorded.
func TestTheUnfinishedLoadsOfAReleaseGoOn(t *testing.T) {
	t.Parallel()
	r := release{t, filepath.Join("testdata", "releases", "migration4-loads")}
	const short = "k,n\na,1\nb,2\nb,3\nb,x\n"
	c := r.openWith(map[string]string{"short.csv": short, "long.csv": "k,n,padding\n" + strings.Repeat(fmt.Sprintf("a,1,%01000d\n", 0), 6000)})

	// The local load goes on in the middle of its file.
	c.post("/v1/topologies/local/job/resume", "").is(http.StatusOK)
	c.await("/v1/topologies/local/loads/1", `"status":"done"`).has("files", "1").has("accepted", "6000").has("bytes", "6030012").has("batch_id", "2")
	c.get("/v1/topologies/local/states/totals?after=2").has("rows", `[{"k":"a","total":6000}]`)

	// What Spark had staged is committed, with no cluster.
	c.post("/v1/topologies/spark/job/resume", "").is(http.StatusOK)
	c.get("/v1/topologies/spark/states/totals?after=1").has("rows", `[{"k":"a","total":1},{"k":"b","total":5}]`)
	c.await("/v1/topologies/spark/job", `"dead_letters":{"invalid":1}`)

	for job, file := range map[string]string{"local": "long.csv", "spark": "short.csv"} {
		again := c.post("/v1/topologies/"+job+"/sources/in/loads", fmt.Sprintf(`{"path": %q}`, filepath.Join(c.loadFolder, file))).is(http.StatusAccepted)
		c.await(again.header.Get("Location"), `"status":"done"`).has("accepted", "0").has("skipped_files", "1").has("changed_files", "[]")
	}

	// The ledger has learnt the files' content, so it knows them when they are uploaded.
	c.post("/v1/topologies/spark/sources/in/files?name=short.csv&wait=true", short+"c,7\n").has("accepted", "1").has("skipped_line", "5")

	// A rebuild still knows which version of which file the batch was computed from.
	c.send(http.MethodPut, "/v1/topologies/spark?rebuild=true", strings.Replace(r.file("totals.yaml"), "sum(n)", "max(n)", 1)).
		isProblem(http.StatusConflict, "batch 1, which load 2 computed on Spark")
	var versions string
	err := c.connect().QueryRow(t.Context(), `SELECT concat_ws(' ', paths[1], sizes, times) FROM tine.computed_batches`).Scan(&versions)
	if want := fmt.Sprintf("%s/short.csv {%d} {1600000000000}", c.loadFolder, len(short)); err != nil || versions != want {
		t.Errorf("the batch was computed from %q, %v; want %q", versions, err, want)
	}
}

func TestAFileThatHasGrownSinceAReleaseLoadedItGivesItsRest(t *testing.T) {
	t.Parallel()
	c := release{t, filepath.Join("testdata", "releases", "migration4-loads")}.openWith(map[string]string{"short.csv": "k,n\na,1\nb,2\nb,3\nb,x\nc,7\n"})
	c.post("/v1/topologies/spark/job/resume", "").is(http.StatusOK)
	again := c.post("/v1/topologies/spark/sources/in/loads", fmt.Sprintf(`{"path": %q}`, filepath.Join(c.loadFolder, "short.csv"))).is(http.StatusAccepted)
	c.await(again.header.Get("Location"), `"status":"done"`).has("accepted", "1").has("rejected", "0")
	c.get("/v1/topologies/spark/states/totals").has("rows", `[{"k":"a","total":1},{"k":"b","total":5},{"k":"c","total":7}]`)
}

func TestALoadKnowsWhatHasBecomeOfFilesThatCameAnotherWay(t *testing.T) {
	c := release{t, filepath.Join("testdata", "releases", "migration4-loads")}.openWith(map[string]string{"short.csv": "k,n\na,1\nb,2\nb,3\nb,x\n"})
	c.post("/v1/topologies", summed).is(http.StatusCreated)
	load := func(topology, source string, files map[string]string) answer {
		for name, text := range files {
			path := filepath.Join(c.loadFolder, name)
			if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
				t.Fatal(err)
			}
		}
		started := c.post("/v1/topologies/"+topology+"/sources/"+source+"/loads", fmt.Sprintf(`{"path": %q}`, c.loadFolder)).is(http.StatusAccepted)
		return c.await(started.header.Get("Location"), `"status":"done"`)
	}
	// A release has loaded short.csv, and its copy comes first by name.
	c.post("/v1/topologies/spark/job/resume", "").is(http.StatusOK)
	load("spark", "in", map[string]string{"a/short.csv": "k,n\na,1\nb,2\nb,3\nb,x\n"}).has("accepted", "0")

	load("summed", "s", nil).has("accepted", "3")
	c.post(summedFiles+"a.csv", countingRows(30), "Content-Type: text/csv").is(200)
	load("summed", "s", map[string]string{"a.csv": strings.Replace(countingRows(30), "a,9\n", "", 1)}).has("accepted", "0")
	load("summed", "s", map[string]string{"a.csv": strings.Replace(countingRows(30), "a,1\n", "", 1)}).has("accepted", "0")
	load("summed", "s", map[string]string{"a.csv": countingRows(30)}).has("accepted", "0").has("changed_files", "[]")
	load("summed", "s", map[string]string{"a-1.csv": countingRows(30), "a.csv": "k,n\nz,1\n"}).has("accepted", "1")
}
