package jobs

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/jobs/load"
	"github.com/tine-stream/tine/store"
)

// numbered is lines whose n counts from first to last.
func numbered(first, last int) string {
	var text strings.Builder
	for n := first; n <= last; n++ {
		fmt.Fprintf(&text, `{"key":"a","n":%d}`+"\n", n)
	}
	return text.String()
}

func (n server) pathOf(name string) string { return filepath.Join(n.config.LoadFrom[0], name) }

func (n server) appendTo(name, text string) {
	n.t.Helper()
	file, err := os.OpenFile(n.pathOf(name), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o644)
	check(n.t, err)
	_, err = file.WriteString(text)
	check(n.t, err)
	check(n.t, file.Close())
}

// awaitAccepted waits until a load that watches has this many tuples, and nothing left to read.
func (n server) awaitAccepted(id load.ID, count int64) load.Status {
	n.t.Helper()
	found := n.awaitLoad(id, fmt.Sprint(count, " tuples"), func(l load.Status) bool {
		return l.Status == store.LoadFailed || l.Status == store.LoadWatching && l.Accepted >= count
	})
	want(n.t, fmt.Sprint(found.Accepted, found.Rejected, found.Error), fmt.Sprint(count, 0, ""))
	return found
}

func TestEachLineOfARotatedLogCountsOnce(t *testing.T) {
	rename := func(n server, to string) { check(n.t, os.Rename(n.pathOf("app.log"), n.pathOf(to))) }
	copyAndTruncate := func(n server, to string) {
		text, err := os.ReadFile(n.pathOf("app.log"))
		check(n.t, err)
		check(n.t, os.WriteFile(n.pathOf(to), text, 0o644))
		check(n.t, os.Truncate(n.pathOf("app.log"), 0))
	}
	for name, test := range map[string]struct {
		rotate       func(server, string)
		path, to     string
		isAllTheSame bool
	}{
		"renamed":                       {rotate: rename, to: "app.log.1"},
		"renamed to a date":             {rotate: rename, to: "app-2026-01-01.log"},
		"renamed out of the path":       {rotate: rename, path: "app.log", to: "app.log-20260101"},
		"copied and truncated":          {rotate: copyAndTruncate, to: "app.log.1"},
		"copied out of the glob":        {rotate: copyAndTruncate, path: "*.log", to: "app.log.1"},
		"renamed, with identical lines": {rotate: rename, to: "app.log.1", isAllTheSame: true},
	} {
		t.Run(name, func(t *testing.T) {
			lines, total := numbered, 165*166/2
			if test.isAllTheSame {
				lines, total = func(first, last int) string { return strings.Repeat(numbered(1, 1), last-first+1) }, 165
			}
			n := startLoading(t, Config{})
			n.write("app.log", lines(1, 100))
			id := n.startLoad(load.Order{Path: test.path, Format: "ndjson", Every: load.MinInterval})
			n.awaitAccepted(id, 100)
			n.appendTo("app.log", lines(101, 120))
			n.awaitAccepted(id, 120)
			n.appendTo("app.log", lines(121, 150))
			test.rotate(n, test.to)
			n.appendTo("app.log", lines(151, 160))
			n.awaitAccepted(id, 160)
			n.write(test.to+".gz", lines(1, 150))
			check(t, os.Remove(n.pathOf(test.to)))
			n.appendTo("app.log", lines(161, 165))
			n.awaitAccepted(id, 165)

			again := n.ended(n.startLoad(load.Order{Format: "ndjson"}))
			want(t, outcome(again), "done: 0 files, 0 accepted, 0 rejected, 2 skipped, 0 changed")
			want(t, n.totals(0), fmt.Sprintf(`{"key":"a","total":%d}`, total))
		})
	}
}

