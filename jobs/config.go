package jobs

import (
	"cmp"
	"log/slog"
	"time"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/operator"
	"github.com/tine-stream/tine/engine/topology"
	"github.com/tine-stream/tine/jobs/connector"
	"github.com/tine-stream/tine/jobs/load"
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

// minBatchMemory leaves room for one large group or for Go operators, however small the budget.
const minBatchMemory = 256 << 20

// Config sets up a Manager. A zero field has its default.
type Config struct {
	DatabaseURL string
	// MaxDatabaseConnections caps this server's connections. By default it is a share of what the server has.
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
	// A batch fails its job if it holds more than MaxBatchMemory that it cannot write in pieces, or runs past MaxBatchTime.
	// MaxBatchMemory is by default Memory, but at least 256 MiB.
	MaxBatchMemory int64
	MaxBatchTime   time.Duration
	// MaxFanOut is the most tuples that steps may make from one batch. It is logged with each entry.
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
	// Connections are the places outside that topologies may name, and ConnectorKinds the code that talks to them.
	Connections    connector.Connections
	ConnectorKinds []connector.Kind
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

func (c *Config) decodeOptions() codec.Options {
	return codec.Options{Format: codec.JSON, MaxTupleBytes: c.MaxTupleBytes, MaxDepth: c.MaxDepth, MaxDecodedBytes: c.MaxDecodedBytes}
}
