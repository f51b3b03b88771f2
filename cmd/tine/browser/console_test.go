//go:build extended

package browser

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// numbers fails on a tuple whose last is 0, and as a whole on a batch that passes --max-fan-out.
const numbers = `
name: numbers
sources:
  counts: {fields: {last: int}}
streams:
  all:
    from: counts
    steps:
      - each: {share: 100 / last}
      - explode: {n: "generate_series(1, last)"}
      - output: each
      - group_by: [n]
      - persistent_aggregate: {state: seen, values: {times: count(*)}}
`

const numbersSource = "/v1/topologies/numbers/sources/counts"

func TestTheExampleIsOneClickAway(t *testing.T) {
	p := open(t, serve(t).URL)
	p.press("Start the example")
	p.sees("h2", "amount by customer")
	p.follow("usage")
	p.sees("h2", "requests by minute")
	p.sees(".chart canvas", "")
	p.until(`() => /as of batch ([2-9]|\d\d)/.test(document.body.innerText)`)
	p.fill(".state label:last-child select", "route")
	p.sees(".bars li:first-child", "/chat")

	p.follow("Outputs")
	p.sees("tbody", "alder")
	p.follow("Queries")
	p.fill("form input", "nobody")
	p.press("Run")
	p.sees("tbody", "nobody null null")
	p.follow("Overview")
	p.sees(".grouping", "partition_by customer, route, minute")
	p.sees(".step:has(.counts)", "ms > 900")
	p.sees(".gauge canvas", "")
	p.call(`() => window.drawn = document.querySelector(".gauge canvas")`)
	p.do(chromedp.EmulateViewport(800, 700))
	p.until(`() => innerWidth === 800 && drawn.isConnected && Math.abs(drawn.offsetWidth - drawn.closest(".chart").offsetWidth) <= 1`)
	p.follow("Jobs")
	p.sees("tbody", "example running")

	p.do(chromedp.EmulateViewport(360, 700))
	for _, view := range [][2]string{{"overview", ".stage"}, {"states", "tbody"}, {"states/prices", ".actions"}, {"outputs", "tbody"}, {"push", "pre"}, {"topology", ".stage"}} {
		p.call(`(view) => location.hash = "#/jobs/example/" + view`, view[0])
		p.sees("[aria-current=page][href$='"+view[0]+"']", "")
		p.sees(view[1], "")
		p.until(`() => document.documentElement.scrollWidth <= 360`, view[0]+" to fit the window")
	}
}

func TestAStateIsSortedFilteredPagedAndExported(t *testing.T) {
	s := serve(t)
	s.Do(t, http.StatusCreated, http.MethodPost, "/v1/topologies", numbers)
	p := open(t, s.URL+"/#/jobs/numbers/states/seen")
	p.sees(".empty", "no rows yet")
	s.Do(t, http.StatusAccepted, http.MethodPost, numbersSource, `{"last": 50} {"last": 1}`)
	p.sees("tbody tr:first-child", "1 2")
	p.press("n ")
	p.sees("tbody tr:first-child", "50 1")
	p.press("Next")
	p.sees("tbody tr:first-child", "30 1")
	p.fill("form input", "m < 3")
	p.press("Filter")
	p.sees("[role=alert]", `"m"`)
	p.fill("form input", "n < 3")
	p.press("Filter")
	p.sees("footer", "Rows 1 to 2")
	p.do(chromedp.Reload())
	p.sees("tbody", "2 1 1 2")

	p.exports("CSV", "seen.csv", "n,times\n2,1\n1,2\n")
}

// exports presses the button for a format, and demands that it downloads this file.
func (p page) exports(format, file, want string) {
	p.Helper()
	folder := p.TempDir()
	saving := browser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: folder, EventsEnabled: new(true)}
	if _, err := chromedp.Call(p.ctx, browser.SetDownloadBehavior, saving); err != nil {
		p.Fatal(err)
	}
	downloads := chromedp.Events(p.ctx, browser.DownloadProgress)
	p.press("Export " + format)
	for progress, err := range downloads {
		if err != nil || progress.State != "inProgress" {
			break
		}
	}
	if saved, err := os.ReadFile(filepath.Join(folder, file)); string(saved) != want {
		p.Errorf("the export is %q, %v", saved, err)
	}
}

func TestFeedsShowTheirNewestItems(t *testing.T) {
	s := serve(t)
	s.Do(t, http.StatusCreated, http.MethodPost, "/v1/topologies", numbers)
	for _, last := range []string{"0", "3000", "700", "700", "-1", "-1", "-1", "-1", "-1", "2"} {
		s.Do(t, http.StatusOK, http.MethodPost, numbersSource+"?wait=true", `{"last": `+last+`}`)
	}
	p := open(t, s.URL+"/#/jobs/numbers/outputs")
	p.sees("tbody", "2 50 2 10 2 50 1 10 700 0 700 4 700 0 699 4")
	s.Do(t, http.StatusAccepted, http.MethodPost, numbersSource, `{"last": 1}`)
	p.sees("tbody", "1 100 1 11 2 50 2 10")
	s.Do(t, http.StatusAccepted, http.MethodPost, numbersSource, `{"last": 5000}`)
	p.sees("tbody tr:first-child", "5000 0 5000 12")
	p.fill("select", "oldest")
	p.sees("tbody tr:first-child", "3000 0 1 2")

	p.follow("Dead letters")
	p.sees(".letters", "division by zero streams.all.steps[0] batch 1")
	p.follow("Overview")
	p.sees(".step", "1 failed")
}

