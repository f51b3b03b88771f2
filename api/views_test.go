package api_test

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/tine-stream/tine/api/wire"
)

const (
	salesPath = "/v1/topologies/sales"
	orders    = salesPath + "/sources/orders"

	// salesViews has a view for each way of storing rows: by some columns, by content, by number, and as accumulators.
	salesViews = `
name: sales
sources:
  orders: {key: [id], fields: {id: int, shop: text, item: text, n: int}}
  visits: {fields: {shop: text, n: int}}
views:
  sold:
    history: 1d
    index: [n]
    output: changes
    sql: select sum(n) as n, item, shop, avg(n)::int as mean from orders group by shop, item order by n desc
  items: {history: 1d, index: [item], sql: "select item, shop from orders"}
  seen: {history: 1d, sql: "select n, shop from visits"}
  visited: {history: 1d, sql: "select count(*) as visits, shop, max(n) as most from visits group by shop"}
  overall: {history: 1d, output: counts, sql: "select count(*) as n, sum(n) as total from orders"}
`
	firstOrders = `{"id":1,"shop":"x","item":"a","n":1} {"id":2,"shop":"x","item":"b","n":5} {"id":3,"shop":"y","item":"a","n":3} {"id":4,"shop":"x","item":"a","n":1}`
	firstVisits = `{"shop":"y","n":2} {"shop":"x","n":1} {"shop":"y","n":2}`
)

// newSalesClient has the first orders as batch 1, and the first visits as batch 2.
func newSalesClient(t *testing.T, more string) client {
	c := newClient(t, salesViews+more)
	c.post(orders, firstOrders).is(202)
	c.post(salesPath+"/sources/visits?wait=true", firstVisits).is(200)
	return c
}

// wantRows reads a state of sales as a page, as pages of one row, and as both kinds of export. It takes the rows as CSV, with
// spaces between lines.
func (c client) wantRows(query, want string) {
	c.Helper()
	path := salesPath + "/states/" + query
	c.get(path, asCSV).isText(strings.ReplaceAll(want, " ", "\n") + "\n")
	exported := c.get(path, asNDJSON).is(200).body
	c.get(path).has("rows", "["+strings.Join(strings.Fields(exported), ",")+"]")
	var paged strings.Builder
	for next := ""; ; {
		page := decode[wire.StatePage](c.get(path + "&limit=1" + next).is(200))
		for _, row := range page.Rows {
			fmt.Fprintf(&paged, "%s\n", row)
		}
		if page.Cursor == nil {
			break
		}
		next = "&cursor=" + url.QueryEscape(*page.Cursor)
	}
	if paged.String() != exported {
		c.Errorf("%s: the pages have\n%s\nand the export\n%s", query, &paged, exported)
	}
}

func TestAViewIsReadWithEveryParameter(t *testing.T) {
	c := newSalesClient(t, "")
	c.wantRows("sold?", "n,item,shop,mean 5,b,x,5 3,a,y,3 2,a,x,1")
	c.wantRows("sold?order_by=n", "n,item,shop,mean 2,a,x,1 3,a,y,3 5,b,x,5")
	c.wantRows("sold?shop=x&item=a", "n,item,shop,mean 2,a,x,1")
	c.wantRows("sold?where=mean%3E1", "n,item,shop,mean 5,b,x,5 3,a,y,3")
	c.wantRows("sold?rollup=shop", "shop,n,mean x,7, y,3,")
	c.wantRows("sold?rollup=&item=a", "n,mean 5,")
	c.wantRows("items?", "item,shop a,x a,x a,y b,x")
	c.wantRows("items?order_by=-item,shop", "item,shop b,x a,x a,x a,y")
	c.wantRows("items?shop=x&where=item%3D'a'", "item,shop a,x a,x")
	c.wantRows("seen?", "n,shop 2,y 1,x 2,y")
	c.wantRows("seen?shop=y&order_by=n", "n,shop 2,y 2,y")
	c.wantRows("visited?", "visits,shop,most 1,x,1 2,y,2")
	c.wantRows("visited?rollup=", "visits,most 3,2")
	c.wantRows("overall?rollup=", "n,total 4,10")

	c.delete(orders + "?id=4&wait=true").is(200)
	c.post(salesPath+"/sources/visits?wait=true", firstVisits).is(200)
	c.wantRows("items?", "item,shop a,x a,y b,x")
	c.wantRows("items?as_of=2", "item,shop a,x a,x a,y b,x")
	c.wantRows("sold?as_of=2", "n,item,shop,mean 5,b,x,5 3,a,y,3 2,a,x,1")
	c.wantRows("sold?as_of=2&rollup=", "n,mean 10,")
	c.wantRows("seen?as_of=3", "n,shop 2,y 1,x 2,y")
	c.wantRows("visited?as_of=3&rollup=", "visits,most 3,2")

	for _, hidden := range []string{"=1", "order_by=-", "order_by=shop,", "rollup=,", "where=%22%22%3D1"} {
		for _, view := range []string{"items", "seen"} {
			c.get(salesPath + "/states/" + view + "?" + hidden).isProblem(400)
		}
	}
	c.delete(salesPath+"/states/sold?shop=x").isProblem(409, "is a view")

	var columns, rows string
	err := c.connect().QueryRow(c.Context(), `
		SELECT (SELECT string_agg(attname, ',' ORDER BY attnum) FROM pg_attribute WHERE attrelid = 'tine_sales.seen'::regclass),
		       (SELECT string_agg(i::text, ' ' ORDER BY i) FROM tine_sales.items i)`).Scan(&columns, &rows)
	if err != nil || columns != "n,shop,_batch_id" || rows != "(a,x,3) (a,y,1) (b,x,1)" {
		t.Errorf("got %s and %s, %v", columns, rows, err)
	}
}

