//go:build extended

package browser

import (
	"net/http"
	"testing"

	"github.com/tine-stream/tine/jobs/sink/webhook/webhooktest"
)

func TestASinksRequestIsSkipped(t *testing.T) {
	receiver := webhooktest.Start(t, webhooktest.Status(http.StatusBadRequest))
	s := serve(t, "--connection=ops="+receiver.URL)
	s.Do(t, http.StatusCreated, http.MethodPost, "/v1/topologies", `
name: relay
sources: {in: {fields: {n: int}}}
streams: {all: {from: in, steps: [output: all]}}
sinks: {notify: {from: all, webhook: {connection: ops}}}`)
	s.Do(t, http.StatusAccepted, http.MethodPost, "/v1/topologies/relay/sources/in", `{"n": 1}`)
	p := open(t, s.URL+"/#/jobs/relay")
	p.sees(".notice", "400 Bad Request")
	p.press("Skip the request…")
	p.press("Skip the request")
	p.sees("[aria-label=Connectors] tr", "notify running")
}
