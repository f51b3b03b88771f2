package postgres

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/jobs/log"
	"github.com/tine-stream/tine/store"
	"github.com/tine-stream/tine/store/upstream"
)

// copyAll makes the slot anew, and copies every table from its snapshot.
func (f *follower) copyAll(ctx context.Context) error {
	// This append also shows that the lease is still held, before the slot is dropped.
	if err := f.announceCopy(ctx); err != nil {
		return err
	}
	store.Reach("copy.announced")
	if err := f.db.DropSlot(ctx, f.slot); err != nil {
		return f.db.explain(err)
	}
	snapshot, err := f.db.OpenSnapshot(ctx, f.slot, false)
	if err != nil {
		return f.db.explain(err)
	}
	defer snapshot.Close()
	b := &batch{task: f.Task}
	defer b.abandon(ctx)
	next := position{History: snapshot.History, Origin: snapshot.Start, Shapes: map[string]shape{}}
	_, next.Publications = f.publications()
	return f.finishCopy(ctx, snapshot, b, next)
}

// copySome copies the tables that are in doubt from a new snapshot. The others' changes up to that go into the same batch, so that
// no transaction is seen in part.
func (f *follower) copySome(ctx context.Context) error {
	if err := f.announceCopy(ctx); err != nil {
		return err
	}
	// What the copy brings may have sent no message. After this marker, a restore that undoes it is found out all the same.
	if _, err := f.db.mark(ctx, f.Job.ID); err != nil {
		return f.db.explain(err)
	}
	snapshot, err := f.db.OpenSnapshot(ctx, f.slot, true)
	if errors.Is(err, upstream.ErrNoFreeSlot) {
		return &lostError{"the server has no second slot for the copy of one table"}
	}
	if err != nil {
		return f.db.explain(err)
	}
	defer snapshot.Close()
	b := &batch{task: f.Task}
	defer b.abandon(ctx)
	next, err := f.streamUpTo(ctx, b, snapshot.Start)
	if err != nil {
		return err
	}
	next.Shapes = maps.Clone(next.Shapes)
	return f.finishCopy(ctx, snapshot, b, next)
}

// announceCopy has reads say that a copy is to come, of those sources that do not say so already.
func (f *follower) announceCopy(ctx context.Context) error {
	copied, err := f.areCopied(ctx)
	if err != nil {
		return err
	}
	var stale []*plan.Source
	for i, m := range f.mirrors {
		if isInDoubt(m) {
			f.Logger.Info("copying a table", "source", m.source.Name, "because", m.doubt)
			if copied[i] {
				stale = append(stale, m.source)
			}
		}
	}
	if stale == nil {
		return f.Store.MoveCheckpoints(ctx, f.Job.ID, f.Change())
	}
	_, err = f.Job.Log.AppendWithCheckpoint(ctx, log.StaleEntry(f.Job.Plan, stale), f.Change())
	return err
}

// finishCopy adds the tables that are in doubt to a batch, and appends that. The small ones come first, since those are the ones
// that are often truncated, and a table that changes so before its turn undoes the whole copy.
func (f *follower) finishCopy(ctx context.Context, snapshot *upstream.Snapshot, b *batch, next position) error {
	store.Reach("copy.begun")
	held, err := f.db.Holdings(ctx)
	if err != nil {
		return f.db.explain(err)
	}
	next.Next, next.Started = snapshot.Start, held.Started
	for _, m := range slices.SortedStableFunc(slices.Values(f.mirrors), func(a, b *mirror) int { return cmp.Compare(a.table.Pages, b.table.Pages) }) {
		if !isInDoubt(m) {
			continue
		}
		if err := f.copyTable(ctx, snapshot, b, m); err != nil {
			return err
		}
		next.Shapes[m.source.Name] = shapeOf(m.table, m.source)
	}
	snapshot.Close() // The append can wait long, and a snapshot keeps vacuum from its work.
	if err := f.store(ctx, b, next); err != nil {
		return err
	}
	f.doubtAll("")
	f.copied = f.appended
	return errNewRound
}

func (f *follower) copyTable(ctx context.Context, snapshot *upstream.Snapshot, b *batch, m *mirror) error {
	p := b.partOf(m)
	p.mark.IsCopy = true
	var own error
	err := snapshot.Read(ctx, m.table, m.columns(),
		func() error {
			store.Reach("copy.locked")
			own = f.checkShape(ctx, m)
			return own
		},
		func(values [][]byte) error {
			own = b.add(ctx, p, exec.ActionPut, values, nil)
			return own
		})
	return cmp.Or(own, f.db.explain(err))
}
