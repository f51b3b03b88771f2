package catalog

import (
	"context"
	"errors"

	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/steps"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/store"
)

// build plans a document that a client has sent. If it is the definition that its job has already, the rules that came
// after that was accepted do not refuse it: a deployment sends it again each time, and so does a client that starts or
// cancels a rebuild. If keepsConnectors is set, it connects to nothing, and takes the tables' columns as they are recorded.
func (c *Catalog) build(ctx context.Context, document []byte, defaultName string, keepsConnectors bool) (*plan.Plan, error) {
	options := plan.Options{Operators: c.config.Operators, Limits: c.config.Limits, DefaultName: defaultName}
	p, refusal := steps.Build(document, options)
	if refusal == nil && len(p.Connectors) == 0 {
		return p, nil
	}
	doc, err := steps.Parse(document, defaultName, c.config.Limits)
	if err != nil || len(doc.Diagnostics) > 0 && len(plan.ConnectorsOf(doc)) == 0 {
		return nil, refusal
	}
	stored, err := c.store.Job(ctx, doc.Name.Text)
	if err != nil && !errors.Is(err, store.ErrNoJob) {
		return nil, joberr.FromStore(err, doc.Name.Text)
	}
	if len(plan.ConnectorsOf(doc)) > 0 {
		return c.buildWithConnectors(ctx, document, doc, stored.Definition, options, keepsConnectors)
	}
	// A stored plan has no limits, so the document must first be shown to be the stored one, within them.
	if stored.Definition != string(doc.Definition) {
		return nil, refusal
	}
	options.Stored = true
	return steps.Build(document, options)
}
