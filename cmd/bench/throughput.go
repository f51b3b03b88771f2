package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"
)

// result is what one run of a load showed.
type result struct {
	tuplesPerSecond   float64
	behind, latency   time.Duration
	peakMiB, stateMiB int
	cost              cost
	// floor is how long Postgres takes to copy the final rows into a table, if that was measured.
	floor time.Duration
}

func (r result) String() string {
	return fmt.Sprintf("%9.0f tuples/s, state up to %v behind, peak %d MiB, %v", r.tuplesPerSecond, r.behind, r.peakMiB, r.cost)
}

// medianRun returns the run whose rate is the median of -runs, with all its other figures.
func (b *bench) medianRun(run func() (result, error)) (_ result, err error) {
	results := make([]result, b.runs)
	for i := range results {
		if results[i], err = run(); err != nil {
			return result{}, err
		}
	}
	return medianOf(results), nil
}

func medianOf(results []result) result {
	slices.SortFunc(results, func(x, y result) int { return cmp.Compare(x.tuplesPerSecond, y.tuplesPerSecond) })
	return results[len(results)/2]
}

func (r result) beside(baseline result) string {
	return fmt.Sprintf("%v; baseline %.0f, ratio %.1f", r, baseline.tuplesPerSecond, r.tuplesPerSecond/baseline.tuplesPerSecond)
}

func (w workload) load(scale float64) load {
	l := load{pushes: w.generate().pushes(w.perPush), n: int(float64(w.tuples)*scale) / w.perPush, clients: w.clients}
	if w.windowsPerTuple > 0 {
		l.n, l.windowsPerTuple = min(l.n, len(l.pushes)), w.windowsPerTuple // a second round would be late
	}
	return l
}

func (w workload) measure(ctx context.Context, b *bench) (string, error) {
	l := w.load(b.scale)
	onTine := func() (result, error) { return w.onTine(ctx, b, []load{l}) }
	if w.group == nil {
		tine, err := b.medianRun(onTine)
		return tine.String(), err
	}
	baseline, err := b.medianRun(func() (result, error) { return w.onBaseline(ctx, b, []load{l}) })
	if err != nil {
		return "", err
	}
	tine, err := b.medianRun(onTine)
	return fmt.Sprintf("%s; idle latency %v, baseline %v, times %.1f",
		tine.beside(baseline), tine.latency, baseline.latency, float64(tine.latency)/float64(baseline.latency)), err
}

// onTine runs the loads in turn on one job, and returns what the last showed.
func (w workload) onTine(ctx context.Context, b *bench, loads []load, flags ...string) (r result, err error) {
	err = b.withServer(ctx, func(s *server) error {
		j, err := s.post(ctx, w.topology)
		for _, l := range loads {
			if err == nil {
				r, err = b.measureRun(ctx, s, j, func() (int64, error) { return j.feed(ctx, l) })
			}
			if err == nil {
				err = j.checkCounts(ctx)
			}
		}
		if err == nil && w.group != nil {
			r.latency, err = idleLatency(ctx, j.source()+"?wait=true", loads[0].pushes)
		}
		if err == nil {
			r.peakMiB, err = s.peakMiB()
		}
		if err == nil {
			r.stateMiB, err = b.ask(ctx, stateMiBSQL)
		}
		return err
	}, flags...)
	r.tuplesPerSecond *= float64(w.perPush)
	return r, err
}

// measureRun is job.time, with what the run cost.
func (b *bench) measureRun(ctx context.Context, s *server, j *job, feed func() (int64, error)) (r result, err error) {
	before, err := b.costSoFar(ctx, s)
	if err != nil {
		return r, err
	}
	if r.tuplesPerSecond, r.behind, err = j.time(ctx, feed); err != nil {
		return r, err
	}
	after, err := b.costSoFar(ctx, s)
	if err != nil {
		return r, err
	}
	r.cost = after.minus(before)
	r.peakMiB, err = s.peakMiB()
	return r, err
}

// onBaseline is onTine for the baseline, which gets a fixed time for the last load.
func (w workload) onBaseline(ctx context.Context, b *bench, loads []load) (r result, err error) {
	err = b.withBaseline(ctx, w, func(service *baseline) (err error) {
		for i, l := range loads {
			if l.clients = w.baselineClients; i == len(loads)-1 {
				l.limit = baselineTime
			}
			if r.tuplesPerSecond, err = service.run(ctx, l); err != nil {
				return err
			}
		}
		r.latency, err = idleLatency(ctx, service.url, loads[0].pushes)
		return err
	})
	r.tuplesPerSecond *= float64(w.perPush)
	return r, err
}
