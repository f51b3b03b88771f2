package load

import (
	"context"
	"errors"
	"fmt"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/store"
)

// Recompute has a remote engine read a batch's files again, for another version of the topology than the one that took
// them. It yields the partial results, and returns the tuples that are now rejected. The backfill may be nil.
//
// If mayDiscard is set and the batch can never be computed again, it yields nothing and returns nothing. An engine that
// does not answer is an error even then, since it may be back soon.
func (l *Loads) Recompute(ctx context.Context, p *plan.Plan, only *plan.Backfill, batch store.ComputedBatch, mayDiscard bool,
	yield func(engine.PartialGroups) error,
) (listed []engine.DeadLetter, unlisted map[string]int64, err error) {
	if mayDiscard {
		err := l.checkComputable(ctx, p, only, batch)
		_, unreachable := errors.AsType[*UnreachableError](err)
		if err != nil && !unreachable {
			return nil, nil, ctx.Err()
		}
	}
	var rejections Rejections
	remote, in, err := l.inputOf(p, only, batch)
	if err == nil {
		rejections, err = remote.Compute(ctx, in, yield)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("batch %d must be run on %s again: %w", batch.BatchID, l.titleOf(batch.Engine), err)
	}
	return rejections.Listed, rejections.Unlisted, nil
}

// DescribeLoss names a batch that the next version of a topology could not compute again, and says why.
// It returns "" if the batch can be computed. It does not use the database, so it can be called during an update.
func (l *Loads) DescribeLoss(ctx context.Context, next *plan.Plan, only *plan.Backfill, batch store.ComputedBatch) string {
	err := l.checkComputable(ctx, next, only, batch)
	if err == nil {
		return ""
	}
	return fmt.Sprintf("batch %d, which load %d computed on %s, because it cannot be run again: %v", batch.BatchID, batch.Load, l.titleOf(batch.Engine), err)
}

func (l *Loads) checkComputable(ctx context.Context, p *plan.Plan, only *plan.Backfill, batch store.ComputedBatch) error {
	remote, in, err := l.inputOf(p, only, batch)
	if err != nil {
		return err
	}
	return remote.Verify(ctx, in)
}

// inputOf returns the engine that computed a batch, and the batch's files as the input of another plan.
func (l *Loads) inputOf(p *plan.Plan, only *plan.Backfill, batch store.ComputedBatch) (RemoteEngine, Input, error) {
	if batch.IsErasedFrom {
		return nil, Input{}, errors.New("a value has been erased since, and its files would bring that back")
	}
	remote, err := l.engines.remote(batch.Engine)
	if err != nil {
		return nil, Input{}, err
	}
	source := p.Source(batch.Source)
	if source == nil {
		return nil, Input{}, joberr.Unknown("source", batch.Source, p.Sources, func(s *plan.Source) string { return s.Name })
	}
	in := l.input(p, source, Format(batch.Format))
	in.Backfill = only
	for i, path := range batch.Paths {
		in.Files = append(in.Files, File{Path: path, Size: batch.Sizes[i], ModifiedAt: batch.Times[i]})
	}
	MarkRoot(batch.Root, in.Files)
	return remote, in, nil
}

func (l *Loads) titleOf(engineName string) string {
	found, err := l.engines.named(engineName)
	if err != nil {
		return engineName
	}
	return found.Info().Title
}

func versionsOf(files []File) (versions store.FileVersions) {
	for _, file := range files {
		versions.Paths = append(versions.Paths, file.Path)
		versions.Sizes = append(versions.Sizes, file.Size)
		versions.Times = append(versions.Times, file.ModifiedAt)
	}
	return versions
}
