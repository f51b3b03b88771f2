//go:build extended

package browser

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
)

const notes = `
name: notes
sources:
  notes: {fields: {n: int, note: text}}
  lines: {fields: {line: text}}
streams:
  total: {from: notes, steps: [{persistent_aggregate: {state: total, values: {count: count(*), sum: sum(n)}}}]}
  of_lines: {from: lines, steps: [{map: {n: 0, note: line}}]}
  small: {merge: [notes, of_lines], steps: [{filter: length(note) < 100}, {output: small}]}
`

// losingAnswer passes requests on to a server, and loses its answer to the nth push.
func losingAnswer(t *testing.T, server string, nth int32) string {
	target, err := url.Parse(server)
	if err != nil {
		t.Fatal(err)
	}
	var pushes atomic.Int32
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ModifyResponse = func(response *http.Response) error {
		if response.Request.Method == http.MethodPost && pushes.Add(1) == nth {
			return errors.New("lost on purpose")
		}
		return nil
	}
	front := httptest.NewServer(proxy)
	t.Cleanup(front.Close)
	return front.URL
}

func TestALargeFileCountsOnceThroughALostAnswerARefusalAndAReload(t *testing.T) {
	const rows = 70_000
	var csv strings.Builder
	csv.WriteString("n,note\n")
	for n := range rows {
		fmt.Fprintf(&csv, "%d,%s\n", n, strings.Repeat("x", 1000))
	}
	file := writeFile(t, "large.csv", csv.String()+"oops,x\n")

	s := serve(t)
	s.Do(t, http.StatusCreated, http.MethodPost, "/v1/topologies", notes)
	p := open(t, losingAnswer(t, s.URL, 2)+"/#/jobs/notes/push")
	p.choose(file)
	p.press("Push")
	p.sees("[role=alert]", fmt.Sprint("line ", rows+2))

	p.do(chromedp.Reload())
	p.choose(file)
	p.sees(".notice", "stored already")
	p.do(chromedp.Click(chromedp.CSS("[type=checkbox]")))
	p.press("Push")
	p.sees(".notice", "Pushed 70,000 tuples, and skipped 1 invalid")
	s.WantRows(t, "/v1/topologies/notes/states/total?after=3", fmt.Sprintf(`[{"count":%d,"sum":%d}]`, rows, rows*(rows-1)/2))
}

// pushInPieces returns the number of pieces.
const pushInPieces = `async (text, format, source, limit) => {
	const [{piecesOf}, {formats}] = await Promise.all([import("/console/files/split.js"), import("/console/files/format.js")]);
	let pieces = 0;
	for await (const {body} of piecesOf(new Blob([text]), format, [{name: "n", required: true}, {name: "note", required: true}], limit)) {
		const options = {method: "POST", body, headers: {"Content-Type": formats[format].type}};
		const answer = await fetch("/v1/topologies/notes/sources/" + source + "?wait=true&on_error=skip", options);
		if (!answer.ok) throw new Error(await body.text() + await answer.text());
		pieces++;
	}
	return pieces;
}`

func TestPiecesHoldTheSameTuplesAsTheirFile(t *testing.T) {
	const object = `{"n": 1, "note": "é\\\"}{],", "more": [{}, {"a": []}]}`
	files := []struct{ format, source, text string }{
		{"json", "notes", "\ufeff [" + strings.Repeat(object+",\r\n", 5) + object + "]\n"},
		{"json", "notes", strings.Repeat(object+"\n", 3) + "{\"n\": 2, \"no\n" + strings.Repeat(object+"\r\n", 3)},
		{"json", "notes", strings.Repeat(object, 6)},
		{"json", "notes", strings.Repeat("{\n\"n\": 1,\n\"note\": \"\",\n\"more\": [\n{\n},\n{\n}\n]\n}\n", 6)},
		{"csv", "notes", "\ufeffNotes\r\n\"N\";Note\r\n" + strings.Repeat("1;\"a\r\n\"\"b\"\"\n;\"\r\n2;5\" nail,\"\r\n", 8)},
		{"csv", "notes", "note,n\r" + strings.Repeat("é,1\r\"\r\",2\r", 30)},
		{"text", "lines", strings.Repeat("één \"twee\r\n\r\ndrie\r", 12) + "vier"},
	}
	s := serve(t)
	p := open(t, s.URL)
	positions := regexp.MustCompile(`"batch_id":\d+|"cursor":.*`)
	for _, file := range files {
		tuplesIn := func(limit int) (pieces, tuples string) {
			s.Do(t, http.StatusCreated, http.MethodPost, "/v1/topologies", notes)
			defer s.Do(t, http.StatusNoContent, http.MethodDelete, "/v1/topologies/notes", "")
			pieces = p.call(pushInPieces, file.text, file.format, file.source, limit)
			return pieces, positions.ReplaceAllString(s.Do(t, http.StatusOK, http.MethodGet, "/v1/topologies/notes/outputs/small", ""), "")
		}
		_, whole := tuplesIn(len(file.text))
		for _, limit := range []int{80, 81, 82, 97, 130} {
			if pieces, got := tuplesIn(limit); pieces == "1" || got != whole || strings.Count(got, "note") < 6 {
				t.Errorf("%q in %s pieces of %d bytes:\n got %s\nwant %s", file.text, pieces, limit, got, whole)
			}
		}
	}
}

func TestTheCurlLinePushesTheSame(t *testing.T) {
	const text = `@it's $(echo a) "b" \n`
	s := serve(t)
	s.Do(t, http.StatusCreated, http.MethodPost, "/v1/topologies", notes)
	p := open(t, s.URL+"/#/jobs/notes/push/lines")
	file := writeFile(t, text, "from the file")
	run := func() {
		p.sees("pre", "text/plain")
		shell := exec.CommandContext(t.Context(), "sh", "-c", p.call(`() => document.querySelector("pre").textContent`))
		shell.Dir = filepath.Dir(file)
		if output, err := shell.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
	}
	p.fill("textarea", text)
	run()
	p.choose(file)
	p.sees("pre", "--data-binary")
	run()
	p.follow("Outputs")
	p.sees("tbody", "0 from the file 2 0 "+text+" 1")
}
