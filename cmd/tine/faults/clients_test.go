package faults

import (
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// Clients rest between requests, for up to this long, so that a run leaves the machine room.
const (
	pushInterval = 50 * time.Millisecond
	readInterval = 100 * time.Millisecond
)

func (l *ledger) startClient(interval time.Duration, step func(dice)) {
	d, running := l.dice.split(), l.running
	l.clients.Go(func() {
		for ; running.Err() == nil; time.Sleep(d.upTo(interval)) {
			l.hush.RLock()
			step(d)
			l.hush.RUnlock()
		}
	})
}

// A parcel is a push that is in the history, ready to be sent.
type parcel struct {
	*Push
	body string
}

func (l *ledger) newPush(entries []Entry) parcel { return l.newHazardousPush(entries, hazard{}) }

func (l *ledger) newHazardousPush(entries []Entry, h hazard) parcel {
	push := &Push{ID: l.lastPush.Add(1), Entries: entries, Doomed: h.doomed}
	body := []byte("push,line,account,amount,hazard\n")
	for line, entry := range entries {
		body = fmt.Appendf(body, "%d,%d,%d,%d,", push.ID, line, entry.Account, entry.Amount)
		if line == 0 && h.document != "" {
			body = fmt.Appendf(body, `"%s"`, strings.ReplaceAll(h.document, `"`, `""`))
		}
		body = append(body, '\n')
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.Pushes = append(l.Pushes, push)
	return parcel{push, string(body)}
}

// pushAtRandom sends a new push. One with a key is tried a few times, and any may be left unanswered.
func (l *ledger) pushAtRandom(d dice) {
	size := 1 + d.IntN(20)
	if d.IntN(100) == 0 {
		size = 1 + d.IntN(2*batchSize)
	}
	// Those that wait keep the pushers from outrunning a job on a slow machine.
	push, query := l.newPush(d.entries(size)), pick(d, "", "", "", "?wait=true&timeout=3s")
	if query != "" && l.HasOutput {
		query += "&return=changes"
	}
	if d.IntN(3) == 0 {
		l.try(l.anyNode(), push, unkeyed, query)
		return
	}
	for tries := 1; l.try(l.anyNode(), push, keyed, query).Outcome < Acknowledged && tries < 8; tries++ {
		time.Sleep(d.upTo(pushInterval))
	}
}

// deliver retries a push until it is acknowledged.
func (l *ledger) deliver(push parcel, query string) {
	l.await("a push to be acknowledged", func() bool { return l.try(l.anyNode(), push, keyed, query).Outcome >= Acknowledged })
}

type keying bool

const keyed, unkeyed keying = true, false

// try sends a push once, and records the answer.
func (l *ledger) try(to *node, push parcel, withKey keying, query string) Try {
	r := request{method: http.MethodPost, path: l.path("/sources/entries" + query), body: push.body}
	r.header = http.Header{"Content-Type": {"text/csv"}}
	if withKey {
		r.header.Set("Idempotency-Key", strconv.FormatInt(push.ID, 10))
	}
	var receipt struct {
		BatchID int64 `json:"batch_id"`
		Outputs struct{ Changes []Balance }
	}
	answer, span := l.exchange(to, r, &receipt)
	try := Try{
		Span: span, Outcome: answer.outcome(), BatchID: receipt.BatchID,
		Replayed: answer.header.Get("Idempotent-Replayed") == "true", Returned: receipt.Outputs.Changes,
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	push.Tries = append(push.Tries, try)
	return try
}

// exchange sends a request about a topology that should exist, and notes when.
func (l *ledger) exchange(to *node, r request, result any) (answer, Span) {
	start := l.clock.Add(1)
	answer := l.send(to, r, result)
	if answer.status == http.StatusNotFound && start > l.created.Load() {
		l.t.Errorf("%s was not found", r.path)
	}
	return answer, Span{start, l.clock.Add(1)}
}

// readAtRandom reads a few accounts by key, or more by a scan. Some reads wait for the latest push.
func (l *ledger) readAtRandom(d dice) {
	read := Read{From: pick(d, 0, d.Int64N(accounts))}
	if d.IntN(3) == 0 {
		read.After = l.lastAcknowledged()
	}
	query := url.Values{}
	if d.IntN(8) == 0 {
		read.To = read.From + 500
		query.Set("where", fmt.Sprintf("account >= %d and account < %d", read.From, read.To))
	} else {
		for read.To = read.From; read.To < read.From+2*busyAccounts; read.To++ {
			query.Add("account", strconv.FormatInt(read.To, 10))
		}
	}
	l.read(read, query)
}

func (l *ledger) lastAcknowledged() int64 {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	var last int64
	for _, push := range l.Pushes[max(len(l.Pushes)-5, 0):] {
		for _, try := range push.Tries {
			last = max(last, try.BatchID)
		}
	}
	return last
}

func (l *ledger) readAll(after int64) {
	l.await("a read of all balances", func() bool { return l.read(Read{To: allAccounts, After: after}, url.Values{}) })
}

// read asks for some balances, and records the answer if there is one.
func (l *ledger) read(read Read, query url.Values) bool {
	query.Set("limit", "100000")
	if read.After > 0 {
		query.Set("after", strconv.FormatInt(read.After, 10))
		query.Set("timeout", "200ms")
	}
	var page struct {
		BatchID int64 `json:"batch_id"`
		Rows    []Balance
	}
	answer, span := l.exchange(l.anyNode(), request{path: l.path("/states/balances?" + query.Encode())}, &page)
	if !answer.ok() {
		return false
	}
	read.Span, read.BatchID, read.Rows = span, page.BatchID, page.Rows
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.Reads = append(l.Reads, read)
	return true
}

// followOutput reads the output's next page, and reports whether it found itself at the end.
func (l *ledger) followOutput() bool {
	path := l.path("/outputs/changes")
	if l.cursor != "" {
		path += "?cursor=" + url.QueryEscape(l.cursor)
	}
	var page struct {
		Items  []Item
		Cursor string
	}
	if answer, _ := l.exchange(l.anyNode(), request{path: path}, &page); !answer.ok() {
		return false
	}
	l.Output, l.cursor = append(l.Output, page.Items...), page.Cursor
	return len(page.Items) == 0
}
