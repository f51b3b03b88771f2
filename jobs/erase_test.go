package jobs

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/jobs/catalog"
	"github.com/tine-stream/tine/jobs/erase"
	"github.com/tine-stream/tine/jobs/erase/erasetest"
	"github.com/tine-stream/tine/jobs/filter"
	"github.com/tine-stream/tine/jobs/ingest"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/read"
	"github.com/tine-stream/tine/store"
)

// The customer that is erased has a name of which a part is enough to find it, also where a key is cut short.
const (
	forgotten = "the-forgotten-one"
	trace     = "forgotten"
)

// everything keeps the customer in each way that a job can.
const everything = `
name: t
batch_size: 7
sources:
  in: {fields: {id: int, customer: text, day: int, n: int, at: timestamp}}
  accounts: {key: [customer], version: v, delete_if: closed, history: 1h, fields: {customer: text, v: int, closed: bool}}
  orders: {key: [id], history: 1h, fields: {id: int, customer: text, n: int}}
streams:
  fresh:
    from: in
    steps:
      - dedupe: {key: [customer, id], within: 1h}
      - each: {share: 100 / n}
      - output: passed
  usage:
    from: fresh
    steps:
      - group_by: [customer, day]
      - persistent_aggregate: {state: totals, history: 1h, values: {total: sum(n), ids: count(distinct id)}}
  firsts:
    from: fresh
    steps:
      - dedupe: {key: [day, customer], within: 1h}
      - map: {id: id, buyer: customer}
      - partition_persist: {state: firsts, key: [id], values: [buyer], history: 1h}
  days:
    from: fresh
    steps:
      - group_by: [day]
      - persistent_aggregate:
          state: days
          history: 1h
          values: {total: sum(n), buyers: count(distinct customer), all: array_agg(customer), greatest: max(customer), top: "approx_top_k(customer, 9)",
                   listed: "string_agg(distinct customer, ',')"}
  hours:
    from: fresh
    steps:
      - group_by: [customer]
      - window: {size: 1000h, time: at, state: open, values: {total: sum(n)}}
  crowds:
    from: fresh
    steps:
      - window: {size: 1000h, slide: 500h, time: at, values: {buyers: count(distinct customer), latest: last(customer)}}
  runs:
    from: fresh
    steps:
      - group_by: [customer]
      - window: {count: 1000, values: {total: sum(n)}}
views:
  by_customer: {history: 1h, output: customer_changes, sql: "select customer, count(*) as tuples from \"in\" group by customer"}
  ordered: {history: 1h, sql: "select sum(n) as total, max(customer) as greatest from orders where customer < 'z'"}
  joined: {sql: "select e.id, e.customer, a.v from \"in\" e join accounts a using (customer)"}
`

// traffic pushes some of every kind of input. Unless withForgotten is set, it leaves out that customer's.
func (n server) traffic(seed uint64, withForgotten bool) (last store.BatchID) {
	random, customers := rand.New(rand.NewPCG(seed, 0)), []string{forgotten, "ann", "the-other-one", "zoe"}
	for round := range 4 {
		bodies := map[string]string{}
		for i := range 20 {
			id, customer := int(seed)*1000+round*20+i, customers[random.IntN(len(customers))]
			amount := fmt.Sprint(random.IntN(6)) // 0 fails in a step.
			if i%10 == 9 {
				amount = `"many"`
			}
			if customer == forgotten && !withForgotten {
				continue
			}
			bodies["in"] += fmt.Sprintf(`{"id":%d,"customer":%q,"day":%d,"n":%s,"at":"2026-01-01T00:00:00Z"}`+"\n", id, customer, i%2, amount)
			bodies["orders"] += fmt.Sprintf(`{"id":%d,"customer":%q,"n":%d}`+"\n", id, customer, i)
			bodies["accounts"] += fmt.Sprintf(`{"customer":%q,"v":%d,"closed":%t}`+"\n", customer, id, round == 3 && customer != "ann")
		}
		for _, source := range []string{"accounts", "in", "orders"} {
			request := pushOf(bodies[source], waiting)
			request.Source, request.SkipInvalid = source, true
			last = n.send(request).BatchID
		}
	}
	return last
}

