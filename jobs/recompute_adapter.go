package jobs

import (
	"context"
	"errors"
	"fmt"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/jobs/load"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/jobs/source/spark"
	"github.com/tine-stream/tine/store"
)

// Recompute has Spark read a batch's files again, for another version of the topology than the one that took them.
func (m *Manager) Recompute(ctx context.Context, p *plan.Plan, batch store.SparkBatch, mayDiscard bool, yield func(engine.Piece) error) ([]engine.DeadLetter, map[string]int64, error) {
	j, format, files := &registry.Job{StoredVersion: registry.StoredVersion{Plan: p}}, load.Format(batch.Format), filesOf(batch)
	if mayDiscard {
		if _, err := m.checkSparkRun(ctx, j, batch.Source, format, files); err != nil && !errors.Is(err, spark.ErrUnreachable) {
			return nil, nil, nil
		}
	}
	summary, err := m.runOnSpark(ctx, j, batch.Source, format, files, yield)
	if err != nil {
		err = fmt.Errorf("batch %d must be run on Spark again: %w", batch.BatchID, err)
	}
	return summary.DeadLetters, summary.Unlisted(), err
}
