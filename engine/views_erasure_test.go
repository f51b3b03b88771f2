package engine

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/plan"
)

const (
	customerEvents = "{fields: {id: int, customer: text, n: int}}"
	customerRows   = "{key: [id], delete_if: n < 0, fields: {id: int, customer: text, n: int}}"
)

var erasedCustomer = erasedValue{"customer", `"forget-me"`}

func order(id int, customer string, n int) string {
	return fmt.Sprintf(`{"id": %d, "customer": %q, "n": %d}`, id, customer, n)
}

// eraseWith runs an erasure, and checks that it has had something to remove and has left nothing.
func (r *viewRun) eraseWith(v erasedValue, options Options) *viewRun {
	r.t.Helper()
	if tablesWith(v, r.plan, r.db) == nil {
		r.t.Fatal("no table has the value to begin with")
	}
	r.batches++
	runErasure(r.t, r.plan, r.db, New(r.plan, r.db, options), &Batch{ID: BatchID(r.batches), Now: r.now.UnixMicro(), Erasure: v.in(r.t, r.plan)})
	if names := tablesWith(v, r.plan, r.db); names != nil {
		r.t.Fatalf("the value is still in %q", names)
	}
	return r
}

func (r *viewRun) erase() *viewRun {
	r.t.Helper()
	return r.eraseWith(erasedCustomer, Options{})
}

func TestAnErasedEventLeavesTheValuesOfAGroupButNotItsCount(t *testing.T) {
	tuples := []string{order(1, "ann", 1), order(2, "forget-me", 2), order(3, "forget-me", 3)}
	const calls = "count(*) as n, count(distinct customer) as people, max(customer) as last, min_by(id, customer) as id, array_agg(customer order by id) as all"
	// With a percentile the group has trees of values, from which the next one moves up. Totals have only the greatest.
	newViewRun(t, customerEvents, "select "+calls+", percentile_disc(1) within group (order by customer) as top from s").push(tuples...).erase().
		has(`{"n":3,"people":1,"last":"ann","id":1,"all":["ann"],"top":"ann"}`).
		push(order(4, "forget-me", 1)).has(`{"n":4,"people":2,"last":"forget-me","id":1,"all":["ann","forget-me"],"top":"forget-me"}`)
	for _, sql := range []string{"select " + calls + " from s", "select " + calls + " from s having count(*) > 0"} {
		newViewRun(t, customerEvents, sql).push(tuples...).erase().has(`{"n":3,"people":1,"last":null,"id":1,"all":["ann"]}`).
			push(order(4, "bob", 1)).has(`{"n":4,"people":2,"last":"bob","id":1,"all":["ann","bob"]}`)
	}
	newViewRun(t, customerEvents, "select max_by(id, customer) as id, sum(distinct n) as n from s").push(tuples...).erase().has(`{"id":1,"n":6}`)
}

func TestAnErasureLeavesAGapInTheTopOfEvents(t *testing.T) {
	newViewRun(t, customerEvents, "select customer, n from s order by n desc limit 2").
		push(order(1, "forget-me", 9), order(2, "ann", 8), order(3, "bob", 7)).erase().has(`{"customer":"ann","n":8}`).
		push(order(4, "cy", 1)).has(`{"customer":"ann","n":8}`, `{"customer":"cy","n":1}`)
}

func TestAnErasedRowNoLongerFails(t *testing.T) {
	newViewRun(t, customerRows, "select customer, 12 / n as part from s").
		push(order(1, "forget-me", 0), order(2, "forget-me", 1), order(3, "ann", 0)).fails(2, 2).erase().fails(1, 2)
	huge := func(customer string) string {
		return fmt.Sprintf(`{"customer": %q, "d": %s}`, customer, strings.Repeat("9", column.MaxDigits))
	}
	for _, sql := range []string{
		"select customer, sum(d) from s group by customer",
		"select customer, sum(d), sum(distinct d) as once from s group by customer",
		"select customer, sum(d) over (partition by customer rows unbounded preceding) from s",
	} {
		newViewRun(t, "{fields: {customer: text, d: decimal}}", sql).
			push(huge("forget-me"), huge("forget-me"), huge("ann"), huge("ann")).fails(2, 2).erase().fails(1, 2)
	}
}

