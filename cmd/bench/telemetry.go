package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

const (
	// telemetryRounds gives a median, since the difference is smaller than the drift between two runs.
	telemetryRounds = 5
	scrapeInterval  = time.Second
)

// measureTelemetry compares a server that no one watches with one that is scraped, and may export every trace and
// metric too.
func measureTelemetry(ctx context.Context, b *bench) (string, error) {
	var exports atomic.Int64
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if _, err := io.Copy(io.Discard, r.Body); err == nil && r.URL.Path == "/v1/traces" {
			exports.Add(1)
		}
	}))
	defer receiver.Close()
	exporting := *b
	exporting.environment = []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + receiver.URL}

	var reports []string
	for _, pair := range []struct {
		name    string
		w       workload
		watched *bench
	}{{"events exported", eventsWorkload, &exporting}, {"single scraped", singleWorkload, b}, {"single exported", singleWorkload, &exporting}} {
		report, err := pair.w.compare(ctx, b, pair.watched)
		if err != nil {
			return "", err
		}
		reports = append(reports, pair.name+": "+report)
	}
	if exports.Load() == 0 {
		return "", errors.New("no traces were exported")
	}
	return strings.Join(reports, "; "), nil
}

// compare runs the two sides in turn, and changes their order with each round.
func (w workload) compare(ctx context.Context, plain, watched *bench) (string, error) {
	l := w.load(plain.scale / 2)
	var rates [2][]float64
	var ratios []float64
	for round := range telemetryRounds {
		for _, side := range []int{round % 2, 1 - round%2} {
			rate, err := w.rateOn(ctx, []*bench{plain, watched}[side], l, side == 1)
			if err != nil {
				return "", err
			}
			rates[side] = append(rates[side], rate)
		}
		ratios = append(ratios, rates[1][round]/rates[0][round])
	}
	return fmt.Sprintf("%.0f tuples/s beside %.0f, ratio %.3f (%.3f to %.3f)",
		median(rates[1]), median(rates[0]), median(ratios), slices.Min(ratios), slices.Max(ratios)), nil
}

func (w workload) rateOn(ctx context.Context, b *bench, l load, scraped bool) (rate float64, err error) {
	err = b.withServer(ctx, func(s *server) error {
		j, err := s.post(ctx, w.topology)
		if err != nil {
			return err
		}
		loaded := make(chan error, 1)
		go func() {
			var err error
			rate, err = j.run(ctx, l)
			loaded <- err
		}()
		for ; scraped && err == nil && len(loaded) == 0; time.Sleep(scrapeInterval) {
			_, err = call(ctx, http.MethodGet, s.url+"/metrics", push{})
		}
		return cmp.Or(err, <-loaded)
	})
	return rate * float64(w.perPush), err
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
