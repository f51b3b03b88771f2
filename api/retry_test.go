package api_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tine-stream/tine/api"
	"github.com/tine-stream/tine/api/wire"
	"github.com/tine-stream/tine/jobs"
)

const billPath = "/v1/topologies/bill"

// billing has a source that feeds two streams. Only billed fails: for a sku with no price, or a per of 0.
const billing = `
name: bill
sources:
  prices: {key: [sku], fields: {sku: text, price: int}}
  usage: {fields: {id: int, sku: text, n: int, per: {type: int, default: 1}}}
streams:
  seen:
    from: usage
    steps: [{persistent_aggregate: {state: seen, values: {n: count(*)}}}]
  billed:
    from: usage
    steps:
      - dedupe: {key: [id], within: 1h}
      - each: {item: sku}
      - each: {units: n / per}
      - state_query: {state: prices, key: [item], values: {price: price}, required: true}
      - persistent_aggregate: {state: billed, values: {n: sum(units * price)}}
`

var billingMended = edited(billing, "n / per", `"n / greatest(per, 1)"`)

// edited replaces texts, given in pairs.
func edited(document string, pairs ...string) string {
	for i := 0; i < len(pairs); i += 2 {
		if !strings.Contains(document, pairs[i]) {
			panic("the document lacks " + pairs[i])
		}
		document = strings.Replace(document, pairs[i], pairs[i+1], 1)
	}
	return document
}

// billClient drives a topology named bill, whose states each have one value, n.
type billClient struct{ client }

func newBillClient(t *testing.T, topology string) billClient {
	return billClient{newClient(t, topology)}
}

func (c billClient) push(source, body string, headers ...string) {
	c.Helper()
	c.post(billPath+"/sources/"+source+"?wait=true&on_error=skip", body, headers...).is(200)
}

// apply puts a topology, and waits for any rebuild.
func (c billClient) apply(query, document string) {
	c.Helper()
	answer := c.send(http.MethodPut, billPath+query, document)
	if answer.status >= 300 {
		c.Fatal(answer)
	}
	c.awaitRebuild()
}

func (c billClient) awaitRebuild() {
	c.Helper()
	for {
		job := decode[wire.Job](c.get(billPath + "/job"))
		if job.Rebuild == nil {
			return
		}
		if job.Rebuild.Error != nil {
			c.Fatal(*job.Rebuild.Error)
		}
		time.Sleep(5 * time.Millisecond)
	}
}

// retry checks how many letters were retried, and how many new ones that made.
func (c billClient) retry(query string, retried, failedAgain int) answer {
	c.Helper()
	return c.post(billPath+"/dead-letters/retry?wait=true&"+query, "").is(200).has("retried", fmt.Sprint(retried)).has("dead_letters", fmt.Sprint(failedAgain))
}

// refuses checks that no letter is retried, and that one cannot be, for a reason with these words.
func (c billClient) refuses(words string) {
	c.Helper()
	reasons := decode[wire.RetryReceipt](c.retry("", 0, 0)).Reasons
	if len(reasons) != 1 || !strings.Contains(reasons[0].Reason, words) {
		c.Errorf("got %+v, want a reason with %q", reasons, words)
	}
}

func (c billClient) total(state string, want int) {
	c.Helper()
	c.get(billPath+"/states/"+state+"?fresh=true").has("rows", fmt.Sprintf(`[{"n":%d}]`, want))
}

// totalsSurviveRebuilds checks the two totals, and again after each of two rebuilds and a retry that must find nothing to do.
func (c billClient) totalsSurviveRebuilds(document string, seen, billed int) {
	c.Helper()
	for rebuilds := 0; ; rebuilds++ {
		c.retry("", 0, 0)
		c.total("seen", seen)
		c.total("billed", billed)
		if rebuilds == 2 {
			return
		}
		c.apply("?rebuild=true", document)
	}
}

