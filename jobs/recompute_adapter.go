package jobs

import (
	"context"
	"fmt"

	"github.com/tine-stream/tine/engine/layout"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/store"
)

// lostSparkBatches lists the backlog's computed batches that the next version of a job could not compute again.
func (m *Manager) lostSparkBatches(ctx context.Context, _ *registry.Job, next *plan.Plan, backlog store.Backlog) (lost []layout.Item, err error) {
	batches, err := backlog.ComputedBatches(ctx)
	if err != nil {
		return nil, err
	}
	for _, batch := range batches {
		loss := m.Loads.DescribeLoss(ctx, next, batch)
		if loss == "" {
			continue
		}
		tuples, err := tuplesInRecord(ctx, backlog, batch.BatchID)
		if err != nil {
			return nil, err
		}
		path := "sources." + batch.Source
		lost = append(lost, layout.Item{Path: path, Message: fmt.Sprintf("%s: %s %s", path, loss, amount(tuples, "tuple"))})
	}
	return lost, nil
}
