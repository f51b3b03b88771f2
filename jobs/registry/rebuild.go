package registry

import (
	"context"

	"github.com/tine-stream/tine/store"
)

// Rebuild returns the version that is being computed to replace this one, or nil.
func (j *Job) Rebuild() *Job { return j.rebuild.Load() }

// RebuildGeneration returns that of the rebuild which this server knows of, or 0.
func (j *Job) RebuildGeneration() store.Generation {
	if r := j.rebuild.Load(); r != nil {
		return r.Generation
	}
	return 0
}

// learnRebuild brings what this server knows of a job's rebuild up to date. If stored is old, the next poll does.
func (r *Registry) learnRebuild(ctx context.Context, j *Job, stored store.Job) error {
	j.rebuildMutex.Lock()
	defer j.rebuildMutex.Unlock()
	if j.RebuildGeneration() == stored.Rebuilding {
		return nil
	}
	var rebuild *Job
	if stored.Rebuilding != 0 {
		v, err := r.openVersion(ctx, stored, true)
		if err != nil {
			return err
		}
		status := store.Status{ID: j.ID, Name: j.Name, Version: j.Version + 1, Generation: stored.Rebuilding, Era: j.era}
		rebuild = newJob(&r.config, status, v, j)
		rebuild.Discards, rebuild.Backfill = stored.RebuildDiscards, markedBackfill(v)
	}
	if old := j.rebuild.Swap(rebuild); old != nil {
		old.life.End()
	}
	return nil
}