func TestARetryCountsOnceAndOnlyInItsStream(t *testing.T) {
	c := newBillClient(t, billing)
	c.push("prices", `{"sku": "a", "price": 1}`)
	c.push("usage", `{"id": 1, "sku": "a", "n": 1} {"id": 2, "sku": "b", "n": 2} {"id": 3, "sku": "c", "n": 3} {"id": 2, "sku": "b", "n": 2}`)
	c.push("prices", `{"sku": "b", "price": 10}`)
	c.post(billPath+"/dead-letters/retry?dry_run=true", "{}").equals(200, `{"batch_id":3,"retried":2,"already_retried":0,"not_retried":0,"reasons":[]}`)
	c.total("billed", 1)
	c.retry("", 2, 1)
	c.total("billed", 21)
	c.apply("?rebuild=true", billing)
	c.total("billed", 21)
	c.retry("", 1, 1).has("already_retried", "2")
	c.push("prices", `{"sku": "c", "price": 100}`)
	c.retry("", 1, 0)
	c.totalsSurviveRebuilds(billing, 4, 321)
	c.get(billPath+"/job").has("dead_letters", `{"missing":4}`)
}

func TestARetryChoosesLettersAsAReadDoes(t *testing.T) {
	c := newBillClient(t, billing)
	for id := range 3 {
		c.push("usage", fmt.Sprintf(`{"id": %d, "sku": "a", "n": %d} {"id": 1%[1]d, "sku": "a", "n": 1000, "per": 0}`, id, 1<<id))
	}
	c.push("prices", `{"sku": "a", "price": 1}`)
	c.retry("code=missing&from_batch=2&to_batch=2", 1, 0)
	c.retry("step=streams.billed.steps[3]&to_batch=2", 1, 0).has("already_retried", "1")
	c.retry("code=late", 0, 0)
	c.total("billed", 3)
	c.apply("?rebuild=true", billing)
	c.total("billed", 3)

	retry := billPath + "/dead-letters/retry"
	c.post(retry, `{"code": "missing"}`).isProblem(400, "parameters")
	c.post(retry+"?from_batch=3&to_batch=2", "").isProblem(400, "to_batch")
	c.post(retry+"?cod=missing", "").isProblem(400, `"code"`)
	c.post("/v1/topologies/none/dead-letters/retry", "").isProblem(404)
	c.total("billed", 3)
}

func TestARetryFindsItsPlaceInAMendedTopology(t *testing.T) {
	for name, mended := range map[string]string{
		"the step itself":  billingMended,
		"an earlier step":  edited(billing, "{item: sku}", `{item: sku, parts: "greatest(per, 1)"}`, "n / per", "n / parts"),
		"an added step":    edited(billingMended, "- dedupe", "- filter: n > 0\n      - dedupe"),
		"a moved step":     edited(billingMended, "      - each: {item: sku}\n", "", "- state_query", "- each: {item: sku}\n      - state_query"),
		"a moved dedupe":   edited(billingMended, "      - dedupe: {key: [id], within: 1h}\n", "", "- state_query", "- dedupe: {key: [id], within: 1h}\n      - state_query"),
		"a renamed stream": edited(billingMended, "  billed:\n", "  charged:\n"),
		"a new field":      edited(billing, "id: int,", "id: int, least: {type: int, default: 1},", "n / per", `"n / greatest(per, least)"`),
		"more partitions":  edited(billingMended, "- each: {item: sku}", "- parallelism_hint: 3\n      - each: {item: sku}\n      - repartition: shuffle"),
	} {
		t.Run(name, func(t *testing.T) {
			c := newBillClient(t, billing)
			c.push("prices", `{"sku": "a", "price": 1}`)
			c.push("usage", `{"id": 1, "sku": "a", "n": 1} {"id": 2, "sku": "a", "n": 2, "per": 0}`)
			c.apply("?discard=true", mended)
			c.retry("", 1, 0)
			c.total("billed", 3)
			c.apply("?rebuild=true", mended)
			c.total("seen", 2)
			c.total("billed", 3)
		})
	}
}

