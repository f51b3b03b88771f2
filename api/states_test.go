package api_test

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/tine-stream/tine/api/wire"
	"github.com/tine-stream/tine/jobs"
)

const (
	shops = `
name: shops
sources:
  sales: {fields: {shop: text or null, limit: int, price: decimal or null}}
streams:
  totals:
    from: sales
    steps:
      - group_by: [shop, limit]
      - persistent_aggregate: {state: sales, values: {top: max(price), n: count(*)}}
queries:
  share:
    fields: {of: int, timeout: {type: int, default: 1}}
    steps: [{map: {share: timeout * 100 / of}}]
`
	sales = "/v1/topologies/shops/states/sales"
)

func newShops(t *testing.T) client {
	c := newClient(t, shops)
	c.post("/v1/topologies/shops/sources/sales?wait=true", "shop,limit,price\na,1,5\na,2,\nb,1,7.50\nb,1,1\n,1,6\n", "Content-Type: text/csv").is(200)
	return c
}

// shopsIn sums up a page of sales as "a1 b1 ...": each row's shop and limit.
func shopsIn(a answer) string {
	a.t.Helper()
	var keys []string
	for _, row := range decode[struct {
		Rows []struct {
			Shop  string
			Limit int
		}
	}](a.is(200)).Rows {
		keys = append(keys, fmt.Sprint(row.Shop, row.Limit))
	}
	return strings.Join(keys, " ")
}

func TestARowKeepsItsOrderAndDigits(t *testing.T) {
	c := newClient(t, shops)
	c.get(sales).equals(200, `{"batch_id": 0, "rows": [], "cursor": null}`)
	c.post("/v1/topologies/shops/sources/sales", `{"shop": "<\"é>", "limit": 9007199254740993, "price": 0.12345678901234567890}`).is(202)
	c.get(sales+"?after=1").equals(200,
		`{"batch_id": 1, "rows": [{"shop": "<\"é>", "limit": 9007199254740993, "top": 0.12345678901234567890, "n": 1}], "cursor": null}`)
}

func TestRowsAreChosenAndOrdered(t *testing.T) {
	c := newShops(t)
	for query, want := range map[string]string{
		"order_by=shop,limit":                     "a1 a2 b1 1",
		"order_by=-shop,-limit":                   "b1 a2 a1 1",
		"order_by=-top":                           "b1 1 a1 a2",
		"order_by=top&limit=2":                    "a1 1",
		"order_by=top&shop=a":                     "a1 a2",
		"order_by=top&shop=a&shop=b&n=1":          "a1 a2",
		"top=7.5":                                 "b1",
		"SHOP=b":                                  "b1",
		"shop=nowhere":                            "",
		"shop=%27%3B--":                           "",
		"where=shop+is+null":                      "1",
		"where=limit+=+2":                         "a2",
		"where=top+>+5&shop=a&shop=b&order_by=-n": "b1",
	} {
		if got := shopsIn(c.get(sales + "?" + query)); got != want {
			t.Errorf("%s: got %q, want %q", query, got, want)
		}
	}
}

func TestAStateIsPagedByCursor(t *testing.T) {
	c := newShops(t)
	for _, query := range []string{"", "&order_by=-top", "&order_by=n", "&where=limit=1"} {
		var paged []string
		for cursor := new(""); cursor != nil; {
			page := c.get(sales + "?limit=1" + query + "&cursor=" + url.QueryEscape(*cursor))
			paged, cursor = append(paged, shopsIn(page)), decode[wire.StatePage](page).Cursor
		}
		if whole := strings.Fields(shopsIn(c.get(sales + "?" + query))); !slices.Equal(paged, whole) {
			t.Errorf("%s: the pages have %q, and the whole %q", query, paged, whole)
		}
	}
}

func TestAPageHasAThousandRowsByDefault(t *testing.T) {
	c := newClient(t, wordcount)
	var words strings.Builder
	for i := range 1001 {
		fmt.Fprintln(&words, i)
	}
	c.post("/v1/topologies/wc/sources/sentences?wait=true", words.String(), "Content-Type: text/plain").is(200)
	if page := decode[wire.StatePage](c.get("/v1/topologies/wc/states/counts")); len(page.Rows) != 1000 || page.Cursor == nil {
		t.Errorf("got %d rows and the cursor %v", len(page.Rows), page.Cursor)
	}
	if page := decode[wire.OutputPage](c.get("/v1/topologies/wc/outputs/changed")); len(page.Items) != 1000 {
		t.Errorf("got %d items", len(page.Items))
	}
	c.get("/v1/topologies/wc/states/counts?limit=100000").has("cursor", "null")
}

