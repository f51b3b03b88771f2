package jobs

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/jobs/catalog"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/load"
	"github.com/tine-stream/tine/jobs/read"
	"github.com/tine-stream/tine/jobs/source/files"
	"github.com/tine-stream/tine/store"
)

func startLoading(t *testing.T, config Config) server {
	t.Parallel()
	config.LoadFrom, config.LoadEngines = load.Places{t.TempDir()}, []load.Engine{files.Connector{}, abacus{}}
	n := start(t, config)
	n.create(totals)
	return n
}

// write moves a file into the server's folder, as old enough for a load that watches.
func (n server) write(name, content string) string {
	n.t.Helper()
	path, data := filepath.Join(n.config.LoadFrom[0], name), bytes.NewBufferString(content)
	if strings.HasSuffix(name, ".gz") {
		data = &bytes.Buffer{}
		compressor := gzip.NewWriter(data)
		_, _ = compressor.Write([]byte(content))
		check(n.t, compressor.Close())
	}
	hidden, old := filepath.Join(n.config.LoadFrom[0], ".new"), time.Now().Add(-time.Minute)
	check(n.t, os.WriteFile(hidden, data.Bytes(), 0o644))
	check(n.t, os.Chtimes(hidden, old, old))
	check(n.t, os.Rename(hidden, path))
	return path
}

func (n server) startLoad(order load.Order) load.ID {
	n.t.Helper()
	order.Source, order.Path = "in", filepath.Join(n.config.LoadFrom[0], order.Path)
	started, err := n.Loads.Create(n.t.Context(), "t", order)
	check(n.t, err)
	return started.ID
}

func (n server) awaitLoad(id load.ID, what string, holds func(load.Status) bool) (found load.Status) {
	n.t.Helper()
	eventually(n.t, what, func() bool {
		var err error
		found, err = n.Loads.Get(n.t.Context(), "t", id)
		check(n.t, err)
		return holds(found)
	})
	return found
}

func (n server) ended(id load.ID) load.Status {
	n.t.Helper()
	return n.awaitLoad(id, "the load to end", func(l load.Status) bool { return l.Status != store.LoadRunning && l.Status != store.LoadWatching })
}

func outcome(l load.Status) string {
	return fmt.Sprintf("%s: %d files, %d accepted, %d rejected, %d skipped, %d changed", l.Status, l.Files, l.Accepted, l.Rejected, l.Skipped, len(l.Changed))
}

// manyLines are several segments' worth.
const manyLines = 40_000

var longJSON = strings.Repeat(`{"key":"a","n":1,"padding":"`+strings.Repeat("x", 500)+`"}`+"\n", manyLines)

func TestASourceTakesEachFileOnce(t *testing.T) {
	n := startLoading(t, Config{})
	n.write("a.ndjson", "{\"key\":\"a\",\"n\":1}\nnot JSON\n{\"key\":\"a\",\"n\":0}\n")
	n.write("b.ndjson.gz", longJSON+`{"key":"b"}`)
	n.write("empty.json", "")
	first := n.ended(n.startLoad(load.Order{}))
	want(t, outcome(first), "done: 3 files, 40002 accepted, 3 rejected, 0 skipped, 0 changed")
	want(t, first.Bytes, first.TotalBytes)
	want(t, n.totals(0), `{"key":"a","total":40001}`)
	letters := n.feed(read.FeedRequest{Limit: 10}).Items
	want(t, len(letters), 3)
	if cause := letters[2].Error; !strings.Contains(cause, "b.ndjson.gz: line 40001") {
		t.Errorf("the dead letter does not name the file and its line: %s", cause)
	}

	changed := n.write("a.ndjson", `{"key":"a","n":100}`)
	n.write("c.ndjson", `{"key":"c","n":5}`)
	second := n.ended(n.startLoad(load.Order{Path: "*json*"}))
	want(t, outcome(second), "done: 1 files, 1 accepted, 0 rejected, 3 skipped, 1 changed")
	want(t, second.Changed[0], changed)
	want(t, n.totals(0), `{"key":"a","total":40001} {"key":"c","total":5}`)
}

