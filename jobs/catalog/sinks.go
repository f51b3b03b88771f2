package catalog

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tine-stream/tine/engine/layout"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/store"
)

// deliveryTime is how long an update waits for the sinks that it drops, so that a request under way does not refuse it.
const deliveryTime = 2 * time.Second

// SkipRequest has a sink give up the request that it is delivering. Unless requestID is empty, that must be its id.
func (c *Catalog) SkipRequest(ctx context.Context, name, sink, requestID string) (Status, error) {
	return c.control(ctx, name, func(j *registry.Job, _ store.Status) error {
		all, err := c.store.Undelivered(ctx, j.ID)
		if err != nil {
			return err
		}
		at := slices.IndexFunc(all, func(u store.Undelivered) bool { return u.Name == sink })
		if at < 0 {
			return joberr.Unknown("sink", sink, all, func(u store.Undelivered) string { return u.Name })
		}
		current := all[at].RequestID
		switch {
		case current == "":
			return joberr.Errorf(joberr.ErrConflict, "the sink %q is not delivering a request, so there is none to skip", sink)
		case requestID != "" && requestID != current:
			return joberr.Errorf(joberr.ErrConflict, "the sink %q is delivering the request %s, not %q", sink, current, requestID)
		}
		skipped, err := c.store.EndSinkRequest(ctx, j.ID, sink, current)
		if err != nil {
			return err
		}
		if !skipped {
			return joberr.Errorf(joberr.ErrConflict, "the sink %q has just moved past the request %s, so nothing was skipped", sink, current)
		}
		j.Logger.Warn("a sink's request has been skipped", "sink", sink, "webhook_id", current)
		return nil
	})
}

// awaitDroppedSinks gives the sinks that the update drops a moment to finish.
func (u *updater) awaitDroppedSinks(ctx context.Context) error {
	if u.DryRun || !u.old.LosesSinksTo(u.plan) {
		return nil
	}
	return u.catalog.store.AwaitDroppedSinks(ctx, u.old.ID, registry.StoredSinks(u.plan), min(u.Timeout, deliveryTime))
}

// lostDeliveries lists what the sinks that the update drops have not delivered.
func (u *updater) lostDeliveries(ctx context.Context, backlog store.Backlog) (lost []layout.Item, err error) {
	if !u.old.LosesSinksTo(u.plan) {
		return nil, nil
	}
	dropped, err := backlog.DroppedItems(ctx, registry.StoredSinks(u.plan))
	for _, sink := range dropped {
		path, why := "sinks."+sink.Name, "it is removed"
		if next := u.plan.Sink(sink.Name); next != nil {
			why = fmt.Sprintf("it now reads %q", next.From.Text)
		}
		lost = append(lost, layout.Item{Path: path, Message: fmt.Sprintf("%s: what it has not delivered, because %s %s", path, why, amount(sink.Items, "item"))})
	}
	return lost, err
}
