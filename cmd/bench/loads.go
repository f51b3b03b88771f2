package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	apiclient "github.com/tine-stream/tine/api/client"
	"github.com/tine-stream/tine/api/wire"
)

// measureLoads gives the same input to a job by pushes and by each engine, and demands the same state of each.
func measureLoads(ctx context.Context, b *bench) (string, error) {
	var reports []string
	for _, w := range []workload{wordsWorkload, eventsWorkload, usersWorkload} {
		l := w.load(b.scale)
		err := b.withFiles(ctx, l, func(s *server, folder string) error {
			report, err := b.compareLoads(ctx, s, w, l, folder)
			reports = append(reports, report)
			return err
		})
		if err != nil {
			return "", fmt.Errorf("%s: %w", w.name, err)
		}
	}
	return strings.Join(reports, "; "), nil
}

func (b *bench) compareLoads(ctx context.Context, s *server, w workload, l load, folder string) (string, error) {
	pushed, err := s.post(ctx, w.topology)
	if err != nil {
		return "", err
	}
	rate, err := pushed.run(ctx, l)
	if err != nil {
		return "", err
	}
	rates := []string{fmt.Sprintf("%s: pushed %.0f tuples/s", w.name, rate*float64(w.perPush))}
	for _, engine := range b.engines() {
		loaded, took, err := s.load(ctx, w, folder, engine)
		if err == nil {
			err = b.checkSameState(ctx, pushed, loaded)
		}
		if err != nil {
			return "", err
		}
		rates = append(rates, fmt.Sprintf("%s %.0f", engine, float64(l.n*w.perPush)/took.Seconds()))
	}
	return strings.Join(rates, ", "), nil
}

func (b *bench) engines() []string {
	if b.sparkURL == "" {
		return []string{"local"}
	}
	return []string{"local", "spark"}
}

// withFiles writes a load's pushes into a few files, and runs a server that may load them.
func (b *bench) withFiles(ctx context.Context, l load, use func(s *server, folder string) error) error {
	const files = 10
	folder, err := os.MkdirTemp("", "tine-bench-load")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	for part := range files {
		file, err := os.Create(filepath.Join(folder, fmt.Sprint(part, ".ndjson")))
		if err != nil {
			return err
		}
		for i := part * l.n / files; i < (part+1)*l.n/files && err == nil; i++ {
			_, err = file.Write(l.pushes[i%len(l.pushes)].body)
		}
		if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
			return err
		}
	}
	flags := []string{"--load-from", folder}
	if b.sparkURL != "" {
		flags = append(flags, "--spark-url", b.sparkURL)
	}
	return b.withServer(ctx, func(s *server) error { return use(s, folder) }, flags...)
}

// load has a new job take a folder, and returns the time until all of it was in the state.
func (s *server) load(ctx context.Context, w workload, folder, engine string) (*job, time.Duration, error) {
	j, err := s.post(ctx, w.topology)
	c, clientErr := apiclient.New(s.url, apiclient.Options{})
	if err := errors.Join(err, clientErr); err != nil {
		return nil, 0, err
	}
	started := time.Now()
	l, err := c.StartLoad(ctx, path.Base(j.url), "in", wire.LoadRequest{Path: folder, Engine: engine})
	for ; err == nil && l.Status == "running"; l, err = c.Load(ctx, path.Base(j.url), l.ID) {
		time.Sleep(lagSampleInterval)
	}
	if err == nil && l.Error != nil {
		err = errors.New(*l.Error)
	}
	return j, time.Since(started), err
}

// checkSameState compares two jobs' rows, and their floats to nine digits.
func (b *bench) checkSameState(ctx context.Context, one, other *job) error {
	differences, err := b.ask(ctx, fmt.Sprintf(`
		WITH one AS (%s), other AS (%s)
		SELECT count(*) FROM one FULL JOIN other USING (exact) WHERE (abs(one.total - other.total) <= 1e-9 * abs(one.total)) IS NOT TRUE`,
		one.rowsSQL(), other.rowsSQL()))
	if err == nil && differences > 0 {
		return fmt.Errorf("the states of %s and %s differ in %d rows", path.Base(one.url), path.Base(other.url), differences)
	}
	return err
}

func (j *job) rowsSQL() string {
	return fmt.Sprintf(`SELECT (to_jsonb(t) - '_batch_id' - 'total')::text AS exact, coalesce((to_jsonb(t) -> 'total')::float8, 0) AS total FROM tine_%s.totals t`, path.Base(j.url))
}
