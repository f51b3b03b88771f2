package faults

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// tableFaults each strike while a client corrects and deletes the rows of a keyed source.
var tableFaults = []fault{correctDuring(killAt("commit.piece")), correctDuring(killAt("commit.written")), correctDuring(killAtRandom)}

const (
	tablePath     = "/v1/topologies/table"
	tableDocument = `
name: table
sources:
  rows: {key: [id], version: version, delete_if: amount = 0, fields: {id: int, version: int, amount: int}}
streams:
  changed: {from: rows, steps: [output: changes]}`
	tableKeys = 600
)

func correctDuring(f fault) fault {
	return fault{"correct rows, and " + f.name, func(c *cluster) {
		c.mustSucceed(request{method: http.MethodPut, path: tablePath, body: tableDocument}, nil)
		t := &table{cluster: c, choices: c.dice.split(), latest: map[int]tableRow{}}
		t.writeDuring(f)
		t.verify()
		c.await("the topology to be deleted", func() bool {
			answer := c.send(c.anyNode(), request{method: http.MethodDelete, path: tablePath}, nil)
			return answer.ok() || answer.status == http.StatusNotFound
		})
	}}
}

// A tableRow with no amount is a deletion.
type tableRow struct{ ID, Version, Amount int }

// A table is a job with a keyed source, its one client, and a model of it. The client sends a request until it is
// acknowledged, and only then the next, so the order in which they apply is known.
type table struct {
	*cluster
	choices dice
	// latest has each key's row or deletion, and changes the tuples that have made or changed a row.
	latest  map[int]tableRow
	changes []tableRow
	// requests counts those that the model has applied. The last of them is pending.
	requests int
	pending  request
}

func (t *table) writeDuring(f fault) {
	running, stop := context.WithCancel(t.t.Context())
	var client sync.WaitGroup
	defer client.Wait()
	defer stop()
	t.prepareRequest()
	client.Go(func() {
		for ; running.Err() == nil; time.Sleep(t.choices.upTo(pushInterval)) {
			if t.send(t.anyNode(), t.pending, nil).ok() {
				t.prepareRequest()
			}
		}
	})
	f.inject(t.cluster)
	t.awaitNodes()
	t.advance()
}

func (t *table) prepareRequest() {
	t.requests++
	// A request that waits keeps the client from outrunning the job on a slow machine.
	t.pending = request{
		method: http.MethodPost, path: tablePath + "/sources/rows?timeout=3s&wait=" + pick(t.choices, "true", "false"),
		header: http.Header{"Idempotency-Key": {strconv.Itoa(t.requests)}},
	}
	if t.choices.IntN(10) == 0 {
		below := t.choices.IntN(tableKeys / 4)
		maps.DeleteFunc(t.latest, func(id int, row tableRow) bool { return id < below && row.Amount != 0 })
		t.pending.method, t.pending.path = http.MethodDelete, fmt.Sprintf("%s&where=id%%3C%d", t.pending.path, below)
		return
	}
	var body strings.Builder
	for range 1 + t.choices.IntN(tableKeys/2) {
		row := tableRow{ID: t.choices.IntN(tableKeys), Version: t.requests + t.choices.IntN(20), Amount: t.choices.IntN(4)}
		fmt.Fprintf(&body, `{"id":%d,"version":%d,"amount":%d}`+"\n", row.ID, row.Version, row.Amount)
		t.apply(row)
	}
	t.pending.body = body.String()
}

func (t *table) apply(row tableRow) {
	if old := t.latest[row.ID]; row.Version < old.Version || row == old {
		return
	}
	t.latest[row.ID] = row
	if row.Amount != 0 {
		t.changes = append(t.changes, row)
	}
}

func (t *table) verify() {
	var receipt struct {
		BatchID int64 `json:"batch_id"`
	}
	t.mustSucceed(t.pending, &receipt)
	var state struct{ Rows []tableRow }
	t.mustSucceed(request{path: fmt.Sprint(tablePath, "/states/rows?order_by=id&limit=100000&after=", receipt.BatchID)}, &state)
	rows := slices.SortedFunc(maps.Values(t.latest), func(a, b tableRow) int { return a.ID - b.ID })
	rows = slices.DeleteFunc(rows, func(row tableRow) bool { return row.Amount == 0 })
	if difference := firstDifference(state.Rows, rows); difference != "" {
		t.t.Fatalf("after %d requests, the keyed source %s", t.requests, difference)
	}
	if difference := firstDifference(t.readChanges(), t.changes); difference != "" {
		t.t.Fatalf("after %d requests, what the keyed source passed on %s", t.requests, difference)
	}
}

func (t *table) readChanges() (changes []tableRow) {
	for query := ""; ; {
		var page struct {
			Items  []struct{ Tuple tableRow }
			Cursor string
		}
		t.mustSucceed(request{path: tablePath + "/outputs/changes?limit=100000" + query}, &page)
		if len(page.Items) == 0 {
			return changes
		}
		for _, item := range page.Items {
			changes = append(changes, item.Tuple)
		}
		query = "&cursor=" + url.QueryEscape(page.Cursor)
	}
}
