//go:build extended

package browser

import (
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/tine-stream/tine/cmd/tine/apptest"
)

const (
	till = `name: till
sources:
  sales: {fields: {amount: int, qty: int}}
streams:
  all:
    from: sales
    steps:
      - persistent_aggregate: {state: takings, values: {total: sum(amount)}}
`
	tillPath    = "/v1/topologies/till"
	tillTakings = tillPath + "/states/takings"
)

// openTill opens the editor of a job that has counted one sale.
func openTill(t *testing.T, topology string) (*apptest.Server, page) {
	t.Helper()
	s := serve(t)
	s.Do(t, http.StatusCreated, http.MethodPost, "/v1/topologies", topology)
	s.Do(t, http.StatusOK, http.MethodPost, tillPath+"/sources/sales?wait=true", `{"amount": 7, "qty": 3}`)
	p := open(t, s.URL+"/#/jobs/till/topology")
	p.sees(".verdict", "Valid")
	return s, p
}

// gone waits until nothing matches the selector.
func (p page) gone(selector string) {
	p.Helper()
	p.until(`(selector) => !document.querySelector(selector)`, selector)
}

func TestThePlanAndTheDryRunAreThoseOfTheEdit(t *testing.T) {
	_, p := openTill(t, till)
	p.fill(editor, strings.NewReplacer("sum(amount)", "sum(amount * qty)", "takings", "revenue").Replace(till))
	p.sees(".stage", "persistent_aggregate revenue")
	p.press("Dry run")
	p.fill(".field textarea", `{"amount": 100, "qty": 3}`)
	p.sees("[aria-label=revenue] tbody", "300")
}

func TestOnesOwnRebuildIsNoConflict(t *testing.T) {
	s, p := openTill(t, till)
	p.call(`() => new MutationObserver(() => window.blamed ||= document.body.innerText.includes("Someone else"))
		.observe(document.body, {subtree: true, childList: true, characterData: true})`)

	withUnits := strings.Replace(till, "sum(amount)", "sum(amount), units: sum(qty)", 1)
	p.fill(editor, withUnits)
	p.sees(".changes", "added takings.units")
	p.press("Apply")
	p.sees(".verdict", "Applied")
	p.press("Rebuild…")
	p.press("Rebuild")
	p.sees(".version", "version 3")
	p.sees(".verdict", "Applied")
	s.WantRows(t, tillTakings, `[{"total":7,"units":3}]`)

	// An edit outlasts a rebuild that is started on another of the job's tabs.
	p.fill(editor, withUnits+"description: mine\n")
	p.follow("States")
	p.sees("[aria-label='Rows of takings']", "7")
	p.press("Rebuild…")
	p.press("Rebuild")
	p.sees(".version", "version 4")
	p.follow("Topology")
	p.sees(".verdict", "Valid, not applied")
	p.press("Apply")
	p.sees(".description", "mine")
	if p.call(`() => window.blamed`) == "true" {
		t.Error("the page has said that someone else updated the topology")
	}
}

func TestARebuildThatFailsIsNotShownAsApplied(t *testing.T) {
	s, p := openTill(t, till)
	p.fill(editor, strings.Replace(till, "    steps:\n", "    steps:\n      - filter: 1 / (qty - 3) > 0\n", 1))
	p.press("Rebuild…")
	p.press("Rebuild")
	p.sees(".notice", "The last rebuild failed")
	p.sees(".verdict", "Valid, not applied")
	p.press("Rebuild…")
	p.click("label", "Go on even if tuples fail")
	p.press("Rebuild")
	p.sees(".verdict", "Applied")
	s.WantRows(t, tillTakings, `[]`)
}

func TestARebuildAsksBeforeItDropsData(t *testing.T) {
	s, p := openTill(t, till)
	p.countWrites()
	for _, edit := range []struct{ from, to, dropped string }{
		{"total: sum(amount)", "units: sum(qty)", "dropped takings.total"},
		{"state: takings", "state: revenue", "dropped takings"},
	} {
		p.fill(editor, strings.Replace(till, edit.from, edit.to, 1))
		p.sees(".lines", edit.to)
		p.press("Rebuild…")
		p.sees("dialog[open] .changes", edit.dropped)
		p.press("Cancel")
	}
	p.wantWrites(0)
	s.WantRows(t, tillTakings, `[{"total":7}]`)
}

func TestARebuildGoesOnWithWhatIsLeftOfTheLog(t *testing.T) {
	s, p := openTill(t, till+"retain: 1ms\n")
	p.call(`async (path, body) => {
		while (!(await (await fetch(path + "?rebuild=true&dry_run=true", {method: "PUT", body})).json()).refusal) await new Promise(requestAnimationFrame);
	}`, tillPath, till+"retain: 1ms\n")
	s.Do(t, http.StatusOK, http.MethodPut, tillPath, till)
	s.Do(t, http.StatusOK, http.MethodPost, tillPath+"/sources/sales?wait=true", `{"amount": 2, "qty": 1}`)
	p.sees(".version", "version 2")
	p.until(`(editor, text) => document.querySelector(editor).value === text`, editor, till)

	const reason = "It would lose the batches up to 1, because the log no longer reaches back to the first tuple (1 tuple)."
	p.press("Rebuild…")
	p.sees("dialog[open]", reason)
	p.press("Cancel")
	p.follow("States")
	p.sees("tbody", "9")
	p.press("Rebuild…")
	p.sees("dialog[open]", reason)
	p.press("Go on with what is left")
	p.sees(".version", "version 3")
	s.WantRows(t, tillTakings, `[{"total":2}]`)
}

func TestEditsBelongToTheJobAndNotToItsName(t *testing.T) {
	s, p := openTill(t, till)
	p.fill(editor, till+"description: unsaved\n")
	p.sees(".verdict", "Valid, not applied")
	s.Do(t, http.StatusNoContent, http.MethodDelete, tillPath, "")
	another := strings.Replace(till, "takings", "revenue", 1)
	s.Do(t, http.StatusCreated, http.MethodPost, "/v1/topologies", another)
	p.sees(".lines", "state: revenue")
	p.do(chromedp.Reload())
	if got := p.value(editor); got != another {
		t.Errorf("the editor has\n%s\nwant\n%s", got, another)
	}
}

func TestARefusalGoesOnceTheTopologyIsEdited(t *testing.T) {
	_, p := openTill(t, till)
	p.call(`() => {
		const send = fetch;
		window.fetch = async (url, options) =>
			options.method === "PUT" && !url.includes("dry_run") ? Response.json({detail: "an invoice depends on it"}, {status: 409}) : send(url, options);
	}`)
	p.fill(editor, till+"description: refused\n")
	p.press("Apply")
	p.sees("[role=alert]", "an invoice depends on it")
	p.fill(editor, till+"description: mended\n")
	p.gone("[role=alert]")
}

func TestAJobWithNoPlanCanBeRebuilt(t *testing.T) {
	_, p := openTill(t, till)
	p.follow("Jobs")
	p.sees("h1", "Jobs")
	p.call(`() => {
		const send = fetch;
		window.fetch = async (url, options) =>
			/(plan|schema)$/.test(url) ? Response.json({detail: "this server cannot run it"}, {status: 409}) : send(url, options);
	}`)
	p.follow("till")
	p.sees("[role=alert]", "this server cannot run it")
	p.follow("Topology")
	p.press("Rebuild…")
	p.press("Rebuild")
	p.sees(".version", "version 2")
}