func TestAViewHasItsRowsBeforeAnyPush(t *testing.T) {
	c := newClient(t, salesViews)
	c.wantRows("overall?", "n,total 0,")
	c.post(orders+"?wait=true", firstOrders).is(200)
	c.wantRows("overall?as_of=0", "n,total 0,")
	c.get(salesPath+"/outputs/counts").has("items", `[{"batch_id":0,"tuple":{"n":0,"total":null,"_change":"insert"}},
		{"batch_id":1,"tuple":{"n":0,"total":null,"_change":"delete"}}, {"batch_id":1,"tuple":{"n":4,"total":10,"_change":"insert"}}]`)
}

func TestAViewsOutputIsNetForEachBatch(t *testing.T) {
	c := newSalesClient(t, "")
	c.post(orders+"?return=changes", `{"id":2,"shop":"z","item":"b","n":9} {"id":2,"shop":"x","item":"b","n":6} {"id":3,"shop":"y","item":"a","n":3}`).
		has("outputs", `{"changes":[{"n":5,"item":"b","shop":"x","mean":5,"_change":"delete"},{"n":6,"item":"b","shop":"x","mean":6,"_change":"insert"}]}`)
	c.post(orders+"?return=changes", `{"id":3,"shop":"y","item":"a","n":4} {"id":3,"shop":"y","item":"a","n":3}`).has("outputs", `{"changes":[]}`)
	c.delete(orders+"?shop=y&return=changes").has("outputs", `{"changes":[{"n":3,"item":"a","shop":"y","mean":3,"_change":"delete"}]}`)
	c.delete(orders+"?shop=y&return=change").isProblem(400, `"changes"`)
}

func TestStepsReadViews(t *testing.T) {
	c := newSalesClient(t, `
streams:
  looked_up:
    from: visits
    steps: [state_query: {state: visited, key: [shop], values: {before: visits}}, state_query: {state: overall, key: [], values: {orders: n}}, output: looked_up]
  scanned:
    from: visits
    steps: [state_query: {state: items, scan: true, values: {item: item}}, aggregate: {items: count(item)}, output: scanned]
queries:
  sold: {fields: {item: text, shop: text}, steps: [state_query: {state: sold, key: [item, shop], values: {n: n}}]}
  seen: {fields: {}, steps: [state_query: {state: seen, scan: true, values: {shop: shop}}]}`)
	c.get(salesPath+"/queries/sold?item=a&shop=y").has("rows", `[{"item":"a","shop":"y","n":3}]`)
	c.get(salesPath+"/queries/seen").has("rows", `[{"shop":"y"},{"shop":"x"},{"shop":"y"}]`)
	c.delete(orders + "?id=1").is(202)
	c.post(salesPath+"/sources/visits?return=looked_up&return=scanned", `{"shop":"y","n":1}`).
		has("outputs", `{"looked_up":[{"shop":"y","n":1,"before":2,"orders":3}],"scanned":[{"items":3}]}`)
	c.send("PUT", salesPath, salesViews+"queries: {q: {fields: {n: int}, steps: [state_query: {state: seen, key: [n], values: {shop: shop}}]}}").isProblem(422, "scan")
}

