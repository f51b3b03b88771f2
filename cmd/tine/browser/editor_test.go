//go:build extended

package browser

import (
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

const editor = ".sheet textarea"

const flights = `[
	{"date": "2001/01/01 00:47", "delay": 66, "origin": "DFW"},
	{"date": "2001/01/09 01:10", "delay": -5, "origin": "ORD"},
	{"date": "2001/01/09 01:24", "delay": 4, "origin": "DFW"}]`

func TestFromAFileToAChart(t *testing.T) {
	p := open(t, serve(t).URL)
	p.choose(writeFile(t, "Flights.json", flights))
	p.sees(".lines", "date: timestamp delay: int origin: text views: by_origin: sql: | select origin,")
	drafted := "# Mine.\n" + p.value(editor)

	p.fill(editor, "name: flights-20k\nretain: 7d")
	p.until(`() => [...document.querySelectorAll(".lines .digits")].map((e) => e.innerText).join() === "7d"`)

	p.fill(editor, drafted)
	p.sees(".stage", "view select origin")
	p.press("Dry run")
	p.sees(".result", "DFW 2 70 ORD 1 -5")
	p.sees(".result", "2001-01-09T00:00:00Z 2 -1")
	p.press("Create job")
	p.sees(".drop", "Flights.json")
	p.press("Push")
	p.follow("See the states")
	p.sees(".bars", "DFW 2 ORD 1")

	p.follow("Topology")
	if got := p.value(editor); got != drafted {
		t.Errorf("the editor has\n%s\nwant\n%s", got, drafted)
	}
}

func TestStepsAreUpdatedAndRebuilt(t *testing.T) {
	const first = `name: flights
sources:
  events: {fields: {delay: int, origin: text}}
streams:
  by_origin:
    from: events
    steps:
      - group_by: [origin]
      - persistent_aggregate:
          state: by_origin
          values:
            count: count(*)
            total_delay: sum(delay)
`
	const state = "/v1/topologies/flights/states/by_origin?origin=DFW"
	s := serve(t)
	s.Do(t, http.StatusCreated, http.MethodPost, "/v1/topologies", first)
	s.Do(t, http.StatusOK, http.MethodPost, "/v1/topologies/flights/sources/events?wait=true", flights)
	p := open(t, s.URL+"/#/jobs/flights/topology")
	p.sees(".stage", "persistent_aggregate by_origin")
	p.fill(editor, strings.Replace(first, "[origin]", "[orign]", 1))
	p.sees(".marks", `did you mean "origin"?`)
	p.sees(".lines .bad .marked", "orign")

	withWorst := strings.Replace(first, "count(*)", "count(*)\n            worst: max(delay)", 1)
	p.fill(editor, withWorst)
	p.sees(".changes", "added by_origin.worst")
	p.press("Apply")
	p.sees(".version", "version 2")
	s.WantRows(t, state, `[{"origin":"DFW","count":2,"worst":null,"total_delay":70}]`)

	withBest := strings.Replace(withWorst, "worst: max", "best: min", 1)
	p.fill(editor, withBest)
	p.sees(".changes", "dropped by_origin.worst")
	p.press("Rebuild…")
	p.sees("dialog .changes", "dropped by_origin.worst")
	p.press("Rebuild")
	p.sees(".version", "version 3")
	s.WantRows(t, state, `[{"origin":"DFW","count":2,"best":4,"total_delay":70}]`)

	p.sees(".editor header:not(:has(.danger))", "Applied")
	p.fill(editor, withWorst)
	p.sees(".changes", "dropped by_origin.best")
	p.press("Drop and apply…")
	p.press("Drop and apply")
	p.sees(".version", "version 4")
	s.WantRows(t, state, `[{"origin":"DFW","count":2,"worst":null,"total_delay":70}]`)

	p.sees(".editor header:not(:has(.danger))", "Applied")
	p.fill(editor, first)
	p.sees(".changes", "dropped by_origin.worst")
	p.press("Rebuild…")
	p.sees("dialog .changes", "dropped by_origin.worst")
	p.press("Drop and rebuild")
	p.sees(".version", "version 5")
	s.WantRows(t, state, `[{"origin":"DFW","count":2,"total_delay":70}]`)
}

func TestAnEditCannotUndoAnothersUpdate(t *testing.T) {
	s := serve(t)
	s.Do(t, http.StatusCreated, http.MethodPost, "/v1/topologies", numbers)
	p := open(t, s.URL+"/#/jobs/numbers/topology")
	p.fill(editor, numbers+"description: mine")
	p.sees(".verdict", "Valid, not applied")
	s.Do(t, http.StatusOK, http.MethodPut, "/v1/topologies/numbers", numbers+"description: theirs")
	p.sees(".notice", "Someone else has updated")
	p.do(chromedp.Reload())
	p.sees(".lines", "description: mine")
	p.press("Discard…")
	p.press("Discard")
	p.sees(".lines", "description: theirs")
}

func TestTabIndentsWithoutTrappingTheKeyboard(t *testing.T) {
	p := open(t, serve(t).URL+"/#/new")
	p.fill(editor, "")
	p.do(chromedp.Focus(chromedp.CSS(editor)))
	for _, line := range []string{"a:", "- b:", "c", "\td"} {
		p.do(chromedp.KeyEvent(line))
		// KeyEvent would type the line break even though the page has handled the key.
		if _, err := chromedp.Call(p.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: "keyDown", Key: "Enter", Text: "\r"}); err != nil {
			t.Fatal(err)
		}
	}
	p.do(chromedp.KeyEvent(kb.Tab, chromedp.KeyModifiers(kb.ModifierShift)))
	if got, want := p.value(editor), "a:\n  - b:\n      c\n        d\n      "; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	p.do(chromedp.KeyEvent(kb.Escape + kb.Tab))
	p.until(`(editor) => !document.activeElement.matches(editor)`, editor)
}

func TestADraftFitsItsSample(t *testing.T) {
	p := open(t, serve(t).URL+"/#/new?dry-run=on")
	for _, sample := range []struct{ name, content, fields, rows string }{
		{"prices.csv", "\ufeffSales;;\r\nzip;Unit price;end\r\n01234;1,5;2\r\n01234;2;\r\n", `zip: text "Unit price": decimal end: int or null`, "01234 2 3.5 2"},
		{"quoted.csv", "\"a\";\"b\"\n\"x\";\"1\"\n", "a: text b: int", "x 1 1"},
		{"nested.log", `{"who": {"a.b": "x"}, "n": 9223372036854775808}` + "\n" + `{"who": {"a.b": "x"}, "n": 1}`, `path: "who[\"a.b\"]"} n: decimal`, "x 2 9223372036854775809"},
		{"utf-16.csv", "\xff\xfek\x00,\x00m\x00\n\x00\xe9\x00,\x007\x00\n\x00", "k: text m: int", "é 1 7"},
		{"words.csv", "order,\"Net\nsum\",id\nx,3,1\nx,4,2\n", "# key: [id]", "x 2 7"},
		{"1 poem.txt", "Été, été\nand so on\n", "line: text", "été 2"},
	} {
		p.choose(writeFile(t, sample.name, sample.content))
		p.sees(".lines", sample.fields)
		p.sees(".result", sample.rows)
	}
}
