package api_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"
)

const hourlyVisits = `
name: sales
sources:
  visits: {fields: {shop: text, at: timestamp, user: text}}
streams:
  hours:
    from: visits
    steps:
      - each: {hour: "date_trunc('hour', at)", "shop's.id": shop}
      - group_by: [shop, hour, "shop's.id"]
      - persistent_aggregate: {state: hours, history: 1d, values: {n: count(*), users: count(distinct user)}}
views:
  hourly: {history: 1d, sql: "select count(*) as n, count(distinct \"user\") as users, shop, date_trunc('hour', at) as hour from visits group by 3, 4"}
`

func TestARollUpTakesExpressionsOverTheKey(t *testing.T) {
	c := newClient(t, hourlyVisits)
	var visits strings.Builder
	for hour := range 49 { // In Paris the clocks go back on the first of these two days.
		fmt.Fprintf(&visits, `{"shop":"x","at":%q,"user":"u%d"}`, time.Date(2026, 10, 24, 22+hour, 30, 0, 0, time.UTC).Format(time.RFC3339), hour%3)
	}
	c.post(salesPath+"/sources/visits", visits.String()).is(202)
	c.post(salesPath+"/sources/visits?wait=true", `{"shop":"y","at":"2026-10-25T22:59:00Z","user":"u0"} {"shop":"x","at":"2026-10-24T22:00:00Z","user":"new"}`).is(200)

	const day = "date_trunc('day', hour, 'Europe/Paris') as day"
	by := func(terms string) string { return "rollup=" + url.QueryEscape(terms) }
	for _, state := range []string{"hours?", "hourly?"} {
		c.wantRows(state+by(day), "day,n,users 2026-10-24T22:00:00Z,27,4 2026-10-25T23:00:00Z,24,3")
		c.wantRows(state+by(day)+"&as_of=1", "day,n,users 2026-10-24T22:00:00Z,25,3 2026-10-25T23:00:00Z,24,3")
		c.wantRows(state+by(day+", shop")+"&order_by=-day,-shop",
			"day,shop,n,users 2026-10-25T23:00:00Z,x,24,3 2026-10-24T22:00:00Z,y,1,1 2026-10-24T22:00:00Z,x,26,4")
		c.wantRows(state+by(`shop AS "Shop",(hour at time zone 'Europe/Paris')::date as hour`)+"&shop=y", "Shop,hour,n,users y,2026-10-25,1,1")
		c.wantRows(state+by(`nullif(shop, 'x') as other, shop in ('),', e'\',') as odd`), "other,odd,n,users y,false,1,1 ,false,50,4")
		// Only the chosen rows are computed on.
		c.wantRows(state+by("1 / (shop = 'y')::int as one")+"&where="+url.QueryEscape("shop || '' = 'y'"), "one,n,users 1,1,1")
	}
	c.wantRows("hours?"+by("shop's.id, upper(shop) as big"), "shop's.id,big,n,users x,X,50,4 y,Y,1,1")

	refusal := func(terms string, status int, words string) {
		t.Helper()
		if a := c.get(salesPath + "/states/hours?" + by(terms)).is(status); !strings.Contains(a.body, words) {
			t.Errorf("%s: got %s, want %s", terms, a.body, words)
		}
	}
	for terms, words := range map[string]string{
		"upper(shop)":           "write upper(shop) as NAME",
		"n / 10 as tens":        `key has no field \"n\"`,
		"upper(shpo) as big":    `\"shpo\"`,
		"upper(shop) as n":      "one of the state's values",
		"shop, 1 as shop":       "named twice",
		"upper(shop) as":        "expected a name",
		"upper(shop) as a b":    "nothing after the name",
		"upper(shop, hour as h": "expected",
		"max(hour) as last":     "aggregate",
		"shop,":                 "a term is empty",
		"1 as _batch_id":        "reserved",
		"hour - hour as gap":    "interval",
	} {
		refusal(terms, http.StatusBadRequest, words)
	}
	refusal("date_trunc('day', hour, 'Mars/Olympus') as day", http.StatusBadRequest, "unknown time zone")
	refusal("shop::int as number", http.StatusUnprocessableEntity, "number fails on a row")
}
