package catalog

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tine-stream/tine/engine/layout"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/jobs/background"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/log"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/store"
)

const (
	// drainTime is how long pushes may be held up, for the old version to run those that the new one cannot read.
	drainTime = time.Second
	// inUsePause comes between two tries to lock a job's tables, each of which holds up their readers.
	inUsePause = 500 * time.Millisecond
)

// UpdateRequest creates a topology, or replaces it.
type UpdateRequest struct {
	Topology string
	Document []byte
	// Discard allows data to be lost, and Rebuild has the new version computed from the log.
	Discard, Rebuild, DryRun bool
	// RebuildStates has only these states computed from the log, and those that depend on them. Each is a name, or a path such as
	// states.NAME. A lone true or false sets Rebuild instead, as does another spelling of those that is no state's name.
	RebuildStates []string
	// KeepsConnectors refuses a topology that adds a connector, or changes one.
	KeepsConnectors bool
	// Allows, unless nil, is asked about the stored topology's Tag, which is empty if there is none.
	Allows func(tag string) bool
	// Timeout bounds the wait for the batches accepted so far, and then that for readers of the states.
	Timeout time.Duration
}

// The values of Update.Action.
const (
	ActionNone    = "none"
	ActionCreate  = "create"
	ActionUpdate  = "update"
	ActionRebuild = "rebuild"
)

// Update says what a request did, or in a dry run what it would do.
type Update struct {
	// Topology is as it is stored now. After a dry run of its creation, it has no version and no job.
	*Topology
	// Proposed is the plan of the request's document, whether or not that is stored.
	Proposed *plan.Plan
	Action   string
	// Rebuilt is what is computed from the log. Dropped is what is lost.
	Kept, Added, Rebuilt, Dropped []layout.Item
	// Refusal is set by a dry run of an update that needs Discard.
	Refusal *LossError
}

// Update stores a topology under a name: as a new job, between two batches of the one that is there, or as its rebuild.
func (c *Catalog) Update(ctx context.Context, request UpdateRequest) (*Update, error) {
	p, err := c.build(ctx, request.Document, request.Topology, request.KeepsConnectors)
	if err != nil {
		return nil, err
	}
	if p.Name != request.Topology {
		return nil, joberr.Errorf(joberr.ErrInvalid, "the document names the topology %q, and the URL %q; make them agree, or leave the name out", p.Name, request.Topology)
	}
	if err := request.resolveRebuild(p); err != nil {
		return nil, err
	}
	for {
		u := &updater{catalog: c, UpdateRequest: request, plan: p}
		switch err := u.run(ctx); {
		case errors.Is(err, store.ErrChanged), errors.Is(err, store.ErrNoJob) && u.isSuperseded(ctx), errors.Is(err, store.ErrNameTaken):
		case err != nil:
			return nil, joberr.FromStore(err, p.Name)
		default:
			u.result.Proposed, u.result.Warnings = p, p.Warnings
			if !request.DryRun {
				c.config.Connectors.Refresh()
				err = c.keepDocument(ctx, p, request.Document)
			}
			return &u.result, cmp.Or(err, c.addConnectors(ctx, u.result.Topology))
		}
	}
}

// updater is one try at an update. It starts again if another request gets there first.
type updater struct {
	catalog *Catalog
	UpdateRequest
	plan   *plan.Plan
	old    *registry.Job
	result Update
	// backfill is nil unless the update is one.
	backfill *plan.Backfill
}

func (u *updater) isSuperseded(ctx context.Context) bool {
	j, _, err := u.catalog.jobs.Fetch(ctx, u.Topology)
	return errors.Is(err, store.ErrNoJob) || err == nil && j != u.old
}

func (u *updater) run(ctx context.Context) error {
	j, stored, err := u.catalog.jobs.Fetch(ctx, u.Topology)
	exists, tag := err == nil, ""
	if exists {
		u.old, tag = j, tagOf(stored.Status)
	} else if !errors.Is(err, store.ErrNoJob) {
		return err
	}
	if err := u.checkConnectorsAreKept(); err != nil {
		return err
	}
	switch {
	case u.Allows != nil && !u.Allows(tag):
		return failedPrecondition(u.Topology, tag)
	case !exists:
		return u.create(ctx)
	case !j.Is(stored.Status):
		return store.ErrChanged
	}
	if err := u.change(ctx, stored); err != nil {
		return err
	}
	_, stored, err = u.catalog.jobs.Fetch(ctx, u.Topology)
	if err == nil {
		u.result.Topology = u.catalog.describe(stored)
	}
	return joberr.FromStore(err, u.Topology) // A deletion that has followed must not lead to another try.
}