func (n server) tryErase(request erase.Request, value any) (*erase.Report, error) {
	request.Topology = "t"
	request.Value, _ = json.Marshal(value)
	return n.Erasures.Erase(n.t.Context(), request)
}

func (n server) erase(field string, value any) *erase.Report {
	n.t.Helper()
	report, err := n.tryErase(erase.Request{Field: field, Wait: patience}, value)
	check(n.t, err)
	want(n.t, report.Status, erase.Done)
	return report
}

func (n server) awaitErasures() {
	n.t.Helper()
	eventually(n.t, "the last erasure is done", func() bool {
		all, err := n.Erasures.List(n.t.Context(), "t", 1<<62, 1)
		check(n.t, err)
		return all[0].Status == erase.Done
	})
}

func (n server) tablesWith(text string) string {
	n.t.Helper()
	return erasetest.Find(n.t, n.config.DatabaseURL, text)
}

func placesOf(items []erase.Item) string {
	var places []string
	for _, item := range items {
		places = append(places, strings.TrimSuffix(fmt.Sprintf("%s=%d", item.Path, item.Count), "=0"))
	}
	return strings.Join(places, " ")
}

// tuplesOf returns a feed's tuples, read a few at a time. They are sorted, since other tuples decide where a batch ends.
func (n server) tuplesOf(output string) string {
	var tuples []string
	for request := (read.FeedRequest{Output: output, Limit: 5}); ; {
		page := n.feed(request)
		if len(page.Items) == 0 {
			return strings.Join(slices.Sorted(slices.Values(tuples)), "\n")
		}
		for _, item := range page.Items {
			tuples = append(tuples, string(item.Tuple))
		}
		request.Cursor = page.Cursor
	}
}

// wantTheSame compares all that has the field with a job that never had the customer.
func (n server) wantTheSame(twin server) {
	n.t.Helper()
	for _, state := range []string{"accounts", "orders", "totals", "firsts", "open", "by_customer", "ordered"} {
		want(n.t, n.rowsOf(state, 0, nil), twin.rowsOf(state, 0, nil))
	}
	want(n.t, n.tuplesOf("passed"), twin.tuplesOf("passed"))
	want(n.t, n.tuplesOf(""), twin.tuplesOf(""))
}

func TestAnErasedValueIsNowhere(t *testing.T) {
	t.Parallel()
	// The second job has little memory, so its caches lack rows and its batches are written in pieces.
	spread := regexp.MustCompile(`(?m)^      - (output|partition_persist|window): .*|^ +listed: .*`).ReplaceAllString(everything, "$0\n      - parallelism_hint: 3")
	for _, c := range []struct {
		name, document string
		config         Config
	}{{"plain", everything, Config{}}, {"starved", spread, Config{Memory: 32 << 10}}} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			n := start(t, c.config)
			n.create(c.document)
			testAnErasedValueIsNowhere(t, n, c.document)
		})
	}
}

