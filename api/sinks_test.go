package api_test

import (
	"net/http"
	"testing"

	"github.com/tine-stream/tine/api"
	"github.com/tine-stream/tine/jobs"
	"github.com/tine-stream/tine/jobs/connector"
	"github.com/tine-stream/tine/jobs/sink/webhook"
	"github.com/tine-stream/tine/jobs/sink/webhook/webhooktest"
)

func TestSkippingASinksRequestMakesRoomForPushes(t *testing.T) {
	receiver := webhooktest.Start(t, webhooktest.Status(http.StatusBadRequest))
	ops, err := connector.NewConnection("ops", receiver.URL)
	if err != nil {
		t.Fatal(err)
	}
	config := jobs.Config{MaxRetainedOutputs: 1, Connections: connector.Connections{"ops": ops}, ConnectorKinds: []connector.Kind{webhook.Kind{}}}
	c := newClientWith(t, config, api.Config{}, ratios+"\nsinks: {notify: {from: out, webhook: {connection: ops}}}")
	const skip = "/v1/topologies/ratios/sinks/notify/skip"
	c.post(skip, "").isProblem(409, "none to skip")
	c.post("/v1/topologies/ratios/sinks/notif/skip", "").isProblem(404, `did you mean "notify"`)

	c.post(pairs+"?wait=true", `{"a": 6, "b": 2}`).is(200)
	id := receiver.AwaitTries(1)[0].ID
	c.post(pairs, `{"a": 8, "b": 2}`).hasHeader("Retry-After", "1").isProblem(429, `the sink "notify"`)
	c.post(skip+"?webhook_id=other", "").isProblem(409, id)
	c.post(skip+"?webhook_id="+id, "").is(200).has("status", `"running"`)

	receiver.AnswerWith(webhooktest.Status(http.StatusOK))
	c.post(pairs, `{"a": 10, "b": 2}`).is(202)
	c.eventually("the next request", func() bool {
		taken := receiver.Taken()
		return len(taken) > 0 && string(taken[len(taken)-1].Items[0].Tuple) == `{"q":5}`
	})
}