func TestEveryReadOfAViewCountsItsFailingRows(t *testing.T) {
	c := newSalesClient(t, `
  shares: {history: 1d, sql: "select shop, sum(60 / n) as share from orders group by shop"}
  best: {history: 1d, sql: "select max(share) as share from shares"}
queries:
  best: {fields: {}, steps: [state_query: {state: best, key: [], values: {share: share}}]}`)
	wantFailing := func(count, asOf string) {
		t.Helper()
		for _, query := range []string{"shares?", "shares?where=true", "shares?shop=none", "shares?rollup=", "best?"} {
			c.get(salesPath+"/states/"+query+asOf).has("failing", count)
			c.get(salesPath+"/states/"+query+asOf, asCSV).hasHeader(wire.FailingHeader, count)
		}
		c.get(salesPath+"/states/sold?"+asOf).has("failing", "")
	}
	c.post(orders+"?wait=true", `{"id":1,"shop":"x","item":"a","n":0} {"id":5,"shop":"x","item":"a","n":0}`).has("dead_letters", "2")
	wantFailing("2", "")
	c.get(salesPath+"/queries/best").has("failing", "2")
	c.wantRows("shares?", "shop,share x,72 y,20")
	if letters := c.get(salesPath + "/dead-letters").is(200); strings.Count(letters.body, `"step":"views.shares"`) != 2 {
		t.Error(letters)
	}

	c.delete(orders + "?id=5&wait=true").is(200)
	wantFailing("1", "")
	c.post(orders+"?wait=true", `{"id":1,"shop":"x","item":"a","n":2}`).has("dead_letters", "0")
	wantFailing("", "")
	c.get(salesPath+"/queries/best").has("failing", "")
	wantFailing("2", "&as_of=3")
	wantFailing("", "&as_of=2")
}

func TestViewsAreDescribed(t *testing.T) {
	c := newSalesClient(t, "")
	states := decode[wire.Schema](c.get(salesPath + "/schema").is(200)).States
	var shapes []string
	for _, state := range states[1:4] {
		shapes = append(shapes, fmt.Sprint(state.Name, names(state.Key), names(state.Values), names(state.Columns), state.RollsUp))
	}
	if got := strings.Join(shapes, " "); got != "sold[item shop] [n mean] [n item shop mean] true items[] [item shop] [item shop] false seen[] [n shop] [n shop] false" {
		t.Errorf("the schema has %s", got)
	}

	var growing []string
	for _, view := range decode[wire.Plan](c.get(salesPath + "/plan").is(200)).Views {
		if view.Operators[len(view.Operators)-1].Grows {
			growing = append(growing, view.Name)
		}
	}
	if !slices.Equal(growing, []string{"seen"}) {
		t.Errorf("by the plan, %v grow without end", growing)
	}

	c.post(orders+"?wait=true", `{"id":9,"shop":"x","item":"b","n":1}`).is(200)
	if commits := c.get(salesPath + "/commits?limit=1").is(200); !strings.Contains(commits.body, `{"step":"views.sold","in":1,"out":2,"failed":0}`) {
		t.Error(commits)
	}
}

func names(fields []wire.Field) (all []string) {
	for _, field := range fields {
		all = append(all, field.Name)
	}
	return all
}

func TestPutComputesAChangedView(t *testing.T) {
	const shares = "  shares: {history: 1d, sql: 'select id, 60 / (n - %d) as share from orders'}"
	c := newSalesClient(t, fmt.Sprintf(shares, 1))
	next := salesViews + fmt.Sprintf(shares, 0)
	c.send("PUT", salesPath+"?dry_run=true", next).has("action", `"rebuild"`).has("rebuilt", `[{"path":"views.shares","message":"views.shares: its rows"}]`)
	c.send("PUT", salesPath, next)
	c.get(salesPath+"/states/shares?after=3&id=1").has("failing", "").has("rows", `[{"id":1,"share":60}]`)
	c.get(salesPath+"/states/shares?as_of=2&id=1").has("failing", "2").has("rows", `[]`)
}