func TestAGrowingFileIsFollowedByWholeLines(t *testing.T) {
	n := startLoading(t, Config{})
	// It is long enough for later rounds to skip to its end.
	n.write("a.csv", "key,n,padding\n"+strings.Repeat("a,1,"+strings.Repeat("x", 1000)+"\n", 5000))
	id := n.startLoad(load.Order{Every: load.MinInterval})
	n.awaitAccepted(id, 5000)
	n.appendTo("a.csv", "a,2,\na,30")
	n.awaitAccepted(id, 5001)
	n.appendTo("a.csv", "00,x\r")
	n.awaitAccepted(id, 5002)
	n.appendTo("a.csv", "\nb,x,\nb,1,\n")
	followed := n.awaitLoad(id, "the last line", func(l load.Status) bool { return l.Status == store.LoadWatching && l.Accepted == 5003 })
	want(t, outcome(followed), "watching: 1 files, 5003 accepted, 1 rejected, 0 skipped, 0 changed")
	want(t, n.totals(0), `{"key":"a","total":8002} {"key":"b","total":1}`)
}

func TestALoadTellsCopiesFromOtherFiles(t *testing.T) {
	n := startLoading(t, Config{})
	for name, text := range map[string]string{
		"a/usage.ndjson":         numbered(1, 10),
		"backup/usage.ndjson.gz": numbered(1, 10),
		"before/usage.ndjson":    numbered(1, 5),
		"day=2/usage.ndjson":     numbered(1, 10),
		"other/usage.ndjson":     numbered(1, 1) + numbered(100, 100),
	} {
		check(t, os.MkdirAll(filepath.Dir(n.pathOf(name)), 0o755))
		n.write(name, text)
	}
	loaded := n.ended(n.startLoad(load.Order{}))
	want(t, outcome(loaded), "done: 3 files, 22 accepted, 0 rejected, 2 skipped, 0 changed")
	want(t, strings.ReplaceAll(strings.Join(loaded.Notes, "\n"), n.pathOf("")+"/", ""), `backup/usage.ndjson.gz: it was skipped, since the source has it as usage.ndjson
before/usage.ndjson: it was skipped, since the source has it as usage.ndjson
day=2/usage.ndjson: it has the same content as usage.ndjson, and was loaded too`)

	n.write("a/usage.ndjson", numbered(1, 12))
	want(t, outcome(n.ended(n.startLoad(load.Order{}))), "done: 1 files, 2 accepted, 0 rejected, 4 skipped, 0 changed")
}

func TestAFileThatIsEditedInAWatchedFolderIsNotTakenAgain(t *testing.T) {
	n := startLoading(t, Config{})
	n.write("a.ndjson", numbered(1, 10))
	id := n.startLoad(load.Order{Every: load.MinInterval})
	n.awaitAccepted(id, 10)
	n.write("a.ndjson", numbered(2, 10))
	n.awaitLoad(id, "the edit to be reported", func(l load.Status) bool { return len(l.Changed) == 1 })
	n.write("a.ndjson", numbered(11, 12))
	want(t, len(n.awaitAccepted(id, 12).Changed), 0)
}

func TestAFileThatGaveNoTupleCanBeLoadedAgain(t *testing.T) {
	n := startLoading(t, Config{})
	n.write("a.csv", "key,n\na,1\na,2\n")
	want(t, outcome(n.ended(n.startLoad(load.Order{Format: "ndjson"}))), "done: 1 files, 0 accepted, 3 rejected, 0 skipped, 0 changed")
	want(t, outcome(n.ended(n.startLoad(load.Order{}))), "done: 1 files, 2 accepted, 0 rejected, 0 skipped, 0 changed")
	want(t, n.totals(0), `{"key":"a","total":3}`)
}

func TestPiecesShrinkToFitOnceDecoded(t *testing.T) {
	n := startLoading(t, Config{MaxDecodedBytes: 4 << 20})
	n.write("a.csv", codec.ByteOrderMark+"key,n\r\na,1\r\n"+strings.Repeat("x\r\n", 20_000)+"a,2\r\n")
	want(t, outcome(n.ended(n.startLoad(load.Order{}))), "done: 1 files, 2 accepted, 20000 rejected, 0 skipped, 0 changed")
}
