package main

import (
	"context"
	"fmt"
	"time"
)

// result is what one run of a load showed.
type result struct {
	tuplesPerSecond   float64
	behind, latency   time.Duration
	peakMiB, stateMiB int
}

func (r result) String() string {
	return fmt.Sprintf("%9.0f tuples/s, state up to %v behind, peak %d MiB", r.tuplesPerSecond, r.behind, r.peakMiB)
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
	if w.group == nil {
		tine, err := w.onTine(ctx, b, []load{l})
		return tine.String(), err
	}
	baseline, err := w.onBaseline(ctx, b, []load{l})
	if err != nil {
		return "", err
	}
	tine, err := w.onTine(ctx, b, []load{l})
	return fmt.Sprintf("%s; idle latency %v, baseline %v, times %.1f",
		tine.beside(baseline), tine.latency, baseline.latency, float64(tine.latency)/float64(baseline.latency)), err
}

// onTine runs the loads in turn on one job, and returns what the last showed.
func (w workload) onTine(ctx context.Context, b *bench, loads []load, flags ...string) (r result, err error) {
	err = b.withServer(ctx, func(s *server) error {
		j, err := s.post(ctx, w.topology)
		for _, l := range loads {
			if err == nil {
				r.tuplesPerSecond, r.behind, err = j.run(ctx, l)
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
		r.latency, err = idleLatency(ctx, service.URL, loads[0].pushes)
		return err
	})
	r.tuplesPerSecond *= float64(w.perPush)
	return r, err
}