func TestAStateRefusesBadParameters(t *testing.T) {
	c := newShops(t)
	for query, word := range map[string]string{
		"shpo=a":        `"shop"`,
		"orderby=n":     `"order_by"`,
		"n=many":        "many",
		"shop=%00":      "shop",
		"order_by=tpo":  `"top"`,
		"where=tpo>1":   `"top"`,
		"where=n":       "bool",
		"where=n+>":     "where",
		"limit=0":       "100000",
		"limit=100001":  "100000",
		"after=-1":      "batch id",
		"cursor=forged": "cursor",
		"as_of=1":       "as_of",
		"rollup=shpo":   "rollup",
	} {
		c.get(sales+"?"+query).isProblem(400, word)
	}
	c.get(sales, "Accept: text/html").isProblem(406, "text/html", "text/csv")
	c.get(sales, "Accept: text/html, */*;q=0.8").is(200)
}

func TestAReadWaitsForItsBatch(t *testing.T) {
	c, open := newGatedClient(t, jobs.Config{})
	const total = "/v1/topologies/gated/states/total"
	c.post("/v1/topologies/gated/sources/s", `{"n": 5}`).is(202)
	c.get(total).has("batch_id", "0").has("rows", "[]")
	c.get(total+"?after=1&timeout=1ms").isProblem(504, "1")
	go open()
	c.get(total+"?after=1").has("batch_id", "1").has("rows", `[{"sum": 5}]`)
}

func TestRowsAreDeletedAsABatch(t *testing.T) {
	c := newShops(t)
	c.delete(sales).isProblem(400, "where")
	c.delete(sales+"?shpo=a").isProblem(400, `"shop"`)
	const receipt = `{"batch_id": 2, "accepted": 0, "rejected": 0, "ignored_fields": []}`
	c.delete(sales+"?shop=a&limit=1", "Idempotency-Key: k").equals(202, receipt)
	c.delete(sales+"?shop=a&limit=1", "Idempotency-Key: k").equals(202, receipt).hasHeader("Idempotent-Replayed", "true")
	c.delete(sales+"?shop=b", "Idempotency-Key: k").isProblem(422, "Idempotency-Key")
	c.delete(sales+"?where=shop+is+null&wait=true").has("batch_id", "3")
	if got := shopsIn(c.get(sales + "?order_by=shop")); got != "a2 b1" {
		t.Errorf("got %q", got)
	}

	c.post("/v1/topologies/shops/sources/sales", `{"shop": "a", "limit": 1}`).is(202)
	c.get(sales+"?after=4&shop=a&where=limit=1").has("rows", `[{"shop": "a", "limit": 1, "top": null, "n": 1}]`)
}

func TestAQueryTakesItsArgumentsEitherWay(t *testing.T) {
	c := newClient(t, wordcount)
	const total, want = "/v1/topologies/wc/queries/total", `{"batch_id": 1, "rows": [{"total": 3}]}`
	c.post("/v1/topologies/wc/sources/sentences", `{"sentence": "the cat the"}`).is(202)
	c.get(total+"?args=the+cat&after=1").equals(200, want)
	c.post(total+"?after=1", `{"args": "the cat"}`).equals(200, want)

	c.get(total + "?args=a&after=2&timeout=1ms").isProblem(504)
	c.get(total+"?arg=a").isProblem(400, `"args"`)
	c.post(total+"?args=a", "").isProblem(400, "args")
	c.get(total).isProblem(422, "args")
	c.post(total, "").isProblem(422, "args")
	c.post(total, `[{"args": "a"}, {"args": "b"}]`).isProblem(422, "one")
}

func TestAQuerySaysWhyItFailed(t *testing.T) {
	c := newClient(t, shops)
	const share = "/v1/topologies/shops/queries/share"
	c.get(share+"?of=4").has("rows", `[{"share": 25}]`)
	c.get(share+"?of=4&timeout=2").has("rows", `[{"share": 50}]`)
	c.get(share+"?of=four").isProblem(422, "of", "four")
	if fault := c.get(share+"?of=0").isProblem(422, "division by zero").Errors[0]; fault.Path != "queries.share.steps[0]" {
		t.Errorf("got %+v", fault)
	}
}
