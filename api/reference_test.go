package api_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/go-chi/chi/v5"

	"github.com/tine-stream/tine/api"
)

// operation is a route of the reference.
type operation struct {
	*openapi3.Operation
	method, pattern string
}

func operations(t *testing.T) map[string]operation {
	byID := map[string]operation{}
	for pattern, path := range reference(t).Paths.Map() {
		for method, documented := range path.Operations() {
			byID[documented.OperationID] = operation{documented, method, pattern}
		}
	}
	return byID
}

func TestTheReferenceHasExactlyTheRoutes(t *testing.T) {
	var served, documented []string
	for _, route := range api.New(nil, api.Config{}).(chi.Routes).Routes() {
		if isPage := route.Pattern == "/" || route.Pattern == "/console/*" || strings.HasPrefix(route.Pattern, "/docs"); !isPage {
			for method := range route.Handlers {
				served = append(served, method+" "+route.Pattern)
			}
		}
	}
	for _, o := range operations(t) {
		documented = append(documented, o.method+" "+o.pattern)
		isCommand := strings.Contains(o.pattern, "/job/") || strings.Contains(o.pattern, "/sinks/") || strings.HasSuffix(o.pattern, "/retry")
		if takesBody := (o.method == http.MethodPost || o.method == http.MethodPut) && !isCommand; takesBody != (o.RequestBody != nil) {
			t.Errorf("%s: has a request body: %t", o.OperationID, !takesBody)
		}
	}
	slices.Sort(served)
	slices.Sort(documented)
	if !slices.Equal(served, documented) {
		t.Errorf("served:\n%s\n\nin the reference:\n%s", strings.Join(served, "\n"), strings.Join(documented, "\n"))
	}
}

// Each example is sent to the example topology, with the example push committed to it unless that is the one to send.
func TestTheReferencesExamplesAreTrue(t *testing.T) {
	c, all := newGuardedClient(t), operations(t)
	// These need a failed job or sink, a source with a key, or the id of a token or a load.
	delete(all, "deleteSourceRows")
	delete(all, "getLoad")
	delete(all, "cancelLoad")
	delete(all, "skipBatch")
	delete(all, "skipSinkRequest")
	delete(all, "revokeToken")
	for id, o := range all {
		mediaTypes := []string{""}
		if o.RequestBody != nil {
			mediaTypes = slices.Collect(maps.Keys(o.RequestBody.Value.Content))
		}
		for _, mediaType := range mediaTypes {
			c.delete("/v1/topologies/wordcount")
			if id != "createTopology" {
				all["createTopology"].try(c, "application/yaml")
			}
			if o.method != http.MethodPost || id == "queryByBody" {
				all["pushToSource"].try(c, "text/plain")
				c.get("/v1/topologies/wordcount/states/counts?after=1").is(200)
			}
			o.try(c, mediaType)
		}
	}
}

func (o operation) exampleBody(c client, mediaType string) string {
	if o.RequestBody == nil {
		return ""
	}
	example := o.RequestBody.Value.Content[mediaType].Example
	if body, isText := example.(string); isText {
		return body
	}
	body, _ := json.Marshal(example)
	return strings.Replace(string(body), "/data/sentences", c.loadFolder, 1)
}

// send sends the example request, in JSON.
func (o operation) send(c client, headers ...string) answer {
	c.Helper()
	return c.send(o.method, o.examplePath(), o.exampleBody(c, "application/json"), headers...)
}

func (o operation) try(c client, mediaType string) {
	a := c.send(o.method, o.examplePath(), o.exampleBody(c, mediaType), "Content-Type: "+mediaType)
	if a.status >= 300 {
		c.Fatalf("%s: %v", o.OperationID, a)
	}
	if content := o.Responses.Status(a.status).Value.Content["application/json"]; content != nil && content.Example != nil {
		got, want := decode[map[string]any](a), maps.Clone(content.Example.(map[string]any))
		for _, opaque := range []string{"cursor", "id", "node"} {
			delete(got, opaque)
			delete(want, opaque)
		}
		if !reflect.DeepEqual(got, want) {
			c.Errorf("%s: %v\nthe example is %v", o.OperationID, a, want)
		}
	}
}

func (o operation) examplePath() string {
	path, query := o.pattern, url.Values{}
	for _, parameter := range o.Parameters {
		switch example := parameter.Value.Example.(type) {
		case map[string]any:
			for name, value := range example {
				query.Set(name, fmt.Sprint(value))
			}
		case string, float64:
			if parameter.Value.In == openapi3.ParameterInPath {
				path = strings.Replace(path, "{"+parameter.Value.Name+"}", fmt.Sprint(example), 1)
			} else {
				query.Set(parameter.Value.Name, fmt.Sprint(example))
			}
		}
	}
	return path + "?" + query.Encode()
}
