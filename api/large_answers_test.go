package api_test

import (
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tine-stream/tine/api"
	"github.com/tine-stream/tine/api/wire"
	"github.com/tine-stream/tine/jobs"
)

// wide has a row and an output's tuple of 4 kB for each n from 1 to the one pushed.
const (
	wide = `
name: wide
sources:
  upto: {fields: {last: int}}
streams:
  all:
    from: upto
    steps:
      - explode: {n: "generate_series(1, last)"}
      - each: {half: n % 2, text: "repeat('x', 4000)"}
      - output: out
      - group_by: [half, n]
      - persistent_aggregate: {state: all, values: {down: "sum(-n)", text: max(text)}, history: 1h}
`
	wideRows  = 2000
	wideState = "/v1/topologies/wide/states/all?limit=100000"
	// With this --memory, readers have 4 MiB, which is half of those rows.
	littleMemory = 16 << 20
)

func newWideClient(t *testing.T) client {
	c := newClientWith(t, jobs.Config{Memory: littleMemory}, api.Config{}, wide)
	c.post("/v1/topologies/wide/sources/upto?wait=true&timeout=5m", fmt.Sprintf(`{"last": %d}`, wideRows)).is(200)
	return c
}

// numbersIn returns the n of each of wide's tuples, and checks that its text is whole.
func numbersIn(t *testing.T, tuples []json.RawMessage) (numbers []int) {
	for _, text := range tuples {
		var tuple struct {
			N    int
			Text string
		}
		if err := json.Unmarshal(text, &tuple); err != nil || len(tuple.Text) != 4000 {
			t.Errorf("got %.100s: %v", text, err)
		}
		numbers = append(numbers, tuple.N)
	}
	return numbers
}

// followCursor returns the rows of every page.
func (c client) followCursor(path string) (rows []json.RawMessage, pages int) {
	for cursor := ""; ; {
		page := decode[wire.StatePage](c.get(path + cursor).is(200))
		rows, pages = append(rows, page.Rows...), pages+1
		if page.Cursor == nil {
			return rows, pages
		}
		cursor = "&cursor=" + *page.Cursor
	}
}

func countTo(last int, keep func(n int) bool) (numbers []int) {
	for n := 1; n <= last; n++ {
		if keep(n) {
			numbers = append(numbers, n)
		}
	}
	return numbers
}

func TestAPageOfLargeRowsEndsEarlyWithACursor(t *testing.T) {
	c := newWideClient(t)
	rising := countTo(wideRows, func(int) bool { return true })
	falling := slices.Clone(rising)
	slices.Reverse(falling)
	byKey := append(countTo(wideRows, func(n int) bool { return n%2 == 0 }), countTo(wideRows, func(n int) bool { return n%2 == 1 })...)
	for parameters, want := range map[string][]int{
		"":               byKey,
		"&order_by=down": falling,
		"&as_of=1":       byKey,
		"&order_by=n&where=" + url.QueryEscape("n % 10 <> 0"): countTo(wideRows, func(n int) bool { return n%10 != 0 }),
		// These groups do not fit in memory together, so they are merged in several passes.
		"&rollup=n":               rising,
		"&rollup=n&order_by=down": falling,
	} {
		rows, pages := c.followCursor(wideState + parameters)
		if !slices.Equal(numbersIn(t, rows), want) || pages < 2 {
			t.Errorf("%q: got %d rows in %d pages, or another order", parameters, len(rows), pages)
		}
		// An export is never cut short, since it holds only a few rows at a time.
		var exported []json.RawMessage
		for line := range strings.Lines(c.get(wideState+parameters, asNDJSON).is(200).body) {
			exported = append(exported, json.RawMessage(line))
		}
		if lines := strings.Count(c.get(wideState+parameters, asCSV).is(200).body, "\n"); !slices.Equal(numbersIn(t, exported), want) || lines != 1+len(want) {
			t.Errorf("%q: got %d rows as NDJSON and %d lines as CSV, or another order", parameters, len(exported), lines)
		}
	}
}

func TestAPageOfAFeedEndsEarlyAndAReceiptIsWhole(t *testing.T) {
	c := newClientWith(t, jobs.Config{Memory: littleMemory}, api.Config{}, wide)
	receipt := decode[wire.Receipt](c.post("/v1/topologies/wide/sources/upto?return=out&timeout=5m", fmt.Sprintf(`{"last": %d}`, wideRows)).is(200))
	want := countTo(wideRows, func(int) bool { return true })
	if !slices.Equal(numbersIn(t, receipt.Outputs["out"]), want) || receipt.Incomplete != nil {
		t.Errorf("the receipt has %d tuples, and calls %v incomplete", len(receipt.Outputs["out"]), receipt.Incomplete)
	}

	var tuples []json.RawMessage
	for cursor := ""; len(tuples) < wideRows; {
		page := decode[wire.OutputPage](c.get("/v1/topologies/wide/outputs/out?limit=100000" + cursor).is(200))
		if len(page.Items) == 0 || len(page.Items) == wideRows {
			t.Fatalf("after %d tuples, a page has %d", len(tuples), len(page.Items))
		}
		for _, item := range page.Items {
			tuples = append(tuples, item.Tuple)
		}
		cursor = "&cursor=" + page.Cursor
	}
	if !slices.Equal(numbersIn(t, tuples), want) {
		t.Error("the pages have other tuples than the receipt")
	}

	// A stream gives back each page's memory, or it would wait for ever for a later one's.
	events := c.open("/v1/topologies/wide/outputs/out", "Accept: text/event-stream")
	for seen := 0; seen < wideRows; {
		if strings.HasPrefix(must(events.ReadString('\n'))(t), "data: {") {
			seen++
		}
	}
}

func TestManyReadersShareLittleMemory(t *testing.T) {
	c := newWideClient(t)
	var readers sync.WaitGroup
	for i := range 6 {
		readers.Go(func() {
			if rows, _ := c.followCursor(wideState + []string{"", "&where=true", "&rollup=n"}[i%3]); len(rows) != wideRows {
				t.Errorf("reader %d got %d rows", i, len(rows))
			}
		})
	}
	readers.Wait()
}

func TestARollUpOfDistinctCountsIsMergedInPasses(t *testing.T) {
	// With this --memory a pass may hold 256 KiB, which is less than the members of all the groups, and more than one's.
	c := newClientWith(t, jobs.Config{Memory: 1 << 20}, api.Config{}, `
name: visits
sources: {upto: {fields: {last: int}}}
streams:
  all:
    from: upto
    steps:
      - explode: {n: "generate_series(0, last)"}
      - each: {site: n % 40, day: n / 40 % 2, visitor: "repeat('u', 100) || (n / 80)::text"}
      - group_by: [site, day]
      - persistent_aggregate: {state: users, values: {users: count(distinct visitor), visits: count(*)}}
`)
	c.post("/v1/topologies/visits/sources/upto?wait=true&timeout=5m", `{"last": 7999}`).is(200)
	const users = "/v1/topologies/visits/states/users"
	rows, _ := c.followCursor(users + "?rollup=site&order_by=-site&limit=25")
	for i, row := range rows {
		if want := fmt.Sprintf(`{"site":%d,"users":100,"visits":200}`, 39-i); string(row) != want || len(rows) != 40 {
			t.Fatalf("row %d of %d is %s, want %s", i, len(rows), row, want)
		}
	}
}