func testAnErasedValueIsNowhere(t *testing.T, n server, document string) {
	twin := startWith(t, document)
	before := n.traffic(1, true)
	twin.traffic(1, false)
	for _, deletion := range []filter.Filter{{Equal: map[string][]string{"customer": {forgotten}, "id": {"-1"}}}, {Where: "id < 0 and customer in ('ann', '" + forgotten + "')"}} {
		_, err := n.Writes.DeleteRows(t.Context(), ingest.DeleteRequest{Topology: "t", State: "orders", Filter: deletion, WriteOptions: waiting})
		check(t, err)
	}
	const dayTotals = `SELECT sum(total) FROM tine_t.days`
	number := n.numbers()
	total := number(dayTotals)
	want(t, n.tablesWith(trace), "feeds log state state_versions")

	foreseen, err := n.tryErase(erase.Request{Field: "customer", DryRun: true}, forgotten)
	check(t, err)
	want(t, n.tablesWith(trace), "feeds log state state_versions")
	report := n.erase("customer", forgotten)
	want(t, n.tablesWith(trace), "")
	want(t, placesOf(foreseen.Removed), placesOf(report.Removed))
	want(t, placesOf(report.Removed), "sources.accounts=19 sources.in=18 sources.orders=19 "+
		"states.by_customer=1 states.firsts=2 states.open=1 states.orders=19 states.totals=2 states.days.values=2 "+
		"states.accounts.history=9 states.by_customer.history=10 states.days.history=22 states.firsts.history=2 states.orders.history=19 states.totals.history=13 "+
		"streams.crowds.steps[0]=1 streams.runs.steps[1]=1 streams.firsts.steps[0]=2 streams.fresh.steps[0]=2 sources.accounts.deletions=1 "+
		"outputs.customer_changes=19 outputs.passed=16 dead_letters=3")
	want(t, placesOf(report.Remaining), "states.days streams.crowds.steps[0]")
	n.wantTheSame(twin)

	// The day's total stays, and what listed the customer no longer does.
	want(t, number(dayTotals), total)
	const listings = `SELECT sum(buyers * 1000 + cardinality("all") * 100000 + cardinality(top) * 100 + length(listed)) FROM tine_t.days`
	want(t, number(listings), twin.numbers()(listings))
	for _, state := range []string{"totals", "orders", "firsts", "by_customer"} {
		want(t, n.rowsOf(state, 0, &before), twin.rowsOf(state, 0, nil))
	}

	n.traffic(2, false)
	twin.traffic(2, false)
	n.wantTheSame(twin)
	want(t, number(listings), twin.numbers()(listings))

	n.update(document, rebuilding)
	want(t, n.rebuilt().Version, 2)
	want(t, n.tablesWith(trace), "")
	n.wantTheSame(twin)
	want(t, number(dayTotals), twin.numbers()(dayTotals))
	want(t, number(listings), twin.numbers()(listings))
}

func TestLaterTuplesOfAnErasedValueCount(t *testing.T) {
	t.Parallel()
	document := streamOf("{key: text, id: int}", `[{dedupe: {key: [id, key], within: 1h}}, {group_by: [key]}, {persistent_aggregate: {state: totals, values: {n: count(*)}}}]`)
	n := startWith(t, document)
	n.push(`{"key":"a1","id":1} {"key":"a2","id":1} {"key":"a1","id":2} {"key":"a","id":1}`)
	n.order(n.Catalog.Pause)
	report, err := n.tryErase(erase.Request{Field: "key"}, "a1")
	check(t, err)
	want(t, report.Status, erase.Waiting)
	last := n.push(`{"key":"a1","id":1} {"key":"a2","id":1} {"key":"a","id":1}`)
	n.order(n.Catalog.Resume)
	n.awaitErasures()
	const counted = `{"key":"a","n":1} {"key":"a1","n":1} {"key":"a2","n":1}`
	want(t, n.totals(last), counted)
	n.update(document, rebuilding)
	n.rebuilt()
	want(t, n.totals(last), counted)
}

func TestErasedBatchesKeepTheirIds(t *testing.T) {
	t.Parallel()
	document := "batch_size: 2\n" + streamOf("{key: int, n: int}", `[{each: {batch: batch_id()}}, {partition_persist: {state: totals, key: [n], values: [key, batch]}}]`)
	n := startWith(t, document)
	n.push(`{"key":7,"n":1} {"key":7,"n":2} {"key":7,"n":3} {"key":8,"n":7} {"key":8,"n":5}`)
	want(t, placesOf(n.erase("key", "7").Removed), "sources.in=3 states.totals=3")
	n.update(document, rebuilding)
	n.rebuilt()
	want(t, n.totals(0), `{"n":5,"key":8,"batch":3} {"n":7,"key":8,"batch":2}`)
}

