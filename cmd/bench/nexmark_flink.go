package main

import (
	"bufio"
	"context"
	"embed"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/tine-stream/tine/cmd/bench/nexmark"
)

//go:embed peers/flink peers/FlinkPeer.java
var flinkPeer embed.FS

const flinkSettings = `execution.checkpointing.interval=10s
table.exec.mini-batch.allow-latency=2s
table.exec.mini-batch.size=50000
`

// compareWithFlink runs the Nexmark queries that tine has run, if -flink asks for that, and prints a table of both.
func (b *bench) compareWithFlink(ctx context.Context) error {
	if !b.nexmark.withFlink {
		return nil
	}
	queries := slices.DeleteFunc(slices.Clone(nexmark.Timed), func(query string) bool { return b.nexmark.rates[query] == 0 })
	if len(queries) == 0 {
		return errors.New("-flink needs a timed query of Nexmark, such as -only nexmark-q2")
	}
	flinkRates, err := runFlink(ctx, slices.Repeat(queries, b.runs), len(b.nexmark.pushes)*nexmarkPerPush)
	if err != nil {
		return fmt.Errorf("flink: %w", err)
	}
	fmt.Print("\n| Thousand events a second | tine | Flink | Ratio |\n|---|---|---|---|\n")
	product := 1.0
	for _, query := range queries {
		tine, flink := b.nexmark.rates[query], median(flinkRates[query])
		product *= tine / flink
		fmt.Printf("| %s | %.0f | %.0f | %.2f |\n", query, tine/1000, flink/1000, tine/flink)
	}
	fmt.Printf("| Geometric mean | | | %.2f |\n", math.Pow(product, 1/float64(len(queries))))
	return nil
}

// runFlink returns the rate of each run by its query. All share one JVM, so that it is warm.
func runFlink(ctx context.Context, runs []string, events int) (map[string][]float64, error) {
	folder, err := os.MkdirTemp("", "tine-bench-flink")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(folder)
	if err := errors.Join(writeFlinkJobs(folder), writeFlinkEvents(folder, events)); err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, "bash", append([]string{filepath.Join(folder, "peers/flink"), folder, strconv.Itoa(events)}, runs...)...)
	cmd.Stderr = os.Stderr
	output, err := cmd.Output()
	if err != nil {
		return nil, err
	}
	rates := map[string][]float64{}
	for line := range strings.Lines(string(output)) {
		var query string
		var rate float64
		if _, err := fmt.Sscanf(line, "%s flink %f", &query, &rate); err != nil {
			return nil, fmt.Errorf("it printed %q: %w", line, err)
		}
		rates[query] = append(rates[query], rate)
	}
	return rates, nil
}

func writeFlinkJobs(folder string) error {
	suite, err := nexmark.Load()
	err = errors.Join(err, os.CopyFS(folder, flinkPeer), os.WriteFile(filepath.Join(folder, "flink.properties"), []byte(flinkSettings), 0o644))
	for _, query := range nexmark.Timed {
		err = errors.Join(err, os.WriteFile(filepath.Join(folder, query+".sql"), []byte(suite.FlinkScript(query, folder)), 0o644))
	}
	return err
}

// writeFlinkEvents deals each source's events out to a file for each of Flink's readers, so that they keep step in event time.
func writeFlinkEvents(folder string, events int) (err error) {
	const readers = 2
	var writers []*bufio.Writer
	for _, source := range nexmark.Sources {
		if err := os.Mkdir(filepath.Join(folder, source), 0o755); err != nil {
			return err
		}
		for reader := range readers {
			file, createErr := os.Create(filepath.Join(folder, source, fmt.Sprint(reader, ".ndjson")))
			if createErr != nil {
				return createErr
			}
			writer := bufio.NewWriter(file)
			writers = append(writers, writer)
			// Without the sync, the file would go to disk while Flink is timed.
			defer func() { err = errors.Join(err, writer.Flush(), file.Sync(), file.Close()) }()
		}
	}
	written := make([]int, len(nexmark.Sources))
	for source, line := range nexmark.Events(events) {
		if _, err := writers[source*readers+written[source]%readers].Write(append(line, '\n')); err != nil {
			return err
		}
		written[source]++
	}
	return nil
}
