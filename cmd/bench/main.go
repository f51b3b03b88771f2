// Command bench measures tine beside a hand-made service on the same Postgres. docs/speed.md gives the method.
package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/tine-stream/tine/store/embedded"
)

// bench is one sitting. Each measurement starts a server of its own, so that its peak memory is its own.
type bench struct {
	binary, databaseURL, sparkURL string
	scale                         float64
	runs                          int
	nexmark                       nexmarkSitting
	// environment is added to that of each server.
	environment []string
}

type measurement struct {
	name string
	run  func(context.Context, *bench) (report string, err error)
}

func measurements() []measurement {
	var all []measurement
	for _, w := range workloads {
		all = append(all, measurement{w.name, w.measure})
	}
	all = append(all, nexmarkMeasurements()...)
	all = append(all, growthMeasurements()...)
	all = append(all, lookupMeasurements()...)
	all = append(all, rememberingMeasurements()...)
	all = append(all, tableMeasurements()...)
	for _, c := range memoryCases {
		all = append(all, measurement{"memory-" + c.name, c.measure})
	}
	return append(all, measurement{"meter", measureMeter}, measurement{"half", measureHalfRate}, measurement{"reads", measureReads},
		measurement{"idle", measureIdleJobs}, measurement{"oversized", measureOversizedState},
		measurement{"loads", measureLoads}, measurement{"spark", measureSparkKeys},
		measurement{"tuples", measureTuples}, measurement{"push", measurePush}, measurement{"telemetry", measureTelemetry})
}

func main() {
	var b bench
	flag.StringVar(&b.binary, "tine", "bin/tine", "the program to measure")
	flag.StringVar(&b.databaseURL, "database-url", "", "a Postgres with no jobs in it (default: a private one in a temporary folder)")
	flag.StringVar(&b.sparkURL, "spark-url", "", "a Spark Connect server that can read this machine's temporary folder (default: loads are local only)")
	flag.Float64Var(&b.scale, "scale", 1, "multiplies the number of tuples")
	flag.IntVar(&b.runs, "runs", 1, "gives the median of so many runs of each workload and Nexmark query")
	flag.BoolVar(&b.nexmark.withFlink, "flink", false, "also runs the chosen Nexmark queries on Flink; needs micromamba and Java 17")
	only := flag.String("only", "", "the measurements to take, separated by commas (default: all)")
	write := flag.String("write", "", "only write each workload's input into this folder, for the peers")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	chosen, err := choose(*only)
	switch {
	case err != nil:
	case b.runs < 1:
		err = errors.New("-runs must be at least 1")
	case *write != "":
		err = writeInputs(*write, chosen)
	default:
		err = b.run(ctx, chosen)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func choose(only string) ([]measurement, error) {
	all := measurements()
	if only == "" {
		return all, nil
	}
	var chosen []measurement
	for name := range strings.SplitSeq(only, ",") {
		before := len(chosen)
		for _, m := range all {
			if group, _, _ := strings.Cut(m.name, "-"); m.name == name || group == name {
				chosen = append(chosen, m)
			}
		}
		if len(chosen) == before {
			return nil, fmt.Errorf("there is no measurement %q", name)
		}
	}
	return chosen, nil
}

func (b *bench) run(ctx context.Context, chosen []measurement) error {
	if b.databaseURL == "" {
		dir, err := os.MkdirTemp("", "tine-bench")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		postgres, err := embedded.Start(ctx, embedded.Options{Dir: dir})
		if err != nil {
			return err
		}
		defer func() { _ = postgres.Stop() }() // its data is about to be removed
		b.databaseURL = postgres.URL()
	}
	for _, m := range chosen {
		report, err := m.run(ctx, b)
		if err != nil {
			return fmt.Errorf("%s: %w", m.name, err)
		}
		fmt.Printf("%-11s %s\n", m.name, report)
	}
	return b.compareWithFlink(ctx)
}

func writeInputs(folder string, chosen []measurement) error {
	for _, w := range workloads {
		if slices.ContainsFunc(chosen, func(m measurement) bool { return m.name == w.name }) {
			if err := os.WriteFile(filepath.Join(folder, w.name+".ndjson"), bytes.Join(w.generate().lines, nil), 0o644); err != nil {
				return err
			}
		}
	}
	return nil
}
