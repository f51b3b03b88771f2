// Package instruments has the OpenTelemetry counters and the histogram in which a server records its work for one job.
package instruments

import (
	"context"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	sdk "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/exemplar"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
)

// ScopeName is the instrumentation scope of all the jobs' metrics.
const ScopeName = "github.com/tine-stream/tine/jobs"

// Meter is a meter with a provider of its own, which exports nothing by itself and starts no goroutine.
//
// The SDK cannot remove one series of a histogram. So each job has its own Meter, and a deleted topology's series go when
// that is no longer collected.
type Meter struct {
	metric.Meter
	reader *sdk.ManualReader
}

// NewMeter returns a meter that has no limit on its series, since each is a topology's.
func NewMeter() Meter {
	reader := sdk.NewManualReader()
	provider := sdk.NewMeterProvider(sdk.WithReader(reader), sdk.WithExemplarFilter(exemplar.AlwaysOffFilter), sdk.WithCardinalityLimit(0))
	return Meter{provider.Meter(ScopeName), reader}
}

// Collect returns what the meter's instruments have recorded since they were made.
func (m Meter) Collect(ctx context.Context) ([]metricdata.Metrics, error) {
	var collected metricdata.ResourceMetrics
	if err := m.reader.Collect(ctx, &collected); err != nil || len(collected.ScopeMetrics) == 0 {
		return nil, err
	}
	return collected.ScopeMetrics[0].Metrics, nil
}

// Label returns the option that labels a measurement with its topology.
func Label(topology string) metric.MeasurementOption {
	return metric.WithAttributeSet(attribute.NewSet(attribute.String("topology", topology)))
}

// Job records what this server does for a job, through all of its versions. It is safe for concurrent use.
type Job struct {
	Meter Meter

	// Every push counts its tuples, so those two counters are observable ones, and cost it only an atomic addition.
	accepted, rejected atomic.Int64

	refusals, restarts                      metric.Int64Counter
	committed, dead, cacheHits, cacheMisses metric.Int64Counter
	commitDuration                          metric.Float64Histogram
	label                                   metric.MeasurementOption
}

// NewJob returns instruments whose counters are all at 0.
func NewJob(topology string) *Job {
	j := &Job{Meter: NewMeter(), label: Label(topology)}
	j.observe(&j.accepted, "tine.tuples.accepted", "Tuples stored in the log.")
	j.observe(&j.rejected, "tine.tuples.rejected", "Invalid tuples that on_error=skip turned into dead letters.")
	j.committed = j.newCounter("tine.tuples.committed", "Tuples whose batches were committed.")
	j.dead = j.newCounter("tine.tuples.dead", "Dead letters committed, the rejected tuples among them.")
	j.refusals = j.newCounter("tine.pushes.refused", "Pushes that were answered with an error.")
	j.restarts = j.newCounter("tine.job.restarts", "Times that an error made the job start again from its last commit.")
	j.cacheHits = j.newCounter("tine.cache.hits", "Keys of states that were looked up in memory alone.")
	j.cacheMisses = j.newCounter("tine.cache.misses", "Keys of states that were read from Postgres.")
	var err error
	j.commitDuration, err = j.Meter.Float64Histogram("tine.commit.duration", metric.WithUnit("s"), metric.WithDescription("How long commits took."),
		metric.WithExplicitBucketBoundaries(0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30))
	if err != nil {
		otel.Handle(err)
	}
	return j
}

func (j *Job) newCounter(name, description string) metric.Int64Counter {
	counter, err := j.Meter.Int64Counter(name, metric.WithDescription(description))
	if err != nil {
		otel.Handle(err)
	}
	j.add(counter, 0) // Without a 0 to start from, rate() would miss the first count.
	return counter
}

func (j *Job) observe(count *atomic.Int64, name, description string) {
	_, err := j.Meter.Int64ObservableCounter(name, metric.WithDescription(description),
		metric.WithInt64Callback(func(_ context.Context, observer metric.Int64Observer) error {
			observer.Observe(count.Load(), j.label)
			return nil
		}))
	if err != nil {
		otel.Handle(err)
	}
}

func (j *Job) add(counter metric.Int64Counter, count int64) {
	counter.Add(context.Background(), count, j.label)
}

// AddAccepted counts the tuples that a push or a load has stored, and the invalid ones that it has made dead letters.
func (j *Job) AddAccepted(accepted, rejected int64) {
	j.accepted.Add(accepted)
	j.rejected.Add(rejected)
}

// AddRefusal counts a push that was answered with an error.
func (j *Job) AddRefusal() { j.add(j.refusals, 1) }

// AddRestart counts an error that made the job start again from its last commit.
func (j *Job) AddRestart() { j.add(j.restarts, 1) }

// Commit is what one commit counts.
type Commit struct{ Tuples, Dead, CacheHits, CacheMisses int64 }

// AddCommit counts a commit that has succeeded.
func (j *Job) AddCommit(c Commit, took time.Duration) {
	j.add(j.committed, c.Tuples)
	j.add(j.dead, c.Dead)
	j.add(j.cacheHits, c.CacheHits)
	j.add(j.cacheMisses, c.CacheMisses)
	j.commitDuration.Record(context.Background(), took.Seconds(), j.label)
}