func TestFinalRowsAreErasedFromViews(t *testing.T) {
	r := newViewRun(t, "{key: [id], final_after: 1h, fields: {id: int, customer: text, n: int}}", "select coalesce(customer, 'none') as who, sum(n) from s group by 1")
	r.push(order(1, "forget-me", 1), order(2, "ann", 2))
	r.now = r.now.Add(2 * time.Hour)
	r.push(order(1, "ann", 4), order(3, "forget-me", 8)).erase().has(`{"who":"ann","sum":6}`).push(order(1, "forget-me", 4)).
		has(`{"who":"ann","sum":2}`, `{"who":"forget-me","sum":4}`)
}

// The row is in no table of Postgres when the view's rows are searched, and the cache does not have all the others.
func TestARowThatEntersAViewDuringItsErasureIsErased(t *testing.T) {
	r := newViewRun(t, customerEvents, "select customer from s where to_timestamp(n) < now()")
	e, first := New(r.plan, r.db, Options{}), batchOf(t, r.plan, 1, `{"s": [`+order(1, "ann", 1)+`,`+order(2, "forget-me", 3)+`]}`)
	first.Now = 2_000_000
	runAndCommit(t, e, r.db, first)
	e.Trim(0)
	runErasure(t, r.plan, r.db, e, &Batch{ID: 2, Now: 4_000_000, Erasure: erasedCustomer.in(t, r.plan)})
	r.has(`{"customer":"ann"}`)
}

// The source keeps a row in which only lower(customer) is the value, and may correct it.
func TestARowThatOnlyLooksErasedStaysInAView(t *testing.T) {
	r := newViewRun(t, customerRows, "select lower(customer) as who, sum(n) from s group by 1").push(order(1, "forget-me", 1), order(2, "Forget-Me", 2))
	r.batches++
	runErasure(t, r.plan, r.db, New(r.plan, r.db, Options{}), &Batch{ID: BatchID(r.batches), Erasure: erasedCustomer.in(t, r.plan)})
	r.has(`{"who":"forget-me","sum":2}`).push(order(2, "ann", 2)).has(`{"who":"ann","sum":2}`)
}

// Only one side of these joins has the erased field, and the view shows nothing that tells whose its row is.
func TestAValueThatComesAgainRepeatsNoRowOfAView(t *testing.T) {
	const people = "(select distinct name from s) p"
	for _, sql := range []string{
		"select name from " + people + " where name || '-me' in (select customer from s)",
		"select name from " + people + " join (select distinct customer from s) c on customer = name || '-me'",
	} {
		const tuple = `{"name": "forget", "customer": "forget-me"}`
		newViewRun(t, "{fields: {name: text, customer: text}}", sql).push(tuple).erase().push(tuple).has(`{"name":"forget"}`)
	}
}

func TestAValueIsFoundInKeysOfEveryType(t *testing.T) {
	const source = "{fields: {d: decimal, f: float, tags: text array, doc: json, customer: %s}}"
	for kind, values := range map[string][2]string{
		"decimal": {`-7770001.5`, `0`}, "text array": {`["a", "forget-me"]`, `[]`}, "json": {`"forget-me"`, `{"a": 1.50}`},
	} {
		v := erasedCustomer
		if kind == "decimal" {
			v.value = values[0]
		}
		tuple := func(customer string) string {
			return `{"d": -1.25, "f": 0, "tags": ["", "x"], "doc": [0], "customer": ` + customer + `}`
		}
		for _, sql := range []string{
			"select count(*) over (partition by d, f, tags, doc, customer) as n from s",
			"select count(*) as n from s group by d, f, tags, doc, customer having sum(distinct f) = 0",
			"select count(*) over (order by d desc, f, tags desc, customer desc) as n from s",
		} {
			if kind == "json" && strings.Contains(sql, "order by") {
				continue // JSON has no order.
			}
			r := newViewRun(t, fmt.Sprintf(source, kind), sql).push(tuple(values[0]), tuple(values[0]), tuple(values[1]))
			runErasure(t, r.plan, r.db, New(r.plan, r.db, Options{}), &Batch{ID: 2, Erasure: v.in(t, r.plan)})
			r.has(`{"n":1}`)
		}
	}
}

