package jobs

import (
	"context"

	"github.com/tine-stream/tine/engine/layout"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/store"
)

// storedVersion is a version of a topology as this node understands it.
type storedVersion struct {
	// plan and layout are nil if this node cannot plan the topology, or cannot read the record of its layout.
	plan   *plan.Plan
	layout *layout.Layout
	// unusable says why this node must not touch the version's data. If there is a layout all the same, it is the
	// recorded one, which the plan would misread. An update can still replace such a version.
	unusable error
}

// buildStoredPlan is buildPlan for a definition that has been admitted before, perhaps under other limits.
func (m *Manager) buildStoredPlan(definition string) (*plan.Plan, error) {
	return plan.Build([]byte(definition), plan.Options{Operators: m.config.Operators, Stored: true})
}

// openVersion plans the version that serves, or that of the job's rebuild, and checks the plan against the recorded
// layout. If the tables have an earlier format, it upgrades them. It returns store.ErrChanged if stored is out of date.
func (m *Manager) openVersion(ctx context.Context, stored store.Job, ofRebuild bool) (storedVersion, error) {
	definition, upgrade := stored.Definition, store.Upgrade{Job: stored.Status, OfRebuild: ofRebuild, Record: stored.Layout}
	if ofRebuild {
		definition, upgrade.Record = stored.RebuildDefinition, stored.RebuildLayout
	}
	cannotRun := func(cause error) error {
		return errorf(ErrConflict, "this server cannot run the stored topology: %s", cause.Error())
	}
	p, err := m.buildStoredPlan(definition)
	if err != nil {
		return storedVersion{unusable: cannotRun(err)}, nil
	}
	planned := p.Layout()
	if upgrade.Recorded, err = layout.Parse(upgrade.Record, planned); err != nil {
		return storedVersion{unusable: cannotRun(err)}, nil
	}
	if upgrade.Bound, err = layout.Bind(upgrade.Recorded, planned); err != nil {
		unusable := errorf(ErrConflict, "%s; its data is untouched: start the server with the operators that wrote it, "+
			"or put the topology again with ?rebuild=true or ?discard=true", cannotRun(err).Error())
		return storedVersion{p, upgrade.Recorded, unusable}, nil
	}
	if upgrade.Bound.Record() != upgrade.Record {
		err = m.store.Upgrade(ctx, upgrade)
	}
	return storedVersion{plan: p, layout: upgrade.Bound}, err
}