func TestAFieldThatAStepComputesIsErasedFromTheLog(t *testing.T) {
	t.Parallel()
	n := startWith(t, `
name: t
sources: {in: {key: [id], fields: {id: int, payload: json}}}
streams:
  x:
    from: in
    steps:
      - as_events: true
      - map: {account: "payload->'account'"}
      - map: {customer: "account->>'name'"}
      - group_by: [customer]
      - persistent_aggregate: {state: totals, values: {n: count(*)}}`)
	n.push(`{"id":1,"payload":{"account":{"name":"` + forgotten + `"}}} {"id":2,"payload":{"account":{"name":"ann"}}} {"id":3,"payload":[]}`)
	report := n.erase("customer", forgotten)
	want(t, placesOf(report.Removed), "sources.in=1 states.in=1 states.totals=1")
	want(t, placesOf(report.Remaining), "")
	want(t, n.tablesWith(trace), "")
}

func TestTuplesAreFoundByWhatIsMadeOfThem(t *testing.T) {
	t.Parallel()
	const byCustomer = `{group_by: [customer]}, {persistent_aggregate: {state: totals, values: {n: count(*)}}}]`
	const payloads = `{"payload":{"account":"` + forgotten + `"}} {"payload":{"account":"ann"}}`
	for name, c := range map[string]struct{ document, tuples, remaining string }{
		"another spelling":  {streamOf("{customer: text}", `[{output: raw}, {map: {customer: lower(trim(customer))}}, `+byCustomer), `{"customer":" THE-forgotten-one"} {"customer":"ann"}`, ""},
		"an earlier output": {streamOf("{payload: json}", `[{output: raw}, {each: {customer: "payload->>'account'"}}, `+byCustomer), payloads, ""},
		"a view": {
			"name: t\nsources: {in: {fields: {payload: json}}}" + viewsOf("totals", `select payload->>'account' as customer, count(*) as n from "in" group by 1`, "tuples", `select count(*) from "in"`),
			payloads, "states.tuples",
		},
		"a list": {
			streamOf("{customer: text}", `[{output: raw}, `+byCustomer) + "\nviews: {listed: {history: 1h, output: lists, sql: \"select string_agg(customer, ',') as l from totals\"}}",
			`{"customer":"` + forgotten + `"} {"customer":"ann"}`, "",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := startWith(t, c.document)
			n.push(c.tuples)
			want(t, placesOf(n.erase("customer", forgotten).Remaining), c.remaining)
			want(t, n.tablesWith(trace), "")
			n.update(c.document, rebuilding)
			n.rebuilt()
			want(t, n.totals(0), `{"customer":"ann","n":1}`)
		})
	}
}

func TestWhatAnErasureMustLeaveIsListed(t *testing.T) {
	t.Parallel()
	n := startWith(t, streamOf("{id: int, customer: text, n: int}", `[{dedupe: {key: [id], within: 1h}}, {map: {customer: lower(customer), n: n}},
		{aggregate: {top: "max_by(customer, n)", total: sum(n)}}, {partition_persist: {state: totals, key: [total], values: [top]}}]`))
	n.push(`{"id":1,"customer":"Globex","n":2} {"id":2,"customer":"ann","n":1}`)
	want(t, placesOf(n.erase("customer", "Globex").Remaining), "streams.x.steps[1] states.totals states.totals.values.top streams.x.steps[0]")
	n.erase("customer", "globex")
	want(t, n.totals(0), `{"total":3,"top":"globex"}`)
}

