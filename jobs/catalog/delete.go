package catalog

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/store"
)

// DeleteOptions says when a topology may be deleted.
type DeleteOptions struct {
	// Cascade allows the user's objects in Postgres that depend on the topology to be dropped with it.
	Cascade bool
	// Allows, unless nil, is asked about the topology's Tag.
	Allows func(tag string) bool
}

// Delete stops a job and removes all of its data.
func (c *Catalog) Delete(ctx context.Context, name string, options DeleteOptions) error {
	j, err := c.tryDelete(ctx, name, options)
	for errors.Is(err, store.ErrChanged) {
		j, err = c.tryDelete(ctx, name, options)
	}
	if dependents, ok := errors.AsType[*store.DependentsError](err); ok {
		return &joberr.ParameterError{
			Kind: joberr.ErrConflict, Parameter: "cascade",
			Cause:  fmt.Sprintf("other objects in Postgres depend on the topology %q: %s", name, strings.Join(dependents.Objects, ", ")),
			Advice: "drop or change them first, or repeat it with ?cascade=true to drop them too",
		}
	}
	if err != nil {
		return joberr.FromStore(err, name)
	}
	c.jobs.Retire(j)
	c.config.Connectors.Refresh()
	if err := c.store.DropJob(ctx, j.ID); err != nil {
		j.Logger.Warn("the job's tables will be dropped later", "error", err)
	}
	return nil
}

// tryDelete returns store.ErrChanged if an update has come between the check of the condition and the deletion.
func (c *Catalog) tryDelete(ctx context.Context, name string, options DeleteOptions) (*registry.Job, error) {
	j, stored, err := c.jobs.Fetch(ctx, name)
	switch tag := tagOf(stored.Status); {
	case err != nil:
		return nil, err
	case options.Allows != nil && !options.Allows(tag):
		return nil, failedPrecondition(name, tag)
	case !j.Is(stored.Status):
		return nil, store.ErrChanged
	}
	deletion := store.Deletion{Job: stored.Status, Cascade: options.Cascade}
	if j.Plan != nil {
		deletion.States = make([]string, len(j.Plan.States))
		for i, state := range j.Plan.States {
			deletion.States[i] = state.Name
		}
	}
	return j, c.store.DeleteJob(ctx, deletion)
}

// Require returns an ErrPrecondition unless allows is true of a topology's Tag.
func (c *Catalog) Require(ctx context.Context, name string, allows func(tag string) bool) error {
	stored, err := c.store.Job(ctx, name)
	if err != nil {
		return joberr.FromStore(err, name)
	}
	if tag := tagOf(stored.Status); !allows(tag) {
		return failedPrecondition(name, tag)
	}
	return nil
}
