package registry

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/time/rate"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/layout"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/jobs/background"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/log"
	"github.com/tine-stream/tine/jobs/metrics/instruments"
	"github.com/tine-stream/tine/store"
)

// peeksPerSecond bounds the tuples that a job's peek steps write to the server's log.
const peeksPerSecond = 10

// Job is what one server knows of one version of a job, whether or not it owns the job. An update, a rebuild or a restart
// of Postgres makes a new Job value, and ends the Life of the old one. Fields that are not atomic never change.
type Job struct {
	ID         store.JobID
	Name       string
	Version    int
	Generation store.Generation
	// era changes each time that Postgres restarts or fails over, after which it may have lost commits.
	era    int64
	Logger *slog.Logger
	StoredVersion
	// Decoders go by the index of their source in the plan, and Tables by that of their state.
	Decoders []*codec.Decoder
	Tables   []*store.Table
	Log      *log.Log
	// Instruments are shared by all the versions that serve. Those of a rebuild are not reported.
	Instruments *instruments.Job
	// Replaces is the serving version if this is its rebuild, and otherwise nil.
	Replaces *Job
	// Discards says that the rebuild was allowed to lose data.
	Discards bool
	// Backfill is set if the rebuild computes only some views and states, and leaves all else to the serving version's tables.
	Backfill *plan.Backfill

	// Local is written by the runner.
	Local LocalState
	// Topics is written by the connectors.
	Topics Topics

	config *Config
	life   background.Scope
	peeks  *rate.Limiter
	halted atomic.Bool
	// rebuild is the version that is being computed to replace this one, or nil. The mutex is for changing it.
	rebuild      atomic.Pointer[Job]
	rebuildMutex sync.Mutex
}

// LocalState is what an owner on this server publishes about its job.
type LocalState struct {
	// Owned is set while this server owns the job, or is about to claim it. Claimed is set while it holds the claim.
	Owned, Claimed atomic.Bool
	// CacheBytes is the size of the owner's caches, and Watermark the earliest watermark in its engine.
	CacheBytes, Watermark atomic.Int64
	// Unswept counts the bytes that commits have added to the log's processed part and to the feeds since the last sweep.
	Unswept atomic.Int64
}

// newJob returns the serving version of a job or, if replaces is not nil, the rebuild of that.
func newJob(config *Config, status store.Status, v StoredVersion, replaces *Job) *Job {
	j := &Job{
		ID: status.ID, Name: status.Name, Version: status.Version, Generation: status.Generation, era: status.Era, StoredVersion: v,
		Logger: config.Logger.With("topology", status.Name), Replaces: replaces, Instruments: instruments.NewJob(status.Name),
		config: config, peeks: rate.NewLimiter(peeksPerSecond, peeksPerSecond),
	}
	parent, tablesOf := config.Group.Running(), store.Tables
	if replaces != nil {
		parent, tablesOf, j.Logger = replaces.life, store.RebuildTables, j.Logger.With("rebuild", true)
	}
	j.life = background.NewScope(parent)
	j.Log = log.New(log.Config{
		Store: config.Store, Group: config.Group, Logger: j.Logger, Job: j.ID, Version: j.Version, Plan: v.Plan,
		MaxBacklog: config.MaxBacklog, MaxUndelivered: config.MaxUndelivered, MaxFanOut: config.MaxFanOut, Memory: config.LogMemory,
	})
	if v.Layout != nil {
		j.Tables = tablesOf(status, v.Layout)
	}
	if v.Unusable != nil {
		j.Logger.Error("this server cannot run a stored topology", "error", v.Unusable)
		return j
	}
	for _, source := range v.Plan.Sources {
		j.Decoders = append(j.Decoders, source.NewDecoder(source.Fields))
	}
	return j
}

// Life ends when the job is deleted, this version of it is replaced, or the server stops.
func (j *Job) Life() context.Context { return j.life }

// IsHalted reports whether the job was paused or had failed when its status was last read.
func (j *Job) IsHalted() bool { return j.halted.Load() }

// TableOf returns the table for one of those in the job's layout.
func (j *Job) TableOf(described *layout.Table) *store.Table {
	return j.Tables[slices.Index(j.Layout.Tables, described)]
}

// Is reports whether a status is that of this version.
func (j *Job) Is(status store.Status) bool {
	return j.ID == status.ID && j.Version == status.Version && j.Generation == status.Generation && j.era == status.Era
}

