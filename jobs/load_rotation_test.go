package jobs

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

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
day=2/usage.ndjson: it has the same content as usage.ndjson, and was loaded too
other/usage.ndjson: it has the first tuple of a/usage.ndjson and then differs, so it was loaded as another file`)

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

// follow loads a path to its end, and returns the outcome.
func (n server) follow(path string) string {
	n.t.Helper()
	return outcome(n.ended(n.startLoad(load.Order{Path: path, Format: "ndjson"})))
}

func (n server) writeIn(folder, name, text string) {
	n.t.Helper()
	check(n.t, os.MkdirAll(n.pathOf(folder), 0o755))
	n.write(filepath.Join(folder, name), text)
}

func TestLogsThatStartAlikeAreRotatedAgainAndAgain(t *testing.T) {
	banner := numbered(9999, 9999)
	for name, test := range map[string]struct {
		path, to     string
		isAllTheSame bool
	}{
		"with identical lines":       {to: "app.log.%d", isAllTheSame: true},
		"to a name that sorts later": {to: "app_%d.log"},
		"beside the path":            {path: "app.log", to: "app-2026-01-0%d.log"},
		"to a time in seconds":       {path: "app.log", to: "app.log-176722560%d"},
	} {
		t.Run(name, func(t *testing.T) {
			lines := numbered
			if test.isAllTheSame {
				lines = func(first, last int) string { return strings.Repeat(banner, last-first+1) }
			}
			n := startLoading(t, Config{})
			n.write("app.log", banner+lines(1, 100))
			n.follow(test.path)
			for i := 1; i <= 3; i++ {
				n.appendTo("app.log", lines(1000*i, 1000*i+2))
				check(t, os.Rename(n.pathOf("app.log"), n.pathOf(fmt.Sprintf(test.to, i))))
				n.write("app.log", banner+lines(100*i+1, 100*i+20-5*i))
				if got := n.follow(test.path); !strings.Contains(got, fmt.Sprint(" ", 24-5*i, " accepted")) || !strings.HasSuffix(got, " 0 changed") {
					t.Fatalf("after rotation %d: %s", i, got)
				}
			}
		})
	}
}

func TestAFileBesideALogIsNotLoadedForItsName(t *testing.T) {
	n := startLoading(t, Config{})
	n.write("a.csv", "key,n\na,1\n")
	n.write("a-1.csv", "key,n\na,1\n")
	n.write("a-2.csv", "no,header\n")
	want(t, outcome(n.ended(n.startLoad(load.Order{Path: "a.csv"}))), "done: 1 files, 1 accepted, 0 rejected, 0 skipped, 0 changed")
}

func TestACopyThatAwaitsItsTruncationIsNotTaken(t *testing.T) {
	n := startLoading(t, Config{})
	n.write("app.log", numbered(1, 10))
	id := n.startLoad(load.Order{Format: "ndjson", Every: load.MinInterval})
	n.awaitAccepted(id, 10)
	n.appendTo(".copy", numbered(1, 10))
	// The copy stays new for as long as the test takes, as if it were still being made.
	touch := func(name string) {
		check(t, os.Chtimes(n.pathOf(name), time.Time{}, time.Now().Add(load.RestTime*9/10)))
	}
	touch(".copy")
	check(t, os.Rename(n.pathOf(".copy"), n.pathOf("app.1.log")))
	copying, finishCopy := context.WithCancel(t.Context())
	var copier sync.WaitGroup
	copier.Go(func() {
		for ; copying.Err() == nil; time.Sleep(10 * time.Millisecond) {
			touch("app.1.log")
		}
	})
	n.write("later.log", numbered(11, 11))
	n.awaitLoad(id, "a round to see the copy", func(l load.Status) bool { return l.Accepted > 10 })
	n.write("app.log", numbered(12, 13))
	finishCopy()
	copier.Wait()
	n.awaitAccepted(id, 13)
}

func TestManyLogsOfOneNameAndFirstLineAreFollowed(t *testing.T) {
	n := startLoading(t, Config{})
	for _, count := range []int{10, 11} {
		for host := range 40 {
			n.writeIn(fmt.Sprint(host), "app.log", numbered(9999, 9999)+numbered(100*host+1, 100*host+count))
		}
		want(t, n.follow(""), fmt.Sprintf("done: 40 files, %d accepted, 0 rejected, 0 skipped, 0 changed", map[int]int{10: 440, 11: 40}[count]))
	}
}

func TestAnEditedCopyIsReported(t *testing.T) {
	n := startLoading(t, Config{})
	n.writeIn("a", "usage.ndjson", numbered(1, 100))
	n.writeIn("b", "usage.ndjson", numbered(1, 1)+numbered(3, 100))
	n.writeIn("c", "usage.ndjson", numbered(1, 99)+numbered(200, 201))
	want(t, n.follow(""), "done: 1 files, 100 accepted, 0 rejected, 2 skipped, 2 changed")
}

func TestAShortPartThatStartsLikeAnotherIsTaken(t *testing.T) {
	n := startLoading(t, Config{})
	n.write("usage.001", numbered(1, 100))
	n.write("usage.002", numbered(1, 1)+numbered(7, 7))
	want(t, n.follow(""), "done: 2 files, 102 accepted, 0 rejected, 0 skipped, 0 changed")
}

func TestALoadGoesOnAfterARowThatWasHalfWritten(t *testing.T) {
	n := startLoading(t, Config{})
	n.write("a.csv", "key,n\na,1\na,2")
	n.ended(n.startLoad(load.Order{}))
	for _, text := range []string{"0\nb,3\n", "b,4\n"} {
		n.appendTo("a.csv", text)
		loaded := n.ended(n.startLoad(load.Order{}))
		want(t, outcome(loaded), "done: 1 files, 1 accepted, 0 rejected, 0 skipped, 0 changed")
		want(t, strings.Contains(strings.Join(loaded.Notes, ""), "line 3 was loaded before it was whole"), text[0] == '0')
	}
}

func TestTwoLoadsThatWatchAnInvalidFileReadItOnceEach(t *testing.T) {
	n := startLoading(t, Config{})
	n.write("a.ndjson", "x\n")
	var ids []load.ID
	for range 2 {
		ids = append(ids, n.startLoad(load.Order{Every: load.MinInterval}))
		n.awaitLoad(ids[len(ids)-1], "the dead letter", func(l load.Status) bool { return l.Rejected > 0 })
	}
	first := n.awaitLoad(ids[0], "the file to be skipped", func(l load.Status) bool { return l.Skipped > 0 || l.Rejected > 1 })
	want(t, first.Rejected, 1)
}
