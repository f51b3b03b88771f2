package api_test

import (
	"strings"
	"testing"
)

func TestATenantPushesOnlyItsOwnTuples(t *testing.T) {
	c := newGuardedClient(t, metered, "name: t\nsources: {s: {fields: {n: int, tenant: {type: text or null, default: globex}}}, "+
		"optional: {fields: {n: int, tenant: text or null}}, h: {fields: {n: int, tenant: {type: text, header: X-Tenant}}}}\nstreams: {x: {from: s, steps: [{output: out}]}}")
	acme := c.limitedTo(acmeOnly)
	const own, other = `{"tenant": "acme", "user": "a", "n": 1}`, `{"tenant": "globex", "user": "g", "n": 1}`
	for _, push := range [][2]string{
		{meteredEvents, own + other},
		{meteredEvents + "?on_error=skip", own + other},
		{meteredEvents + "?on_error=skip", own + `{"tenant": "globex", "user": "g", "n": "many"}`},
		{meteredEvents + "?on_error=skip", own + `{"user": "g", "n": 1}`},
		{meteredEvents + "?watermark=2020-01-01", own},
		{meteredEvents, `{"tenant": "acme", "user": "a", "n": 1, "tenant": "globex"}`},
		{meteredPath + "/sources", `{"events": [` + other + `]}`},
		{meteredPath + "/sources?on_error=skip", `{"events": [{"tenant": "globex"}]}`},
		{meteredPath + "/sources", `{"events": [` + own + `], "prices": [{"price": 0}]}`},
		{meteredPath + "/sources/prices", `[]`},
		{"/v1/topologies/t/sources/s", `{"n": 1}`},
		{"/v1/topologies/t/sources/optional", `{"n": 1, "tenant": null}`},
	} {
		acme.post(push[0], push[1]).isProblem(403)
	}
	acme.post(meteredEvents, "tenant,user,n\nacme,a,1\nglobex,g,1", "Content-Type: text/csv").isProblem(403, `tenant = "acme"`, "after 1")
	acme.post("/v1/topologies/t/sources/h", `{"n": 1, "tenant": "acme"}`, "X-Tenant: globex").isProblem(403)
	c.get(meteredPath+"/job").has("accepted_batch_id", "0")
	c.get("/v1/topologies/t/job").has("accepted_batch_id", "0")

	acme.post("/v1/topologies/t/sources/h", `{"n": 1}`, "X-Tenant: acme").is(202)
	c.limitedTo(`"where": {"tenant": "globex"}`).post("/v1/topologies/t/sources/s", `{"n": 1}`).is(202)
	acme.post(meteredPath+"/sources?return=seen&on_error=skip", `{"events": [`+own+`, {"tenant": "acme"}]}`).
		has("outputs", `{"seen": [`+own+`]}`).has("rejected", "1").has("dead_letters", "1")
}

func TestATenantCannotPushWhereAKeyIsShared(t *testing.T) {
	const template = "name: t\nsources: {s: {KEY fields: {id: int, tenant: text}}}\nstreams: {x: {from: s, steps: [STEPS]}}"
	c := newGuardedClient(t)
	acme := c.limitedTo(acmeOnly)
	for _, each := range []struct{ key, steps, refusedAt string }{
		{"key: [id],", "{output: out}", "sources.s"},
		{"key: [id, tenant],", "{output: out}", ""},
		{"", "{dedupe: {key: [id], within: 1h}}", ""},
		{"", "{map: {owner: tenant, id: id}}, {partition_persist: {state: rows, key: [id], values: [owner]}}", "steps[1]"},
		{"", "{map: {owner: tenant, id: id}}, {partition_persist: {state: rows, key: [id, owner]}}", ""},
		{"", "{map: {tenant: lower(tenant), id: id}}, {partition_persist: {state: rows, key: [id], values: [tenant]}}", "steps[1]"},
		{"", "{partition_persist: {state: nobodys, key: [id]}}", ""},
	} {
		c.post("/v1/topologies", strings.NewReplacer("KEY", each.key, "STEPS", each.steps).Replace(template)).is(201)
		if a := acme.post("/v1/topologies/t/sources/s", `{"id": 1, "tenant": "acme"}`); each.refusedAt == "" {
			a.is(202)
		} else {
			a.isProblem(403, each.refusedAt, "add the field")
		}
		c.delete("/v1/topologies/t").is(204)
	}
}