func TestALoadResumesWhereItsServerDied(t *testing.T) {
	// The backlog's limit stops the load after a segment, for as long as the job is paused.
	n := startLoading(t, Config{MaxBacklog: 2})
	n.write("a.csv.gz", "exported today\r\nN;key;padding\r\n"+strings.Repeat("1;a;\"x\r\n"+strings.Repeat("x", 100)+"\"\r\n", manyLines))
	_, err := n.Catalog.Pause(t.Context(), "t")
	check(t, err)
	id := n.startLoad(load.Order{})
	begun := n.awaitLoad(id, "a segment", func(l load.Status) bool { return l.Accepted > 0 })
	want(t, begun.Files, 0)
	n.kill()

	n.config.MaxBacklog = 0
	n = n.peer()
	rival := n.startLoad(load.Order{})
	_, err = n.Catalog.Resume(t.Context(), "t")
	check(t, err)
	first, second := n.ended(id), n.ended(rival)
	want(t, first.Status+second.Status, "donedone")
	want(t, first.Accepted+second.Accepted, manyLines)
	want(t, n.totals(max(first.BatchID, second.BatchID)), `{"key":"a","total":40000}`)
}

func TestALoadWaitsForRoomAndLosesNothing(t *testing.T) {
	n := startLoading(t, Config{MaxBacklog: 2})
	n.write("a.ndjson", longJSON)
	want(t, outcome(n.ended(n.startLoad(load.Order{}))), "done: 1 files, 40000 accepted, 0 rejected, 0 skipped, 0 changed")
	want(t, n.totals(0), `{"key":"a","total":40000}`)
}

func TestARepeatedLoadAwaitsTheBatchesOfTheFirst(t *testing.T) {
	n := startLoading(t, Config{})
	n.send(pushOf(`{"key":"a","n":1}`, waiting))
	n.write("a.ndjson", `{"key":"a","n":1}`)
	blocker := n.session(`BEGIN; LOCK tine.job_1_feeds`)
	first := n.startLoad(load.Order{})
	n.awaitLoad(first, "the file to be appended", func(l load.Status) bool { return l.Files == 1 })
	// Once the first load has stopped waiting for its batch, only the second can be waiting for it.
	_, err := n.Loads.Cancel(t.Context(), "t", first)
	check(t, err)
	progress := &n.jobs.Cached("t").Log.Progress
	eventually(t, "the first load to stop", func() bool { return progress.FirstAwaited() == 0 })
	repeat := n.startLoad(load.Order{})
	eventually(t, "a wait for batch 2", func() bool { return progress.FirstAwaited() == 2 })
	check(t, blocker.Close(t.Context()))
	want(t, outcome(n.ended(repeat)), "done: 0 files, 0 accepted, 0 rejected, 1 skipped, 0 changed")
	want(t, n.totals(0), `{"key":"a","total":2}`)
}

func TestALoadWatchesThroughAnUpdateUntilItIsCancelled(t *testing.T) {
	n := startLoading(t, Config{})
	id := n.startLoad(load.Order{Format: "ndjson", Every: load.MinInterval})
	for taken := range int64(3) {
		n.awaitLoad(id, "a round", func(l load.Status) bool { return l.Status == store.LoadWatching && l.Files == taken })
		n.update(totals+fmt.Sprint("description: version ", taken), catalog.UpdateRequest{})
		n.write(fmt.Sprint(taken), `{"key":"a","n":1}`)
	}
	n.awaitLoad(id, "the last file", func(l load.Status) bool { return l.Files == 3 })
	cancelled, err := n.peer().Loads.Cancel(t.Context(), "t", id)
	check(t, err)
	n.write("later", `{"key":"a","n":10}`)
	want(t, outcome(n.ended(n.startLoad(load.Order{Format: "ndjson"}))), "done: 1 files, 1 accepted, 0 rejected, 3 skipped, 0 changed")
	want(t, outcome(cancelled), "cancelled: 3 files, 3 accepted, 0 rejected, 0 skipped, 0 changed")
	want(t, n.totals(0), `{"key":"a","total":13}`)
}

