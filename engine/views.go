package engine

import (
	"context"
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/views"
)

// finishViews ends a batch in the views, whose stages have by now received the tuples of the streams.
func (f *flow) finishViews() error {
	if f.beforeViews == nil {
		return nil
	}
	if err := f.beforeViews(); err != nil {
		return err
	}
	if err := f.amend(); err != nil {
		return err
	}
	for _, s := range f.stages {
		if s.plan.IsForViews() {
			if err := s.finish(); err != nil {
				return err
			}
		}
	}
	return nil
}

// amend gives the batch's amendments to the views.
func (f *flow) amend() error {
	if f.Batch.Amendments == nil {
		return nil
	}
	for amendment, err := range f.Batch.Amendments {
		if err != nil {
			return err
		}
		if node := f.plan.ChangesOf(amendment.State); node != nil && f.runsNode(node) {
			if err := f.tasks[node.ID][0].amend(amendment); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *task) amend(amendment Amendment) (err error) {
	t.owner.Running = t.Context
	defer t.owner.RecoverPanic(&err)
	return t.Operator.(exec.Amendable).Amend(amendment)
}

// publishToViews lets the states of the streams take the batch, and passes what that has changed on to the views.
func (e *Engine) publishToViews() error {
	for _, s := range e.states {
		if s.Definition.View != nil {
			continue
		}
		if err := s.Publish(e.flow.Ctx, e.flow.Batch); err != nil {
			return err
		}
		if err := s.PassOnChanges(); err != nil {
			return err
		}
	}
	return nil
}

// Seed returns what a plan's views hold before its first batch, such as a count of 0, as the changes of a batch 0.
// It returns nil if that is nothing, or too much to compute at once. The first batch then computes it.
func Seed(ctx context.Context, p *plan.Plan, now int64) *Changes {
	if !slices.ContainsFunc(p.Views, func(v *plan.View) bool { return v.HasSeeds }) {
		return nil
	}
	const mostRows, mostBytes = 100_000, 16 << 20
	e := New(p, noRows{}, Options{MaxFanOut: mostRows, MaxHeldBytes: mostBytes})
	if e.Run(ctx, &Batch{Now: now}) != nil {
		return nil
	}
	return e.Take()
}

// ViewRemains says what an erasure cannot take out of a view.
type ViewRemains = views.Remains

// RemainsInView tells, from the plan alone, what may remain of an erasure's tuples in a view.
func RemainsInView(view *plan.View, erasure *Erasure) ViewRemains {
	return views.RemainsIn(view, erasure)
}

// noRows is the StateReader of a job that has stored nothing.
type noRows struct{}

func (noRows) Lookup(_ context.Context, state *plan.State, _ *column.Vector) (*column.StateRows, error) {
	return column.NewStateRows(state.Columns), nil
}

func (noRows) Scan(context.Context, *plan.State, int, func(*column.StateRows) error) error {
	return nil
}

func (noRows) Seek(_ context.Context, state *plan.State, _ column.Seek) (column.Found, error) {
	return column.Found{StateRows: column.NewStateRows(state.Columns)}, nil
}
