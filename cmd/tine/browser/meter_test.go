//go:build extended

package browser

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/tine-stream/tine/cmd/tine/apptest"
	"github.com/tine-stream/tine/store/pgtest"
)

// meter fails on a request whose model has no price.
const meter = `name: api-meter
retain: forever
sources:
  prices: {key: [model], fields: {model: text, price: int}}
  requests: {fields: {at: timestamp, user: text, model: text, tokens: int}}
streams:
  priced:
    from: requests
    steps:
      - each: {hour: "date_trunc('hour', at)"}
      - state_query: {state: prices, key: [model], values: {price: price}, required: true}
  hourly:
    from: priced
    steps:
      - group_by: [user, hour]
      - persistent_aggregate: {state: hours, history: 1d, values: {amount: sum(tokens * price), models: count(distinct model)}}
  tiered: {from: priced, steps: [{group_by: [user, price]}, {persistent_aggregate: {state: tiers, values: {times: count(*)}}}]}
views:
  renamed: select r.user as who, r.at, tokens from requests r -- as nothing
  days: select who, date_trunc('day', at)::date as day, sum(tokens) > 0 as used from renamed group by 1, 2
  loud: with upper as (select upper(user) as user, model from requests) select user, u.model kind, count(*) from upper u group by 1, 2
  total: select sum(tokens) as tokens from requests
`

const (
	meterPath     = "/v1/topologies/api-meter"
	meterRequests = meterPath + "/sources/requests?wait=true"
	meterPrices   = meterPath + "/sources/prices?wait=true"
)

func TestAMeter(t *testing.T) {
	for name, test := range map[string]func(*testing.T, apptest.Binary){
		"events":  aRowLeadsToItsEvents,
		"rollup":  aStateIsRolledUpAndReadAsItWas,
		"sql":     theSQLThatAStateShowsRunsInPostgres,
		"retry":   deadLettersAreRetriedOnce,
		"rebuild": oneStateIsRebuilt,
		"erase":   aValueIsErasedAfterADryRun,
	} {
		t.Run(name, func(t *testing.T) { test(t, tine) })
	}
}

func openMeter(t *testing.T, tine apptest.Binary, tab string, flags ...string) (s *apptest.Server, p page, database string) {
	t.Helper()
	database = pgtest.Database(t)
	s = tine.Serve(t, append(flags, "--database-url="+database)...)
	s.Do(t, http.StatusCreated, http.MethodPost, "/v1/topologies", meter)
	s.Do(t, http.StatusOK, http.MethodPost, meterPrices, `{"model": "small", "price": 2}`)
	s.Do(t, http.StatusOK, http.MethodPost, meterRequests, `
		{"at": "2026-03-01 21:10", "user": "o'hara", "model": "small", "tokens": 1}
		{"at": "2026-03-01 21:20", "user": "o'hara", "model": "small", "tokens": 2}
		{"at": "2026-03-01 21:30", "user": "zelda", "model": "small", "tokens": 40}`)
	s.Do(t, http.StatusOK, http.MethodPost, meterRequests, `
		{"at": "2026-03-01 22:10", "user": "o'hara", "model": "small", "tokens": 4}
		{"at": "2026-03-01 23:10", "user": "o'hara", "model": "small", "tokens": 8}`)
	return s, open(t, s.URL+"/#/jobs/api-meter/"+tab), database
}

// toEventsOf follows the link of the row whose text starts so.
func (p page) toEventsOf(state, row string) {
	p.Helper()
	p.follow("States")
	p.follow(state)
	p.until(`(state, row) => {
		const rows = [...document.querySelectorAll("[aria-label='Rows of " + state + "'] tbody tr")];
		const link = rows.find((e) => e.innerText.replace(/\s+/g, " ").startsWith(row))?.querySelector(".to-events");
		link?.click();
		return link;
	}`, state, row)
	p.sees(".notice", "The events behind a row of "+state)
}

// tokensColumn is that of the requests, in a table of events.
const tokensColumn = "tbody td:nth-child(4)"