func TestAFailedLoadNamesItsCauseAndCanBeTriedAgain(t *testing.T) {
	n := startLoading(t, Config{})
	n.write("a.csv", "key,n\n"+strings.Repeat("a,1\n", load.ImplausibleRejections))
	n.write("latin.csv", "key,n\n"+strings.Repeat("Z\xfcrich,1\n", load.ImplausibleRejections))
	n.write("latin-header.csv", "cl\xe9,n\na,1\n")
	n.write("headless.csv", "a,1\n")
	check(t, os.Rename(n.write("cut", "\x1f\x8b\x08\x00"), filepath.Join(n.config.LoadFrom[0], "cut.csv.gz")))
	for order, cause := range map[load.Order]string{
		{Path: "missing.csv"}:             `missing.csv": no such file`,
		{Path: "*.ndjson"}:                "has no file to load",
		{Path: "cut.csv.gz"}:              `cut.csv.gz": unexpected EOF`,
		{Path: "latin.csv"}:               "convert the file",
		{Path: "latin-header.csv"}:        "convert the file",
		{Path: "headless.csv"}:            "header",
		{Path: "a.csv", Format: "ndjson"}: "the format or the source may be wrong",
	} {
		if failed := n.ended(n.startLoad(order)); failed.Status != store.LoadFailed || !strings.Contains(failed.Error, cause) {
			t.Errorf("%+v is %s: %s", order, failed.Status, failed.Error)
		}
	}
	n.ended(n.startLoad(load.Order{Path: "a.csv"}))
	want(t, n.totals(0), `{"key":"a","total":100}`)
}

func TestAnUnfinishedFileIsResumedOnceItIsFixed(t *testing.T) {
	n := startLoading(t, Config{})
	path := n.write("a.ndjson.gz", longJSON)
	whole, err := os.Stat(path)
	check(t, err)
	check(t, os.Truncate(path, whole.Size()/2))
	cut := n.ended(n.startLoad(load.Order{}))
	if cut.Status != store.LoadFailed || cut.Accepted == 0 {
		t.Fatalf("half of the file gives %s", outcome(cut))
	}

	for _, other := range []string{strings.Replace(longJSON, `"n":1`, `"n":2`, 1), longJSON[:1000]} {
		n.write("a.ndjson.gz", other)
		want(t, outcome(n.ended(n.startLoad(load.Order{}))), "done: 0 files, 0 accepted, 0 rejected, 1 skipped, 1 changed")
	}

	n.write("a.ndjson.gz", longJSON)
	fixed := n.ended(n.startLoad(load.Order{}))
	want(t, cut.Accepted+fixed.Accepted, manyLines)
	want(t, fixed.Bytes, fixed.TotalBytes)
	want(t, n.totals(0), `{"key":"a","total":40000}`)
	want(t, outcome(n.ended(n.startLoad(load.Order{}))), "done: 0 files, 0 accepted, 0 rejected, 1 skipped, 0 changed")
}

func TestALoadThatWatchesOutlastsFilesThatChangeUnderIt(t *testing.T) {
	// The backlog's limit stops the load after a segment, for as long as the job is paused.
	n := startLoading(t, Config{MaxBacklog: 2})
	growing, old := n.write("a.ndjson", longJSON), time.Now().Add(-time.Minute)
	removed := n.write("b.ndjson", `{"key":"b","n":1}`)
	n.write("c.ndjson", `{"key":"c","n":1}`)
	_, err := n.Catalog.Pause(t.Context(), "t")
	check(t, err)
	id := n.startLoad(load.Order{Every: load.MinInterval})
	n.awaitLoad(id, "a segment", func(l load.Status) bool { return l.Accepted > 0 })
	check(t, os.Remove(removed))
	check(t, os.WriteFile(growing, []byte(longJSON+`{"key":"a","n":5}`), 0o644))
	check(t, os.Chtimes(growing, old, old))
	_, err = n.Catalog.Resume(t.Context(), "t")
	check(t, err)

	// A round that meets the file while it is being written leaves the rest for the next.
	after := n.awaitLoad(id, "both files", func(l load.Status) bool {
		return l.Status == store.LoadFailed || l.Status == store.LoadWatching && l.Accepted >= manyLines+2
	})
	want(t, outcome(after), "watching: 2 files, 40002 accepted, 0 rejected, 0 skipped, 0 changed")
	want(t, n.totals(0), `{"key":"a","total":40005} {"key":"c","total":1}`)
}

