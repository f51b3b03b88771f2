package jobs

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/load"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/jobs/source/spark"
	"github.com/tine-stream/tine/store"
)

// The engines of a load.
const (
	EngineLocal = "local"
	EngineSpark = "spark"
)

// minLoadInterval keeps a load that watches from taking a core to list its files.
const minLoadInterval = 100 * time.Millisecond

type (
	// LoadOrder says what to load. An empty Engine is the local one, and an empty Format is told from the files' names.
	LoadOrder = store.LoadOrder
	// Load is a load as it stands.
	Load = store.Load
	// LoadID names one.
	LoadID = store.LoadID
	// SparkRefusal is the error that names what Spark cannot run with the same answer.
	SparkRefusal = spark.Refusal //nolint:errname // It is also part of a plan.
)

// StartLoad records a load, which some node then runs. It refuses what no retry could mend. A file that is missing,
// or a cluster that is away, fails the load instead.
func (m *Manager) StartLoad(ctx context.Context, topology string, order LoadOrder) (Load, error) {
	return registry.WithJob(ctx, m.jobs, topology, func(j *registry.Job) (Load, error) {
		if err := m.checkLoad(j, &order); err != nil {
			return Load{}, err
		}
		defer m.loaders.hurry.Notify()
		return m.store.CreateLoad(ctx, j.ID, order)
	})
}

// checkLoad also completes the order.
func (m *Manager) checkLoad(j *registry.Job, order *LoadOrder) error {
	if err := checkLoadedSource(j, order.Source); err != nil {
		return err
	}
	order.Engine = cmp.Or(order.Engine, EngineLocal)
	switch {
	case order.Path == "":
		return joberr.Errorf(joberr.ErrInvalid, "path must name a file, a folder or a glob")
	case order.Engine != EngineLocal && order.Engine != EngineSpark:
		return joberr.Errorf(joberr.ErrInvalid, "engine must be %s or %s, not %q", EngineLocal, EngineSpark, order.Engine)
	case order.Format != "" && !slices.Contains(load.Formats, load.Format(order.Format)):
		return joberr.Errorf(joberr.ErrInvalid, "format must be one of %s, not %q", load.Formats, order.Format)
	case order.Every != 0 && order.Every < minLoadInterval:
		return joberr.Errorf(joberr.ErrInvalid, "every must be at least %v", minLoadInterval)
	}
	if err := m.checkLoadPath(order); err != nil {
		return err
	}
	switch {
	case order.Engine == EngineSpark:
		_, err := m.translate(j, order.Source, load.Format(order.Format))
		if err == nil && m.config.Spark == nil {
			err = errNoCluster
		}
		return err
	case load.Format(order.Format) == load.Parquet:
		return joberr.Errorf(joberr.ErrInvalid, "the local engine reads ndjson and csv; parquet needs the engine spark")
	case load.IsURL(order.Path):
		return joberr.Errorf(joberr.ErrInvalid, "the local engine reads the server's own files; a URL needs the engine spark")
	default:
		return nil
	}
}

var errNoCluster = joberr.Errorf(joberr.ErrInvalid, "this server has no Spark cluster: start it with --spark-url")

// checkLoadPath gives the order its path's plain form, and a format if it has none.
func (m *Manager) checkLoadPath(order *LoadOrder) (err error) {
	places := m.config.LoadFrom
	if len(places) == 0 {
		return joberr.Errorf(joberr.ErrForbidden, "this server takes no loads: start it with --load-from and a folder that they may read")
	}
	if load.HasPassword(order.Path) {
		// The path is stored, and shown in loads, dead letters and the log.
		return joberr.Errorf(joberr.ErrInvalid, "the path has a password in it: give the credentials to the Spark cluster instead")
	}
	var files []load.File
	var listErr error
	if order.Path, err = places.Check(order.Path); err == nil && !load.IsURL(order.Path) {
		files, listErr = places.List(order.Path)
	}
	if outside, ok := errors.AsType[*load.OutsideError](cmp.Or(err, listErr)); ok {
		return joberr.Wrap(joberr.ErrForbidden, outside)
	}
	if errors.Is(listErr, load.ErrTooManyFiles) {
		err = listErr
	}
	if err == nil && order.Format == "" {
		format, formatErr := load.FormatOf(append(pathsOf(files), order.Path)...)
		if order.Format = string(format); formatErr != nil {
			err = cmp.Or(listErr, formatErr)
		}
	}
	if err != nil {
		return joberr.Wrap(joberr.ErrInvalid, err)
	}
	return nil
}

func pathsOf(files []load.File) []string {
	paths := make([]string, len(files))
	for i, file := range files {
		paths[i] = file.Path
	}
	return paths
}

// translate returns ErrInvalid if Spark cannot run a source's tuples.
func (m *Manager) translate(j *registry.Job, sourceName string, format load.Format) (*spark.Query, error) {
	source, err := j.Source(sourceName)
	if err != nil {
		return nil, err
	}
	query, refusal := spark.Translate(j.Plan, source, format, m.decodeOptions())
	if refusal != nil {
		return nil, joberr.Wrap(joberr.ErrInvalid, refusal)
	}
	return query, nil
}

// SparkPlan says what Spark would run for one source.
type SparkPlan struct {
	Source string
	// Either Query or Refusal is set.
	Query   *spark.Query
	Refusal *SparkRefusal
}

// SparkPlans returns one for each of a plan's sources, for files of this format.
func (m *Manager) SparkPlans(p *plan.Plan, format string) []SparkPlan {
	plans := make([]SparkPlan, len(p.Sources))
	for i, source := range p.Sources {
		plans[i].Source = source.Name
		plans[i].Query, plans[i].Refusal = spark.Translate(p, source, load.Format(format), m.decodeOptions())
	}
	return plans
}

// Loads returns a job's loads, newest first. Unless it is 0, before is the id of one that was returned earlier.
func (m *Manager) Loads(ctx context.Context, topology string, before LoadID, limit int) ([]Load, error) {
	j, _, err := m.jobs.Load(ctx, topology)
	if err != nil {
		return nil, joberr.FromStore(err, topology)
	}
	loads, err := m.store.Loads(ctx, j.ID, cmp.Or(before, math.MaxInt64)-1, limit)
	return loads, joberr.FromStore(err, topology)
}

// Load returns one of a job's loads.
func (m *Manager) Load(ctx context.Context, topology string, id LoadID) (Load, error) {
	loads, err := m.Loads(ctx, topology, id+1, 1)
	if err != nil {
		return Load{}, err
	}
	if len(loads) == 0 || loads[0].ID != id {
		return Load{}, joberr.Errorf(joberr.ErrNotFound, "the topology has no load %d", id)
	}
	return loads[0], nil
}

// CancelLoad ends a load, unless it has ended, and returns it. The batches that it has appended stay.
func (m *Manager) CancelLoad(ctx context.Context, topology string, id LoadID) (Load, error) {
	found, err := m.Load(ctx, topology, id)
	if err != nil {
		return found, err
	}
	if err := m.store.CancelLoad(ctx, found.Job, id); err != nil {
		return found, joberr.FromStore(err, topology)
	}
	m.loaders.hurry.Notify()
	return m.Load(ctx, topology, id)
}
