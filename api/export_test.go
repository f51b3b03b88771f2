package api_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/tine-stream/tine/api"
	"github.com/tine-stream/tine/api/wire"
	"github.com/tine-stream/tine/jobs"
)

const (
	asCSV    = "Accept: text/csv"
	asNDJSON = "Accept: application/x-ndjson"

	// numbers has a row for each n from 1 to the one pushed.
	numbers = `
name: numbers
sources:
  upto: {fields: {last: int, text: text}}
streams:
  all:
    from: upto
    steps:
      - explode: {n: "generate_series(1, last)"}
      - partition_persist: {state: all, key: [n], values: [text]}
queries:
  series:
    fields: {last: int}
    steps: [{explode: {n: "generate_series(1, last)"}}, {explode: {m: "generate_series(1, last)"}}, {aggregate: {sum: sum(m)}}]
`
	upTo       = "/v1/topologies/numbers/sources/upto?wait=true"
	allNumbers = "/v1/topologies/numbers/states/all"
)

func (a answer) isText(want string) answer {
	a.t.Helper()
	if a.is(200).body != want {
		a.t.Errorf("%v\nwant\n%s", a, want)
	}
	return a
}

// open starts a GET, and leaves its body unread.
func (c client) open(path string, headers ...string) *bufio.Reader {
	c.Helper()
	response, err := c.server.Client().Do(c.request(http.MethodGet, path, nil, headers...))
	if err != nil || response.StatusCode != http.StatusOK {
		c.Fatalf("GET %s: %v, %v", path, response, err)
	}
	c.Cleanup(func() { response.Body.Close() })
	return bufio.NewReader(response.Body)
}

func TestAStateIsExported(t *testing.T) {
	c := newShops(t)
	c.get(sales+"?order_by=-top", asCSV).isText("shop,limit,top,n\nb,1,7.50,2\n,1,6,1\na,1,5,1\na,2,,1\n").
		hasHeader(wire.BatchIDHeader, "1").hasHeader("Content-Type", "text/csv; charset=utf-8")
	c.get(sales+"?shop=a&where=top>1", asNDJSON).isText(`{"shop":"a","limit":1,"top":5,"n":1}`+"\n").hasHeader(wire.BatchIDHeader, "1")
	c.get(sales+"?order_by=-top&limit=1", asCSV).isText("shop,limit,top,n\nb,1,7.50,2\n")
	c.get(sales+"?shop=none", asCSV).isText("shop,limit,top,n\n")
	c.get(sales+"?shop=none", asNDJSON).isText("").hasHeader("Content-Type", "application/x-ndjson")

	c.get(sales+"?limt=1", asCSV).isProblem(400, `"limit"`)
	c.get(sales+"?where=1/(n-1)>0", asCSV).isProblem(422, "division by zero")
	c.get(sales+"?after=2&timeout=1ms", asCSV).isProblem(504)
}

func TestAcceptChoosesTheFormOfAState(t *testing.T) {
	c := newShops(t)
	for accept, want := range map[string]string{
		"text/html,*/*;q=0.8":              "application/json",
		"application/json, text/csv":       "application/json",
		"text/csv;q=0, */*":                "application/json",
		"*/*, TEXT/CSV; charset=utf-8":     "text/csv; charset=utf-8",
		"application/json;q=0.5, text/*":   "text/csv; charset=utf-8",
		"application/x-ndjson, */*; q=0.1": "application/x-ndjson",
		"application/xml":                  wire.ProblemType,
	} {
		c.get(sales, "Accept: "+accept).hasHeader("Content-Type", want)
	}
}

func TestCSVKeepsTextAsText(t *testing.T) {
	c := newClient(t, `
name: cells
sources:
  s: {fields: {n: int, "=a,b": text or null, at: timestamp or null, doc: json or null}}
streams:
  x: {from: s, steps: [{partition_persist: {state: all, key: [n], values: ["=a,b", at, doc]}}]}
`)
	c.post("/v1/topologies/cells/sources/s?wait=true", `[
		{"n": -1, "=a,b": "=1+1", "at": "2025-06-01 09:15+05:30", "doc": {"id": 9007199254740993}},
		{"n": 2, "=a,b": "+1"}, {"n": 3, "=a,b": "-1"}, {"n": 4, "=a,b": "@a"}, {"n": 5, "=a,b": "\t=1"}, {"n": 6, "=a,b": " =\"x\""},
		{"n": 7, "=a,b": "a;=1"}, {"n": 8, "=a,b": "a\n=1"}, {"n": 9, "=a,b": "a=1"}, {"n": 10, "=a,b": ""}, {"n": 11}]`).is(200)
	c.get("/v1/topologies/cells/states/all?order_by=n", asCSV).isText(`n,"'=a,b",at,doc
-1,"'=1+1",2025-06-01T03:45:00Z,"{""id"": 9007199254740993}"
2,"'+1",,
3,"'-1",,
4,"'@a",,
5,"'	=1",,
6,"' =""x""",,
7,"a;=1",,
8,"a
=1",,
9,a=1,,
10,"",,
11,,,
`)
}

func TestASlowExportKeepsItsSnapshotAndHoldsUpNoOtherRead(t *testing.T) {
	const rows, exports = 10_000, 2
	c := newClientWith(t, jobs.Config{}, api.Config{MaxExports: exports}, numbers, wordcount)
	// The rows take more than the sockets can buffer.
	old := strings.Repeat("x", 2000)
	c.post(upTo, fmt.Sprintf(`{"last": %d, "text": %q}`, rows, old)).is(200)
	var export *bufio.Reader
	for range exports {
		export = c.open(allNumbers, asCSV)
	}
	c.get(allNumbers, asCSV).hasHeader("Retry-After", "1").isProblem(429, "--max-exports")
	c.get("/v1/topologies/numbers/sources/upto/tuples", asCSV).isProblem(429, "--max-exports")
	c.get("/v1/topologies/wc/queries/total?args=a", asCSV).isProblem(429, "--max-exports")
	c.post("/v1/topologies/wc/queries/total", `{"args": "a"}`, asCSV).isProblem(429, "--max-exports")

	c.post(upTo, fmt.Sprintf(`{"last": %d, "text": "new"}`, 2*rows)).is(200)
	c.get(allNumbers+"?where=n=7").has("rows", `[{"n": 7, "text": "new"}]`)

	body := string(must(io.ReadAll(export))(t))
	if lines, unchanged := strings.Count(body, "\n"), strings.Count(body, old); lines != 1+rows || unchanged != rows {
		t.Errorf("got %d lines, %d of them from the snapshot", lines, unchanged)
	}
}

func TestAnExportThatFailsMidwayIsCutOff(t *testing.T) {
	c := newClient(t, numbers)
	c.post(upTo, `{"last": 10000, "text": ""}`).is(200)
	body, err := io.ReadAll(c.open(allNumbers+"?order_by=n&where="+url.QueryEscape("1 / (n - 9000) < 5"), asNDJSON))
	if len(body) == 0 || !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %d bytes and %v, want some rows and an unexpected end", len(body), err)
	}
}
