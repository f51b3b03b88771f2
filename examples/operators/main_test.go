package main

import (
	"net/http"
	"strings"
	"testing"

	"github.com/tine-stream/tine/cmd/tine/apptest"
	"github.com/tine-stream/tine/store/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func TestTheBinaryServesItsOperators(t *testing.T) {
	server := apptest.Build(t).Serve(t, "--database-url", pgtest.Database(t))
	server.PostTopology(t, "visits.yaml")

	receipt := server.Do(t, http.StatusOK, http.MethodPost, "/v1/topologies/visits/sources/requests?wait=true", `
		{"client": "192.0.2.1", "url": "https://example.com/a"}
		{"client": "192.0.2.2", "url": "https://example.com:8443/a/b?page=2"}
		{"client": "10.1.2.3", "url": "https://example.com/from/the/office"}
		{"client": "not an address", "url": "https://example.com/"}
		{"client": "192.0.2.1", "url": "https://example.org/"}`)
	if !strings.Contains(receipt, `"dead_letters":1`) {
		t.Errorf("want one dead letter, got %s", receipt)
	}
	server.WantRows(t, "/v1/topologies/visits/states/hosts?order_by=host",
		`[{"host":"example.com","visits":2,"longest_path":"/a/b"},{"host":"example.org","visits":1,"longest_path":"/"}]`)
}
