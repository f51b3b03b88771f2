package registry

import (
	"context"
	"slices"

	"github.com/tine-stream/tine/engine/layout"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/steps"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/store"
)

// StoredVersion is a version of a topology as this server understands it.
type StoredVersion struct {
	// Plan and Layout are nil if this server cannot plan the topology, or cannot read the record of its layout.
	Plan   *plan.Plan
	Layout *layout.Layout
	// Unusable says why this server must not touch the version's data. If there is a layout all the same, it is the
	// recorded one, which the plan would misread. An update can still replace such a version.
	Unusable error
}

// buildStoredPlan plans a definition that has been admitted before, perhaps under other limits, so it applies none.
func (r *Registry) buildStoredPlan(definition string) (*plan.Plan, error) {
	return steps.Build([]byte(definition), plan.Options{Operators: r.config.Operators, Stored: true})
}

// PlanFor returns the plan that goes on with a job's tables. It is p, unless they hold some view under another key.
func (r *Registry) PlanFor(p *plan.Plan, recorded *layout.Layout) (*plan.Plan, error) {
	if !slices.ContainsFunc(p.Views, func(v *plan.View) bool { return v.IsKeyedByPlace }) {
		return p, nil
	}
	return steps.Build(p.Definition, plan.Options{Operators: r.config.Operators, Stored: true, Recorded: recorded})
}

// openVersion plans the version that serves, or that of the job's rebuild, and checks the plan against the recorded
// layout. If the tables have an earlier format, it upgrades them. It returns store.ErrChanged if stored is out of date.
func (r *Registry) openVersion(ctx context.Context, stored store.Job, ofRebuild bool) (StoredVersion, error) {
	definition, upgrade := stored.Definition, store.Upgrade{Job: stored.Status, OfRebuild: ofRebuild, Record: stored.Layout}
	if ofRebuild {
		definition, upgrade.Record = stored.RebuildDefinition, stored.RebuildLayout
	}
	cannotRun := func(cause error) error {
		return joberr.Errorf(joberr.ErrConflict, "this server cannot run the stored topology: %s", cause.Error())
	}
	p, err := r.buildStoredPlan(definition)
	if err != nil {
		return StoredVersion{Unusable: cannotRun(err)}, nil
	}
	upgrade.Recorded, err = layout.Parse(upgrade.Record, p.Layout())
	if err == nil {
		p, err = r.PlanFor(p, upgrade.Recorded)
	}
	if err != nil {
		return StoredVersion{Unusable: cannotRun(err)}, nil
	}
	upgrade.Bound, err = layout.Bind(upgrade.Recorded, p.Layout())
	if err != nil {
		unusable := joberr.Errorf(joberr.ErrConflict, "%s; its data is untouched: start the server with the operators that wrote it, "+
			"or put the topology again with ?rebuild=true or ?discard=true", cannotRun(err).Error())
		return StoredVersion{p, upgrade.Recorded, unusable}, nil
	}
	if upgrade.Bound.Record() != upgrade.Record {
		err = r.config.Store.Upgrade(ctx, upgrade)
	}
	if err == nil && !ofRebuild {
		// The job can run without this. If it fails, the janitor tries again and reports why.
		_ = r.config.Store.UpgradeReaders(ctx, stored.Status, store.Tables(stored.Status, upgrade.Bound))
	}
	return StoredVersion{Plan: p, Layout: upgrade.Bound}, err
}
