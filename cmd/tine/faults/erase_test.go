package faults

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tine-stream/tine/cmd/tine/apptest"
	"github.com/tine-stream/tine/jobs/erase/erasetest"
	"github.com/tine-stream/tine/store/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

const meterDocument = `
name: meter
sources: {events: {fields: {customer: text, id: int, units: int}}}
streams:
  usage:
    from: events
    steps:
      - dedupe: {key: [customer, id], within: 1h}
      - each: {share: 10 / units}
      - output: metered
      - group_by: [customer]
      - persistent_aggregate: {state: usage, history: 1h, values: {units: sum(units)}}`

// Each server dies at a later point of one erasure than the last: in its batch, after it, and then in every second slice.
func TestAnErasureGoesOnAfterKills(t *testing.T) {
	const meter, forgotten = "/v1/topologies/meter", "the-forgotten-one"
	tine, database := buildWithPoints(t), pgtest.Database(t)
	start := func(fault string) *apptest.Server {
		tine.Env = []string{"TINE_FAULT=" + fault}
		return tine.Start(t, "--database-url="+database)
	}
	await := func(what string, holds func() bool) {
		t.Helper()
		for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("waited in vain for %s", what)
			}
		}
	}

	server := start("")
	await("the server", server.Serving)
	server.Do(t, http.StatusCreated, http.MethodPost, "/v1/topologies", meterDocument)
	server.Do(t, http.StatusOK, http.MethodPost, meter+"/job/pause", "")
	for id := range 3 {
		body := fmt.Sprintf(`{"customer": %q, "id": %d, "units": %[2]d} {"customer": "ann", "id": %[2]d, "units": 5}`, forgotten, id)
		server.Do(t, http.StatusAccepted, http.MethodPost, meter+"/sources/events", body)
	}
	server.Do(t, http.StatusOK, http.MethodPost, meter+"/job/resume", "")
	server.WantRows(t, meter+"/states/usage?after=3&customer="+forgotten, `[{"customer":"`+forgotten+`","units":3}]`)
	server.Do(t, http.StatusOK, http.MethodPost, meter+"/job/pause", "")
	server.Do(t, http.StatusAccepted, http.MethodPost, meter+"/erase", `{"field": "customer", "value": "`+forgotten+`"}`)
	server.Terminate(t)

	server = start("commit.written:kill:1")
	await("the server", server.Serving)
	if resumed, err := http.Post(server.URL+meter+"/job/resume", "", nil); err == nil { //nolint:noctx // The server is about to die.
		_ = resumed.Body.Close()
	}
	await("the kill in the batch", server.Exited)
	for _, fault := range []string{"commit.after:kill:1", "erase.written:kill:1", "erase.written:kill:3", "erase.written:kill:3", "erase.written:kill:3"} {
		if erasetest.Find(t, database, "forgotten") == "" {
			t.Fatalf("the erasure was done before %s", fault)
		}
		server = start(fault)
		await(fault, server.Exited)
	}

	server = start("")
	await("the server", server.Serving)
	var record string
	await("the end of the erasure", func() bool {
		record = server.Do(t, http.StatusOK, http.MethodGet, meter+"/erasures", "")
		return strings.Contains(record, `"status":"done"`)
	})
	for _, told := range []string{"3 tuples in the log", "1 row of the state usage", "2 tuples of the output", "1 tuple among the dead letters"} {
		if !strings.Contains(record, told) {
			t.Errorf("the record lacks %q: %s", told, record)
		}
	}
	server.WantRows(t, meter+"/states/usage", `[{"customer":"ann","units":15}]`)
	if found := erasetest.Find(t, database, "forgotten"); found != "" {
		t.Errorf("the value is still in %s", found)
	}
}
