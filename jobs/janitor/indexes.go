package janitor

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/store"
)

// indexOldTables gives the indexes for SQL lookups to the jobs that were made without them. The server that sweeps a job does that.
func (n *janitor) indexOldTables(ctx context.Context) error {
	unindexed, err := n.Store.UnindexedJobs(ctx)
	for _, j := range n.Jobs.ByID() {
		if !slices.Contains(unindexed, j.ID) || j.Unusable != nil || !j.OwnedHere() && !j.IsHalted() {
			continue
		}
		if jobErr := n.indexTablesOf(j); jobErr != nil && j.Life().Err() == nil && !errors.Is(jobErr, store.ErrNoJob) {
			err = errors.Join(err, fmt.Errorf("topology %s: %w", j.Name, jobErr))
		}
	}
	return err
}

// indexTablesOf goes on for as long as the version serves, since a large index takes more time than a duty has.
func (n *janitor) indexTablesOf(j *registry.Job) error {
	stored, err := n.Store.Job(j.Life(), j.Name)
	if err != nil || !j.Is(stored.Status) {
		return err
	}
	return n.Store.IndexTables(j.Life(), stored.Status, j.Tables)
}