func TestAMendBeforeTheFailingStepTakesEffect(t *testing.T) {
	c := newBillClient(t, billing)
	c.push("prices", `{"sku": "a", "price": 1}`)
	c.push("usage", `{"id": 1, "sku": "A", "n": 5}`)
	mended := edited(billing, "{item: sku}", "{item: lower(sku)}")
	c.apply("", mended)
	c.retry("", 1, 0)
	c.totalsSurviveRebuilds(mended, 1, 5)
}

func TestAMendInASharedStreamReachesOnlyTheBranchThatFailed(t *testing.T) {
	shared := edited(billing, "      - each: {item: sku}\n", "", "from: usage", "from: clean", "from: usage", "from: clean",
		"streams:\n", "streams:\n  clean: {from: usage, steps: [{each: {item: sku}}, {dedupe: {key: [id], within: 1h}}, {output: clean}]}\n")
	c := newBillClient(t, shared)
	c.push("prices", `{"sku": "a", "price": 1}`)
	c.push("usage", `{"id": 1, "sku": "A", "n": 5}`)

	// The first mend fails too, which leaves a letter in the shared stream.
	c.apply("", edited(shared, "{item: sku}", "{item: (sku::int)::text}"))
	c.retry("", 1, 1)
	mended := edited(shared, "{item: sku}", "{item: lower(sku)}")
	c.apply("", mended)
	c.retry("step=streams.clean.steps[0]", 1, 0)
	c.get(billPath+"/job").has("duplicates", "0")
	c.totalsSurviveRebuilds(mended, 1, 5)
	if items := decode[wire.OutputPage](c.get(billPath + "/outputs/clean")).Items; len(items) != 1 {
		t.Errorf("the output has %d items", len(items))
	}
}

func TestARetryRepeatsALookupAndWarnsOfAMendThatItCannotReach(t *testing.T) {
	first := edited(billing, "- each: {item: sku}", "- map: {item: sku, n: n, per: per}", "units * price", "units / price")
	c := newBillClient(t, first)
	c.push("prices", `{"sku": "a", "price": 0}`)
	c.push("usage", `{"id": 1, "sku": "a", "n": 6}`)
	c.push("prices", `{"sku": "a", "price": 2}`)
	c.apply("", edited(first, "n: n,", "n: n * 10,"))
	if warnings := decode[wire.RetryReceipt](c.retry("", 1, 0)).Warnings; len(warnings) != 1 || !strings.Contains(warnings[0], "back to streams.billed.steps[1]") {
		t.Errorf("got %q", warnings)
	}
	c.totalsSurviveRebuilds(first, 1, 3)
}

func TestARetrySaysWhenLettersAreGoneOrTheBacklogIsFull(t *testing.T) {
	c := billClient{newClientWith(t, jobs.Config{MaxBacklog: 1}, api.Config{}, billing)}
	c.push("usage", `{"id": 1, "sku": "a", "n": 1}`)
	c.post(billPath+"/job/pause", "").is(200)
	c.post(billPath+"/sources/prices", `{"sku": "a", "price": 1}`).is(202)
	c.post(billPath+"/dead-letters/retry?timeout=1ms", "").isProblem(429, "0 dead letters have been retried")
	c.post(billPath+"/job/resume", "").is(200)
	c.retry("", 1, 0)
	c.total("billed", 1)

	c.apply("", billing+"retain: 1ms\n")
	for c.get(billPath+"/dead-letters?from_batch=1").status != http.StatusGone {
		time.Sleep(20 * time.Millisecond)
	}
	c.post(billPath+"/dead-letters/retry?from_batch=1", "").isProblem(410, "from_batch=2")
	c.retry("", 0, 0)
}

func TestATupleThatFailsAtALaterStepCountsOnceInTheEnd(t *testing.T) {
	c := newBillClient(t, billing)
	c.push("usage", `{"id": 1, "sku": "a", "n": 5, "per": 0}`)
	c.apply("", billingMended)
	c.retry("", 1, 1)
	c.push("prices", `{"sku": "a", "price": 1}`)
	c.retry("", 1, 0)
	c.totalsSurviveRebuilds(billingMended, 1, 5)
}

