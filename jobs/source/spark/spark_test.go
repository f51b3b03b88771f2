package spark_test

import (
	"errors"
	"net"
	"strings"
	"testing"

	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/steps"
	"github.com/tine-stream/tine/jobs/load"
	"github.com/tine-stream/tine/jobs/source/spark"
	"github.com/tine-stream/tine/jobs/source/spark/connect"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func build(t *testing.T, topology string) *plan.Plan {
	t.Helper()
	p, err := steps.Build([]byte(topology), plan.Options{DefaultName: "test"})
	check(t, err)
	return p
}

func inputOf(p *plan.Plan) load.Input {
	return load.Input{Plan: p, Source: p.Sources[0], Format: load.NDJSON}
}

func TestRefusalsNameTheirCause(t *testing.T) {
	const count = `{persistent_aggregate: {state: s, values: {n: count(*)}}}`
	for want, streams := range map[string]string{
		"dedupe":            `a: {from: in, steps: [{dedupe: {key: [k], within: 1h}}, ` + count + `]}`,
		"window":            `a: {from: in, steps: [{window: {size: 1 month, zone: Europe/Paris, values: {n: count(*)}}}, ` + count + `]}`,
		"output":            `a: {from: in, steps: [{output: o}]}`,
		"broadcast":         `a: {from: in, steps: [{repartition: broadcast}, {parallelism_hint: 2}, ` + count + `]}`,
		"distinct":          `a: {from: in, steps: [{persistent_aggregate: {state: s, values: {n: count(distinct k)}}}]}`,
		"sum with distinct": `a: {from: in, steps: [{persistent_aggregate: {state: s, values: {n: sum(distinct k)}}}]}`,
		"percentile_disc":   `a: {from: in, steps: [{persistent_aggregate: {state: s, values: {n: percentile_disc(1) within group (order by k)}}}]}`,
		"translate":         `a: {from: in, steps: [{filter: "translate(k::text, '1', '2') = '2'"}, ` + count + `]}`,
		"array_agg":         `a: {from: in, steps: [{persistent_aggregate: {state: s, values: {n: array_agg(k)}}}]}`,
		"batch_id":          `a: {from: in, steps: [{filter: k > batch_id()}, ` + count + `]}`,
		"the results of":    `a: {from: other, steps: [{aggregate: {k: count(*)}}]}, b: {merge: [in, a], steps: [` + count + `]}`,
	} {
		p := build(t, `{sources: {in: {fields: {k: int}}, other: {fields: {k: int}}}, streams: {`+streams+`}}`)
		if _, refusal := spark.Translate(inputOf(p)); refusal == nil || !strings.Contains(refusal.Cause, want) {
			t.Errorf("got %v, want a refusal that names %s", refusal, want)
		}
	}
}

func TestViewsThatNeedEachTupleAreRefused(t *testing.T) {
	for sql, want := range map[string]string{
		`select k from s where k > 0`:                                             "keeps a row for each",
		`select count(*) from s join prices using (k)`:                            "a join or a subquery",
		`select count(*) from s where k in (select k from other)`:                 "a join or a subquery",
		`select distinct k from s`:                                                "distinct",
		`select sum(distinct k) from s`:                                           "distinct",
		`select count(distinct k) from s`:                                         "count with distinct",
		`select k from s order by k limit 3`:                                      "limit",
		`select k, rank() over (order by k) from s`:                               "window function",
		`select count(*) from s where at > now() - interval '1 day'`:              "now()",
		`select count(*) from (select k from s union all select k from prices) u`: "can be withdrawn",
		`select count(*) from (select k from s union all select 1) u`:             "also take",
		`select string_agg(k::text, ',') from s`:                                  "string_agg",
	} {
		p := build(t, `{sources: {s: {fields: {k: int, at: timestamp}}, other: {fields: {k: int}}, prices: {key: [k], fields: {k: int}}},
			views: {fine: "select count(*) from s", v: "`+sql+`"}}`)
		if _, refusal := spark.Translate(inputOf(p)); refusal == nil || refusal.Step != "views.v" || !strings.Contains(refusal.Cause, want) {
			t.Errorf("%s: got %v, want a refusal with %q", sql, refusal, want)
		}
		backfill := inputOf(p)
		backfill.Backfill = p.Backfill([]string{"fine"}, func(*plan.State) bool { return false })
		if _, refusal := spark.Translate(backfill); refusal != nil {
			t.Errorf("%s stops the backfill of another view: %v", sql, refusal)
		}
	}
}

func TestAKeyedSourceIsRefused(t *testing.T) {
	p := build(t, `{sources: {in: {key: [k], fields: {k: int}}}}`)
	if _, refusal := spark.Translate(inputOf(p)); refusal == nil || !strings.Contains(refusal.Cause, "with a key") {
		t.Errorf("got %v, want a refusal that names the key", refusal)
	}
}

func TestAClosedPortIsUnreachable(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	check(t, listener.Close())
	cluster, err := spark.NewCluster("sc://" + listener.Addr().String() + "/;token=secret")
	check(t, err)
	if _, err := cluster.List(t.Context(), nil, "file:///"); !errors.Is(err, connect.ErrUnreachable) || strings.Contains(err.Error(), "secret") {
		t.Fatalf("got %v", err)
	}
}
