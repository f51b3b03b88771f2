//go:build extended

package browser

import (
	"net/http"
	"strings"
	"testing"
)

// pressInRow presses a button of the row whose text starts so.
func (p page) pressInRow(row, button string) {
	p.Helper()
	p.until(`(row, button) => {
		const line = [...document.querySelectorAll("tbody tr")].find((e) => e.innerText.replace(/\s+/g, " ").startsWith(row));
		const found = !document.querySelector("dialog[open]") && [...(line?.querySelectorAll("button") ?? [])].find((e) => e.innerText === button);
		if (found) found.click();
		return found;
	}`, row, button)
}

func entry(field string) string { return "dialog[open] [data-field='" + field + "']" }

func TestTotalsFollowARowThatIsCorrectedOrDeleted(t *testing.T) {
	const revenue = shopPath + "/states/revenue?order_by=customer"
	s := serveShop(t)
	p := open(t, s.URL+"/#/jobs/shop/states/orders")
	p.pressInRow("1 ann", "Correct…")
	p.sees(entry("id")+":disabled", "")
	if got := p.value(entry("amount")); got != "10.50" {
		t.Errorf("the form has the amount %q, want 10.50", got)
	}
	p.fill(entry("amount"), "much")
	p.press("Save")
	p.sees("dialog [role=alert]", "amount")
	p.fill(entry("amount"), "20.25")
	p.press("Save")
	p.sees(".notice", "Corrected the row with id 1")
	s.WantRows(t, revenue, `[{"revenue":24.25,"customer":"ann"},{"revenue":7,"customer":"bob"}]`)

	p.pressInRow("3 bob", "Delete row…")
	p.press("Cancel")
	p.pressInRow("2 ann", "Delete row…")
	p.sees("dialog[open] h2", "Delete the row with id 2?")
	p.press("Delete row")
	p.sees(".notice", "Deleted the row with id 2")
	s.WantRows(t, revenue, `[{"revenue":20.25,"customer":"ann"},{"revenue":7,"customer":"bob"}]`)

	p.pressInRow("3 bob", "Correct…")
	p.fill(entry("items"), "4")
	s.Do(t, http.StatusOK, http.MethodPost, shopOrders, `{"id": 3, "customer": "bob", "items": 3, "amount": 9}`)
	p.press("Save")
	p.sees("dialog [role=alert]", "changed meanwhile")
	p.press("Cancel")

	p.until(`() => !document.querySelector("dialog[open]")`)
	p.press("Pause")
	p.sees(".status", "paused")
	p.pressInRow("3 bob 3 9", "Delete row…")
	p.press("Delete row")
	p.sees(".notice", "waits to be processed")
	p.press("Resume")
	p.follow("revenue")
	p.seesAll("tbody tr", "20.25 ann")
}

func TestACorrectionMindsTheVersionAndDeleteIf(t *testing.T) {
	s := serve(t)
	s.Do(t, http.StatusCreated, http.MethodPost, "/v1/topologies", `
name: tickets
sources:
  tickets: {path: data.ticket, key: [id], version: v, delete_if: "status = 'void'", fields: {id: int, v: int, status: text}}
views:
  n: select count(*) from tickets
`)
	s.Do(t, http.StatusOK, http.MethodPost, "/v1/topologies/tickets/sources/tickets?wait=true", `{"data": {"ticket": {"id": 1, "v": 5, "status": "open"}}}`)
	p := open(t, s.URL+"/#/jobs/tickets/states/tickets")
	p.pressInRow("1 5 open", "Correct…")
	p.fill(entry("status"), "paid")
	p.fill(entry("v"), "4")
	p.press("Save")
	p.sees("dialog [role=alert]", "only if its v is not lower")
	p.fill(entry("v"), "5")
	p.press("Save")
	p.pressInRow("1 5 paid", "Correct…")
	p.fill(entry("status"), "void")
	p.press("Save")
	p.sees(".notice", "has removed the row with id 1")
	s.WantRows(t, "/v1/topologies/tickets/states/n", `[{"count":0}]`)
}

func TestACorrectionChangesOnlyWhatWasEdited(t *testing.T) {
	s := serve(t)
	s.Do(t, http.StatusCreated, http.MethodPost, "/v1/topologies", `
name: odd
sources:
  odd:
    key: [where, at]
    fields:
      where: text
      at: {type: timestamp, format: unix_ms, path: "times[1]"}
      note: text or null
      coupon: text or null
      big: int
      exact: decimal
      ratio: float
      paid: bool
      lines: text
      tags: int array
      who: {type: int, path: 'body["a.b"].id'}
      body: json
      paris: {type: timestamp, format: "%a %e %b %Y, %I:%M:%S.%f %p", zone: Europe/Paris}
      zoned: {type: timestamp, format: "%F %T %z", zone: Asia/Tokyo}
      early: {type: timestamp, format: unix}
      day: {type: date, format: "%j/%y"}
views:
  n: select count(*) from odd
`)
	const tuple = `{"where": "true", "times": [0, 1748769300123], "note": "first", "coupon": "c", "big": 9223372036854775807,
		"exact": 0.12345678901234567890, "ratio": 1e-7, "paid": false, "lines": "a\r\nb", "tags": [9007199254740993, null],
		"body": {"a.b": {"id": 7}, "n": 1.10}, "paris": "Sun 1 Jun 2025, 12:15:00.25 AM", "zoned": "2025-06-01 09:15:00 -0700",
		"early": -1.5, "day": "060/24"}`
	const state = "/v1/topologies/odd/states/odd"
	s.Do(t, http.StatusOK, http.MethodPost, "/v1/topologies/odd/sources/odd?wait=true", tuple+strings.Replace(tuple, `"true"`, `"x'"`, 1))
	_, before, _ := strings.Cut(s.Do(t, http.StatusOK, http.MethodGet, state, ""), `"rows":`)
	before, _, _ = strings.Cut(before, `,"cursor"`)

	p := open(t, s.URL+"/#/jobs/odd/states/odd")
	p.pressInRow("true", "Correct…")
	p.fill(entry("note"), "second")
	p.fill(entry("body"), `{"a.b": {"id": 8}, "n": 1.10}`)
	p.click(".entry:has([data-field=coupon]) label.inline", "null")
	p.until(`(coupon) => document.querySelector(coupon).value === ""`, entry("coupon"))
	p.press("Save")
	p.sees(".notice", "Corrected")
	want := strings.Replace(before, `"note":"first","coupon":"c"`, `"note":"second","coupon":null`, 1)
	want = strings.Replace(strings.Replace(want, `"who":7`, `"who":8`, 1), `"id": 7`, `"id": 8`, 1)
	s.WantRows(t, state, want)

	p.pressInRow("x'", "Delete row…")
	p.press("Delete row")
	p.sees(".notice", "Deleted")
	first, _, _ := strings.Cut(want, `,{"where"`)
	s.WantRows(t, state, first+"]")
}