// abacus is a remote engine that takes each byte of a file for one tuple with a key of its own, whose total is 2.
type abacus struct{ load.RemoteEngine }

func (abacus) Info() load.EngineInfo {
	return load.EngineInfo{Name: "abacus", Title: "an abacus", Formats: load.Formats}
}

func (abacus) Translate(load.Input) (load.Translation, *load.RefusalError) {
	return load.Translation{}, nil
}

func (abacus) CheckConfigured() error { return nil }

func (abacus) Verify(_ context.Context, in load.Input) error { return in.Places.Verify(in.Files[0]) }

func (abacus) Run(ctx context.Context, round *load.Round) error {
	keys, step := int(round.Files[0].Size), round.Plan.State("totals").Writer
	for key, chunks := 0, 0; key < keys; chunks++ {
		// Every other chunk has the first format, which lacks the column appended to a sum.
		schema := step.Traits.Aggregation.PartialSchema()[:3+chunks%2]
		table := column.NewTable(schema)
		for ; table.Len < 1500 && key < keys; table.Len, key = table.Len+1, key+1 {
			table.Cols[0].AppendText(fmt.Append(nil, key))
			table.Cols[1].AppendNull()
			table.Cols[2].AppendDecimal(column.NewDec(2, 0))
		}
		for _, appended := range table.Cols[3:] {
			appended.AppendNulls(table.Len)
		}
		if err := round.Stage(ctx, engine.PartialGroups{Step: step, Table: table}); err != nil {
			return err
		}
	}
	return round.AppendStaged(ctx, int64(keys), load.Rejections{Unlisted: map[string]int64{"invalid": 7}})
}

func TestStagedResultsCommitAsOneBatchBetweenPushes(t *testing.T) {
	n := startLoading(t, Config{})
	n.send(pushOf(`{"key":"7","n":1}`, waiting))
	// This stops the commit at its last statements, with the state's rows written.
	blocker := n.session(`BEGIN; LOCK tine.job_1_feeds`)
	path := n.write("a.csv", strings.Repeat("x", 4000))
	batchID := n.awaitLoad(n.startLoad(load.Order{Engine: "abacus"}), "its batch", func(l load.Status) bool { return l.BatchID > 0 }).BatchID
	last := n.push(`{"key":"7","n":10}`)
	n.countComesTo(1, `pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock' AND query LIKE '%INSERT%feeds%'`)
	want(t, n.totals(0), `{"key":"7","total":1}`)
	want(t, n.status().Lag, 4001)
	n.kill()
	check(t, blocker.Close(t.Context()))

	n = n.peer()
	want(t, strings.Count(n.totals(last), `"total":2}`), 3999)
	n.commitsUntil(1, "tine_t.totals WHERE total = 13")
	n.wantCount(1, fmt.Sprintf("tine.commits WHERE first_id = %d AND last_id = first_id AND tuples = 4000 AND state_rows = 4000", batchID))
	want(t, len(n.feed(read.FeedRequest{Output: "changes", Limit: 10_000}).Items), 4002)
	want(t, n.status().Lag, 0)
	want(t, n.status().DeadLetters["invalid"], 7)
	check(t, n.store.DropPartials(t.Context()))
	n.wantCount(0, "tine.staged_partials")

	check(t, os.Remove(path))
	next := strings.Replace(totals, "sum(n)", "count(*)", 1)
	_, err := n.tryUpdate(next, rebuilding)
	wantError(t, err, joberr.ErrConflict, fmt.Sprintf("batch %d, which load 1 computed on an abacus", batchID))
	n.update(next, catalog.UpdateRequest{Rebuild: true, Discard: true})
	n.rebuilt()
	want(t, n.totals(last), `{"key":"7","total":2}`)
}
