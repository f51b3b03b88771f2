//go:build extended

package browser

import (
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/tine-stream/tine/cmd/tine/apptest"
)

const series = `
name: series
sources:
  points: {fields: {n: int}}
streams:
  all:
    from: points
    steps:
      - each: {v: 10 * n}
      - output: out
      - partition_persist: {state: rows, key: [n], values: [v]}
  failing: {from: points, steps: [{each: {q: 1 / (n - n)}}, {output: never}]}
queries:
  upto: {fields: {last: int}, steps: [{explode: {n: "generate_series(1, last)"}}, {map: {n: n}}]}
`

const (
	firstRow  = ".tuples tbody tr:first-child"
	tableCard = ".card:has(.tuples)"
)

// countTo returns a CSV file whose column n has the numbers from 1 to last.
func countTo(last int) string {
	lines := []string{"n"}
	for n := range last {
		lines = append(lines, strconv.Itoa(n+1))
	}
	return strings.Join(lines, "\n") + "\n"
}

// openSeries starts a job that has taken the numbers from 1 to 2,500 in one batch, and opens one of its tabs through a link.
func openSeries(t *testing.T, tab string) (*apptest.Server, *link, page) {
	t.Helper()
	s := serve(t)
	s.Do(t, http.StatusCreated, http.MethodPost, "/v1/topologies", series)
	s.Do(t, http.StatusOK, http.MethodPost, "/v1/topologies/series/sources/points?wait=true", countTo(2500), "Content-Type: text/csv")
	l := linkTo(t, s.URL)
	return s, l, open(t, l.URL+"/#/jobs/series/"+tab)
}

func (p page) seesNo(selector string) {
	p.Helper()
	p.until(`(selector) => !document.querySelector(selector)`, selector)
}

// inSight waits for an element with this text that the window shows without scrolling.
func (p page) inSight(selector, text string) {
	p.Helper()
	p.until(`(selector, text) => [...document.querySelectorAll(selector)].some((e) => {
		const {top, bottom} = e.getBoundingClientRect();
		return e.innerText.includes(text) && top >= 0 && bottom <= innerHeight;
	})`, selector, text)
}

func (p page) goTo(route string) {
	p.Helper()
	p.call(`(route) => location.hash = "#/" + route`, route)
}

func (p page) filterBy(where string) {
	p.Helper()
	p.fill(named("where"), where)
	p.press("Filter")
}

func TestRowsAreNeverShownUnderAnotherLabel(t *testing.T) {
	_, l, p := openSeries(t, "states/rows")
	p.sees(firstRow, "2500 25000")
	l.set(holds, "/states/")
	p.filterBy("n < 100")
	p.inSight(tableCard+" .loading", "Loading")
	p.seesNo(".tuples tbody tr, .bars")
	l.mend()
	p.sees(firstRow, "99 990")

	l.set(fails, "/states/")
	p.press("Next")
	p.inSight(tableCard+" [role=alert]", "502")
	p.seesNo(".tuples tbody tr")
	l.mend()
	p.sees(firstRow, "79 790")
	p.sees("footer", "Rows 21 to 40")

	for _, list := range [][2]string{{"events", "/tuples"}, {"outputs", "/outputs/"}, {"dead-letters", "/dead-letters"}} {
		p.goTo("jobs/series/" + list[0])
		p.sees("[aria-current=page][href$="+list[0]+"]", "")
		p.sees("footer", "Rows 1 to")
		p.call(`() => scrollTo(0, document.body.scrollHeight)`)
		l.set(holds, list[1])
		p.press("Next")
		p.inSight(".loading", "Loading")
		p.seesNo(".tuples tbody tr, .letters")
		l.mend()
	}

	p.goTo("jobs/series/queries/upto?last=2")
	p.seesAll(".tuples tbody tr", "1|2")
	l.set(holds, "/queries/")
	p.fill("form input", "3")
	p.press("Run")
	p.sees(".loading", "Loading")
	p.seesNo(".tuples")
	l.mend()
	p.seesAll(".tuples tbody tr", "1|2|3")
}

func TestWhatCannotBeReadAgainIsMarked(t *testing.T) {
	s, l, p := openSeries(t, "states/rows")
	p.sees(".bars li:first-child", "2500")
	l.set(fails, "limit=12")
	s.Do(t, http.StatusOK, http.MethodPost, "/v1/topologies/series/sources/points?wait=true", `{"n": 3000}`)
	p.sees(firstRow, "3000")
	p.sees(".card:has(.stale .bars) [role=alert]", "may be out of date")
	l.mend()
	p.sees(".bars li:first-child", "3000")
	p.seesNo(".stale, [role=alert]")

	p.goTo("jobs/series/queries/upto?last=1")
	p.sees(tableCard, "as of batch 2")
	s.Do(t, http.StatusOK, http.MethodPost, "/v1/topologies/series/sources/points?wait=true", `{"n": 1}`)
	p.press("Update the result")
	p.sees(tableCard, "as of batch 3")

	for _, list := range [][3]string{{"jobs/series/erasures", "/erasures", "No erasures"}, {"tokens", "/v1/tokens", "No tokens"}} {
		p.goTo(list[0])
		p.sees(".empty", list[2])
		l.set(fails, list[1])
		p.sees(".reading:has(> .stale .empty) > .trouble", "may be out of date")
		l.mend()
	}
}

