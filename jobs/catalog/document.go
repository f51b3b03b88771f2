package catalog

import (
	"context"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/jobs/joberr"
)

// keepDocument follows the storing of a plan. A change to comments alone makes no new version, and is kept all the same.
func (c *Catalog) keepDocument(ctx context.Context, p *plan.Plan, document []byte) error {
	text, err := codec.ToUTF8(document, "")
	if err == nil {
		err = c.store.KeepDocument(ctx, p.Name, p.Definition, string(text))
	}
	return joberr.FromStore(err, p.Name)
}

// Document returns a topology's text as it was last posted or put.
func (c *Catalog) Document(ctx context.Context, t *Topology) (string, error) {
	document, err := c.store.Document(ctx, t.Name, t.Definition)
	return document, joberr.FromStore(err, t.Name)
}
