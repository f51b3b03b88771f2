// Package load runs loads: requests that the server read files into a source. It checks and records each order, finds
// its files, keeps the ledger by which a source takes each file once, and has one server at a time work on it in rounds.
//
// Reading the files is left to an [Engine]. The engines are connectors under jobs/source, which this package does not know.
package load

import (
	"context"
	"fmt"
	"log/slog"
	"strconv"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/jobs/background"
	"github.com/tine-stream/tine/jobs/cluster"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/store"
)

type (
	// Order says what to load. An empty Engine is the default one, and an empty Format is told from the files' names.
	Order = store.LoadOrder
	// Status is an order and how far it has come.
	Status = store.Load
	// ID numbers the loads of all jobs.
	ID = store.LoadID
)

// Config is what loads work with.
type Config struct {
	Store  *store.Store
	Jobs   *registry.Registry
	Group  *background.Group
	Logger *slog.Logger
	// Places are where loads may read.
	Places Places
	// Engines are those that an order can name. The first is the default.
	Engines []Engine
	// Manifests are the kinds of manifest that a listing of local files heeds, whichever engine reads the files.
	Manifests []ManifestFormat
	// Limits has the server's limits on decoding.
	Limits codec.Options
}

// Loads starts, lists and cancels loads, and runs this server's share of them. It is safe for concurrent use.
type Loads struct {
	config  Config
	engines engines
	duties  *cluster.Duties
}

// New returns loads of which this server runs none until Start is called.
func New(config Config) *Loads {
	l := &Loads{config: config, engines: config.Engines}
	l.duties = cluster.NewDuties(config.Store, config.Group, "loads", l.listDuties)
	return l
}

// Start runs this server's share of the loads until the group stops.
func (l *Loads) Start() { l.duties.Start() }

// listDuties makes a duty of each active load. A local one moves with its job, because an owner on the same server takes
// its batches from memory. A remote one stays where it is, since moving it would throw away what has been computed.
func (l *Loads) listDuties(ctx context.Context) ([]cluster.Duty, error) {
	active, err := l.config.Store.ActiveLoads(ctx)
	duties := make([]cluster.Duty, len(active))
	for i, status := range active {
		engine, _ := l.engines.named(status.Engine) // The worker fails a load whose engine is unknown.
		duties[i] = cluster.Duty{
			Duty: store.Duty{Name: strconv.FormatInt(int64(status.ID), 10), Job: status.Job, FollowsJob: !isRemote(engine)},
			Run:  func(ctx context.Context, lease store.Lease) { newWorker(l, status, lease).run(ctx) },
		}
	}
	return duties, err
}

// Create records a load, which some server then runs. It refuses an order that could never work. A file that is missing,
// or a remote engine that does not answer, fails the load later instead.
func (l *Loads) Create(ctx context.Context, topology string, order Order) (Status, error) {
	return registry.WithJob(ctx, l.config.Jobs, topology, func(j *registry.Job) (Status, error) {
		complete, err := l.checkOrder(j, order)
		if err != nil {
			return Status{}, err
		}
		defer l.duties.Refresh()
		return l.config.Store.CreateLoad(ctx, j.ID, complete)
	})
}

// Place is where a page of a job's loads has ended.
type Place = store.LoadPlace

// List returns a job's loads after a place: the active ones and then the others, each newest first.
func (l *Loads) List(ctx context.Context, topology string, after Place, limit int) ([]Status, error) {
	j, _, err := l.config.Jobs.Fetch(ctx, topology)
	if err != nil {
		return nil, joberr.FromStore(err, topology)
	}
	loads, err := l.config.Store.Loads(ctx, j.ID, after, limit)
	return loads, joberr.FromStore(err, topology)
}

// Get returns one of a job's loads.
func (l *Loads) Get(ctx context.Context, topology string, id ID) (Status, error) {
	j, _, err := l.config.Jobs.Fetch(ctx, topology)
	if err != nil {
		return Status{}, joberr.FromStore(err, topology)
	}
	status, found, err := l.config.Store.FindLoad(ctx, j.ID, id)
	if err == nil && !found {
		return Status{}, joberr.Errorf(joberr.ErrNotFound, "the topology has no load %d", id)
	}
	return status, joberr.FromStore(err, topology)
}

// Cancel ends a load, unless it has ended, and returns it. The batches that it has appended stay.
func (l *Loads) Cancel(ctx context.Context, topology string, id ID) (Status, error) {
	found, err := l.Get(ctx, topology, id)
	if err != nil {
		return found, err
	}
	if err := l.config.Store.CancelLoad(ctx, found.Job, id); err != nil {
		return found, joberr.FromStore(err, topology)
	}
	l.duties.Refresh()
	return l.Get(ctx, topology, id)
}

// SourcePlan says what a remote engine would run for one source, unless it has a Refusal.
type SourcePlan struct {
	Source string
	Translation
	Refusal *RefusalError
}

// Explain says what a remote engine would run for each of a plan's sources, for files of this format.
func (l *Loads) Explain(engineName string, p *plan.Plan, format Format) ([]SourcePlan, error) {
	remote, err := l.engines.remote(engineName)
	if err != nil {
		return nil, joberr.Wrap(joberr.ErrBadParameter, fmt.Errorf("engine: %w", err))
	}
	plans := make([]SourcePlan, len(p.Sources))
	for i, source := range p.Sources {
		plans[i].Source = source.Name
		plans[i].Translation, plans[i].Refusal = remote.Translate(l.input(p, source, format))
	}
	return plans, nil
}

// input returns an Input that has no files yet.
func (l *Loads) input(p *plan.Plan, source *plan.Source, format Format) Input {
	return Input{Plan: p, Source: source, Format: format, Places: l.config.Places, Limits: l.config.Limits}
}
