package exec

import (
	"cmp"
	"runtime"

	"github.com/tine-stream/tine/engine/memory"
	"github.com/tine-stream/tine/engine/plan"
)

const (
	// DefaultVectorSize keeps a step's vectors within the first two levels of cache.
	DefaultVectorSize = 2048
	// DefaultMaxFanOut is the most tuples that one batch may make of itself.
	DefaultMaxFanOut = 100_000_000
	// defaultExchangeBytes is how much may wait between two stages before the later one is run on it.
	defaultExchangeBytes = 16 << 20
)

// Options tune an engine. Zero stands for the default. Only the limits can change a result, by failing a batch.
type Options struct {
	// Workers is the most partitions of a stage that run at once.
	Workers int
	// VectorSize is the most tuples that steps pass each other in one call.
	VectorSize    int
	ExchangeBytes int
	MaxFanOut     int64
	// MaxHeldBytes bounds what steps keep of a batch and cannot spill. If the batch has a Transaction it bounds their sum,
	// and otherwise each step in each partition.
	MaxHeldBytes int
	// Account is charged all that a job's engine holds. A running batch may pass its limit by two thirds, or by MinHeadroom
	// if that is more, before it spills and writes in pieces. By default there is no limit.
	Account     *memory.Account
	MinHeadroom int64
	// TakesAppends says that the caller can store StateChanges.Appends. Otherwise those rows come whole, as updates.
	TakesAppends bool
	// Backfill, unless nil, is the only part of the plan to run.
	Backfill *plan.Backfill
	// ReaderTime, if later than a query's now, is the time at which it sees rows as expired, in microseconds since 1970.
	ReaderTime int64
	// Reserve, unless nil, is told how many bytes a query holds in all whenever that changes, by one goroutine at a time.
	// An error ends the query.
	Reserve func(bytes int) error
	// Peek gets a few tuples of each batch from each peek step, as JSON, from any goroutine.
	Peek func(label string, tuple []byte)
}

// WithDefaults fills in the options that are zero.
func (o Options) WithDefaults() Options {
	o.Workers = cmp.Or(o.Workers, runtime.GOMAXPROCS(0))
	o.VectorSize = cmp.Or(o.VectorSize, DefaultVectorSize)
	o.ExchangeBytes = cmp.Or(o.ExchangeBytes, defaultExchangeBytes)
	o.MaxFanOut = cmp.Or(o.MaxFanOut, DefaultMaxFanOut)
	o.MaxHeldBytes = min(cmp.Or(o.MaxHeldBytes, maxHeldBytes), maxHeldBytes)
	return o
}
