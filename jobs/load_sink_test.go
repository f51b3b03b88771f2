package jobs

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestAWatchingLoadTakesAStreamsFilesOnceTheyAreCommitted(t *testing.T) {
	n := startLoading(t, Config{})
	for _, folder := range []string{"_spark_metadata", "key=a", "key=b%2Fc"} {
		check(t, os.Mkdir(filepath.Join(n.config.LoadFrom[0], folder), 0o755))
	}
	n.write("key=a/first.json", `{"n":1}`)
	n.write("key=a/failed-attempt.json", `{"n":1}`)
	n.write("key=b%2Fc/second.json", `{"n":2}`+"\n"+`{"n`)
	n.write("_spark_metadata/0", "v1\n"+`{"path":"file:///out/key=a/first.json","action":"add"}`)
	id := n.startLoad(LoadOrder{Every: 100 * time.Millisecond})
	n.awaitLoad(id, "the first file", func(l Load) bool { return l.Status == "watching" })
	want(t, n.totals(0), `{"key":"a","total":1}`)

	n.write("key=b%2Fc/second.json", `{"n":2}`+"\n"+`{"n":3}`)
	n.write("_spark_metadata/1", "v1\n"+`{"path":"file:///out/key=b%252Fc/second.json","action":"add"}`)
	found := n.awaitLoad(id, "the second file", func(l Load) bool { return l.Files == 2 && l.Status == "watching" })
	want(t, outcome(found), "watching: 2 files, 3 accepted, 0 rejected, 0 skipped, 0 changed")
	want(t, n.totals(0), `{"key":"a","total":1} {"key":"b/c","total":5}`)
}