func TestAJobIsPausedSkippedAndDeleted(t *testing.T) {
	s := serve(t, "--max-fan-out=10")
	s.Do(t, http.StatusCreated, http.MethodPost, "/v1/topologies", numbers)
	p := open(t, s.URL+"/#/jobs/numbers")
	p.press("Pause")
	p.sees(".status", "paused")
	s.Do(t, http.StatusAccepted, http.MethodPost, numbersSource, `{"last": 6} {"last": 5}`)
	s.Do(t, http.StatusAccepted, http.MethodPost, numbersSource, `{"last": 1}`)
	p.sees(".figure", "3 tuples")
	p.press("Resume")
	p.sees("[role=alert]", "stopped at batch 1")
	p.press("Skip the batch…")
	p.press("Skip the batch")
	p.sees(".status", "running")
	s.WantRows(t, "/v1/topologies/numbers/states/seen?after=2", `[{"n":1,"times":1}]`)

	p.press("Delete…")
	p.press("Cancel")
	s.Do(t, http.StatusOK, http.MethodGet, "/v1/topologies/numbers", "")
	p.press("Delete…")
	p.press("Delete")
	p.sees("h2", "See it run")
	s.Do(t, http.StatusNotFound, http.MethodGet, "/v1/topologies/numbers", "")
}

func TestValuesAndNamesStayAsTheyAre(t *testing.T) {
	const markup = `<img src=x onerror=alert(1)>`
	s := serve(t)
	s.Do(t, http.StatusCreated, http.MethodPost, "/v1/topologies", `
name: odd
description: `+markup+`
sources:
  in: {fields: {z: text, "2": int, __proto__: decimal, "1": json}}
streams:
  x: {from: in, steps: [{partition_persist: {state: rows, key: [z], values: ["2", __proto__, "1"]}}]}
queries:
  echo: {fields: {z: int, "1": int array}, steps: [{filter: "true"}]}
`)
	p := open(t, s.URL+"/#/jobs/odd/push")
	p.sees(".description", markup)
	p.fill("textarea", `{"z": "`+markup+`", "2": 9223372036854775807, "__proto__": 0.12345678901234567890, "1": {"__proto__": [1.10]}}`)
	p.press("Push")
	p.follow("See the states")
	p.sees("thead", "z text 2 int __proto__ decimal 1 json")
	p.sees("tbody", markup+` 9223372036854775807 0.12345678901234567890 {"__proto__": [1.10]}`)
	p.sees(".bars", markup+" 9223372036854775807")

	p.call(`() => location.hash = "#/jobs/odd/queries/echo?z=9007199254740993&1=[-9007199254740993]"`)
	p.sees("table", "z 1 9007199254740993 [-9007199254740993]")
	policy := p.call(`async () => (await fetch("/")).headers.get("Content-Security-Policy")`)
	if !strings.Contains(policy, "require-trusted-types-for 'script'") || strings.Contains(policy, "unsafe") {
		t.Errorf("the policy is %q, want one that refuses markup", policy)
	}
}

func TestATokenIsAskedFor(t *testing.T) {
	const secret = "a-token-for-this-test-alone"
	s := serve(t, "--token="+secret)
	s.Do(t, http.StatusCreated, http.MethodPost, "/v1/topologies", numbers, "Authorization: Bearer "+secret)
	p := open(t, s.URL+"/#/jobs/numbers/push")
	p.until(`() => document.activeElement.name === "token"`)
	p.do(chromedp.KeyEvent("wrong" + kb.Enter))
	p.sees("[role=alert]", "the token is wrong")
	p.fill("input", secret)
	p.press("Continue")
	p.sees("pre", "Bearer $TINE_TOKEN")
	if strings.Contains(p.call(`() => document.body.innerText + location.href`), secret) {
		t.Error("the page shows the token")
	}
	p.press("Forget token")
	p.sees("h1", "needs a token")
}

func TestTheReferenceCanBeTried(t *testing.T) {
	s := serve(t)
	p := open(t, s.URL+"/docs#/topologies/createTopology")
	// Swagger UI ignores Execute until it has taken in the example, which it gives no sign of.
	p.until(`() => {
		const status = document.querySelector(".live-responses-table .response .response-col_status");
		if (!status) document.querySelector(".execute:enabled")?.click();
		return status?.innerText.startsWith("20");
	}`)
	if listed := s.Do(t, http.StatusOK, http.MethodGet, "/v1/topologies", ""); !strings.Contains(listed, `"running"`) {
		t.Errorf("got %s, want the example's job", listed)
	}
}