func TestARetryAfterARebuildRunsOnlyWhatStillFailed(t *testing.T) {
	c := newBillClient(t, billing)
	c.push("prices", `{"sku": "a", "price": 1}`)
	c.push("usage", `{"id": 1, "sku": "a", "n": 1, "per": 0} {"id": 2, "sku": "b", "n": 2}`)
	c.apply("?rebuild=true", billingMended)
	c.total("billed", 1)
	c.push("prices", `{"sku": "b", "price": 10}`)
	c.retry("", 1, 0).has("not_retried", "1")
	c.refuses("a rebuild has computed the totals since")
	c.totalsSurviveRebuilds(billingMended, 2, 21)
}

func TestALetterThatARebuildMadeCountsOnce(t *testing.T) {
	c := newBillClient(t, billingMended)
	c.push("prices", `{"sku": "a", "price": 1}`)
	c.push("usage", `{"id": 1, "sku": "a", "n": 1} {"id": 2, "sku": "a", "n": 2, "per": 0}`)
	stricter := edited(billing, "{item: sku}", `{item: "case when id = 2 then 'b' else sku end"}`, "n / per", "n")
	c.apply("?rebuild=true&discard=true", stricter)
	c.total("billed", 1)
	c.push("prices", `{"sku": "b", "price": 10}`)
	c.retry("", 1, 0)
	c.totalsSurviveRebuilds(stricter, 2, 21)
}

func TestARetryThatWaitsWhileARebuildTakesOverIsNotCountedTwice(t *testing.T) {
	c := newBillClient(t, billing)
	c.push("prices", `{"sku": "a", "price": 1}`)
	c.push("usage", `{"id": 1, "sku": "a", "n": 1, "per": 0} {"id": 2, "sku": "b", "n": 2}`)
	c.push("prices", `{"sku": "b", "price": 10}`)
	c.post(billPath+"/job/pause", "").is(200)
	c.post(billPath+"/dead-letters/retry", "").is(202)
	c.post(billPath+"/dead-letters/retry?wait=true&timeout=10ms", "").equals(202, `{"batch_id":4,"retried":0,"already_retried":2,"not_retried":0,"reasons":[]}`)
	c.apply("?rebuild=true", billingMended)
	c.post(billPath+"/job/resume", "").is(200)
	c.totalsSurviveRebuilds(billingMended, 2, 21)
}

func TestViewsGetARetriedTupleOnce(t *testing.T) {
	withView := func(document, view string) string { return document + "views:\n  " + view + "\n" }
	const units = "units: select sum(units) as n from priced"
	first := edited(billing, "  billed:\n", "  priced:\n", "      - persistent_aggregate: {state: billed", "  billed:\n    from: priced\n    steps:\n      - persistent_aggregate: {state: billed")
	mended := edited(first, "n / per", `"n / greatest(per, 1)"`)
	c := newBillClient(t, first)
	c.push("prices", `{"sku": "a", "price": 1}`)
	c.push("usage", `{"id": 1, "sku": "a", "n": 1, "per": 0} {"id": 2, "sku": "b", "n": 2} {"id": 3, "sku": "c", "n": 4}`)
	c.push("prices", `{"sku": "b", "price": 10}`)
	c.retry("code=missing", 2, 1)

	// The backfill gives the view the tuple with a per of 0, which the state still lacks.
	c.apply("", withView(mended, units))
	c.total("units", 3)
	c.total("billed", 20)
	c.push("prices", `{"sku": "c", "price": 100}`)
	c.retry("", 2, 0)
	c.total("units", 7)
	c.total("billed", 421)

	c.apply("", withView(mended, units+"\n  twice: select sum(2 * units) as n from priced"))
	c.total("twice", 14)
	c.totalsSurviveRebuilds(withView(mended, units+"\n  twice: select sum(2 * units) as n from priced"), 3, 421)
	c.total("units", 7)
}

