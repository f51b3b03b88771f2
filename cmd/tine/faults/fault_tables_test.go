package faults

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
)

// tableFaults each strike while a client corrects and deletes the rows of a keyed source.
var tableFaults = []fault{correctDuring(killAt("commit.piece")), correctDuring(killAt("commit.written")), correctDuring(killAtRandom)}

const (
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
		t := &table{latest: map[int]tableRow{}}
		t.writer = c.newWriter("table", tableDocument, t.nextRequest)
		t.verify(t.writeDuring(func() { f.inject(c) }))
		t.deleteJob()
	}}
}

// A tableRow with no amount is a deletion.
type tableRow struct{ ID, Version, Amount int }

// A table is a job with a keyed source, and a model of it.
type table struct {
	*writer
	// latest has each key's row or deletion, and changes the tuples that have made or changed a row.
	latest  map[int]tableRow
	changes []tableRow
}

func (t *table) nextRequest() request {
	if t.choices.IntN(10) == 0 {
		deletion, below := t.sourceRequest(http.MethodDelete, "rows"), t.choices.IntN(tableKeys/4)
		maps.DeleteFunc(t.latest, func(id int, row tableRow) bool { return id < below && row.Amount != 0 })
		deletion.path += fmt.Sprint("&where=id%3C", below)
		return deletion
	}
	var body strings.Builder
	for range 1 + t.choices.IntN(tableKeys/2) {
		row := tableRow{ID: t.choices.IntN(tableKeys), Version: int(t.requests.Load()) + t.choices.IntN(20), Amount: t.choices.IntN(4)}
		fmt.Fprintf(&body, `{"id":%d,"version":%d,"amount":%d}`+"\n", row.ID, row.Version, row.Amount)
		t.apply(row)
	}
	push := t.sourceRequest(http.MethodPost, "rows")
	push.body = body.String()
	return push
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

func (t *table) verify(batchID int64) {
	rows := slices.SortedFunc(maps.Values(t.latest), func(a, b tableRow) int { return a.ID - b.ID })
	rows = slices.DeleteFunc(rows, func(row tableRow) bool { return row.Amount == 0 })
	if difference := firstDifference(readState[tableRow](t.writer, "rows", "id", batchID), rows); difference != "" {
		t.t.Fatalf("after %d requests, the keyed source %s", t.requests.Load(), difference)
	}
	if difference := firstDifference(readOutput[tableRow](t.writer, "changes"), t.changes); difference != "" {
		t.t.Fatalf("after %d requests, what the keyed source passed on %s", t.requests.Load(), difference)
	}
}
