//go:build extended

package browser

import (
	"net/http"
	"strings"
	"testing"

	"github.com/tine-stream/tine/cmd/tine/apptest"
)

// shop has a view, unit_prices, that fails on an order of no items.
const shop = `name: shop
sources:
  orders:
    key: [id]
    fields: {id: int, customer: text, items: int, amount: decimal}
  visits:
    fields: {customer: text}
views:
  revenue:
    output: changes
    sql: |
      select sum(amount) as revenue, customer -- from 'all'
      from orders
      group by customer
  sizes: select customer, items from orders
  smallest: select id, amount from orders order by amount limit 2
  unit_prices: select id, 60 / items as share from orders
  shares: select sum(share) as total from unit_prices
  visited: select customer, id from visits join orders using (customer)
queries:
  share: {fields: {id: int}, steps: [{state_query: {state: unit_prices, key: [id], values: {share: share}}}]}
`

const (
	shopPath   = "/v1/topologies/shop"
	shopOrders = shopPath + "/sources/orders?wait=true"
)

func serveShop(t *testing.T) *apptest.Server {
	t.Helper()
	s := serve(t)
	s.Do(t, http.StatusCreated, http.MethodPost, "/v1/topologies", shop)
	s.Do(t, http.StatusOK, http.MethodPost, shopOrders, `
		{"id": 1, "customer": "ann", "items": 2, "amount": 10.50}
		{"id": 2, "customer": "ann", "items": 2, "amount": 4}
		{"id": 3, "customer": "bob", "items": 3, "amount": 7}`)
	return s
}

// seesAll waits until the texts of the elements, joined by "|", are exactly these.
func (p page) seesAll(selector, texts string) {
	p.Helper()
	p.until(`(selector, texts) => [...document.querySelectorAll(selector)].map((e) => e.innerText.replace(/\s+/g, " ").trim()).join("|") === texts`, selector, texts)
}

func TestSQLIsColouredAndItsFaultsAreMarked(t *testing.T) {
	p := open(t, serve(t).URL+"/#/new")
	p.seesAll(".lines .keyword", "select|as|as|from|group|by")
	p.sees(".verdict", "Valid")

	const start = "name: a\nsources:\n  s: {fields: {n: int, end: text}}\nviews:\n"
	p.fill(editor, start+`  a: select n from s -- where
  b:
    sql: >
      values ('from')

      limit all
    # as is
    history: 1d
  c: {sql: "table_of as"}
  d:
    with x
description: select from all`)
	p.seesAll(".lines .keyword", "select|from|values|limit|all|as|with")
	p.seesAll(".lines .comment", "-- where|# as is")

	for _, fault := range []struct{ view, line, marked, message string }{
		{"  v:\n    sql: |\n      select 'é😀', n\n      from s\n      where 'é😀' <> '' and nn > 1\n", "Line 9", "nn", `did you mean "n"?`},
		{"  v: select n from z\n", "Line 5", "z", `"z"`},
		{"  v: >\n    select n\n    from s\n    limit 3\n", "Line 8", "", "order by"},
		{"  v: select n from s where\n", "Line 5", "where", ""},
	} {
		p.fill(editor, start+fault.view)
		p.until(`({line, marked, message}) => {
			const listed = document.querySelector(".marks .bad")?.innerText ?? "";
			const word = document.querySelector(".lines > .bad:nth-child(" + line.slice(5) + ") .marked")?.innerText;
			return listed.startsWith(line) && listed.includes(message) && word && (!marked || word === marked);
		}`, map[string]string{"line": fault.line, "marked": fault.marked, "message": fault.message})
	}
}

