package api_test

import "testing"

const shipping = `
name: shipping
sources:
  orders: {fields: {id: int}}
  parcels: {fields: {id: int, carrier: text}}
  notes: {fields: {note: text}}
streams:
  shipped: {join: [{from: orders, key: [id]}, {from: parcels, key: [id]}], steps: [{output: shipped}]}
  noted: {from: notes, steps: [{output: noted}]}
`

func TestAPushThatAJoinWouldLoseIsRefused(t *testing.T) {
	c := newClient(t, shipping)
	const sources = "/v1/topologies/shipping/sources"
	const advice = `POST /v1/topologies/shipping/sources with {"orders": [...], "parcels": [...]}`
	c.post(sources+"/orders", `{"id": 1}`).isProblem(422, "streams.shipped", advice)
	c.post(sources+"/orders?on_error=skip", "id\n1\nx", "Content-Type: text/csv").isProblem(422, advice)
	c.post(sources, `{"orders": [{"id": 1}]}`).isProblem(422, advice)
	c.post(sources, `{"notes": [{"note": "x"}], "orders": [{"id": 1}], "parcels": null}`).isProblem(422, advice)
	c.get("/v1/topologies/shipping/job").has("accepted_batch_id", "0")

	c.post(sources+"/orders", "[]").is(202)
	c.post(sources, `{"orders": [{"id": 1}], "parcels": []}`).is(202)
	c.post(sources+"?return=shipped", `{"orders": [{"id": 2}], "parcels": [{"id": 2, "carrier": "x"}]}`).
		has("outputs", `{"shipped": [{"id": 2, "carrier": "x"}]}`)
}

func TestADryRunRefusesAPushThatAJoinWouldLose(t *testing.T) {
	c := newClient(t, shipping)
	c.post("/v1/dry-run", `
topology:
  sources: {l: {fields: {k: int}}, r: {fields: {k: int}}}
  streams: {j: {join: [{from: l, key: [k]}, {from: r, key: [k]}], steps: [{output: out}]}}
batches: [{push: {l: [[1]], r: [[1]]}}, {push: {r: [[1]]}}]`).isProblem(422, "batches[1].push.r", `{"r": [...], "l": [...]}`)
}
