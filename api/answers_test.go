package api_test

import (
	"flag"
	"fmt"
	"maps"
	"mime"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/go-chi/chi/v5"

	"github.com/tine-stream/tine/api"
	"github.com/tine-stream/tine/api/wire"
	"github.com/tine-stream/tine/jobs"
	"github.com/tine-stream/tine/openapi"
)

// Every answer that a test gets must be in the reference, and every answer in the reference must come to some test.

// loadReference closes the schemas, so that a member which they lack is an error. Clients are to allow for new ones.
var loadReference = sync.OnceValues(func() (*openapi3.T, error) {
	document, err := openapi3.NewLoader().LoadFromData(openapi.Document)
	if err == nil {
		for _, schema := range document.Components.Schemas {
			schema.Value.WithoutAdditionalProperties()
		}
	}
	return document, err
})

func reference(t *testing.T) *openapi3.T { return must(loadReference())(t) }

// seenAnswers has an answerName for each answer that has been checked.
var seenAnswers sync.Map

func answerName(o *openapi3.Operation, status string) string { return o.OperationID + " " + status }

// meaningfulHeaders are those that a client acts on.
var meaningfulHeaders = []string{"ETag", "Idempotent-Replayed", "Location", "Retry-After", wire.BatchIDHeader, wire.CopyingHeader, wire.FailingHeader, "WWW-Authenticate"}

// checkAgainstReference passes over the answers of pages and unknown routes.
func (c client) checkAgainstReference(request *http.Request, a answer) {
	c.Helper()
	pattern := c.server.Config.Handler.(chi.Routes).Find(chi.NewRouteContext(), request.Method, request.URL.Path)
	if path := reference(c.T).Paths.Value(pattern); path != nil && path.GetOperation(request.Method) != nil {
		a.follows(path.GetOperation(request.Method))
	}
}

func (a answer) follows(o *openapi3.Operation) {
	a.t.Helper()
	documented := o.Responses.Status(a.status)
	if documented == nil {
		a.t.Errorf("%v\nthe reference lacks this status", a)
		return
	}
	seenAnswers.Store(answerName(o, strconv.Itoa(a.status)), true)
	for _, name := range meaningfulHeaders {
		if a.header.Get(name) != "" && documented.Value.Headers[name] == nil {
			a.t.Errorf("%v\nthe reference lacks the header %s", a, name)
		}
	}
	mediaType, _, _ := mime.ParseMediaType(a.header.Get("Content-Type"))
	switch content := documented.Value.Content[mediaType]; {
	case a.status == http.StatusNoContent || a.status == http.StatusNotModified:
	case content == nil:
		a.t.Errorf("%v\nthe reference has no such answer in %s", a, mediaType)
	case mediaType == "application/json" || mediaType == wire.ProblemType:
		if err := content.Schema.Value.VisitJSON(decode[any](a)); err != nil {
			a.t.Errorf("%v\nthe reference disagrees: %v", a, err)
		}
	}
}

// checkEveryAnswerWasSeen can judge only a run of all the tests.
func checkEveryAnswerWasSeen() error {
	document, err := loadReference()
	isSet := func(name string) bool { return flag.Lookup(name).Value.String() != "" }
	if err != nil || slices.ContainsFunc([]string{"test.run", "test.skip", "test.list"}, isSet) {
		return err
	}
	var unseen []string
	for _, path := range document.Paths.Map() {
		for _, o := range path.Operations() {
			for status := range o.Responses.Map() {
				if _, seen := seenAnswers.Load(answerName(o, status)); !seen && status != "default" {
					unseen = append(unseen, answerName(o, status))
				}
			}
		}
	}
	if slices.Sort(unseen); len(unseen) > 0 {
		return fmt.Errorf("no test got these answers of the reference: %s", strings.Join(unseen, ", "))
	}
	return nil
}

// eachWith calls try for each operation that has this status in the reference.
func eachWith(t *testing.T, status int, try func(operation)) {
	all := operations(t)
	for _, id := range slices.Sorted(maps.Keys(all)) {
		if all[id].Responses.Status(status) != nil {
			try(all[id])
		}
	}
}

func TestEveryRouteRefusesInTheSameWays(t *testing.T) {
	c := newClientWith(t, jobs.Config{}, api.Config{Token: adminToken, MaxPushBytes: 1 << 20})
	local := clientOf(t, api.New(nil, api.Config{}))
	eachWith(t, 404, func(o operation) { o.send(c).isProblem(404) })
	operations(t)["createTopology"].try(c, "application/yaml")

	eachWith(t, 400, func(o operation) { c.send(o.method, o.examplePath()+"&%zz", "").isProblem(400) })
	eachWith(t, 403, func(o operation) { o.send(local, "Origin: http://example.test").isProblem(403) })
	eachWith(t, 406, func(o operation) { o.send(c, "Accept: image/png").isProblem(406) })
	eachWith(t, 415, func(o operation) { o.send(c, "Content-Encoding: br").isProblem(415) })
	eachWith(t, 413, func(o operation) { c.send(o.method, o.examplePath(), strings.Repeat(" ", 3<<20)).isProblem(413) })
}
