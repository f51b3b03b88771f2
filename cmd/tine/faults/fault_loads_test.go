package faults

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"

	"github.com/tine-stream/tine/api/wire"
)

// loadFaults each strike while a job loads some files, beside its pushes.
var loadFaults = []fault{
	loadDuring(killAtRandom), loadDuring(loseAnswerTo("a commit", aCommit)), killLoading("load.appended"),
}

func loadDuring(f fault) fault {
	return fault{"load, and " + f.name, func(c *cluster) {
		finish := pick(c.dice, c.ledgers...).startLoad()
		f.inject(c)
		finish()
	}}
}

// killLoading has the node that runs a load die at a point.
func killLoading(point string) fault {
	return fault{"kill a load at " + point, func(c *cluster) {
		n := pick(c.dice, c.nodes...)
		c.runAlone(n, fmt.Sprintf("TINE_FAULT=%s:kill:%d", point, 1+c.dice.IntN(filesPerLoad)))
		l := pick(c.dice, c.ledgers...)
		files := l.writeFiles()
		// One order is enough. Hundreds of loads, racing for the same files, would starve each other on a slow machine.
		c.await("the load to be ordered", func() bool { return c.send(n, files.order(l), nil).ok() || n.server.Load().Exited() })
		c.await("the server to die", n.server.Load().Exited)
		c.startStoppedNodes()
		l.finishLoad(files)
	}}
}

const filesPerLoad = 3

// loadedFiles are the files of one folder, each of which is a push in the history.
type loadedFiles struct {
	folder string
	pushes []parcel
	// written is a moment before any of them could be loaded.
	written int64
}

func (f loadedFiles) order(l *ledger) request {
	return request{
		method: http.MethodPost, path: l.path("/sources/entries/loads"), body: fmt.Sprintf(`{"path": %q}`, f.folder),
		header: http.Header{"Content-Type": {"application/json"}},
	}
}

func (l *ledger) writeFiles() loadedFiles {
	folder, err := os.MkdirTemp(l.files, l.Name)
	l.must(err)
	files := loadedFiles{folder: folder, written: l.clock.Add(1)}
	for i := range filesPerLoad {
		push := l.newPush(l.dice.entries(1 + l.dice.IntN(2*batchSize)))
		l.must(os.WriteFile(filepath.Join(folder, fmt.Sprint(i, ".csv")), []byte(push.body), 0o600))
		files.pushes = append(files.pushes, push)
	}
	return files
}

func (l *ledger) startLoad() (finish func()) {
	files := l.writeFiles()
	l.mustSucceed(files.order(l), nil)
	return func() { l.finishLoad(files) }
}

// finishLoad orders the files again, as a client that has lost its answer would, and waits for that load. However many
// loads race for them, each file must count once.
func (l *ledger) finishLoad(files loadedFiles) {
	var load wire.Load
	l.mustSucceed(files.order(l), &load)
	l.await("the load to end", func() bool {
		l.send(l.anyNode(), request{path: l.path(fmt.Sprint("/loads/", load.ID))}, &load)
		if load.Error != nil {
			l.t.Fatalf("a load of %s has failed: %s", l.Name, *load.Error)
		}
		return load.Status == "done"
	})
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for _, push := range files.pushes {
		push.Loaded, push.Tries = true, []Try{{Span: Span{files.written, l.clock.Add(1)}, Outcome: Acknowledged}}
	}
}