func TestViewsAreShownAsTheirSelectsGiveThem(t *testing.T) {
	s := serveShop(t)
	p := open(t, s.URL+"/#/jobs/shop/states")
	p.seesAll("th", "revenue decimal|customer text")
	p.seesAll("tbody tr", "14.50 ann|7 bob")
	p.sees(".bars", "ann 14.50 bob 7")
	p.follow("sizes")
	p.seesAll("tbody tr", "bob 3|ann 2|ann 2")
	p.seesAll(".bars li", "bob 3|ann 2|ann 2")
	p.follow("smallest")
	p.seesAll("tbody tr", "2 4|3 7")
	p.follow("shares")
	p.seesAll("tbody tr", "80")

	s.Do(t, http.StatusOK, http.MethodPost, shopOrders, `{"id": 3, "customer": "bob", "items": 3, "amount": 8}`)
	p.follow("Outputs")
	p.sees("tbody", "8 bob insert 2 7 bob delete 2")
	p.seesAll("tr:has(.withdrawn)", "7 bob delete 2")

	p.follow("Overview")
	p.sees("[aria-label='Operators of revenue'] tr", "aggregate sum(amount) by customer 0 a row for each group")
	p.sees("[aria-label='Operators of visited'] tr:has(.tag)", "grows without end")
	p.seesAll("[aria-label='Operators of revenue'] .tag", "")
	p.sees(".step", "key id")
}

func TestAViewIsTriedAndAddedToARunningJob(t *testing.T) {
	s := serveShop(t)
	p := open(t, s.URL+"/#/jobs/shop/topology?dry-run=on")
	p.fill(".field textarea", `{"id": 5, "customer": "cy", "items": 0, "amount": 1}`)
	p.sees(".result h3", "View shares 1 row failing rows are left out")
	p.fill(".card select", "visits")
	p.until(`() => document.querySelector(".field textarea").value === ""`)
	p.fill(".field textarea", `{"customer": "cy"} {"customer": "cy"}`)
	p.seesAll("[aria-label=visited] tbody tr", "cy 5|cy 5")

	added := strings.Replace(shop, "views:\n", "views:\n  largest: select max(amount) as amount from orders\n", 1)
	p.fill(editor, added)
	p.sees(".changes", "computed largest")
	p.press("Apply")
	// So few rows are computed between two looks at the job, so the page is told for a while that it goes on.
	p.call(`() => {
		const send = window.realFetch = fetch;
		window.fetch = async (url, options) => {
			const answer = await send(url, options);
			if (options.method || !/topologies(.shop)?$/.test(url)) return answer;
			const body = await answer.json();
			Object.assign((body.topologies?.[0] ?? body).job, {status: "rebuilding", rebuild: {committed_batch_id: 0, dead_letters: 0, error: null}});
			return Response.json(body, {headers: {ETag: answer.headers.get("ETag")}});
		};
	}`)
	p.sees(".verdict", "Accepted, being computed")
	p.sees(".notice", "The old one serves")
	p.call(`() => { window.fetch = realFetch; }`)
	p.sees(".version", "version 2")
	p.sees(".editor header:not(:has(.danger))", "Applied")

	p.fill(editor, strings.Replace(added, "max(amount) as amount", "min(amount) as amount", 1))
	p.sees(".changes", "computed largest")
	p.press("Apply")
	p.sees(".version", "version 3")
	p.follow("States")
	p.follow("largest")
	p.seesAll("tbody tr", "4")
}

func TestFailingRowsAreShownUntilTheyAreCorrected(t *testing.T) {
	s := serveShop(t)
	s.Do(t, http.StatusOK, http.MethodPost, shopOrders, `{"id": 3, "customer": "bob", "items": 0, "amount": 7}`)
	p := open(t, s.URL+"/#/jobs/shop/queries/share?id=1")
	p.sees(".notice", "1 row is failing")
	p.follow("States")
	p.follow("shares")
	p.seesAll("tbody tr", "60")
	p.sees(".notice", "1 row is failing")
	p.follow("See the dead letters")
	p.sees(".letters", "division by zero views.unit_prices")

	// A view that is empty only because its rows fail must say so too.
	s.Do(t, http.StatusOK, http.MethodPost, shopOrders, `
		{"id": 1, "customer": "ann", "items": 0, "amount": 1} {"id": 2, "customer": "ann", "items": 0, "amount": 1}`)
	p.follow("States")
	p.follow("unit_prices")
	p.sees(".empty", "no rows")
	p.sees(".notice", "3 rows are failing")
	p.follow("See the dead letters")
	p.until(`() => document.querySelector("select")?.value === "views.unit_prices" && document.querySelectorAll(".letters li").length === 3`)

	p.follow("States")
	p.follow("unit_prices")
	p.sees(".notice", "3 rows are failing")
	s.Do(t, http.StatusOK, http.MethodDelete, shopOrders+"&items=0", "")
	p.seesAll(".notice", "")
}