func TestRowsLeaveAnIdleJobsPageAsTheyExpire(t *testing.T) {
	s := serve(t)
	s.Do(t, http.StatusCreated, http.MethodPost, "/v1/topologies", strings.Replace(series, "values: [v]", "values: [v], ttl: 3s", 1))
	p := open(t, s.URL+"/#/jobs/series/states/rows")
	p.sees(".empty", "no rows yet")
	// On a busy machine a row may expire before it is shown, so it is pushed until it has been.
	p.until(`() => {
		if (document.querySelector(".tuples tbody tr")) return true;
		if (Date.now() < (window.nextPush ?? 0)) return false;
		window.nextPush = Date.now() + 2000;
		fetch("v1/topologies/series/sources/points", {method: "POST", headers: {"Content-Type": "application/json"}, body: '{"n": 7}'});
	}`)
	p.sees(".empty", "no rows yet")
}

func TestAJobThatIsCreatedAgainStartsAfresh(t *testing.T) {
	s, l, p := openSeries(t, "states/rows")
	p.sees(firstRow, "2500 25000")
	// The page sees no moment without the job, and the new one has the same version and batch.
	l.set(holds, "/v1/")
	s.Do(t, http.StatusNoContent, http.MethodDelete, "/v1/topologies/series", "")
	s.Do(t, http.StatusCreated, http.MethodPost, "/v1/topologies", strings.NewReplacer("{v: 10 * n}", "{w: -n}", "[v]", "[w]").Replace(series))
	s.Do(t, http.StatusOK, http.MethodPost, "/v1/topologies/series/sources/points?wait=true", `{"n": 4}`)
	l.mend()
	p.seesAll(".tuples th", "n int|w int")
	p.seesAll(".tuples tbody tr", "4 -4")
}

func TestASilentServerIsNotShownAsRunning(t *testing.T) {
	s, l, p := openSeries(t, "overview")
	p.sees(".status.running", "running")
	l.set(stallsInBody, "/v1/topologies$")
	p.inSight("[role=alert]", "timed out")
	l.mend()
	p.sees(".status.running", "running")

	s.Signal(t, syscall.SIGSTOP)
	defer s.Signal(t, syscall.SIGCONT)
	p.press("Pause")
	p.call(`() => scrollTo(0, document.body.scrollHeight)`)
	p.inSight("[role=alert]", "may be out of date")
	p.seesNo(".status.running")
	p.sees("[role=alert]", "it may still take effect")
}

func TestAnExportMayBeSlowAndItsFailureGoesWithItsFilter(t *testing.T) {
	const exportURL = "order_by=-v$" // The other reads end in a limit.
	_, l, p := openSeries(t, "states/rows?where=n<3")
	p.sees(firstRow, "2 20")
	l.set(fails, exportURL)
	p.press("Export CSV")
	p.sees(tableCard+" [role=alert]", "The export failed")
	p.filterBy("n < 2")
	p.sees(firstRow, "1 10")
	p.seesNo("[role=alert]")

	// The export outlasts the time after which the page asks whether the server is alive.
	p.call(`() => new PerformanceObserver((list) => (window.wasProbed ||= list.getEntries().some(({name}) => name.endsWith("/healthz")))).observe({type: "resource"})`)
	l.set(holds, exportURL)
	p.press("Export CSV")
	p.until(`() => window.wasProbed`)
	p.sees("[role=status]", "Exporting")
	l.mend()
	p.sees("button:enabled", "Export CSV")
	p.seesNo("[role=alert]")
}

func TestTheURLHasThePage(t *testing.T) {
	_, _, p := openSeries(t, "states/rows")
	p.press("Next")
	p.sees(firstRow, "2480 ")
	p.press("Next")
	p.sees(firstRow, "2460 ")
	p.do(chromedp.Reload())
	p.sees(firstRow, "2460 ")
	p.sees("footer", "Rows 41 to 60")
	p.press("Previous")
	p.sees(firstRow, "2480 ")
	p.press("Next")
	p.sees("footer", "Rows 41 to 60")

	p.press("v ")
	p.sees(firstRow, "1 10")
	p.press("v ")
	p.sees(firstRow, "2500 ")
	p.sees("footer", "Rows 1 to 20")

	p.filterBy("n < 9")
	p.sees(firstRow, "8 80")
	p.call(`() => history.back()`)
	p.sees(firstRow, "2500 ")
	p.until(`() => document.querySelector("[name=where]").value === ""`)

	p.goTo("jobs/series/states/rows?order=-renamed")
	p.sees(".notice", "no field renamed")
	p.sees(firstRow, "2500 ")
	p.goTo("jobs/series/states/rows?page-from=21&page-cursor=outdated")
	p.sees("[role=alert]", "cursor")
	p.press("First page")
	p.sees(firstRow, "2500 ")
}

func TestFeedsAndQueriesGoByPages(t *testing.T) {
	_, _, p := openSeries(t, "outputs/out")
	p.sees(firstRow, "2500 ")
	p.sees(".tuples tbody tr:last-child", "2401 ")
	p.press("Next")
	p.sees(firstRow, "2400 ")
	p.do(chromedp.Reload())
	p.sees(firstRow, "2400 ")
	p.goTo("jobs/series/outputs/out?page-from=2401")
	p.sees(".tuples tbody tr:last-child", "1 10 1")
	p.sees("footer button:disabled", "Next")

	p.follow("Dead letters")
	p.sees(".letters li:first-child", "2500")
	p.sees(".letters li:last-child", "2401")

	p.goTo("jobs/series/queries/upto?last=1150&page-from=1001")
	p.sees(firstRow, "1001")
	p.press("Next")
	p.sees("footer", "Rows 1,101 to 1,150")
	p.exports("CSV", "upto.csv", countTo(1150))
	p.fill("form input", "2")
	p.press("Run")
	p.seesAll(".tuples tbody tr", "1|2")
}