func TestReturnLeavesOutTheWindowsOfOthersThatAPushCloses(t *testing.T) {
	c := newGuardedClient(t, "name: t\nsources: {s: {fields: {tenant: text, at: timestamp}}}\n"+
		"streams: {x: {from: s, steps: [{group_by: [tenant]}, {window: {time: at, size: 1h, values: {n: count(*)}}}, {project: [tenant, n]}, {output: out}]}}")
	const push = "/v1/topologies/t/sources/s?return=out"
	c.post(push, `{"tenant": "globex", "at": "2020-01-01"} {"tenant": "acme", "at": "2020-01-01"}`).has("outputs", `{"out": []}`)
	c.limitedTo(acmeOnly).post(push, `{"tenant": "acme", "at": "2020-01-02"}`).has("outputs", `{"out": [{"tenant": "acme", "n": 1}]}`)
	if all := c.get("/v1/topologies/t/outputs/out").body; !strings.Contains(all, "globex") {
		t.Errorf("there was nothing to hide in %s", all)
	}
}

func TestEachTenantHasItsOwnIdempotencyKeys(t *testing.T) {
	c := newGuardedClient(t, metered)
	const key, own = "Idempotency-Key: k", `{"tenant": "acme", "user": "a", "n": 1}`
	c.post(meteredEvents+"?wait=true", own, key).has("batch_id", "1")
	c.limitedTo(`"where": {"tenant": "globex"}`).post(meteredEvents+"?wait=true", `{"tenant": "globex", "user": "g", "n": 1}`, key).has("batch_id", "2")
	c.limitedTo(acmeOnly).post(meteredEvents+"?wait=true", own, key).has("batch_id", "3").hasHeader("Idempotent-Replayed", "")
	c.limitedTo(acmeOnly).post(meteredEvents+"?wait=true", own, key).has("batch_id", "3").hasHeader("Idempotent-Replayed", "true")
}

func TestAFieldThatAnAggregateMakesIsFollowedThroughStepsAndViews(t *testing.T) {
	c := newGuardedClient(t, `
name: t
sources:
  s: {fields: {tenant: text, key: text, n: int}}
  keys: {key: [key], fields: {key: text, tenant: text}}
streams:
  mixed: {from: s, steps: [{aggregate: {owner: max(tenant), n: sum(n)}}, {map: {tenant: upper(owner), n: n}}, {output: no-computed}]}
  plain: {from: s, steps: [{project: [tenant, n]}, {output: yes-plain}]}
  merged: {merge: [plain, mixed], steps: [{output: no-merged}, {group_by: [tenant]}, {persistent_aggregate: {state: no-regrouped, values: {n: sum(n)}}}]}
  windowed: {from: s, steps: [{window: {count: 2, values: {tenant: last(tenant)}}}, {output: no-window}]}
  owners: {from: s, steps: [{group_by: [key]}, {persistent_aggregate: {state: no-owners, values: {tenant: last(tenant)}}}]}
  found: {from: s, steps: [{project: [key]}, {state_query: {state: no-owners, key: [key], values: {tenant: tenant}}}, {output: yes-lookup}]}
  scanned: {from: s, steps: [{project: [n]}, {state_query: {state: no-owners, scan: true, values: {tenant: tenant}}}, {output: no-scan}]}
views:
  no-max: {sql: "select key, max(tenant) as tenant from s group by key", output: no-max}
  no-nested: select tenant, count(*) as n from "no-max" group by tenant
  no-state: select tenant from "no-owners"
  no-lag: select n, lag(tenant) over (order by n) as tenant from s
  no-union: select tenant from s union all select min(tenant) from s
  yes-join: {sql: "select sum(n) as n, k.tenant from s join keys k using (key) group by k.tenant", output: yes-join}
  yes-nested: select n, lower(tenant) as tenant from "yes-join"
  yes-distinct: select distinct tenant from s
`)
	acme := c.limitedTo(acmeOnly)
	for _, path := range []string{
		"outputs/no-computed", "outputs/no-merged", "states/no-regrouped", "outputs/no-window", "states/no-owners", "outputs/no-scan",
		"states/no-max", "outputs/no-max", "states/no-nested", "states/no-state", "states/no-lag", "states/no-union",
	} {
		acme.get("/v1/topologies/t/"+path).isProblem(403, "aggregate's value")
	}
	for _, path := range []string{"outputs/yes-plain", "outputs/yes-lookup", "states/keys", "states/yes-join", "outputs/yes-join", "states/yes-nested", "states/yes-distinct"} {
		acme.get("/v1/topologies/t/" + path).is(200)
	}
}