func TestInvalidTextIsReadAgainByTheMendedSource(t *testing.T) {
	c := newBillClient(t, billing)
	c.push("prices", `{"sku": "a", "price": 1}`)
	c.push("usage", `{"id": 1, "n": 1} {"id": 9, "n": "many"}`)
	c.push("usage", "n;note;id;sku;per\n2;\"x;\ny\";;a;\n4;;3;a;oops\n", "Content-Type: text/csv")
	c.retry("", 4, 4)
	mended := edited(billing, "id: int, sku: text", "id: {type: int, default: 2}, sku: {type: text, default: a}") + "views: {rows: select count(*) as n from usage}\n"
	c.apply("", mended)
	c.retry("", 4, 2)
	c.total("rows", 2)
	c.apply("?rebuild=true&discard=true", mended)
	c.retry("", 2, 2)
	c.total("rows", 2)
	c.total("seen", 2)
	c.total("billed", 3)
}

func TestSkippedTuplesAndSkippedRetriesCanBeRetried(t *testing.T) {
	const spread = `
name: bill
sources: {usage: {fields: {n: int, at: {type: timestamp, format: unix}}}}
streams:
  seen: {from: usage, steps: [{persistent_aggregate: {state: seen, values: {n: count(*)}}}]}
  billed: {from: usage, steps: [{explode: {i: "generate_series(1, n)"}}, {persistent_aggregate: {state: billed, values: {n: count(*)}}}]}
`
	c := billClient{newClientWith(t, jobs.Config{MaxFanOut: 10}, api.Config{}, spread)}
	c.post(billPath+"/sources/usage?wait=true", `{"n": 6, "at": 1} {"n": 7, "at": 2}`).is(202)
	c.post(billPath+"/job/skip?batch_id=1", "").is(200)
	c.post(billPath+"/dead-letters/retry?wait=true", "").is(202)
	c.post(billPath+"/job/skip?batch_id=2", "").is(200)
	mended := edited(spread, "(1, n)", "(5, n)")
	c.apply("", mended)
	c.retry("code=skipped", 2, 0)
	c.totalsSurviveRebuilds(mended, 2, 5)
}

func TestLettersOfOtherSteps(t *testing.T) {
	const lookup = "{state_query: {state: prices, key: [sku], values: {price: price}, required: true}}"
	const sum = "{persistent_aggregate: {state: billed, values: {n: sum(price)}}}"
	for name, test := range map[string]struct {
		streams, refusal string
		retried, billed  int
	}{
		"after an explode": {retried: 2, billed: 21, streams: `
  s: {from: usage, steps: [{map: {skus: "array['a', sku, sku]"}}, {explode: {sku: skus}}, ` + lookup + `, ` + sum + `]}`},
		"after an aggregate": {retried: 1, billed: 10, streams: `
  s: {from: usage, steps: [{group_by: [sku]}, {aggregate: {c: count(*)}}, ` + lookup + `, ` + sum + `]}`},
		"after a join": {retried: 1, billed: 10, streams: `
  l: {from: usage, steps: [{project: [id]}]}
  s: {join: [{from: l, key: [id]}, {from: usage, key: [id]}], steps: [` + lookup + `, ` + sum + `]}`},
		"before a merge": {retried: 1, billed: 11, streams: `
  l: {from: usage, steps: [{map: {price: 1}}]}
  r: {from: usage, steps: [` + lookup + `, {project: [price]}]}
  s: {merge: [l, r], steps: [` + sum + `]}`},
		"with turns": {retried: 2, billed: 20, streams: `
  s:
    from: usage
    steps:
      - explode: {copy: "array[1, 2]"}
      - state_query: {state: running, key: [], values: {before: n}}
      - ` + lookup + `
      - each: {total: "coalesce(before::int, 0) + price"}
      - map: {n: total}
      - partition_persist: {state: running, key: [], values: [n]}
      - persistent_aggregate: {state: billed, values: {n: max(n)}}`},
		"before a join": {refusal: "the join at streams.s", streams: `
  l: {from: usage, steps: [` + lookup + `, {project: [id, price]}]}
  s: {join: [{from: l, key: [id]}, {from: usage, key: [id]}], steps: [` + sum + `]}`},
		"of a group": {refusal: "a group's key", streams: `
  s: {from: usage, steps: [{persistent_aggregate: {state: billed, values: {n: 1 / sum(id - 1)}}}]}`},
		"of a view": {refusal: "a view", streams: `
  s: {from: usage, steps: [{output: all}]}
views: {v: select 1 / (id - 1) as n from usage}`},
	} {
		t.Run(name, func(t *testing.T) {
			document := "name: bill\nsources:\n  prices: {key: [sku], fields: {sku: text, price: int}}\n  usage: {fields: {id: int, sku: text}}\nstreams:" + test.streams
			document = strings.Replace(document, "      - persistent_aggregate", "      - as_events: true\n      - persistent_aggregate", 1)
			c := newBillClient(t, document)
			c.push("prices", `{"sku": "a", "price": 1}`)
			c.push("usage", `{"id": 1, "sku": "b"}`)
			c.push("prices", `{"sku": "b", "price": 10}`)
			if test.refusal != "" {
				c.refuses(test.refusal)
				return
			}
			c.retry("", test.retried, 0)
			c.total("billed", test.billed)
			c.apply("?rebuild=true", document)
			c.total("billed", test.billed)
		})
	}
}

