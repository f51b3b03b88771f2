package api_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/tine-stream/tine/api"
	"github.com/tine-stream/tine/api/wire"
	"github.com/tine-stream/tine/jobs"
)

const logged = `
name: logged
retain: forever
sources:
  events: {fields: {customer: text, batch_id: int, fresh: bool or null}}
  notes: {fields: {note: text}}
streams:
  seen: {from: events, steps: [{output: seen}]}
  noted: {from: notes, steps: [{output: noted}]}
`

const loggedEvents = "/v1/topologies/logged/sources/events"

func newLoggedClient(t *testing.T, config api.Config) client {
	c := newClientWith(t, jobs.Config{}, config, logged)
	c.post(loggedEvents, `{"customer":"=a","batch_id":7,"fresh":true} {"customer":"b","batch_id":8}`).is(http.StatusAccepted)
	c.post(loggedEvents+"?wait=true", `{"customer":"b","batch_id":9}`).is(http.StatusOK)
	return c
}

func TestTuplesComeInPagesAndExports(t *testing.T) {
	c := newLoggedClient(t, api.Config{})
	const a, b1, b2 = `{"batch_id":1,"tuple":{"customer":"=a","batch_id":7,"fresh":true}}`,
		`{"batch_id":1,"tuple":{"customer":"b","batch_id":8,"fresh":null}}`, `{"batch_id":2,"tuple":{"customer":"b","batch_id":9,"fresh":null}}`
	tuples := func(query string, headers ...string) answer { return c.get(loggedEvents+"/tuples?"+query, headers...) }
	tuples("customer=b&limit=2").equals(http.StatusOK, `{"batch_id":2,"items":[`+b1+`,`+b2+`],"cursor":null}`)
	first := decode[wire.TuplePage](tuples("limit=2").has("items", `[`+a+`,`+b1+`]`))
	tuples("limit=2&cursor="+*first.Cursor).has("items", `[`+b2+`]`).has("cursor", "null")
	tuples("fresh=true").has("items", `[`+a+`]`)
	tuples("batch_id=8&batch_id=9&to_batch=1&from_time=2020-01-01").has("items", `[`+b1+`]`)
	tuples("to_time=2020-01-01").has("items", `[]`)
	tuples("from_batch=3").equals(http.StatusOK, `{"batch_id":2,"items":[],"cursor":null}`)

	tuples("", "Accept: text/csv").hasHeader(wire.BatchIDHeader, "2").hasHeader(wire.GapsHeader, "").
		equals(http.StatusOK, "_batch_id,customer,batch_id,fresh\n1,\"'=a\",7,true\n1,b,8,\n2,b,9,\n")
	tuples("customer=none", "Accept: text/csv").equals(http.StatusOK, "_batch_id,customer,batch_id,fresh\n")
	tuples("limit=2", "Accept: application/x-ndjson").equals(http.StatusOK, a+"\n"+b1+"\n")
	if r := decode[wire.Job](c.get("/v1/topologies/logged/job")).Retained; r == nil || r.BatchesBytes == 0 || len(r.PastLimits) > 0 {
		t.Errorf("the job retains %v", r)
	}

	must(c.connect().Exec(t.Context(), `DELETE FROM tine.job_1_log WHERE last_id = 1`))(t)
	tuples("").has("gaps", `[{"code":"swept","first_batch_id":1,"last_batch_id":1,"message":"the log no longer reaches back to its start: retention has removed batch 1"}]`)
	tuples("", "Accept: application/x-ndjson").hasHeader(wire.GapsHeader, "swept=1-1").equals(http.StatusOK, b2+"\n")
	tuples("from_batch=1").isProblem(http.StatusGone, "from_batch=2")
}

func TestACSVHasTuplesOfEachVersionAndTellsOfGaps(t *testing.T) {
	c := newLoggedClient(t, api.Config{})
	c.send(http.MethodPut, "/v1/topologies/logged?discard=true", strings.Replace(logged, "batch_id: int", "batch_id: text", 1)).is(http.StatusOK)
	c.post(loggedEvents+"?wait=true", `{"customer":"b","batch_id":"x,y"}`).is(http.StatusOK)
	must(c.connect().Exec(t.Context(), `
		INSERT INTO tine.loads (job_id, source, path, format, engine, every, status) VALUES (1, 'notes', '/', 'csv', 'auto', '0', 'done');
		INSERT INTO tine.computed_batches (load_id, attempt, batch_id, paths) VALUES (1, 1, 2, '{}')`))(t)
	c.get(loggedEvents+"/tuples?customer=b", "Accept: text/csv").hasHeader(wire.GapsHeader, "").
		equals(http.StatusOK, "_batch_id,customer,batch_id,fresh\n1,b,8,\n2,b,9,\n3,b,\"x,y\",\n")
	c.get("/v1/topologies/logged/sources/notes/tuples", "Accept: text/csv").hasHeader(wire.GapsHeader, "computed=2-2")
}

func TestBadRequestsForTuples(t *testing.T) {
	c := newLoggedClient(t, api.Config{})
	for _, accept := range []string{"Accept: application/json", "Accept: text/csv"} {
		for query, words := range map[string]string{
			"form_batch=1": `did you mean "from_batch"`, "costumer=a": `did you mean "customer"`, "batch_id=x": `field "batch_id"`, "where=nope": "where: ",
			"from_batch=2&to_batch=1": "to_batch is before", "from_time=2021-01-01&to_time=2020-01-01": "to_time is before",
			"to_time=soon": "to_time: ", "cursor=AQ": "cursor: ", "cursor=!": "cursor: ", "order_by=customer": "unknown parameter",
		} {
			c.get(loggedEvents+"/tuples?"+query, accept).isProblem(http.StatusBadRequest, words)
		}
		c.get(loggedEvents+"/tuples?where=1/(batch_id-8)>0", accept).isProblem(http.StatusUnprocessableEntity, "division by zero")
		c.get("/v1/topologies/logged/sources/event/tuples", accept).isProblem(http.StatusNotFound, `did you mean "events"`)
	}
	c.get(loggedEvents + "/tuples?after=3&timeout=1ms").isProblem(http.StatusGatewayTimeout)
	c.get(loggedEvents+"/tuples", "Accept: text/html").isProblem(http.StatusNotAcceptable)
}

func TestATokenChoosesTuples(t *testing.T) {
	admin := newLoggedClient(t, api.Config{Token: "correct-horse"})
	with := func(limits string) client {
		c := admin
		c.token = decode[struct{ Token string }](admin.post("/v1/tokens", `{"topology":"logged","scopes":["read"],`+limits+`}`).is(http.StatusCreated)).Token
		return c
	}
	tenant := with(`"where":{"customer":"b"}`)
	tenant.get(loggedEvents+"/tuples?where=1/(batch_id-7)>=0", "Accept: text/csv").equals(http.StatusOK, "_batch_id,customer,batch_id,fresh\n1,b,8,\n2,b,9,\n")
	tenant.get(loggedEvents+"/tuples?customer=%3Da").has("items", `[]`)
	tenant.get("/v1/topologies/logged/sources/notes/tuples?nota=x").isProblem(http.StatusForbidden, "no such field")
	with(`"sources":["notes"]`).get(loggedEvents + "/tuples").isProblem(http.StatusForbidden)
}