// The value's rows are deleted before the erasure, which then has only their traces to remove: in a join's runs, in a top's
// backlog, and in the keys that divide the pages of a tree.
func TestAnErasureLeavesNoTraceOfWithdrawnRows(t *testing.T) {
	const rows = 3000
	for _, sql := range []string{
		"select s.id, s.customer from s join (values (1)) v (n) using (n)",
		"select id from s order by customer, id limit 1",
		"select array_agg(id order by customer, id) as ids from s",
		"select id, lag(id) over (order by customer desc, id) from s",
	} {
		t.Run(sql, func(t *testing.T) {
			var tuples, deletions []string
			for id := range rows {
				if tuples = append(tuples, order(id, fmt.Sprint("ann ", id), 1)); 100 <= id && id < 900 {
					tuples[id], deletions = order(id, "forget-me", 1), append(deletions, order(id, "", -1))
				} else if id%2 == 1 {
					tuples[id] = order(id, fmt.Sprint("zoe ", id), 1)
				}
			}
			r := newViewRun(t, customerRows, sql).push(tuples...).push(deletions...)
			before := r.rows()
			r.erase().has(before...).push(tuples...)
			r.has(newViewRun(t, customerRows, sql).push(tuples...).rows()...)
		})
	}
}

// Half of the rows are the value's, which is more than the job has memory for, and more than one batch may make.
func TestALargeErasureWorksInPieces(t *testing.T) {
	const rows = 600
	var tuples, others []string
	for id := range rows {
		if tuple := fmt.Sprintf(`{"id": %d, "n": %d, "note": "%016000d", "customer": `, id, id%3, id); id%2 == 0 {
			tuples = append(tuples, tuple+`"forget-me"}`)
		} else {
			tuples, others = append(tuples, tuple+`"ann"}`), append(others, tuple+`"ann"}`)
		}
	}
	for _, sql := range []string{
		"select id, customer, note from s",
		"select count(*), sum(step) from (select id - lag(id) over (order by note, customer) as step from s) t",
		"select customer, right(max(note), 5), sum(distinct id) from s group by customer",
		"select right(max(note), 5), count(*) from s left join (values (1), (2)) v (n) using (n) where customer || v.n is distinct from 'x' group by customer",
	} {
		t.Run(sql, func(t *testing.T) {
			const source = "{fields: {id: int, n: int, note: text, customer: text}}"
			newViewRun(t, source, sql).push(tuples...).eraseWith(erasedCustomer, withBudget(Options{MaxFanOut: 100}, 3<<20)).
				has(newViewRun(t, source, sql).push(others...).rows()...)
		})
	}
}

func TestAValueIsErasedFromAViewOfAState(t *testing.T) {
	r := newViewRun(t, customerEvents, `select id, total, last from totals left join latest using (customer)
streams:
  totals_in: {from: s, steps: [{group_by: [customer, id]}, {persistent_aggregate: {state: totals, ttl: 1d, values: {total: sum(n)}}}]}
  latest_in: {from: s, steps: [{group_by: [n]}, {persistent_aggregate: {state: latest, values: {customer: max(customer), last: max(id)}}}]}`)
	// All rows expire at once, so the value's are among the others in the tree of expiries, where they divide pages.
	var others, erased []string
	for id := range 400 {
		others, erased = append(others, order(id, []string{"ann", "zoe", "zoe"}[id%3], 1)), append(erased, order(id, "forget-me", 2))
	}
	before := r.push(others...).rows()
	r.push(erased[:150]...).erase().has(before...)
}

