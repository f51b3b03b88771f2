//go:build extended

package browser

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"

	"github.com/tine-stream/tine/jobs/sink/webhook/webhooktest"
)

// clickAt presses and releases the mouse, as the first or the second click of a double click.
func (p page) clickAt(x, y float64, count int64) {
	p.Helper()
	for _, kind := range []input.DispatchMouseEventType{"mousePressed", "mouseReleased"} {
		event := input.DispatchMouseEventParams{Type: kind, X: x, Y: y, Button: "left", ClickCount: count}
		if _, err := chromedp.Call(p.ctx, input.DispatchMouseEvent, event); err != nil {
			p.Fatal(err)
		}
	}
}

func TestTheSecondClickOfADoubleClickMissesTheButtonThatHasComeMeanwhile(t *testing.T) {
	s := serve(t)
	s.Do(t, http.StatusCreated, http.MethodPost, "/v1/topologies", numbers)
	p := open(t, s.URL+"/#/jobs/numbers")
	p.sees("button", "Pause")
	p.countWrites()
	var x, y float64
	middle := p.call(`() => {
		const box = [...document.querySelectorAll("button")].find((e) => e.innerText === "Pause").getBoundingClientRect();
		return [box.x + box.width / 2, box.y + box.height / 2].join(" ");
	}`)
	if _, err := fmt.Sscan(middle, &x, &y); err != nil {
		t.Fatal(err)
	}
	p.clickAt(x, y, 1)
	p.until(`(x, y) => document.elementFromPoint(x, y).innerText === "Resume"`, x, y)
	p.clickAt(x, y, 2)
	p.wantWrites(1)
}

func TestTheQuestionAboutOneBatchIsNotTakenForAnother(t *testing.T) {
	s := serve(t, "--max-fan-out=10")
	s.Do(t, http.StatusCreated, http.MethodPost, "/v1/topologies", numbers)
	for range 2 {
		s.Do(t, http.StatusAccepted, http.MethodPost, numbersSource, `{"last": 1}`)
		s.Do(t, http.StatusAccepted, http.MethodPost, numbersSource, `{"last": 6} {"last": 5}`)
	}
	p := open(t, s.URL+"/#/jobs/numbers")
	p.press("Skip the batch…")
	p.sees("dialog[open]", "Skip batch 2?")
	// The page sees the job go straight from one failure to the next.
	p.call(`async (job) => {
		const send = fetch;
		const { promise, resolve } = Promise.withResolvers();
		window.fetch = (...request) => promise.then(() => send(...request));
		await send(job + "/skip?batch_id=2", {method: "POST"});
		for (let now = {}; now.status !== "failed" || now.committed_batch_id !== 3; ) now = await (await send(job)).json();
		resolve();
	}`, "/v1/topologies/numbers/job")
	p.sees("[role=alert]", "stopped at batch 4")
	p.gone("dialog[open]")
}

func TestTheQuestionAboutOneRequestOfASinkIsNotTakenForAnother(t *testing.T) {
	receiver := webhooktest.Start(t, webhooktest.Status(http.StatusBadRequest))
	s := serve(t, "--connection=ops="+receiver.URL)
	s.Do(t, http.StatusCreated, http.MethodPost, "/v1/topologies", numbers+"sinks: {notify: {from: each, webhook: {connection: ops}}}")
	s.Do(t, http.StatusAccepted, http.MethodPost, numbersSource, `{"last": 1}`)
	p := open(t, s.URL+"/#/jobs/numbers")
	p.press("Skip the request…")
	p.sees("dialog[open] code", "")
	first := p.call(`() => document.querySelector("dialog code").innerText`)
	s.Do(t, http.StatusOK, http.MethodPost, numbersSource+"?wait=true", `{"last": 2}`)
	s.Do(t, http.StatusOK, http.MethodPost, "/v1/topologies/numbers/sinks/notify/skip?webhook_id="+first, "")
	p.until(`(first) => [...document.querySelectorAll(".notice p")].some((e) => e.innerText.includes("webhook-id") && !e.innerText.includes(first))`, first)
	p.gone("dialog[open]")
}

func TestAFileAsksBeforeItReplacesEdits(t *testing.T) {
	p := open(t, serve(t).URL+"/#/new")
	p.choose(writeFile(t, "first.csv", "city,amount\nOslo,2\n"))
	p.sees(".lines", "city: text")
	p.choose(writeFile(t, "numbers.yaml", numbers))
	p.sees(".lines", "name: numbers")

	const edited = numbers + "description: mine"
	p.fill(editor, edited)
	second := writeFile(t, "second.csv", "shop,amount\nMill,3\n")
	p.choose(second)
	p.sees("dialog[open]", "Replace your edits?")
	p.press("Cancel")
	if got := p.value(editor); got != edited {
		t.Errorf("the editor has\n%s\nwant\n%s", got, edited)
	}

	p.follow("Jobs")
	p.sees("h2", "Count your own data")
	p.choose(second)
	p.press("Replace")
	p.sees(".lines", "shop: text")
}

func TestAWatchingLoadIsListedFirstAndTheRestPages(t *testing.T) {
	folder := t.TempDir()
	s := serve(t, "--load-from", folder)
	s.Do(t, http.StatusCreated, http.MethodPost, "/v1/topologies", numbers)
	const others = 51
	for id := 1; id <= 1+others; id++ {
		s.Do(t, http.StatusAccepted, http.MethodPost, numbersSource+"/loads", fmt.Sprintf(`{"path": %q, "format": "csv", "every": "1h"}`, folder))
		if id > 1 {
			s.Do(t, http.StatusOK, http.MethodDelete, fmt.Sprint("/v1/topologies/numbers/loads/", id), "")
		}
	}
	p := open(t, s.URL+"/#/jobs/numbers/loads")
	p.sees(".loads li:first-child", "Load 1, into")
	p.press("Cancel")
	p.sees(".loads li:first-child", "Load 52, into")
	p.press("Next")
	p.sees("footer", "Rows 51 to 52")
	p.sees(".loads li:last-child", "Load 1, into")
	p.sees(".loads li:last-child .status", "cancelled")
}

func TestTheExampleStartsAgainAfterAnEdit(t *testing.T) {
	s := serve(t)
	s.Do(t, http.StatusCreated, http.MethodPost, "/v1/topologies", strings.Replace(numbers, "numbers", "example", 1))
	p := open(t, s.URL)
	p.press("Start the example")
	p.sees("h1", "example-2")
	p.press("Stop pushing")
	p.follow("Topology")
	p.fill(editor, strings.Replace(p.value(editor), "description: ", "description: Mine. ", 1))
	p.press("Apply")
	p.sees(".description", "Mine.")
	p.follow("Jobs")
	p.press("Start the example")
	p.sees("button", "Stop pushing")
	p.sees(".description", "Mine.")
	if job := s.Do(t, http.StatusOK, http.MethodGet, "/v1/topologies/example/job", ""); !strings.Contains(job, `"accepted_batch_id":0`) {
		t.Errorf("the user's own job named example has been pushed to: %s", job)
	}
}
