//go:build extended

package browser

import (
	"context"
	"net/http"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/jackc/pgx/v5"

	"github.com/tine-stream/tine/store/pgtest"
)

// countWrites has the page count the requests that it starts and that can change something.
func (p page) countWrites() {
	p.call(`() => {
		const send = fetch;
		window.writes = 0;
		window.fetch = (url, options) => {
			if (options?.method && !url.includes("dry")) writes++;
			return send(url, options);
		};
	}`)
}

// wantWrites first waits for a few reads, by which time a write that had been asked for would have started.
func (p page) wantWrites(want int) {
	p.Helper()
	if got := p.call(`async () => { for (const _ of [1, 2, 3]) await fetch("/readyz"); return writes; }`); got != strconv.Itoa(want) {
		p.Fatalf("the page has sent %s writes, want %d", got, want)
	}
}

// pressTwice clicks a button twice before the page can be drawn again, and keeps it as window.pressed.
func (p page) pressTwice(button string) {
	p.Helper()
	p.until(`(text) => {
		window.pressed = [...document.querySelectorAll("button:enabled")].find((e) => e.checkVisibility() && e.innerText === text);
		pressed?.click();
		pressed?.click();
		return pressed;
	}`, button)
}

// finishDoubleClick gives the button that was pressed last the second click of a double click.
func (p page) finishDoubleClick() {
	p.call(`() => pressed.dispatchEvent(new MouseEvent("click", {detail: 2, bubbles: true, cancelable: true}))`)
}

func TestADoubleClickWritesOnce(t *testing.T) {
	file := writeFile(t, "notes.csv", "n,note\n2,a\n")
	s := serve(t, "--load-from", filepath.Dir(file))
	s.Do(t, http.StatusCreated, http.MethodPost, "/v1/topologies", notes)
	p := open(t, s.URL+"/#/jobs/notes/push")
	p.countWrites()
	p.fill("textarea", `{"n": 5, "note": ""}`)
	p.pressTwice("Push")
	p.sees(".notice", "Pushed 1 tuple")
	p.call(`() => pressed.click()`)
	p.wantWrites(1)
	s.WantRows(t, "/v1/topologies/notes/states/total?after=1", `[{"count":1,"sum":5}]`)
	p.pressTwice("Push again")
	p.wantWrites(2)
	s.WantRows(t, "/v1/topologies/notes/states/total?after=2", `[{"count":2,"sum":10}]`)

	p.pressTwice("Pause")
	p.sees("button", "Resume")
	p.finishDoubleClick()
	p.wantWrites(3)
	p.press("Resume")

	p.follow("Loads")
	p.fill("input[name=path]", file)
	p.call(`() => document.querySelector("input[name=path]").focus()`)
	p.do(chromedp.KeyEvent(kb.Enter + kb.Enter))
	p.sees(".loads .status", "done")
	p.do(chromedp.KeyEvent(kb.Enter))
	p.wantWrites(5)
}

func TestDeleteOffersCascadeOnceItHasNamedTheDependents(t *testing.T) {
	database := pgtest.Database(t)
	s := tine.Serve(t, "--database-url="+database)
	s.Do(t, http.StatusCreated, http.MethodPost, "/v1/topologies", notes)
	conn, err := pgx.Connect(t.Context(), database)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(context.Background())
	if _, err := conn.Exec(t.Context(), `CREATE VIEW invoices AS TABLE tine_notes.total`); err != nil {
		t.Fatal(err)
	}
	p := open(t, s.URL+"/#/jobs/notes")
	p.press("Delete…")
	p.press("Delete")
	p.sees("dialog [role=alert]", "view public.invoices")
	s.Do(t, http.StatusOK, http.MethodGet, "/v1/topologies/notes", "")
	p.click("label", "Also drop")
	p.until(`() => document.querySelector("dialog input").checked`)
	p.press("Delete")
	p.sees("h2", "See it run")
	s.Do(t, http.StatusNotFound, http.MethodGet, "/v1/topologies/notes", "")
}

func TestAJobShowsWhatItsTotalsLack(t *testing.T) {
	s := serve(t)
	s.Do(t, http.StatusCreated, http.MethodPost, "/v1/topologies", `
name: paid
sources:
  s: {fields: {id: int}}
streams:
  x: {from: s, steps: [{dedupe: {key: [id], within: 1h}}, {each: {share: 100 / id}}, {output: out}]}
`)
	s.Do(t, http.StatusOK, http.MethodPost, "/v1/topologies/paid/sources/s?wait=true&on_error=skip", `{"id": 1} {"id": 1} {"id": 0} {"id": "x"}`)
	p := open(t, s.URL)
	p.sees("tbody .failures", "2")
	p.follow("paid")
	p.sees(".left-out", "2 dead letters (1 expression, 1 invalid) and 1 duplicate dropped")
}