func TestANumberTakesOnlyItsOwnInvalidTuples(t *testing.T) {
	t.Parallel()
	n := startWith(t, streamOf("{customer: int, n: int, at: timestamp}", "[{output: out}]"))
	for format, body := range map[codec.Format]string{
		codec.JSON: `{"customer":2,"n":1,"at":"bad"} {"customer":1,"n":5,"at":"bad"} {"customer":"id 1","n":5}`, codec.CSV: "customer,n,at\n2,1,bad\n1,5,bad\n",
	} {
		request := pushOf(body, waiting)
		request.Format, request.SkipInvalid = format, true
		n.send(request)
	}
	n.erase("customer", 1)
	want(t, n.tuplesOf(""), `"2,1,bad"`+"\n"+`"{\"customer\":2,\"n\":1,\"at\":\"bad\"}"`)
}

func TestTheRowThatAValueRefersToIsErased(t *testing.T) {
	t.Parallel()
	const sources = "name: t\nsources: {customers: {key: [id], fields: {id: int, email: text, referrer: int}}, in: {key: [id], fields: {id: int, customer: int}}}\n"
	for _, reader := range []string{
		`views: {totals: 'select u.id, c.email from "in" u join customers c on c.id = u.customer join customers r on r.referrer = u.customer'}`,
		`streams: {x: {from: in, steps: [{state_query: {state: customers, key: [customer], values: {email: email}}}, {output: out}]}}`,
	} {
		n := startWith(t, sources+reader)
		n.commit("customers", `{"id":1,"email":"`+forgotten+`","referrer":2} {"id":2,"email":"bob","referrer":1}`)
		n.commit("in", `{"id":1,"customer":2} {"id":2,"customer":1}`)
		n.erase("customer", 1)
		want(t, n.tablesWith(trace), "")
		want(t, n.rowsOf("customers", 0, nil)+n.rowsOf("in", 0, nil), `{"id":2,"email":"bob","referrer":1}{"id":1,"customer":2}`)
	}
}

func TestAFieldThatIsGoneIsErasedFromTheLog(t *testing.T) {
	t.Parallel()
	const steps = `[{persistent_aggregate: {state: totals, values: {total: sum(n)}}}]`
	n := startWith(t, streamOf("{customer: text, n: int}", steps))
	n.send(pushOf(`{"customer":"`+forgotten+`","n":1} {"customer":"ann","n":2}`, waiting))
	n.update(streamOf("{n: int}", steps), catalog.UpdateRequest{})
	want(t, placesOf(n.erase("customer", forgotten).Removed), "sources.in=1")
	want(t, n.tablesWith(trace), "")
}

func TestAnEarlierNameOfTheFieldIsErased(t *testing.T) {
	t.Parallel()
	n := startWith(t, streamOf("{account: text}", `[{output: raw}, {map: {customer: account}}, {output: out}]`))
	n.send(pushOf(`{"account":"`+forgotten+`"}`, waiting))
	n.update(streamOf("{customer: text}", `[{output: raw}, {output: out}]`), catalog.UpdateRequest{})
	n.erase("customer", forgotten)
	want(t, n.tablesWith(trace), "")
}

func TestAHistoryFromBeforeARebuildLosesOnlyTheValue(t *testing.T) {
	t.Parallel()
	listing := func(call string) string {
		return streamOf("{customer: text, ref: text}", `[{each: {n: "ref::int"}}, {persistent_aggregate: {state: totals, history: 1h, values: {all: `+call+`}}}]`)
	}
	n := startWith(t, listing("array_agg(customer)"))
	first := n.send(pushOf(`{"customer":"`+forgotten+`","ref":"1"} {"customer":"ann","ref":"2"} {"customer":"bo","ref":"`+forgotten+`"}`, waiting)).BatchID
	n.update(listing("array_agg(distinct customer)"), rebuilding)
	n.rebuilt()
	n.erase("customer", forgotten)
	want(t, n.asOf(first), `{"all":["ann"]}`)
	// Another customer's tuple quotes the value, and must still be known to have failed.
	n.update(listing("array_agg(distinct customer)"), rebuilding)
	want(t, n.rebuilt().Version, 3)
}