func TestATupleIsNotRetriedWhereItWouldBeLostOrCountedTwice(t *testing.T) {
	const lookup = "      - state_query"
	projected := edited(billing, "- each: {item: sku}", "- map: {item: sku, n: n, per: per}")
	mended := edited(projected, "n / per", `"n / greatest(per, 1)"`)
	for refusal, next := range map[string]string{
		"some has the tuple": edited(mended, "[{persistent_aggregate: {state: seen, values: {n: count(*)}}}]", "[{output: o}]", "sum(units * price)", "count(*)",
			lookup, "      - persistent_aggregate: {state: seen, values: {n: count(*)}}\n      - as_events: true\n      - each: {item: \"'a'\"}\n"+lookup),
		`needs the field "parts"`: edited(projected, "per: per}", "per: per, parts: 1}", "n / per", "n / parts"),
		"changed too much":        edited(billingMended, "- each: {item: sku}", "- map: {item: sku, n: n, per: per, x: 1}\n      - map: {item: item, n: n, per: per}"),
		"stream has been removed": strings.Split(billing, "  billed:")[0],
	} {
		t.Run(refusal, func(t *testing.T) {
			c := newBillClient(t, projected)
			c.push("prices", `{"sku": "a", "price": 1}`)
			c.push("usage", `{"id": 1, "sku": "a", "n": 2, "per": 0}`)
			c.apply("?discard=true", next)
			c.refuses(refusal)
			c.apply("?discard=true", mended)
			c.retry("", 1, 0)
			c.total("billed", 2)
		})
	}
}

func TestARetriedTupleKeepsEveryValue(t *testing.T) {
	c := newBillClient(t, `
name: bill
sources:
  prices: {key: [sku], fields: {sku: text}}
  usage: {fields: {sku: text, SKU: text, f: float, d: decimal, b: bool, at: timestamp, day: date, j: json, l: text array, none: int or null, "a.b": text}}
streams:
  s:
    from: usage
    steps:
      - each: {local: "at at time zone 'Asia/Tokyo'", holes: "array[1, null]", empty: "array[]::int[]"}
      - output: before
      - state_query: {state: prices, key: [sku], values: {found: sku}, required: true}
      - drop: [found]
      - output: after
`)
	c.push("usage", `{"sku": "a", "SKU": "", "f": 1e-300, "d": 1.50, "b": true, "at": "2025-01-02T03:04:05.678901Z", "day": "0001-01-01",
		"j": "{\"x\": 1}", "l": ["\n", "null", ""], "a.b": " é "}`)
	c.push("prices", `{"sku": "a"}`)
	c.retry("", 1, 0)
	before, after := decode[wire.OutputPage](c.get(billPath+"/outputs/before")).Items, decode[wire.OutputPage](c.get(billPath+"/outputs/after")).Items
	if len(before) != 1 || len(after) != 1 || string(before[0].Tuple) != string(after[0].Tuple) {
		t.Errorf("got %s, want %s", c.get(billPath+"/outputs/after"), c.get(billPath+"/outputs/before"))
	}
}

