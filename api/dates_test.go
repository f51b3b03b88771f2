package api_test

import "testing"

func TestDatesGoFromAPushToEveryKindOfRead(t *testing.T) {
	c := newClient(t, `
name: dated
sources:
  s: {fields: {day: date, due: {type: date or null, format: "%d/%m/%Y"}, off: date array or null}}
streams:
  x: {from: s, steps: [{partition_persist: {state: days, key: [day], values: [due, off]}}]}
queries:
  due:
    fields: {day: date}
    steps: [{state_query: {state: days, key: [day], values: {due: due}}}, {map: {left: due - day}}]
`)
	const push, days = "/v1/topologies/dated/sources/s?wait=true", "/v1/topologies/dated/states/days"
	c.post(push, `[{"day": "2026-03-08", "due": "01/04/2026", "off": ["0001-01-01", null]}, {"day": "1969-12-31"}]`).is(200)
	c.post(push, "day,due\n9999-12-31,28/02/1900\n", "Content-Type: text/csv").is(200)
	c.post(push, `{"day": "2026-02-30"}`).isProblem(422, "is not a date")

	c.get(days+"?order_by=-day", asCSV).isText(`day,due,off
9999-12-31,1900-02-28,
2026-03-08,2026-04-01,"[""0001-01-01"",null]"
1969-12-31,,
`)
	for _, filter := range []string{"?day=1969-12-31", "?where=day<'1970-01-01'", "?where=day<to_timestamp(0)"} {
		c.get(days+filter, asCSV).isText("day,due,off\n1969-12-31,,\n")
	}
	if rows, pages := c.followCursor(days + "?order_by=due&limit=1"); len(rows) != 3 || pages < 3 {
		t.Errorf("got %s in %d pages", rows, pages)
	}
	c.get("/v1/topologies/dated/queries/due?day=2026-03-08").has("rows", `[{"left": 24}]`)

	var typ, due string
	err := c.connect().QueryRow(t.Context(), `select pg_typeof(day)::text, due::text from tine_dated.days where day = date '2026-03-08'`).Scan(&typ, &due)
	if err != nil || typ != "date" || due != "2026-04-01" {
		t.Errorf("the view has a %s and %s: %v", typ, due, err)
	}
}
