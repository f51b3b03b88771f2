// Package metrics reports the jobs' metrics to OpenTelemetry's exporters: the instruments of each job that this server
// knows, and gauges of how the jobs stand.
//
// Each series adds up over the servers. A server counts its own work, and only one server gives a job's gauges.
package metrics

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/sdk/instrumentation"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/jobs/connector"
	"github.com/tine-stream/tine/jobs/metrics/instruments"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/store"
)

// statusTimeout gets a scraper its answer while Postgres hangs.
const statusTimeout = 2 * time.Second

// Producer is an OpenTelemetry metric producer, which does all of its work when it is read.
type Producer struct {
	store *store.Store
	jobs  *registry.Registry
	// topology, unless empty, is the only one to report.
	topology string
}

// New returns a producer for every job.
func New(db *store.Store, jobs *registry.Registry) Producer { return Producer{store: db, jobs: jobs} }

// Only returns a producer for one topology, or for all if the name is empty.
func (p Producer) Only(topology string) Producer {
	p.topology = topology
	return p
}

func (p Producer) covers(name string) bool { return p.topology == "" || p.topology == name }

// CountRefusal notes that a push to this topology was answered with an error. An unknown name is not counted.
func (p Producer) CountRefusal(topology string) {
	if j := p.jobs.Cached(topology); j != nil {
		j.Instruments.AddRefusal()
	}
}

// Produce returns the metrics as they are now. If Postgres does not answer, it leaves out those that come from there.
func (p Producer) Produce(ctx context.Context) ([]metricdata.ScopeMetrics, error) {
	// The gauges have a new meter each time, so they have no series but those that are set now.
	g := &gauges{Meter: instruments.NewMeter()}
	p.setStatusGauges(ctx, g)
	var meters []instruments.Meter
	for _, j := range p.jobs.ByID() {
		if p.covers(j.Name) {
			setOwnerGauges(ctx, g, j)
			meters = append(meters, j.Instruments.Meter)
		}
	}
	scope, err := metricdata.ScopeMetrics{Scope: instrumentation.Scope{Name: instruments.ScopeName}}, g.err
	for _, meter := range append(meters, g.Meter) {
		// These are in memory, so they are collected even if Postgres has taken all of the time.
		collected, collectErr := meter.Collect(context.WithoutCancel(ctx))
		scope.Metrics, err = merge(scope.Metrics, collected), errors.Join(err, collectErr)
	}
	return []metricdata.ScopeMetrics{scope}, err
}

func (p Producer) setStatusGauges(ctx context.Context, g *gauges) {
	limited, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	reported, err := p.store.ReportedJobs(limited)
	g.set(ctx, "tine.postgres.up", "", "1 if Postgres answered this server.", oneIf(err == nil))
	var jobs []*registry.Job
	defer func() { p.setConnectorGauges(limited, g, jobs) }()
	for _, job := range reported {
		if err != nil || !p.covers(job.Name) {
			continue
		}
		known, label := p.jobs.Cached(job.Name), instruments.Label(job.Name)
		if known != nil {
			jobs = append(jobs, known)
			setRetainedGauges(limited, g, known)
		}
		cannotRun := known != nil && known.Unusable != nil && job.Owner == 0
		g.set(ctx, "tine.lag.tuples", "", "Tuples accepted and not yet committed.", float64(job.Lag), label)
		g.set(ctx, "tine.lag", "s", "The age of the oldest batch that is not yet committed.", job.Waited.Seconds(), label)
		g.set(ctx, "tine.backlog", "By", "Unprocessed input, which --max-backlog bounds.", float64(job.Backlog), label)
		g.set(ctx, "tine.job.failed", "", "1 if the job has failed.", oneIf(job.Error != "" || cannotRun), label)
		g.set(ctx, "tine.job.stalled", "", "1 if the job's commits keep failing.", oneIf(registry.StallOf(p.store, job.Status) != ""), label)
		g.set(ctx, "tine.job.paused", "", "1 if the job is paused.", oneIf(job.Paused), label)
		g.set(ctx, "tine.job.rebuilding", "", "1 if a rebuild is under way.", oneIf(job.Rebuilding != 0), label)
	}
}

