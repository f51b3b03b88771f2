package api_test

import (
	"net/http"
	"testing"

	"github.com/tine-stream/tine/api/wire"
)

// This test gets the answers that the reference has for views alone.
func TestAViewReportsItsFailingRowsAndRefusesDeletions(t *testing.T) {
	const topology = "/v1/topologies/shares"
	c := newClient(t, `
name: shares
sources: {pairs: {key: [a], fields: {a: int, b: int}}}
views: {quotients: "select a / b as q, a from pairs"}`)
	c.post(topology+"/sources/pairs?wait=true", `[{"a": 6, "b": 2}, {"a": 1, "b": 0}]`).is(http.StatusOK)
	c.get(topology+"/states/quotients").has("failing", "1").has("rows", `[{"q": 3, "a": 6}]`)
	c.get(topology+"/states/quotients", "Accept: text/csv").hasHeader(wire.FailingHeader, "1")
	c.delete(topology+"/states/quotients?a=6").isProblem(http.StatusConflict, "view")

	c.delete(topology + "/sources/pairs?a=1&wait=true").is(http.StatusOK)
	c.get(topology+"/states/quotients", "Accept: text/csv").hasHeader(wire.FailingHeader, "")
}