func TestAMemberLeavesALargeSet(t *testing.T) {
	t.Parallel()
	n := startWith(t, "batch_size: 100\n"+streamOf("{key: int}", `[{persistent_aggregate: {state: totals, history: 1h, values: {n: count(distinct key)}}}]`))
	const members = 1500
	var body strings.Builder
	for key := range members {
		fmt.Fprintf(&body, `{"key":%d}`, key*1000)
	}
	last := n.push(body.String())
	for _, key := range []int{0, 200, 1499} {
		n.erase("key", key*1000)
	}
	want(t, n.totals(0), `{"n":1497}`)
	want(t, n.rows(read.StateRequest{Rollup: new("")}), `{"n":1497}`)
	want(t, n.rows(read.StateRequest{Rollup: new(""), AsOf: &last}), `{"n":1497}`)
	want(t, n.totals(n.push(body.String())), `{"n":1500}`)
}

func TestAnErasureDuringARebuild(t *testing.T) {
	t.Parallel()
	config, reached, open := gatedConfig()
	n := start(t, config)
	t.Cleanup(open)
	n.create(summing("{total: sum(n)}, history: 1h"))
	n.push(`{"key":"` + forgotten + `","n":1}`)
	n.send(pushOf(`{"key":"a","n":2}`, waiting))
	n.update(strings.Replace(gatedSum, "* 10)}", "* 10)}, history: 1h", 1), rebuilding)
	await(t, "the rebuild to reach the gate", reached)
	report, err := n.tryErase(erase.Request{Field: "key"}, forgotten)
	check(t, err)
	want(t, n.totals(report.BatchID), `{"key":"a","total":2}`)
	open()
	n.awaitErasures()
	want(t, n.totals(0), `{"key":"a","total":20}`)
	want(t, n.tablesWith(trace), "")
}

func TestAnErasureBeforeABackfill(t *testing.T) {
	t.Parallel()
	const sources = "name: t\nsources: {in: {key: [id], fields: {id: int, customer: text}}, uses: {fields: {customer: text}}}\n"
	n := startWith(t, sources)
	both := `{"id":1,"customer":"` + forgotten + `"} {"id":2,"customer":"ann"}`
	n.commit("in", both)
	n.commit("uses", both)
	_, err := n.tryErase(erase.Request{Field: "customer"}, forgotten)
	check(t, err)
	n.update(sources+`views: {totals: {sql: 'select id, customer from "in" join uses using (customer)'}}`, catalog.UpdateRequest{})
	want(t, n.rebuilt().Version, 2)
	n.awaitErasures()
	want(t, n.totals(0), `{"id":2,"customer":"ann"}`)
	want(t, n.tablesWith(trace), "")
}

func TestASinkDeliversNothingThatIsErased(t *testing.T) {
	held, refuse := context.WithCancel(t.Context())
	defer refuse()
	refusesLater := func(w http.ResponseWriter, r *http.Request) bool {
		<-held.Done()
		return refuses(w, r)
	}
	n, receiver := startSending(t, Config{}, refusesLater, withSink(streamOf("{text: text}", "[{output: said}]"), "said", 2))
	n.say("a", forgotten, forgotten, forgotten, "b", forgotten)
	n.say(forgotten)
	first := receiver.AwaitTries(1)[0]
	want(t, n.tablesWith(trace), "feeds log sinks")
	n.erase("text", forgotten)
	want(t, n.tablesWith(trace), "")
	receiver.Forget()
	receiver.AnswerWith(accepts)
	refuse()
	n.awaitSink("running", 0)
	receiver.WantTuples(texts("a", "b")...)
	want(t, receiver.Taken()[0].ID, first.ID)
}

