package client

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"github.com/tine-stream/tine/api/wire"
)

// Topology is a stored topology and its job.
type Topology struct {
	wire.Topology
	// ETag is for ApplyOptions.IfMatch.
	ETag string `json:"etag"`
}

// Create stores a topology, in YAML or JSON, and starts its job. It succeeds if the same definition is there already.
func (c *Client) Create(ctx context.Context, document []byte) (Topology, error) {
	return c.topology(ctx, request{method: http.MethodPost, path: "/v1/topologies", body: document})
}

// Get returns a topology.
func (c *Client) Get(ctx context.Context, topology string) (Topology, error) {
	return c.topology(ctx, request{method: http.MethodGet, path: pathOf(topology)})
}

func (c *Client) topology(ctx context.Context, r request) (Topology, error) {
	answer, header, err := callWithHeader[wire.Topology](ctx, c, r)
	return Topology{answer, header.Get("ETag")}, err
}

// List returns every topology that the token may see, without its definition.
func (c *Client) List(ctx context.Context) ([]wire.Topology, error) {
	answer, err := call[wire.Topologies](ctx, c, request{method: http.MethodGet, path: "/v1/topologies"})
	return answer.Topologies, err
}

// ApplyOptions says what an update may do. With none, one that would lose stored data is refused with a 409.
type ApplyOptions struct {
	// DryRun changes nothing, and answers with what would happen.
	DryRun bool
	// Discard drops the data that the new version cannot keep. Rebuild computes the new version from the log.
	Discard, Rebuild bool
	// RebuildStates computes only these states, views or keyed sources from the log, and what depends on them.
	// Each is a name, or a path as in an Update's lists. It does not go with Rebuild.
	RebuildStates []string
	// IfMatch, an ETag, demands that the topology is unchanged since. CreateOnly demands that there is none.
	IfMatch    string
	CreateOnly bool
	// Timeout bounds the server's wait for the batches accepted so far, and for readers of the states.
	Timeout time.Duration
}

// Update is a topology after Apply, and what became of its stored data.
type Update struct {
	wire.Update
	// ETag is for ApplyOptions.IfMatch.
	ETag string `json:"etag,omitempty"`
}

// Apply creates a topology, or updates it between two batches. The document may leave its name out.
//
// An update that adds or changes a view may return, like a rebuild, while the job's status is "rebuilding". The old version
// serves until Job gives another status.
func (c *Client) Apply(ctx context.Context, topology string, document []byte, options ApplyOptions) (Update, error) {
	r := request{
		method: http.MethodPut, path: pathOf(topology), body: document, header: values{}.text("If-Match", options.IfMatch),
		query: values{}.flag("dry_run", options.DryRun).flag("discard", options.Discard).flag("rebuild", options.Rebuild).timeout(options.Timeout),
	}
	for _, name := range options.RebuildStates {
		if !strings.Contains(name, ".") {
			name = "states." + name // A state may be called true.
		}
		r.query.text("rebuild", name)
	}
	if options.CreateOnly {
		r.header.text("If-None-Match", "*")
	}
	answer, header, err := callWithHeader[wire.Update](ctx, c, r)
	return Update{answer, header.Get("ETag")}, err
}

// DeleteOptions says when a topology may be deleted.
type DeleteOptions struct {
	// Cascade also drops the objects of your own in Postgres that depend on the topology, such as views of its states.
	Cascade bool
	// IfMatch, an ETag, demands that the topology is unchanged since.
	IfMatch string
}

// Delete stops a topology's job and removes all of its data. If other objects in Postgres depend on the topology,
// it is refused with a 409 that names them.
func (c *Client) Delete(ctx context.Context, topology string) error {
	return c.DeleteWith(ctx, topology, DeleteOptions{})
}

// DeleteWith is Delete with options.
func (c *Client) DeleteWith(ctx context.Context, topology string, options DeleteOptions) error {
	return c.send(ctx, request{
		method: http.MethodDelete, path: pathOf(topology),
		query: values{}.flag("cascade", options.Cascade), header: values{}.text("If-Match", options.IfMatch),
	}, discard)
}

// Plan returns how a topology is divided into stages, and what each operator of its views stores.
func (c *Client) Plan(ctx context.Context, topology string) (wire.Plan, error) {
	return call[wire.Plan](ctx, c, request{method: http.MethodGet, path: pathOf(topology, "plan")})
}

// DrawPlan returns a topology's plan in the language "mermaid" or "dot".
func (c *Client) DrawPlan(ctx context.Context, topology, language string) (string, error) {
	drawing, _, err := c.fetch(ctx, request{method: http.MethodGet, path: pathOf(topology, "plan"), query: values{}.text("format", language)})
	return string(drawing), err
}

// DryRun runs a case, which is a topology and some batches in YAML or JSON, and stores nothing.
func (c *Client) DryRun(ctx context.Context, document []byte) (wire.DryRun, error) {
	return call[wire.DryRun](ctx, c, request{method: http.MethodPost, path: "/v1/dry-run", body: document, readOnly: true})
}

// Schema returns the fields of a topology's sources, states, outputs and queries.
func (c *Client) Schema(ctx context.Context, topology string) (wire.Schema, error) {
	return call[wire.Schema](ctx, c, request{method: http.MethodGet, path: pathOf(topology, "schema")})
}

// JSONSchema returns the JSON Schema of topologies, for editors.
func (c *Client) JSONSchema(ctx context.Context) (json.RawMessage, error) {
	return call[json.RawMessage](ctx, c, request{method: http.MethodGet, path: "/v1/topology.schema.json"})
}