func aRowLeadsToItsEvents(t *testing.T, tine apptest.Binary) {
	s, p, _ := openMeter(t, tine, "states", "--max-retained-batches=100B")
	p.sees(".retained", "Retained forever")
	p.sees(".retained .failures", "past --max-retained-batches")
	p.toEventsOf("hours", "o'hara 2026-03-01T21")
	p.seesAll(tokensColumn, "1|2")
	p.sees(".card header", "keeps them forever")
	p.toEventsOf("days", "o'hara 2026-03-01")
	p.seesAll(tokensColumn, "1|2|4|8")
	if got, want := p.value(named("where")), `user = 'o''hara' and date_trunc('day', at)::date = '2026-03-01'`; got != want {
		t.Errorf("the condition is %s, want %s", got, want)
	}
	p.toEventsOf("tiers", "zelda 2")
	p.sees(".notice.warning", "not narrowed by price")
	p.seesAll(tokensColumn, "40")
	p.toEventsOf("loud", "ZELDA small")
	p.sees(".notice.warning", "not narrowed by user")
	if got := p.value(named("where")); got != "model = 'small'" {
		t.Errorf("the condition is %s, want one on the model alone", got)
	}
	p.toEventsOf("total", "55")
	p.seesAll(tokensColumn, "1|2|40|4|8")

	var more strings.Builder
	for n := range 60 {
		fmt.Fprintf(&more, `{"at": "2026-03-02", "user": "ann", "model": "small", "tokens": %d}`, 100+n)
	}
	s.Do(t, http.StatusOK, http.MethodPost, meterRequests, more.String())
	p.press("Clear")
	p.sees("footer", "Rows 1 to 50")
	p.press("Next")
	p.sees("footer", "Rows 51 to 65")
	p.sees("tbody tr:first-child", "ann small 145 4")
	p.fill(named("from_batch"), "3")
	p.fill(named("where"), "tokens between 2 and 100")
	p.press("Filter")
	p.seesAll(tokensColumn, "4|8|100")
	p.fill(named("to_batch"), "3")
	p.press("Filter")
	p.seesAll(tokensColumn, "4|8")
	p.exports("CSV", "requests.csv", "batch_id,at,user,model,tokens\n3,2026-03-01T22:10:00Z,o'hara,small,4\n3,2026-03-01T23:10:00Z,o'hara,small,8\n")
	p.fill(named("to_time"), "2001-01-01")
	p.press("Filter")
	p.sees(".empty", "No event matches")
}

func aStateIsRolledUpAndReadAsItWas(t *testing.T, tine apptest.Binary) {
	_, p, _ := openMeter(t, tine, "states/hours?order=-hour")
	p.fill(named("where"), "user <> 'zelda'")
	p.fill(named("rollup"), "date_trunc('day', hour, 'Europe/Paris') as day")
	p.press("Filter")
	p.sees("h2", "amount by day")
	p.press("day ")
	p.seesAll(".tuples tbody tr", "2026-02-28T23:00:00Z 14 1|2026-03-01T23:00:00Z 16 1")
	p.sees(".chart canvas", "")
	p.fill(named("as_of"), "2")
	p.press("Filter")
	p.seesAll(".tuples tbody tr", "2026-02-28T23:00:00Z 6 1")
	p.exports("CSV", "hours.csv", "day,amount,models\n2026-02-28T23:00:00Z,6,1\n")
	p.click(".to-events", "")
	p.sees(".notice.info", "behind a row of hours")
	p.seesAll(tokensColumn, "1|2")
}

func theSQLThatAStateShowsRunsInPostgres(t *testing.T, tine apptest.Binary) {
	_, p, database := openMeter(t, tine, "states/hours")
	p.click("summary", "Read it in Postgres")
	p.sees(".in-postgres pre:last-child", "hours_as_of(3)")
	conn, err := pgx.Connect(t.Context(), database)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())
	for i := range 2 {
		statement := p.call(`(i) => document.querySelectorAll(".in-postgres pre")[i].innerText`, i)
		rows, _ := conn.Query(t.Context(), "select amount::int from ("+strings.TrimSuffix(statement, ";")+") shown")
		if amount, err := pgx.CollectExactlyOneRow(rows, pgx.RowTo[int]); amount != 16 {
			t.Errorf("%s\ngave %d, %v, want the first row's 16", statement, amount, err)
		}
	}
}