func TestALateTupleCountsOnceItsWindowIsOpen(t *testing.T) {
	const windowed = `
name: bill
sources: {usage: {fields: {at: timestamp}}}
streams:
  s: {from: usage, steps: [{window: {size: 1m, time: at, values: {c: count(*)}}}, {persistent_aggregate: {state: billed, values: {n: sum(c)}}}]}
`
	c := newBillClient(t, windowed)
	c.push("usage", `{"at": "2025-01-01T10:05:00Z"}`)
	c.push("usage", `{"at": "2025-01-01T10:00:00Z"} {"at": "9000-01-01T00:00:00Z"}`)
	c.retry("", 2, 2)
	c.apply("?discard=true", edited(windowed, "time: at", "time: at, lateness: 1h"))
	c.retry("code=late", 1, 0)
	c.push("usage", `{"at": "2025-01-02T00:00:00Z"}`)
	c.total("billed", 1)
}

func TestConcurrentRetriesOnTwoServersCountEachLetterOnce(t *testing.T) {
	const letters = 20_000
	c := newBillClient(t, billing)
	other := startNode(t, jobs.Config{DatabaseURL: c.databaseURL}, api.Config{})
	var body strings.Builder
	for id := range letters {
		fmt.Fprintf(&body, `{"id": %d, "sku": "a", "n": 1}`, id)
	}
	c.push("usage", body.String())
	c.push("prices", `{"sku": "a", "price": 1}`)
	var calls sync.WaitGroup
	var retried atomic.Int64
	for _, server := range []client{c.client, other, c.client, other} {
		calls.Go(func() {
			receipt := decode[wire.RetryReceipt](server.post(billPath+"/dead-letters/retry?wait=true&timeout=5m", "").is(200))
			retried.Add(receipt.Retried)
			if receipt.Retried+receipt.AlreadyRetried != letters {
				t.Errorf("got %+v", receipt)
			}
			server.get(billPath+"/states/billed").has("rows", fmt.Sprintf(`[{"n":%d}]`, letters))
		})
	}
	calls.Wait()
	if retried.Load() != letters {
		t.Errorf("the calls retried %d letters", retried.Load())
	}
	c.apply("?rebuild=true", billing)
	c.total("billed", letters)
}

func TestARetryAfterARebuildOfOneStateGoesOnlyToTheOthers(t *testing.T) {
	two := edited(billing, "      - persistent_aggregate: {state: billed",
		"  units: {from: billed, steps: [{persistent_aggregate: {state: units, values: {n: sum(units)}}}]}\n  sums:\n    from: billed\n    steps:\n      - persistent_aggregate: {state: billed")
	mended := edited(two, "n / per", `"n / greatest(per, 1)"`)
	c := newBillClient(t, two)
	c.push("prices", `{"sku": "a", "price": 1}`)
	c.push("usage", `{"id": 1, "sku": "a", "n": 1, "per": 0} {"id": 2, "sku": "b", "n": 2}`)
	c.push("prices", `{"sku": "b", "price": 10}`)
	c.apply("?rebuild=units", mended)
	c.total("units", 1)
	c.retry("", 2, 0)
	c.total("units", 3)
	c.total("billed", 21)
	c.apply("?rebuild=billed", mended)
	c.totalsSurviveRebuilds(mended, 2, 21)
	c.total("units", 3)
}
