// Package jobs makes one server of the packages below it: it builds each unit, gives it what it needs of the others, and
// starts and stops them all. It has no logic of its own, and no unit knows of it.
//
// A push enters through ingest, which appends it to the job's log. The runner of the server that cluster has chosen
// reads the log and commits the results, and read serves those. All find their jobs in the registry.
package jobs

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/tine-stream/tine/engine/memory"
	"github.com/tine-stream/tine/jobs/background"
	"github.com/tine-stream/tine/jobs/catalog"
	"github.com/tine-stream/tine/jobs/clock"
	"github.com/tine-stream/tine/jobs/cluster"
	"github.com/tine-stream/tine/jobs/connector"
	"github.com/tine-stream/tine/jobs/erase"
	"github.com/tine-stream/tine/jobs/ingest"
	"github.com/tine-stream/tine/jobs/janitor"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/load"
	"github.com/tine-stream/tine/jobs/metrics"
	"github.com/tine-stream/tine/jobs/read"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/jobs/runner"
	"github.com/tine-stream/tine/jobs/tokens"
	"github.com/tine-stream/tine/store"
)

// closeTimeout bounds each step of Close. What is not committed by then is run again from the log.
const closeTimeout = 5 * time.Second

// Manager is one server. Requests go straight to its exported units, which are all safe for concurrent use.
type Manager struct {
	Catalog    *catalog.Catalog
	Connectors *connector.Connectors
	Erasures   *erase.Eraser
	Loads      *load.Loads
	Metrics    metrics.Producer
	Reads      *read.Reader
	Tokens     *tokens.Keeper
	Writes     *ingest.Writer

	config Config
	store  *store.Store
	runner *runner.Runner
	member *cluster.Member

	group  *background.Group
	jobs   *registry.Registry
	budget memory.Budget
}

// Open migrates the database and resumes its jobs. They run until Close, whatever becomes of ctx.
func Open(ctx context.Context, config Config) (*Manager, error) {
	config.setDefaults()
	host, _ := os.Hostname() // the name is only for people
	db, err := store.OpenCapped(ctx, config.DatabaseURL, fmt.Sprintf("%s:%d", host, os.Getpid()), config.MaxDatabaseConnections)
	if err != nil {
		return nil, joberr.FromStore(err, "")
	}
	unsafe, err := db.UnsafeSettings(ctx)
	if err != nil {
		db.Close()
		return nil, joberr.FromStore(err, "")
	}
	config.Logger.Debug("connected to Postgres", "max_database_connections", db.MaxConnections())
	for _, setting := range unsafe {
		config.Logger.Warn("a Postgres setting is off, so a crash can lose acknowledged pushes", "setting", setting)
	}

	m := &Manager{config: config, store: db, group: background.NewGroup(config.Logger), budget: memory.NewBudget(config.Memory)}
	m.wire()
	m.start()
	return m, nil
}

// wire builds the units.
func (m *Manager) wire() {
	config, db := &m.config, m.store
	// The registry reports to two units that are built on it. It has nothing to report before they are started.
	m.jobs = registry.New(registry.Config{
		Store: db, Group: m.group, Logger: config.Logger, Operators: config.Operators,
		MaxBacklog: config.MaxBacklog, MaxUndelivered: config.MaxRetainedOutputs, MaxFanOut: config.MaxFanOut, LogMemory: m.budget.Log,
		MaxRetainedBatches: config.MaxRetainedBatches, MaxRetainedOutputs: config.MaxRetainedOutputs,
		OnStatus:     func(job *registry.Job, status store.Status) { m.runner.Observe(job, status) },
		OnRemoteWait: func() { m.member.PollProgressSoon() },
	})
	m.Loads = load.New(load.Config{
		Store: db, Jobs: m.jobs, Group: m.group, Logger: config.Logger,
		Places: config.LoadFrom, Engines: config.LoadEngines, Manifests: config.LoadManifests, Limits: config.decodeOptions(),
	})
	m.Erasures = erase.New(db, m.jobs, m.group)
	m.runner = runner.New(runner.Config{
		Store: db, Group: m.group, Jobs: m.jobs, Recomputer: m.Loads, Memory: m.budget.Jobs, MaxCommitDelay: config.MaxCommitDelay, MaxBacklog: config.MaxBacklog,
		MaxBatchMemory: config.MaxBatchMemory, MaxBatchTime: config.MaxBatchTime, MaxFanOut: config.MaxFanOut, OnErasure: m.Erasures.Wake,
	})
	m.member = cluster.NewMember(db, m.jobs, m.runner)
	m.Connectors = connector.New(connector.Host{
		Store: db, Jobs: m.jobs, Group: m.group, Logger: config.Logger, Connections: config.Connections, Limits: config.decodeOptions(),
	}, config.ConnectorKinds)
	m.Catalog = catalog.New(db, m.jobs, catalog.Config{
		Operators: config.Operators, Limits: config.Limits, Recomputer: m.Loads, Connectors: m.Connectors, Adopt: m.runner.Adopt,
	})
	m.Reads = read.New(db, m.jobs, read.Config{
		Memory: m.budget.Readers, Timeout: config.QueryTimeout, MaxFanOut: config.MaxQueryFanOut, MaxReturnBytes: config.MaxReturnBytes,
		MaxWhereDepth: config.whereDepth(), Decoding: config.decodeOptions(), Tables: m.Connectors,
	})
	m.Metrics = metrics.New(db, m.jobs)
	m.Tokens = tokens.New(m.group.Running(), db)
	m.Writes = ingest.New(db, m.jobs, ingest.Config{
		Decoding: config.decodeOptions(), MaxWhereDepth: config.whereDepth(), Outputs: m.Reads, Connections: config.Connections,
	})
}

// start starts the units that work in the background. Close stops them, through the group.
func (m *Manager) start() {
	m.runner.Start()
	m.member.Start(m.group)
	m.Loads.Start()
	m.Connectors.Start()
	m.Erasures.Start()
	clock.Start(clock.Config{Store: m.store, Group: m.group, Jobs: m.jobs, MaxBacklog: m.config.MaxBacklog})
	janitor.Start(m.group, janitor.Config{
		Store: m.store, Jobs: m.jobs, MaxRetainedBatches: m.config.MaxRetainedBatches, MaxRetainedOutputs: m.config.MaxRetainedOutputs,
	})
}

// Drain ends every wait as if it had timed out, now and from now on, so that an HTTP server can shut down promptly.
func (m *Manager) Drain() { m.group.Drain() }

// IsDraining reports whether Drain has been called.
func (m *Manager) IsDraining() bool { return m.group.Draining().Err() != nil }

// Close commits what has been processed, releases the jobs and disconnects.
func (m *Manager) Close() {
	if !m.group.Stop(closeTimeout) {
		return
	}
	m.Connectors.Close()
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	if err := m.store.Leave(ctx); err != nil {
		m.config.Logger.Warn("could not hand the jobs back; their lease will run out", "error", err)
	}
	m.store.Close()
}

// Ready returns an error if Postgres does not answer, or is read-only.
func (m *Manager) Ready(ctx context.Context) error { return joberr.FromStore(m.store.Ping(ctx), "") }
