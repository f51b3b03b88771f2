//go:build spark

package loads

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/tine-stream/tine/api/wire"
	"github.com/tine-stream/tine/jobs/source/spark/sparktest"
)

func TestSpark(t *testing.T) {
	cluster := sparktest.Shared(t)
	s := newFixture(t, "--spark-url", cluster.URL)
	accepted, rejected := s.writeFiles(4, 25_000)
	awaitTasks := func() { s.await("Spark to be at work", func() bool { return cluster.RunningTasks(t) > 0 }) }

	// The worker dies first, while Spark is still slow enough to be caught at work.
	s.create("worker", usage)
	id := s.start("worker", "spark")
	awaitTasks()
	cluster.KillWorker()
	s.ended("worker", id, "done")
	s.wantAsPushed("worker", accepted, rejected)
	cluster.StartWorker(t)

	s.create("both", usage)
	before := cluster.TasksByExecutor(t)
	if load := s.ended("both", s.start("both", "spark"), "done"); *load.BatchID != 1 || load.Files != 4 {
		t.Errorf("want one batch of four files: %+v", load)
	}
	s.wantAsPushed("both", accepted, rejected)
	busy := 0
	for executor, tasks := range cluster.TasksByExecutor(t) {
		if tasks > before[executor] {
			busy++
		}
	}
	if busy != 2 {
		t.Errorf("%d executors ran tasks, want 2", busy)
	}
	if letters := s.server.Do(t, http.StatusOK, http.MethodGet, "/v1/topologies/both/dead-letters?code=invalid", ""); !strings.Contains(letters, ".ndjson") {
		t.Errorf("no dead letter names a file: %s", letters)
	}

	checkLaterPushesAndRebuild(s)
	checkFailuresAreCounted(s, rejected)
	checkUpdateBeforeTheBatch(s)

	for i, point := range []string{"load.staged", "commit.written"} {
		topology := fmt.Sprint("killed", i)
		s.killAt(point, 1, topology, "spark")
		s.wantAsPushed(topology, accepted, rejected)
	}

	s.create("server", usage)
	id = s.start("server", "spark")
	awaitTasks()
	_, err := s.CancelLoad(t.Context(), "server", id)
	s.must(err)
	s.await("Spark to stop", func() bool { return cluster.RunningJobs(t) == 0 })
	s.ended("server", id, "cancelled")

	id = s.start("server", "spark")
	awaitTasks()
	cluster.KillServer()
	if load := s.ended("server", id, "failed"); !strings.Contains(*load.Error, "cannot reach Spark") {
		t.Errorf("the load failed with %s", *load.Error)
	}
	s.server.Do(t, http.StatusOK, http.MethodPost, "/v1/topologies/server/sources/in?wait=true", "")
	cluster.StartServer(t)
	s.ended("server", s.start("server", "spark"), "done")
	s.wantAsPushed("server", accepted, rejected)

	s.must(os.Remove(s.folder + "/3.ndjson"))
	if refusal := s.server.Do(t, http.StatusConflict, http.MethodPut, "/v1/topologies/both?rebuild=true", usage); !strings.Contains(refusal, "3.ndjson") {
		t.Errorf("the refusal does not name the file that is gone: %s", refusal)
	}
}

func TestSparkFeedsViews(t *testing.T) {
	newFixture(t, "--spark-url", sparktest.Shared(t).URL).checkViews("spark")
}

// checkLaterPushesAndRebuild changes the state "users" of "both" just as that of "mixed", which loads locally.
func checkLaterPushesAndRebuild(s *fixture) {
	const later = `{"user":"u1","route":"v1/r1","status":200,"ms":1e6,"price":0.001,"at":"2020-01-01"}`
	s.create("mixed", usage)
	s.ended("mixed", s.start("mixed", "local"), "done")
	for _, document := range []string{"", strings.Replace(usage, "status < 500", "status < 400", 1)} {
		for _, path := range []string{"/v1/topologies/both", "/v1/topologies/mixed"} {
			s.server.Do(s.T, http.StatusOK, http.MethodPost, path+"/sources/in?wait=true", later)
			if document != "" {
				s.server.Do(s.T, http.StatusAccepted, http.MethodPut, path+"?rebuild=true", document)
				s.await("the rebuild", func() bool {
					return !strings.Contains(s.server.Do(s.T, http.StatusOK, http.MethodGet, path+"/job", ""), "rebuilding")
				})
			}
		}
		if got, want := s.state("both", "users?order_by=user"), s.state("mixed", "users?order_by=user"); got != want {
			s.Errorf("the state starts\n%.500s\nwant\n%.500s", got, want)
		}
	}
}

// checkFailuresAreCounted looks at "both", most of whose rejected tuples are no dead letters of their own.
func checkFailuresAreCounted(s *fixture, rejected int64) {
	const path = "/v1/topologies/both"
	job := func() (job wire.Job) {
		s.must(json.Unmarshal([]byte(s.server.Do(s.T, http.StatusOK, http.MethodGet, path+"/job", "")), &job))
		return job
	}
	if counts := job().DeadLetters; counts["invalid"]+counts["expression"] != rejected {
		s.Errorf("the job counts %v, want %d in all", counts, rejected)
	}
	s.server.Do(s.T, http.StatusAccepted, http.MethodPut, path+"?rebuild=true", strings.Replace(usage, "status < 500", "status / (status - 200) < 500", 1))
	s.await("the rebuild", func() bool { return job().Status != "rebuilding" })
	if rebuild := job().Rebuild; rebuild == nil || !strings.Contains(*rebuild.Error, "would fail") {
		s.Errorf("a rebuild in which tuples fail has ended as %+v", rebuild)
	}
}

func checkUpdateBeforeTheBatch(s *fixture) {
	const path = "/v1/topologies/waiting"
	s.create("waiting", usage)
	s.server.Do(s.T, http.StatusOK, http.MethodPost, path+"/job/pause", "")
	s.ended("waiting", s.start("waiting", "spark"), "done")
	notForSpark := usage + "  copies: {from: in, steps: [{output: copies}]}\n"
	if refusal := s.server.Do(s.T, http.StatusConflict, http.MethodPut, path, notForSpark); !strings.Contains(refusal, "cannot be run again") {
		s.Errorf("the refusal does not name the batch: %s", refusal)
	}
	s.server.Do(s.T, http.StatusOK, http.MethodPut, path+"?discard=true", notForSpark)
	s.server.Do(s.T, http.StatusOK, http.MethodPost, path+"/job/resume", "")
	s.await("the job to fail", func() bool {
		return strings.Contains(s.server.Do(s.T, http.StatusOK, http.MethodGet, path+"/job", ""), "must be run on Spark again")
	})
	s.server.Do(s.T, http.StatusOK, http.MethodPost, path+"/job/skip?batch_id=1", "")
	if letters := s.server.Do(s.T, http.StatusOK, http.MethodGet, path+"/dead-letters?code=skipped", ""); !strings.Contains(letters, `"load":`) {
		s.Errorf("no dead letter names the load: %s", letters)
	}
}
