package api_test

import (
	"testing"
)

const savedFiles = `
name: saved
sources:
  in: {path: Records, decimal_mark: ",", nulls: [NULL, "-"], fields: {user_id: text or null, amount: decimal or null}}
streams: {s: {from: in, steps: [{output: out}]}}`

func TestASourcesSettingsReadItsPushes(t *testing.T) {
	c := newClient(t, savedFiles)
	const push = "/v1/topologies/saved/sources/in?return=out"
	c.post(push, `{"Records": [{"userId": "a", "amount": 1.5}]}`).has("outputs", `{"out": [{"user_id": "a", "amount": 1.5}]}`)
	c.post(push, `{"Items": [{"userId": "a"}]}`).isProblem(422, `no key "Records"`)
	c.post(push, "User ID;Amount\nNULL;2.500\nb;-\n", "Content-Type: text/csv").
		has("outputs", `{"out": [{"user_id": null, "amount": 2500}, {"user_id": "b", "amount": null}]}`)
}

func TestARowOfTotalsIsReportedToARepeatToo(t *testing.T) {
	c := newClient(t, savedFiles)
	for range 2 {
		c.post("/v1/topologies/saved/sources/in", "user_id;amount\na;1,5\nb;2\nSumme;3,5\n", "Content-Type: text/csv", "Idempotency-Key: k").
			equals(202, `{"batch_id": 1, "accepted": 2, "rejected": 0, "ignored_fields": [],
				"notes": ["line 4 was left out as a row of totals: its \"amount\" is the sum of the rows above"]}`)
	}
}