func TestRetriesAreErasedAndWaitForAnErasure(t *testing.T) {
	t.Parallel()
	n := startWith(t, totals)
	n.send(pushOf(`{"key":"`+forgotten+`","n":0} {"key":"a","n":0}`, waiting))
	retry := func() (*ingest.RetryReceipt, error) {
		return n.Writes.Retry(t.Context(), ingest.RetryRequest{Topology: "t", ToBatch: 1 << 62, Wait: true, Timeout: patience})
	}
	_, err := retry()
	check(t, err)
	n.order(n.Catalog.Pause)
	_, err = n.tryErase(erase.Request{Field: "key"}, forgotten)
	check(t, err)
	_, err = retry()
	wantError(t, err, joberr.ErrConflict, "an erasure is under way")
	n.order(n.Catalog.Resume)
	n.awaitErasures()
	want(t, n.tablesWith(trace), "")
	n.update(strings.Replace(totals, "100 / n", "100", 1), catalog.UpdateRequest{})
	receipt, err := retry()
	check(t, err)
	want(t, fmt.Sprint(receipt.Retried, " ", n.totals(receipt.BatchID)), `1 {"key":"a","total":0}`)
}

func TestAFaultyErasureIsRefused(t *testing.T) {
	t.Parallel()
	n := startWith(t, totals)
	for _, c := range []struct {
		field string
		value any
		words string
	}{
		{"kye", "a", `no field "kye"; did you mean "key"`},
		{"n", "a", `the field "n" is int, and the value is not`},
		{"key", nil, "must be a string, a number"},
		{"key", []string{"a"}, "must be a string, a number"},
		{"key", "", "cannot be empty"},
	} {
		_, err := n.tryErase(erase.Request{Field: c.field}, c.value)
		wantError(t, err, joberr.ErrInvalid, c.words)
	}
	want(t, n.push(`{"key":"a","n":1}`), 1)
}

func TestAnErasureLeavesExpiriesAndFinalRowsRight(t *testing.T) {
	t.Parallel()
	n := startWith(t, billing("final_after: 1ms,")+`
streams:
  x: {from: prices, steps: [{as_events: true}, {persistent_aggregate: {state: totals, ttl: 1h, values: {keys: array_agg(key)}}}]}`)
	n.commit("prices", `{"key":"`+forgotten+`","price":1} {"key":"a","price":2}`)
	n.commit("in", `{"id":1,"key":"`+forgotten+`","n":100} {"id":2,"key":"a","n":1}`)
	n.sweepFinalRows()
	n.commit("in", `{"id":3,"key":"`+forgotten+`","n":100}`)
	table := n.jobs.Cached("t").Tables[n.jobs.Cached("t").Plan.State("totals").Index]
	expiry := fmt.Sprintf("SELECT (extract(epoch FROM %s) * 1e6)::bigint FROM tine.job_1_generation_1_state_%d", table.ColumnNames[table.Expiry()], table.Number)
	before := n.numbers()(expiry)
	n.erase("key", forgotten)
	want(t, n.tablesWith(trace), "")
	want(t, n.numbers()(expiry), before)
	want(t, n.rowsOf("bill", n.commit("prices", `{"key":"a","price":3} {"key":"`+forgotten+`","price":5}`), nil), `{"amount":3}`)
}

func TestAnErasureDuringARebuildOfOneState(t *testing.T) {
	t.Parallel()
	config, reached, open := gatedConfig()
	n := start(t, config)
	t.Cleanup(open)
	n.create(summing("{total: sum(n)}"))
	n.push(`{"key":"` + forgotten + `","n":1}`)
	n.send(pushOf(`{"key":"a","n":2}`, waiting))
	n.update(gatedSum, rebuildOf("totals"))
	await(t, "the rebuild to reach the gate", reached)
	_, err := n.tryErase(erase.Request{Field: "key"}, forgotten)
	check(t, err)
	open()
	n.awaitErasures()
	n.switched()
	want(t, n.totals(0), `{"key":"a","total":20}`)
	want(t, n.tablesWith(trace), "")
}
