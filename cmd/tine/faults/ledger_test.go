package faults

import (
	"context"
	"math"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"text/template"

	"github.com/tine-stream/tine/api/wire"
)

// batchSize is enough for one batch to be written in bulk, by COPY and a joined UPDATE.
const batchSize = 1500

// A ledger is one job, its clients, and the history that they record.
type ledger struct {
	*cluster
	Name string
	History
	// mutex guards the history while there are clients.
	mutex sync.Mutex

	clock, lastPush atomic.Int64
	// created is the moment from which the topology is sure to exist.
	created atomic.Int64
	// cursor is how far the output has been read.
	cursor string

	clients     sync.WaitGroup
	running     context.Context
	stopClients func()
}

func newLedger(c *cluster, name string, hasOutput bool) *ledger {
	l := &ledger{cluster: c, Name: name, History: History{BatchSize: batchSize, HasOutput: hasOutput}}
	l.create()
	l.startPushers()
	l.startReaders()
	return l
}

func (l *ledger) path(rest string) string { return "/v1/topologies/" + l.Name + rest }

func (l *ledger) document() string {
	var document strings.Builder
	l.must(template.Must(template.ParseFiles("testdata/ledger.yaml")).Execute(&document, l))
	return document.String()
}

func (l *ledger) create() {
	l.mustSucceed(request{method: http.MethodPost, path: "/v1/topologies", body: l.document()}, nil)
	l.created.Store(l.clock.Add(1))
}

func (l *ledger) startPushers() {
	l.running, l.stopClients = context.WithCancel(l.t.Context())
	l.startClient(pushInterval, l.pushAtRandom)
	l.startClient(pushInterval, l.pushAtRandom)
}

func (l *ledger) startReaders() {
	l.startClient(readInterval, l.readAtRandom)
	if l.HasOutput {
		l.startClient(readInterval, func(dice) { l.followOutput() })
	}
}

// stop lets each client finish the request that it is in.
func (l *ledger) stop() {
	l.stopClients()
	l.clients.Wait()
}

// advance returns once the job has committed a new push, and with that all before it.
func (l *ledger) advance() { l.commitPush("") }

func (l *ledger) commitPush(options string) {
	push := l.newPush(l.dice.entries(3))
	l.await("job "+l.Name+" to commit a push", func() bool {
		if l.try(l.anyNode(), push, keyed, "?wait=true&timeout=2s"+options).Outcome == Committed {
			return true
		}
		var job wire.Job
		if l.send(l.anyNode(), request{path: l.path("/job")}, &job).ok() && job.Status == "failed" {
			l.t.Fatalf("job %s has failed: %s", l.Name, *job.Error)
		}
		return false
	})
}

// verify ends the history, and checks it.
func (l *ledger) verify() {
	l.stop()
	l.advance()
	if l.HasOutput {
		l.readSummaries()
		l.await("the end of the output", l.followOutput)
	}
	l.readAll(l.accepted())
	l.Accepted = l.accepted() // A spare tick may have come since.

	var journal struct{ Rows []Batch }
	l.mustSucceed(request{path: l.path("/states/journal?order_by=batch&limit=100000")}, &journal)
	l.Journal = journal.Rows
	var letters wire.DeadLetterPage
	l.mustSucceed(request{path: l.path("/dead-letters?limit=100000")}, &letters)
	for _, letter := range letters.Items {
		l.DeadLetters = append(l.DeadLetters, letter.BatchID)
	}

	if err := Check(&l.History); err != nil {
		l.t.Fatalf("job %s: %v", l.Name, err)
	}
	l.tally.addHistory(&l.History)
}

func (l *ledger) accepted() int64 {
	var job wire.Job
	l.mustSucceed(request{path: l.path("/job")}, &job)
	return job.AcceptedBatchID
}

// readSummaries first closes every window: those of event time by a watermark, and the clock's by waiting for a tick.
func (l *ledger) readSummaries() {
	l.commitPush("&watermark=2000-01-01")
	l.await("the last window to close", func() bool {
		var open wire.StatePage
		return l.send(l.anyNode(), request{path: l.path("/states/open_windows")}, &open).ok() && len(open.Rows) == 0
	})
	l.Summaries = map[string][]Summary{}
	for _, output := range []string{"clock", "event", "firsts", "streaks"} {
		var page struct{ Items []struct{ Tuple Summary } }
		l.mustSucceed(request{path: l.path("/outputs/" + output + "?limit=100000")}, &page)
		for _, item := range page.Items {
			l.Summaries[output] = append(l.Summaries[output], item.Tuple)
		}
	}
}

// recreate checks the job, and then replaces it under its pushers with a new one of the same name.
func (l *ledger) recreate() {
	l.verify()
	l.startPushers()
	old := l.newPush(l.dice.entries(3))
	l.deliver(old, "")

	l.created.Store(math.MaxInt64)
	deleted := l.clock.Add(1)
	l.await("the topology to be deleted", func() bool {
		answer := l.send(l.anyNode(), request{method: http.MethodDelete, path: l.path("")}, nil)
		return answer.ok() || answer.status == http.StatusNotFound
	})
	l.create()
	l.stop()
	l.restartHistory(deleted)

	// The new job must not know the old one's key.
	l.Pushes = append(l.Pushes, old.Push)
	l.deliver(old, "")
	l.startPushers()
	l.startReaders()
}

// restartHistory keeps what may have reached the new job. An answer that overlaps the change can be from either.
func (l *ledger) restartHistory(deleted int64) {
	pushes := slices.DeleteFunc(l.Pushes, func(push *Push) bool {
		push.Tries = slices.DeleteFunc(push.Tries, func(try Try) bool { return try.End < deleted })
		for i, try := range push.Tries {
			if try.Start < l.created.Load() && try.Outcome != Refused {
				push.Tries[i] = Try{Span: try.Span, Outcome: Unanswered}
			}
		}
		return len(push.Tries) == 0
	})
	l.History, l.cursor = History{BatchSize: batchSize, HasOutput: l.HasOutput, Pushes: pushes}, ""
}