// Observe takes in a status, which may be a moment old, and passes it on to Config.OnStatus.
func (j *Job) Observe(status store.Status) {
	j.Log.Progress.Observe(status)
	j.halted.Store(!status.Runnable())
	j.config.OnStatus(j, status)
}

// OwnedHere reports whether this server owns the job, or is about to claim it.
func (j *Job) OwnedHere() bool { return j.Local.Owned.Load() }

// Source returns the source of this name, or an ErrNotFound.
func (j *Job) Source(name string) (*plan.Source, error) {
	if source := j.Plan.Source(name); source != nil {
		return source, nil
	}
	return nil, joberr.Unknown("source", name, j.Plan.Sources, func(s *plan.Source) string { return s.Name })
}

// NoKeyError refuses a request for the rows of a source that stores none.
type NoKeyError struct{ Source string }

func (e *NoKeyError) Error() string {
	return fmt.Sprintf("the source %q has no key, so it stores no rows; give it a key, or delete rows from a state", e.Source)
}

// State returns the readable state of this name, or an ErrNotFound.
func (j *Job) State(name string) (*plan.State, error) {
	if state := j.Plan.State(name); state != nil {
		return state, nil
	}
	readable := slices.DeleteFunc(slices.Clone(j.Plan.States), func(s *plan.State) bool { return s.Internal })
	return nil, joberr.Unknown("state", name, readable, func(s *plan.State) string { return s.Name })
}

// Feeds names the dead letters and the outputs.
func (j *Job) Feeds() []string {
	feeds := []string{engine.DeadLetterFeed}
	for _, output := range j.Plan.Outputs {
		feeds = append(feeds, output.Name)
	}
	return feeds
}

// CheckOutput returns an ErrNotFound unless there is an output of this name.
func (j *Job) CheckOutput(name string) error {
	if j.Plan.Output(name) != nil {
		return nil
	}
	return joberr.Unknown("output", name, j.Plan.Outputs, func(o *plan.Output) string { return o.Name })
}

// EngineOptions returns the options that batches and queries share. The caller adds its own limits.
func (j *Job) EngineOptions() engine.Options {
	return engine.Options{VectorSize: vectorSize, Peek: func(label string, tuple []byte) {
		if j.peeks.Allow() {
			j.Logger.Info("peek", "label", label, "tuple", string(tuple))
		}
	}}
}

// UpdateTo describes the change from this version to another.
func (j *Job) UpdateTo(next *plan.Plan, l *layout.Layout, status store.Status, mappings []store.TableMapping) store.Update {
	return store.Update{
		Job: status, Tables: j.Tables, Feeds: j.Feeds(), Definition: string(next.Definition), Layout: l, Mappings: mappings,
		Sinks: StoredSinks(next), DropsSinks: j.LosesSinksTo(next),
	}
}

// FailingIn returns what finds the gaps of these states: the failing rows of those that are views, and of the views and the
// tables that they are built on. It returns nil if they can have none.
func (j *Job) FailingIn(states ...*plan.State) *store.Failing {
	var f store.Failing
	add := func(tables *[]*store.Table, progress *plan.State) {
		if t := j.Tables[progress.Index]; !slices.Contains(*tables, t) {
			*tables = append(*tables, t)
		}
	}
	for _, state := range states {
		if state.IsView() {
			for _, view := range append(slices.Clip(state.View.Upstream), state.View) {
				add(&f.Progress, view.Progress)
			}
		}
		for _, mirror := range state.Mirrors {
			add(&f.Progress, mirror.Progress)
			add(&f.Mirrors, mirror.Progress)
		}
	}
	if f.Progress == nil {
		return nil
	}
	return &f
}

// CheckPushable returns an ErrConflict if a connector feeds the source.
func CheckPushable(source *plan.Source) error {
	switch {
	case source.Postgres != nil:
		return joberr.Errorf(joberr.ErrConflict, "the source %q follows the table %s, so write to that instead", source.Name, source.Postgres.Table.Text)
	case source.Kafka != nil:
		return joberr.Errorf(joberr.ErrConflict, "the source %q reads the Kafka topic %q, so write to that instead", source.Name, source.Kafka.Topic)
	}
	return nil
}

// IsOfEra reports whether the job was loaded in this era of the database. See store.Status.Era.
func (j *Job) IsOfEra(era int64) bool { return j.era == era }
