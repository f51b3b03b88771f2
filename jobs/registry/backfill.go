package registry

import (
	"context"

	"github.com/tine-stream/tine/engine/layout"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/steps"
	"github.com/tine-stream/tine/store"
)

// MarkBackfill records in the layout of a rebuild what a backfill does with each table.
func MarkBackfill(l *layout.Layout, b *plan.Backfill) {
	for _, view := range b.Views {
		l.Tables[view.State.Index].Backfill = layout.Computed
	}
	for _, state := range b.States {
		l.Tables[state.Index].Backfill = layout.Computed
	}
	for _, state := range b.Copied {
		l.Tables[state.Index].Backfill = layout.Copied
	}
	for _, state := range b.Replayed {
		t := l.Tables[state.Index]
		t.Backfill, t.Tailed = layout.Replayed, nil // The table is compared with the serving one column by column.
	}
}

// markedBackfill returns the backfill that MarkBackfill has recorded, or nil if the version is an ordinary rebuild.
func markedBackfill(v StoredVersion) *plan.Backfill {
	if v.Unusable != nil {
		return nil
	}
	names := v.Layout.Marked(layout.Computed)
	if names == nil {
		return nil
	}
	return v.Plan.Backfill(names, func(state *plan.State) bool { return v.Layout.Tables[state.Index].Backfill == layout.Replayed })
}

// FindLostRows returns a keyed source that a backfill would copy from this version, and whose table lacks rows that have
// become final. It returns nil if there is none.
func (j *Job) FindLostRows(ctx context.Context, b *plan.Backfill) (*plan.State, error) {
	for _, state := range b.Copied {
		if serving := j.Layout.Table(state.Name); serving != nil {
			if has, err := j.config.Store.HasLostRows(ctx, j.TableOf(serving)); has || err != nil {
				return state, err
			}
		}
	}
	return nil, nil
}

// MappingsTo gives each state of the next version the table that a comparison with this one has found for it.
func (j *Job) MappingsTo(next *plan.Plan, c *layout.Comparison) []store.TableMapping {
	mappings := make([]store.TableMapping, len(c.Mappings))
	for i, mapping := range c.Mappings {
		if state := next.States[i]; mapping.From != nil {
			mappings[i] = store.TableMapping{
				From: j.TableOf(mapping.From), KeepsHistory: mapping.KeepsHistory, Recode: steps.Recoder(mapping), Fills: mapping.Fills,
				Initial: state.Initial, DependsOnKey: state.DependsOnKey,
			}
		}
	}
	return mappings
}