// setRetainedGauges sets none unless the job retains forever.
func setRetainedGauges(ctx context.Context, g *gauges, j *registry.Job) {
	if r, _ := j.Retained(ctx); r != nil { // tine.postgres.up tells of a failure.
		label := instruments.Label(j.Name)
		g.set(ctx, "tine.retained.batches", "By", "The log of a job that retains forever.", float64(r.BatchesBytes), label)
		g.set(ctx, "tine.retained.outputs", "By", "The outputs and dead letters of a job that retains forever.", float64(r.OutputsBytes), label)
		g.set(ctx, "tine.retained.past_limit", "", "1 if a job that retains forever is past a limit on what is retained.", oneIf(len(r.PastLimits) > 0), label)
	}
}

func (p Producer) setConnectorGauges(ctx context.Context, g *gauges, jobs []*registry.Job) {
	statuses, err := connector.Statuses(ctx, p.store, jobs...)
	if err != nil {
		return
	}
	for _, j := range jobs {
		for _, c := range statuses[j.ID] {
			labels := []metric.RecordOption{instruments.Label(j.Name), metric.WithAttributes(attribute.String("connector", c.Name), attribute.String("kind", c.Kind))}
			g.set(ctx, "tine.connector.lag", "", "How far a connector is behind: bytes of WAL, Kafka records, or a sink's items.", float64(c.Lag), labels...)
			for _, status := range []string{connector.StatusStarting, connector.StatusRunning, connector.StatusRetrying, connector.StatusFailed} {
				g.set(ctx, "tine.connector.status", "", "1 for the status that a connector has.", oneIf(c.Status == status),
					append(slices.Clip(labels), metric.WithAttributes(attribute.String("status", status)))...)
			}
			if c.Kind == string(plan.Postgres) {
				g.set(ctx, "tine.connector.retained_wal", "By", "The WAL that a table's database keeps for the job's slot.", float64(c.Retained), labels...)
			}
		}
	}
}

func setOwnerGauges(ctx context.Context, g *gauges, j *registry.Job) {
	if !j.Local.Claimed.Load() {
		return
	}
	label := instruments.Label(j.Name)
	g.set(ctx, "tine.cache.size", "By", "Memory in the job's caches.", float64(j.Local.CacheBytes.Load()), label)
	if watermark := j.Local.Watermark.Load(); watermark != engine.Never {
		g.set(ctx, "tine.watermark.delay", "s", "How far the earliest watermark is behind the clock.", float64(time.Now().UnixMicro()-watermark)/1e6, label)
	}
}

type gauges struct {
	instruments.Meter
	err error
}

func (g *gauges) set(ctx context.Context, name, unit, description string, value float64, options ...metric.RecordOption) {
	gauge, err := g.Float64Gauge(name, metric.WithUnit(unit), metric.WithDescription(description))
	gauge.Record(ctx, value, options...)
	g.err = errors.Join(g.err, err)
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

// merge adds one meter's series to the others', so that an export names and describes each metric once.
func merge(all, more []metricdata.Metrics) []metricdata.Metrics {
	for _, m := range more {
		i := slices.IndexFunc(all, func(known metricdata.Metrics) bool { return known.Name == m.Name })
		if i < 0 {
			all = append(all, m)
			continue
		}
		switch data := all[i].Data.(type) {
		case metricdata.Sum[int64]:
			data.DataPoints = append(data.DataPoints, m.Data.(metricdata.Sum[int64]).DataPoints...)
			all[i].Data = data
		case metricdata.Histogram[float64]:
			data.DataPoints = append(data.DataPoints, m.Data.(metricdata.Histogram[float64]).DataPoints...)
			all[i].Data = data
		default:
			all = append(all, m)
		}
	}
	return all
}