func failedPrecondition(name, tag string) error {
	if tag == "" {
		return joberr.Errorf(joberr.ErrPrecondition, "there is no topology %q", name)
	}
	return joberr.Errorf(joberr.ErrPrecondition, "the topology %q is there with the ETag %q, which the request's condition rules out", name, tag)
}

func (u *updater) create(ctx context.Context) error {
	l := u.plan.Layout()
	u.result = Update{Topology: &Topology{Name: u.plan.Name, Definition: u.plan.Definition}, Action: ActionCreate, Added: layout.Compare(&layout.Layout{}, l).Added}
	if u.DryRun {
		return nil
	}
	stored, err := u.catalog.createJob(ctx, u.plan)
	if err == nil {
		u.result.Topology = u.catalog.start(stored, u.plan)
	}
	return err
}

func (u *updater) change(ctx context.Context, stored store.Job) error {
	isPlain := !u.Rebuild && len(u.RebuildStates) == 0
	switch {
	case u.Rebuild && u.isUnderWay(stored, nil):
		u.result.Action = ActionNone
		return nil
	case isPlain && string(u.plan.Definition) == stored.Definition && (u.old.Unusable == nil || stored.Rebuild != (store.Rebuild{})):
		u.result.Action = ActionNone
		if u.DryRun || stored.Rebuild == (store.Rebuild{}) {
			return nil
		}
		return u.catalog.store.CancelRebuild(ctx, stored.Status)
	case u.old.Layout == nil:
		return u.old.Unusable
	case u.Rebuild:
		return u.startRebuild(ctx, stored.Status)
	}
	var err error
	if u.plan, err = u.catalog.jobs.PlanFor(u.plan, u.old.Layout); err != nil {
		return err
	}
	c := layout.Compare(u.old.Layout, u.plan.Layout())
	if len(c.Computed) > 0 || !isPlain {
		return u.startBackfill(ctx, stored, c)
	}
	return u.replace(ctx, stored.Status, c)
}

// isUnderWay reports whether the job has the rebuild that the request asks for: a backfill of these tables, or of none if it is whole.
func (u *updater) isUnderWay(stored store.Job, computed []string) bool {
	var underWay []string
	if rebuild := u.old.Rebuild(); rebuild != nil && rebuild.Backfill != nil {
		underWay = rebuild.Layout.Marked(layout.Computed)
	}
	return string(u.plan.Definition) == stored.RebuildDefinition && slices.Equal(underWay, computed) && (stored.RebuildDiscards || !u.Discard)
}

func (u *updater) replace(ctx context.Context, status store.Status, c *layout.Comparison) error {
	const advice = "repeat it with ?discard=true to drop that, or with ?rebuild=true to compute the new version from the retained log"
	u.result = Update{Action: ActionUpdate, Kept: c.Kept, Added: c.Added}
	dropped, err := u.measure(ctx, c.Dropped)
	if err != nil {
		return err
	}
	update, runs := u.old.UpdateTo(u.plan, c.Next, status, u.old.MappingsTo(u.plan, c)), status.Runnable() && u.old.Unusable == nil
	update.DryRun = u.DryRun
	waiting := &logCheck{next: u.plan}
	update.Check = func(backlog store.Backlog) error {
		if u.DryRun && runs {
			return u.recordLoss(ctx, backlog, dropped, advice) // The old version would run the backlog first.
		}
		incompatible, err := waiting.lost(ctx, backlog)
		if err != nil {
			return err
		}
		unrepeatable, err := u.lostComputedBatches(ctx, backlog)
		if err != nil {
			return err
		}
		return u.recordLoss(ctx, backlog, slices.Concat(dropped, incompatible, unrepeatable), advice)
	}
	if !u.DryRun && runs && (u.Discard || len(dropped) == 0) {
		// If these waits end early, the new version runs what is left.
		_ = u.old.Await(ctx, status.Accepted, u.Timeout)
		if slices.ContainsFunc(u.old.Plan.Sources, func(s *plan.Source) bool { return log.Incompatibility(s.Name, s.Node.Schema, u.plan) != "" }) {
			update.Drain = func(accepted store.BatchID) { _ = u.old.Await(ctx, accepted, drainTime) }
		}
	}
	if err := u.awaitDroppedSinks(ctx); err != nil {
		return err
	}
	for deadline := time.Now().Add(u.Timeout); ; background.Sleep(ctx, inUsePause) {
		if err := u.catalog.store.Update(ctx, update); !errors.Is(err, store.ErrInUse) || time.Now().After(deadline) {
			return err
		}
	}
}