func deadLettersAreRetriedOnce(t *testing.T, tine apptest.Binary) {
	const ann = meterPath + "/states/hours?user=ann&rollup="
	s, p, _ := openMeter(t, tine, "dead-letters")
	s.Do(t, http.StatusOK, http.MethodPost, meterRequests+"&on_error=skip", `
		{"at": "2026-03-02", "user": "ann", "model": "large", "tokens": 3}
		{"at": "never", "user": "ann", "model": "large", "tokens": 5}`)
	s.Do(t, http.StatusOK, http.MethodPost, meterPrices, `{"model": "large", "price": 10}`)
	p.seesAll(".letters .tag:first-child", "missing|invalid")
	p.sees(".left-out", "1 missing")
	p.fill(".card header label:nth-of-type(2) select", "missing")
	p.seesAll(".letters .tag:first-child", "missing")
	p.press("Retry…")
	p.sees("dialog[open]", "1 letter will be retried")
	s.WantRows(t, ann, `[{"amount":0,"models":0}]`)
	p.press("Retry")
	p.sees(".notice.good", "Retried 1 letter")
	s.WantRows(t, ann, `[{"amount":30,"models":1}]`)
	p.sees(".letters li", "retried")
	p.press("Retry…")
	p.sees("dialog[open]", "Retried before, and left out: 1")
	p.sees("dialog[open] .primary:disabled", "Retry")
}

func oneStateIsRebuilt(t *testing.T, tine apptest.Binary) {
	const zelda = meterPath + "/states/hours?user=zelda&rollup="
	s, p, _ := openMeter(t, tine, "topology")
	p.sees(".verdict", "Valid")
	tripled := strings.Replace(meter, "sum(tokens * price)", "sum(3 * tokens * price)", 1)
	p.fill(editor, tripled)
	p.press("Rebuild…")
	p.fill("dialog select", "hours")
	p.sees("dialog p", "hours and what depends on it")
	p.press("Rebuild")
	p.sees(".version", "version 2")
	s.WantRows(t, zelda, `[{"amount":240,"models":1}]`)

	p.follow("States")
	p.follow("total")
	p.sees("[aria-label='Rows of total']", "55")
	p.press("Rebuild…")
	p.sees("dialog[open] .changes", "computed total")
	p.sees("dialog[open] .changes dd:last-child", "hours")
	p.press("Rebuild")
	p.sees(".version", "version 3")
	if got := p.call(`() => performance.getEntries().map((e) => e.name.match(/\?rebuild=states\.(\w+)$/)?.[1]).filter(Boolean)`); got != "hours,total" {
		t.Errorf("the page asked to rebuild %s, want hours,total", got)
	}
}

func aValueIsErasedAfterADryRun(t *testing.T, tine apptest.Binary) {
	const users = meterPath + "/states/hours?rollup=user&order_by=user"
	s, p, _ := openMeter(t, tine, "erasures")
	p.fill("form select", "user")
	p.fill("form input", "nobody")
	p.press("Dry run")
	p.sees(".card", "Nothing was found")
	p.fill("form input", "zelda")
	p.until(`() => !document.body.innerText.includes("What would be erased")`)
	p.press("Dry run")
	p.sees(".findings", "to remove")
	p.sees(".findings dd:last-child", "total")
	p.press("Erase…")
	p.sees("dialog[open] h2", "Erase user zelda?")
	s.WantRows(t, users, `[{"user":"o'hara","amount":30,"models":1},{"user":"zelda","amount":80,"models":1}]`)
	p.press("Erase")
	p.sees(".notice.good", "is done")
	p.sees(".entries li", "done A value of user")
	p.sees(".entries .findings", "hours")
	s.WantRows(t, users, `[{"user":"o'hara","amount":30,"models":1}]`)
	p.keepsNo("zelda")
	if shown := p.call(`() => document.body.textContent + document.querySelector("form input").value`); strings.Contains(shown, "zelda") {
		t.Errorf("the page still has the value:\n%s", shown)
	}
}
