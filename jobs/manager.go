// Package jobs runs topologies: it appends pushes to their logs, feeds the logs to the engine, commits what the
// engine changes, and reads the results.
//
// Any node appends to any job (appender.go) and reads it. One node at a time owns it (owner.go), which placement.go
// chooses. What all jobs need done in the background is listed in monitor.go.
package jobs

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/tine-stream/tine/engine/memory"
	"github.com/tine-stream/tine/engine/operator"
	"github.com/tine-stream/tine/engine/topology"
	"github.com/tine-stream/tine/jobs/background"
	"github.com/tine-stream/tine/jobs/catalog"
	"github.com/tine-stream/tine/jobs/cluster"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/load"
	"github.com/tine-stream/tine/jobs/metrics"
	"github.com/tine-stream/tine/jobs/read"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/jobs/runner"
	"github.com/tine-stream/tine/jobs/tokens"
	"github.com/tine-stream/tine/store"
)

// The defaults of a Config.
const (
	DefaultMemory         = 1 << 30
	DefaultMaxCommitDelay = 10 * time.Second
	DefaultMaxBacklog     = 1 << 30
	DefaultMaxRetained    = 10 << 30
	DefaultMaxReturnBytes = 64 << 20
	DefaultMaxBatchTime   = 10 * time.Minute
	DefaultQueryTimeout   = 30 * time.Second
	DefaultMaxQueryFanOut = 10_000_000
)

// minBatchMemory lets a batch of a million new keys through, however small the budget.
const minBatchMemory = 256 << 20

// closeTimeout bounds each step of Close. What is not committed by then is run again from the log.
const closeTimeout = 5 * time.Second

// Config sets up a Manager. A zero field has its default.
type Config struct {
	DatabaseURL string
	// MaxDatabaseConnections caps this node's connections. By default it is a share of what the server has.
	MaxDatabaseConnections int
	Operators              *operator.Registry
	// Memory is the budget in bytes for caches and batches in flight, shared by all jobs.
	Memory int64
	// MaxCommitDelay is the longest that a busy job puts off a commit that no one waits for.
	MaxCommitDelay time.Duration
	// MaxBacklog is how many bytes of unprocessed input a job may have before it refuses pushes.
	MaxBacklog int64
	// MaxRetainedBatches and MaxRetainedOutputs are the bytes that a job keeps of its log, and of all its feeds.
	MaxRetainedBatches, MaxRetainedOutputs int64
	// MaxReturnBytes bounds the tuples in one receipt.
	MaxReturnBytes int64
	// A batch that takes more than MaxBatchMemory or MaxBatchTime fails its job.
	// MaxBatchMemory is by default Memory, but at least 256 MiB.
	MaxBatchMemory int64
	MaxBatchTime   time.Duration
	// MaxFanOut is how many tuples one batch may make of itself.
	MaxFanOut int64
	// MaxTupleBytes and MaxDepth bound one pushed tuple.
	MaxTupleBytes, MaxDepth int
	// MaxDecodedBytes bounds the tuples of one push, as columns.
	MaxDecodedBytes int
	// QueryTimeout bounds a query or a page of a state, and MaxQueryFanOut the tuples that one query makes.
	QueryTimeout   time.Duration
	MaxQueryFanOut int64
	// LoadFrom is where loads may read. LoadEngines and LoadManifests are as in load.Config.
	LoadFrom      load.Places
	LoadEngines   []load.Engine
	LoadManifests []load.ManifestFormat
	// Limits bound a topology's document.
	Limits topology.Limits
	Logger *slog.Logger
}