func TestAnErasureWorksInABackfill(t *testing.T) {
	p := mustPlan(t, `
sources: {s: `+customerEvents+`, r: `+customerRows+`}
views:
  old: select customer, n from s
  v: select s.customer, r.customer as other from s join r using (id)`, nil)
	r := &viewRun{t: t, plan: p, db: newCommitted(t)}
	runAndCommit(t, New(p, r.db, Options{}), r.db, batchOf(t, p, 1, `{"r": [`+order(1, "ann", 1)+`,`+order(2, "forget-me", 1)+`]}`))
	options := Options{Backfill: p.Backfill([]string{"v"}, func(*plan.State) bool { return false })}
	delete(r.db.rows, "views.v 1 join")
	batch := batchOf(t, p, 2, `{"s": [`+order(1, "forget-me", 1)+`,`+order(1, "bob", 1)+`,`+order(2, "bob", 1)+`]}`)
	batch.Amendments = func(yield func(Amendment, error) bool) {
		yield(Amendment{State: p.State("r"), Rows: r.db.all(p.State("r")).Rows()}, nil)
	}
	runAndCommit(t, New(p, r.db, options), r.db, batch)
	r.batches = 2
	r.eraseWith(erasedCustomer, options).has(`{"customer":"bob","other":"ann"}`)
}

func TestAFieldIsTracedThroughViews(t *testing.T) {
	type traced struct {
		carriers, owners string
		ViewRemains
	}
	includes := ViewRemains{IncludesTuples: true}
	for sql, want := range map[string]traced{
		"select n, customer as who from e":                                                 {"who", "who", ViewRemains{}},
		"select sum(n) from r":                                                             {},
		"select sum(n) from e":                                                             {"", "", includes},
		"select sum(n) from final":                                                         {"", "", includes},
		"select left(customer, 1) as initial from e":                                       {"", "", includes},
		"select n, max(customer) as customer from r group by n":                            {"customer", "", ViewRemains{}},
		"select n, max(customer) as who from e group by n having count(*) > 1":             {"who", "", includes},
		"select customer, lag(customer) over (order by id) as previous from e":             {"customer previous", "customer", ViewRemains{}},
		"select who, n from latest":                                                        {"who", "", includes},
		"select customer, sum(n) / (select sum(n) from e) as share from e group by 1":      {"customer", "customer", includes},
		"select p.name, sum(e.n) from people p join e on customer = name group by 1":       {"name", "name", ViewRemains{}},
		"select p.name from people p left join r on customer = name":                       {},
		"select l.customer, o.id from e l join e o using (n)":                              {"customer", "customer", includes},
		"select lower(customer) as who from (select * from e union all select * from r) t": {"who", "who", ViewRemains{IncludesTuples: true, KeepsValue: true}},
	} {
		p := mustPlan(t, fmt.Sprintf(`
sources:
  e: %s
  r: %s
  final: {key: [id], final_after: 1h, fields: {id: int, customer: text, n: int}}
  people: {fields: {name: text}}
views:
  latest: select n, max(customer) as who from e group by n
  v: {output: changes, sql: %q}`, customerEvents, customerRows, sql), nil)
		request, state := erasedCustomer.in(t, p), p.State("v")
		got := traced{
			strings.Join(request.NamesIn(state.View.Output.Writer), " "), strings.Join(column.Pick(state.Columns, request.InState(state)).Names(), " "),
			RemainsInView(state.View, request),
		}
		if got != want {
			t.Errorf("%s: got %+v, want %+v", sql, got, want)
		}
		people := p.Sources[slices.IndexFunc(p.Sources, func(s *plan.Source) bool { return s.Name == "people" })]
		if names := request.NamesIn(people.Node); names != nil {
			t.Errorf("%s: %q of people would be erased", sql, names)
		}
	}
}
