package log

import (
	"context"
	"fmt"
	"iter"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/store"
)

// LoadMark says which load an entry belongs to. It is stored as JSON.
type LoadMark struct {
	ID store.LoadID `json:"id"`
	// Unless Attempt is 0, the entry has no tuples. It stands for the partial results that the load's engine computed from
	// so many Tuples, and staged in so many Chunks in that attempt.
	Attempt int   `json:"attempt,omitempty"`
	Chunks  int   `json:"pieces,omitempty"`
	Tuples  int64 `json:"tuples,omitempty"`
	// Unlisted counts by code the tuples that the engine rejected, beyond the few that the entry has as dead letters.
	Unlisted map[string]int64 `json:"unlisted,omitempty"`
}

// IsStaged reports whether the entry holds no tuples, because partial results were computed from them elsewhere and staged.
func (e *Entry) IsStaged() bool { return e.Load != nil && e.Load.Attempt > 0 }

// StagedPartials yields the partial results of a staged entry.
func (r *Reader) StagedPartials(ctx context.Context, e *Entry) iter.Seq2[engine.PartialGroups, error] {
	return func(yield func(engine.PartialGroups, error) bool) {
		for number := range e.Load.Chunks {
			if !yield(r.stagedPartial(ctx, e.Load, number)) {
				return
			}
		}
	}
}

func (r *Reader) stagedPartial(ctx context.Context, mark *LoadMark, number int) (engine.PartialGroups, error) {
	var stored store.StagedPartials
	err := r.timed(ctx, func(ctx context.Context) (err error) {
		stored, err = r.log.config.Store.ReadPartials(ctx, mark.ID, mark.Attempt, number)
		return err
	})
	if err != nil {
		return engine.PartialGroups{}, err
	}
	partials, ok := decodePartials(r.log.config.Plan, stored)
	if !ok {
		return engine.PartialGroups{}, fmt.Errorf("%w: chunk %d of the results of load %d does not fit %s", store.ErrCorrupt, number, mark.ID, stored.Step)
	}
	return partials, nil
}

// DescribeStaged returns the JSON that stands for a staged entry's tuples in a dead letter.
func (e *Entry) DescribeStaged() []byte {
	return fmt.Appendf(nil, `{"load":%d,"tuples":%d}`, e.Load.ID, e.Load.Tuples)
}

// ReplaceRejections takes in what was rejected when a staged entry's results were computed again, and returns the dead
// letters that its batch now has. A rebuild wants only the new ones. But where rejections are many, each run lists other
// examples of them, so it can go only by their number to tell whether any is new.
func (e *Entry) ReplaceRejections(listed []engine.DeadLetter, unlisted map[string]int64, inRebuild bool) []engine.DeadLetter {
	before, now := countRejections(e.Rejected, e.Load.Unlisted), countRejections(listed, unlisted)
	allListed := len(e.Load.Unlisted) == 0 && len(unlisted) == 0
	e.Load.Unlisted = unlisted
	switch {
	case !inRebuild || allListed:
		return listed
	case now <= before:
		return nil
	}
	return append(listed, engine.DeadLetter{
		Step: "sources", Code: engine.CodeExpression, Tuple: fmt.Appendf(nil, `{"load":%d}`, e.Load.ID),
		Error: fmt.Sprintf("%d of the load's tuples are rejected, where %d were before", now, before),
	})
}

func countRejections(listed []engine.DeadLetter, unlisted map[string]int64) int64 {
	total := int64(len(listed))
	for _, count := range unlisted {
		total += count
	}
	return total
}
