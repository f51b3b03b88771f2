package runner

import (
	"context"
	"slices"

	"github.com/tine-stream/tine/jobs/log"
)

// noteSourceStarts records which sources an entry has input for, before it can be committed and so swept. An owner does
// that once for each source.
func (o *owner) noteSourceStarts(ctx context.Context, e *log.Entry) error {
	if o.job.Replaces != nil {
		return nil
	}
	hasOtherInput := e.IsStaged() || e.Tables != nil || len(e.Rejected) > 0
	for i, table := range e.Sources[:min(len(e.Sources), len(o.job.Plan.Sources))] {
		if table == nil || table.Len == 0 && !hasOtherInput || slices.Contains(o.startedSources, i) {
			continue
		}
		err := o.timeouts.call(ctx, 0, func(ctx context.Context) error {
			return o.store.NoteSourceStart(ctx, o.job.ID, o.job.Plan.Sources[i].Name, e.FirstID)
		})
		if err != nil {
			return err
		}
		o.startedSources = append(o.startedSources, i)
	}
	return nil
}
