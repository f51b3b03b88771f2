// Package catalog manages topologies: it creates, updates and deletes them, starts their rebuilds, pauses and resumes
// their jobs, and reports their status. It runs no batch.
package catalog

import (
	"context"

	"github.com/tine-stream/tine/engine/operator"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/topology"
	"github.com/tine-stream/tine/jobs/connector"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/store"
)

// Recomputer knows the batches whose results were computed outside the server, so that the log lacks their tuples.
type Recomputer interface {
	// DescribeLoss returns "" if the next version can compute the batch again. Otherwise it names the batch, and says why not.
	// The backfill, unless nil, is the only part of the plan that has to.
	DescribeLoss(ctx context.Context, next *plan.Plan, only *plan.Backfill, batch store.ComputedBatch) string
}

// Config is what a Catalog works with, besides the store and the registry.
type Config struct {
	// Operators and Limits are for the documents that it is given.
	Operators  *operator.Registry
	Limits     topology.Limits
	Recomputer Recomputer
	Connectors *connector.Connectors
	// Adopt has this server try to become the owner of a job that can run again. It must not block.
	Adopt func(*registry.Job)
}

// Catalog changes and describes the stored topologies. It is safe for concurrent use, and so are the catalogs of several
// servers together: each change is one transaction, which is tried again if another has come between.
type Catalog struct {
	store  *store.Store
	jobs   *registry.Registry
	config Config
}

// New does no I/O.
func New(db *store.Store, jobs *registry.Registry, config Config) *Catalog {
	return &Catalog{store: db, jobs: jobs, config: config}
}
