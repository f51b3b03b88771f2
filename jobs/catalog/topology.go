package catalog

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/topology"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/store"
)

// Topology is a stored topology and its job.
type Topology struct {
	Name    string
	Version int
	// Tag is different after each change to the topology, and from that of any other.
	Tag string
	// Definition is the document as JSON.
	Definition json.RawMessage
	// Warnings is set by Create and Update.
	Warnings []topology.Diagnostic
	Job      Status
}

// Create stores a topology and starts its job. If the same definition is there already, created is false.
func (c *Catalog) Create(ctx context.Context, document []byte) (t *Topology, created bool, err error) {
	p, err := c.build(ctx, document, "", false)
	if err != nil {
		return nil, false, err
	}
	stored, created, err := c.createOrGet(ctx, p)
	if err != nil {
		return nil, false, joberr.FromStore(err, p.Name)
	}
	if stored.Definition != string(p.Definition) {
		return nil, false, joberr.Errorf(joberr.ErrConflict, "a different topology has the name %q; update it by PUT, or choose another name", p.Name)
	}
	if created {
		t = c.start(stored, p)
		err = c.addConnectors(ctx, t)
	} else {
		t, err = c.Get(ctx, p.Name)
	}
	if err != nil {
		return nil, false, err
	}
	t.Warnings = p.Warnings
	return t, created, c.keepDocument(ctx, p, document)
}

// start makes a job that has just been created known to this server, with the plan that is at hand.
func (c *Catalog) start(stored store.Job, p *plan.Plan) *Topology {
	c.jobs.Add(stored.Status, p)
	c.config.Connectors.Refresh()
	return c.describe(stored)
}

// createJob stores a job with the rows that its views have before any input, such as a count of 0.
func (c *Catalog) createJob(ctx context.Context, p *plan.Plan) (store.Job, error) {
	changes := engine.Seed(ctx, p, c.store.Now().UnixMicro())
	if changes == nil {
		return c.store.CreateJob(ctx, p.Name, string(p.Definition), p.Layout(), nil, registry.StoredSinks(p)...)
	}
	return c.store.CreateJob(ctx, p.Name, string(p.Definition), p.Layout(), func(tables []*store.Table) (seeds store.Part) {
		for _, changed := range changes.States {
			seeds.States = append(seeds.States, registry.StoredChanges(tables, changed))
		}
		for _, chunk := range changes.Chunks {
			seeds.Chunks = append(seeds.Chunks, registry.StoredChunk(chunk))
		}
		return seeds
	}, registry.StoredSinks(p)...)
}

func (c *Catalog) createOrGet(ctx context.Context, p *plan.Plan) (stored store.Job, created bool, err error) {
	for {
		stored, err = c.createJob(ctx, p)
		if !errors.Is(err, store.ErrNameTaken) {
			return stored, true, err
		}
		stored, err = c.store.Job(ctx, p.Name)
		if !errors.Is(err, store.ErrNoJob) {
			return stored, false, err
		}
	}
}

// List returns every topology, by name, without its definition.
func (c *Catalog) List(ctx context.Context) ([]*Topology, error) {
	statuses, err := c.store.Statuses(ctx)
	all := make([]*Topology, len(statuses))
	for i, status := range statuses {
		all[i] = c.describe(store.Job{Status: status})
	}
	if err != nil {
		return nil, joberr.FromStore(err, "")
	}
	return all, c.addConnectors(ctx, all...)
}

// Get returns one topology.
func (c *Catalog) Get(ctx context.Context, name string) (*Topology, error) {
	_, stored, err := c.jobs.Fetch(ctx, name)
	if err != nil {
		return nil, joberr.FromStore(err, name)
	}
	t := c.describe(stored)
	return t, c.addConnectors(ctx, t)
}

// Plan returns a topology's plan.
func (c *Catalog) Plan(ctx context.Context, name string) (*plan.Plan, error) {
	j, _, err := c.jobs.Fetch(ctx, name)
	if err != nil {
		return nil, joberr.FromStore(err, name)
	}
	return j.Plan, j.Unusable
}
