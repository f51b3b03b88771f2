package jobs

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/instrumentation"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/store"
)

const (
	instrumentationName = "github.com/tine-stream/tine/jobs"
	// chargesTimeout gets a scraper its answer while Postgres hangs.
	chargesTimeout = 2 * time.Second
)

// Metrics is an OpenTelemetry metric producer, which does all of its work when it is read. Unlike a meter's
// histogram, it can forget a deleted topology.
//
// Each series adds up over the nodes: a node counts its own work, and gives the gauges of its charges alone.
type Metrics struct {
	Manager *Manager
	// Topology, unless empty, is the only one to report.
	Topology string
}

// Produce returns the metrics as they are now. If Postgres does not answer, it leaves out those that come from there.
func (m Metrics) Produce(ctx context.Context) ([]metricdata.ScopeMetrics, error) {
	ctx, cancel := context.WithTimeout(ctx, chargesTimeout)
	defer cancel()
	charges, err := m.Manager.store.ReportedJobs(ctx)
	r := report{now: time.Now()}
	r.gauge("tine.postgres.up", "", "1 if Postgres answered this server.", oneIf(err == nil))
	for _, j := range m.Manager.jobs.ByID() {
		if m.covers(j.Name) {
			r.addWork(j)
		}
	}
	for _, charge := range charges {
		if err == nil && m.covers(charge.Name) {
			r.addStanding(charge, m.Manager.jobs.Cached(charge.Name), registry.StallOf(m.Manager.store, charge.Status))
		}
	}
	return []metricdata.ScopeMetrics{{Scope: instrumentation.Scope{Name: instrumentationName}, Metrics: r.metrics}}, nil
}

func (m Metrics) covers(name string) bool { return m.Topology == "" || m.Topology == name }

// report gathers metrics, one topology after another.
type report struct {
	metrics []metricdata.Metrics
	now     time.Time
	// labels and since are those of the topology at hand.
	labels attribute.Set
	since  time.Time
}

func (r *report) addWork(j *registry.Job) {
	t := j.Tally
	r.labels, r.since = attribute.NewSet(attribute.String("topology", j.Name)), t.Since
	r.counter("tine.tuples.accepted", "Tuples stored in the log.", &t.Accepted)
	r.counter("tine.tuples.rejected", "Invalid tuples that on_error=skip turned into dead letters.", &t.Rejected)
	r.counter("tine.tuples.committed", "Tuples whose batches were committed.", &t.Committed)
	r.counter("tine.tuples.dead", "Dead letters committed, the rejected tuples among them.", &t.Dead)
	r.counter("tine.pushes.refused", "Pushes that were answered with an error.", &t.Refusals)
	r.counter("tine.job.restarts", "Times that an error made the job start again from its last commit.", &t.Restarts)
	r.counter("tine.cache.hits", "Keys of states that were looked up in memory alone.", &t.CacheHits)
	r.counter("tine.cache.misses", "Keys of states that were read from Postgres.", &t.CacheMisses)
	r.commitTimes(t)
	if !j.Local.Claimed.Load() {
		return
	}
	r.gauge("tine.cache.size", "By", "Memory in the job's caches.", float64(j.Local.CacheBytes.Load()))
	if watermark := j.Local.Watermark.Load(); watermark != engine.Never {
		r.gauge("tine.watermark.delay", "s", "How far the earliest watermark is behind the clock.", float64(r.now.UnixMicro()-watermark)/1e6)
	}
}

func (r *report) addStanding(charge store.ReportedJob, j *registry.Job, stall string) {
	r.labels = attribute.NewSet(attribute.String("topology", charge.Name))
	r.gauge("tine.lag.tuples", "", "Tuples accepted and not yet committed.", float64(charge.Lag))
	r.gauge("tine.lag", "s", "The age of the oldest batch that is not yet committed.", charge.Waited.Seconds())
	r.gauge("tine.backlog", "By", "Unprocessed input, which --max-backlog bounds.", float64(charge.Backlog))
	r.gauge("tine.job.failed", "", "1 if the job has failed.", oneIf(charge.Error != "" || j != nil && j.Unusable != nil && charge.Owner == 0))
	r.gauge("tine.job.stalled", "", "1 if the job's commits keep failing.", oneIf(stall != ""))
	r.gauge("tine.job.paused", "", "1 if the job is paused.", oneIf(charge.Paused))
	r.gauge("tine.job.rebuilding", "", "1 if a rebuild is under way.", oneIf(charge.Rebuilding != 0))
}

func (r *report) counter(name, description string, count *atomic.Int64) {
	m := r.metric(name, "", description)
	sum, _ := m.Data.(metricdata.Sum[int64])
	point := metricdata.DataPoint[int64]{Attributes: r.labels, StartTime: r.since, Time: r.now, Value: count.Load()}
	m.Data = metricdata.Sum[int64]{DataPoints: append(sum.DataPoints, point), Temporality: metricdata.CumulativeTemporality, IsMonotonic: true}
}

func (r *report) gauge(name, unit, description string, value float64) {
	m := r.metric(name, unit, description)
	gauge, _ := m.Data.(metricdata.Gauge[float64])
	point := metricdata.DataPoint[float64]{Attributes: r.labels, Time: r.now, Value: value}
	m.Data = metricdata.Gauge[float64]{DataPoints: append(gauge.DataPoints, point)}
}

func (r *report) commitTimes(t *registry.Tally) {
	m := r.metric("tine.commit.duration", "s", "How long commits took.")
	histogram, _ := m.Data.(metricdata.Histogram[float64])
	point := metricdata.HistogramDataPoint[float64]{
		Attributes: r.labels, StartTime: r.since, Time: r.now, Bounds: registry.CommitBounds[:], Sum: time.Duration(t.CommitTime.Load()).Seconds(),
	}
	for i := range t.Commits {
		count := t.Commits[i].Load()
		point.BucketCounts, point.Count = append(point.BucketCounts, count), point.Count+count
	}
	m.Data = metricdata.Histogram[float64]{DataPoints: append(histogram.DataPoints, point), Temporality: metricdata.CumulativeTemporality}
}

// metric returns the one of this name, which it adds if need be.
func (r *report) metric(name, unit, description string) *metricdata.Metrics {
	if i := slices.IndexFunc(r.metrics, func(m metricdata.Metrics) bool { return m.Name == name }); i >= 0 {
		return &r.metrics[i]
	}
	r.metrics = append(r.metrics, metricdata.Metrics{Name: name, Unit: unit, Description: description})
	return &r.metrics[len(r.metrics)-1]
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

// CountRefusal notes that a push to this topology was answered with an error. An unknown name is not counted.
func (m *Manager) CountRefusal(name string) {
	if j := m.jobs.Cached(name); j != nil {
		j.Tally.Refusals.Add(1)
	}
}