func (c *Config) setDefaults() {
	c.Memory = cmp.Or(c.Memory, DefaultMemory)
	c.MaxCommitDelay = cmp.Or(c.MaxCommitDelay, DefaultMaxCommitDelay)
	c.MaxBacklog = cmp.Or(c.MaxBacklog, DefaultMaxBacklog)
	c.MaxRetainedBatches = cmp.Or(c.MaxRetainedBatches, DefaultMaxRetained)
	c.MaxRetainedOutputs = cmp.Or(c.MaxRetainedOutputs, DefaultMaxRetained)
	c.MaxReturnBytes = cmp.Or(c.MaxReturnBytes, DefaultMaxReturnBytes)
	c.MaxBatchMemory = cmp.Or(c.MaxBatchMemory, max(c.Memory, minBatchMemory))
	c.MaxBatchTime = cmp.Or(c.MaxBatchTime, DefaultMaxBatchTime)
	c.QueryTimeout = cmp.Or(c.QueryTimeout, DefaultQueryTimeout)
	c.MaxQueryFanOut = cmp.Or(c.MaxQueryFanOut, DefaultMaxQueryFanOut)
	c.Logger = cmp.Or(c.Logger, slog.Default())
}

func (c *Config) whereDepth() int {
	return cmp.Or(c.Limits.ExpressionDepth, topology.DefaultExpressionDepth)
}

// Manager is one node. Its methods are safe for concurrent use.
type Manager struct {
	Catalog *catalog.Catalog
	Loads   *load.Loads
	Metrics metrics.Producer
	Reads   *read.Reader
	Tokens  *tokens.Keeper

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
	m.jobs = registry.New(registry.Config{
		Store: db, Group: m.group, Logger: config.Logger, Operators: config.Operators, MaxBacklog: config.MaxBacklog, LogMemory: m.budget.Log,
		OnStatus:     func(job *registry.Job, status store.Status) { m.runner.Observe(job, status) },
		OnRemoteWait: func() { m.member.PollProgressSoon() },
	})
	m.Loads = load.New(load.Config{
		Store: db, Jobs: m.jobs, Group: m.group, Logger: config.Logger,
		Places: config.LoadFrom, Engines: config.LoadEngines, Manifests: config.LoadManifests, Limits: m.decodeOptions(),
	})
	m.runner = runner.New(runner.Config{
		Store: db, Group: m.group, Jobs: m.jobs, Recomputer: m.Loads, Memory: config.Memory, MaxCommitDelay: config.MaxCommitDelay, MaxBacklog: config.MaxBacklog,
		MaxBatchMemory: config.MaxBatchMemory, MaxBatchTime: config.MaxBatchTime, MaxFanOut: config.MaxFanOut,
	})
	m.member = cluster.NewMember(db, m.jobs, m.runner)
	m.Catalog = catalog.New(db, m.jobs, catalog.Config{Operators: config.Operators, Limits: config.Limits, Recomputer: m.Loads, Adopt: m.runner.Adopt})
	m.Reads = read.New(db, m.jobs, read.Config{
		Memory: m.budget.Readers, Timeout: config.QueryTimeout, MaxFanOut: config.MaxQueryFanOut, MaxReturnBytes: config.MaxReturnBytes,
		MaxWhereDepth: config.whereDepth(), Decoding: m.decodeOptions(),
	})
	m.Metrics = metrics.New(db, m.jobs)
	m.Tokens = tokens.New(m.group.Running(), db)
	m.startMonitors()
	return m, nil
}

// Drain ends every wait as if it had timed out, now and from now on, so that an HTTP server can shut down promptly.
func (m *Manager) Drain() { m.group.Drain() }

// IsDraining reports whether Drain has been called.
func (m *Manager) IsDraining() bool { return m.group.Draining().Err() != nil }

// Close commits what has been processed, hands the jobs back and disconnects.
func (m *Manager) Close() {
	if !m.group.Stop(closeTimeout) {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	if err := m.store.Leave(ctx); err != nil {
		m.config.Logger.Warn("could not hand the jobs back; their lease will run out", "error", err)
	}
	m.store.Close()
}

// Ready returns an error if Postgres does not answer, or is read-only.
func (m *Manager) Ready(ctx context.Context) error { return joberr.FromStore(m.store.Ping(ctx), "") }
