package jobs

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/layout"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/store"
)

// peeksPerSecond bounds the tuples that a job's peek steps write to the server's log.
const peeksPerSecond = 10

// job is what one node has of one version of a job, whether it owns it or not.
type job struct {
	manager             *Manager
	store               *store.Store
	id                  store.JobID
	name                string
	version, generation int
	era                 int64
	logger              *slog.Logger
	// life ends when the job is deleted or replaced.
	life signal

	storedVersion
	decoders []*codec.Decoder // by source
	tables   []*store.Table   // by state

	progress progress
	appender appender
	tail     tail
	peeks    *rate.Limiter
	// arriving counts the pushes and local loads on this node that are not in the log yet.
	arriving atomic.Int64
	// cacheBytes is the size of the owner's caches, and watermark its engine's, if it is on this node.
	cacheBytes, watermark atomic.Int64
	tally                 *tally

	// unswept counts the bytes that this node's commits have added to the log's processed part and to the feeds.
	unswept  atomic.Int64
	timeouts timeouts
	// halted is set while the job is paused or has failed.
	halted atomic.Bool

	// tenure is nil unless this node owns the job, or is about to claim it.
	tenure atomic.Pointer[tenure]

	// rebuild is the version that is being computed to replace this one, or nil. The mutex is for changing it.
	rebuild      atomic.Pointer[job]
	rebuildMutex sync.Mutex
	// replaces is set in a rebuild, and discards says that it was allowed to lose data.
	replaces *job
	discards bool
}

func newJob(m *Manager, status store.Status, v storedVersion) *job {
	j := &job{
		manager: m, store: m.store, id: status.ID, name: status.Name, version: status.Version, generation: status.Generation,
		logger: m.config.Logger.With("topology", status.Name), life: newSignal(m.running), storedVersion: v,
		progress: newProgress(), tail: tail{memory: &m.memory}, peeks: rate.NewLimiter(peeksPerSecond, peeksPerSecond),
		tally: &tally{since: time.Now()},
	}
	j.era, j.appender.job = status.Era, j
	if v.layout != nil {
		j.tables = store.Tables(status, v.layout)
	}
	if v.unusable != nil {
		j.logger.Error("this server cannot run a stored topology", "error", v.unusable)
		return j
	}
	for _, source := range v.plan.Sources {
		j.decoders = append(j.decoders, codec.NewDecoder(source.Name, source.Fields))
	}
	return j
}

// tableOf returns the table for one of those in the job's layout.
func (j *job) tableOf(described *layout.Table) *store.Table {
	return j.tables[slices.Index(j.layout.Tables, described)]
}

func (j *job) is(status store.Status) bool {
	return j.id == status.ID && j.version == status.Version && j.generation == status.Generation && j.era == status.Era
}

// observe takes in a status, which may be a moment old, and starts or stops this node's owner to match.
// A job that has no owner is left to the placement.
func (j *job) observe(status store.Status) {
	j.progress.observe(status)
	j.halted.Store(!status.Runnable())
	if status.Owner == j.store.Node() {
		j.adopt()
	} else if status.Owner != 0 || !status.Runnable() {
		j.doubt()
	}
	j.observeRebuild(status.Rebuild)
}

func (j *job) ownedHere() bool { return j.tenure.Load() != nil }

func (j *job) source(name string) (*plan.Source, error) {
	if source := j.plan.Source(name); source != nil {
		return source, nil
	}
	return nil, unknown("source", name, j.plan.Sources, func(s *plan.Source) string { return s.Name })
}

func (j *job) state(name string) (*plan.State, error) {
	if state := j.plan.State(name); state != nil {
		return state, nil
	}
	readable := slices.DeleteFunc(slices.Clone(j.plan.States), func(s *plan.State) bool { return s.Internal })
	return nil, unknown("state", name, readable, func(s *plan.State) string { return s.Name })
}

// feeds names the dead letters and the outputs.
func (j *job) feeds() []string {
	feeds := []string{engine.DeadLetterFeed}
	for _, output := range j.plan.Outputs {
		feeds = append(feeds, output.Name)
	}
	return feeds
}

func (j *job) checkOutput(name string) error {
	if j.plan.Output(name) != nil {
		return nil
	}
	return unknown("output", name, j.plan.Outputs, func(o *plan.Output) string { return o.Name })
}

func (j *job) engineOptions() engine.Options {
	config := &j.manager.config
	return engine.Options{VectorSize: vectorSize, MaxFanOut: config.MaxFanOut, MaxHeldBytes: int(config.MaxBatchMemory), Peek: func(label string, tuple []byte) {
		if j.peeks.Allow() {
			j.logger.Info("peek", "label", label, "tuple", string(tuple))
		}
	}}
}

// stateReader lets the engine read a job's tables.
type stateReader struct {
	reader store.Reader
	tables []*store.Table
}

func (r stateReader) Lookup(ctx context.Context, state *plan.State, keys *column.Vector) (*column.StateRows, error) {
	return r.reader.Lookup(ctx, r.tables[state.Index], keys)
}

func (r stateReader) Scan(ctx context.Context, state *plan.State, limit int, yield func(*column.StateRows) error) error {
	return r.reader.Scan(ctx, r.tables[state.Index], limit, yield)
}
