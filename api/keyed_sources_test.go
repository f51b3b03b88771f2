package api_test

import "testing"

func TestRowsOfAKeyedSourceAreReadAndDeleted(t *testing.T) {
	const shop = "/v1/topologies/shop"
	c := newClient(t)
	c.post("/v1/topologies", `
name: shop
sources:
  orders: {key: [id], fields: {status: text, id: int}}
  visits: {fields: {id: int}}
streams:
  seen: {from: visits, steps: [state_query: {state: orders, key: [id], values: {status: status}, required: true}, output: seen]}
queries:
  status: {fields: {id: int}, steps: [state_query: {state: orders, key: [id], values: {status: status}, required: true}]}`).is(201)
	c.post(shop+"/sources/orders", `[{"id":1,"status":"new"},{"id":2,"status":"new"},{"id":3,"status":"void"},{"id":1,"status":"paid"}]`).is(202)

	c.delete(shop+"/sources/orders").isProblem(400, "where")
	c.delete(shop+"/sources/orders?stauts=new").isProblem(400, `"status"`)
	c.delete(shop+"/sources/visits?id=1").isProblem(409, `"visits" has no key`)
	c.delete(shop+"/sources/order?id=1").isProblem(404, `"orders"`)
	c.delete(shop+"/sources/orders?id=2", "Idempotency-Key: k").equals(202, `{"batch_id":2,"accepted":0,"rejected":0,"ignored_fields":[]}`)
	c.delete(shop+"/sources/orders?id=2", "Idempotency-Key: k").hasHeader("Idempotent-Replayed", "true")
	c.delete(shop+"/sources/orders?id=1", "Idempotency-Key: k").isProblem(422, "Idempotency-Key")
	c.delete(shop+"/sources/orders?where=status%3D'void'&wait=true").is(200).has("batch_id", "3")
	c.get(shop+"/states/orders").has("rows", `[{"id":1,"status":"paid"}]`)

	c.post(shop+"/sources/visits?wait=true", `[{"id":1},{"id":2}]`).is(200).has("dead_letters", "1")
	c.get(shop+"/job").has("dead_letters", `{"missing":1}`)
	c.get(shop+"/queries/status?id=2").isProblem(422, `the state "orders" has no row for {"id":2}`)
}
