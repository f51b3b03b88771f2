package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"
)

// smallMemory is the --memory under which each memoryCase runs. All of them hold several times as much.
const smallMemory = "128MiB"

// A memoryCase is work that does not fit in a server's memory. It must give the right answer and fail no job.
type memoryCase struct {
	name, what, topology string
	// prepare, unless nil, runs on a server of its own, so that the peak of run is that of a restart.
	prepare, run func(context.Context, *job) error
}

// measure reports the peak memory of the server that runs the case.
func (c memoryCase) measure(ctx context.Context, b *bench) (report string, err error) {
	started := time.Now()
	if c.prepare != nil {
		err := b.withServer(ctx, func(s *server) error {
			j, err := s.post(ctx, c.topology)
			if err == nil {
				err = c.prepare(ctx, j)
			}
			if err == nil {
				s.jobs = 0 // The next server posts the same topology, and deletes it.
			}
			return err
		})
		if err != nil {
			return "", err
		}
		started = time.Now()
	}
	err = b.withServer(ctx, func(s *server) error {
		j, err := s.post(ctx, c.topology)
		if err != nil {
			return err
		}
		if err := c.run(ctx, j); err != nil {
			return err
		}
		peak, err := s.peakMiB()
		report = fmt.Sprintf("%s: peak %d MiB with --memory %s, in %v", c.what, peak, smallMemory, time.Since(started).Round(time.Second))
		return err
	}, "--memory", smallMemory)
	return report, err
}

// pushLines pushes the lines [0, n) of NDJSON, so many at a time.
func (j *job) pushLines(ctx context.Context, n, perPush int, line func(dst []byte, i int) []byte) error {
	for start := 0; start < n; start += perPush {
		var body []byte
		for i := start; i < min(start+perPush, n); i++ {
			body = append(line(body, i), '\n')
		}
		if _, err := call(ctx, http.MethodPost, j.source(), push{body: body}); err != nil {
			return err
		}
	}
	return nil
}

// waitForCommit are the options of a push whose batch is committed without delay.
const waitForCommit = "?wait=true&timeout=3m"

// settle pushes an empty batch with these options, and waits until it is committed.
func (j *job) settle(ctx context.Context, options string) error {
	answer, err := call(ctx, http.MethodPost, j.source()+options, push{})
	if err != nil {
		return err
	}
	var receipt struct {
		BatchID int64 `json:"batch_id"`
	}
	if err := json.Unmarshal(answer, &receipt); err != nil {
		return err
	}
	for {
		var status struct {
			Status, Error string
			Committed     int64 `json:"committed_batch_id"`
		}
		if err := get(ctx, j.url+"/job", &status); err != nil || status.Committed >= receipt.BatchID {
			return err
		}
		if status.Status == "failed" {
			return fmt.Errorf("the job has failed: %s", status.Error)
		}
		time.Sleep(lagSampleInterval)
	}
}

// expect returns an error unless the rows at a path, as JSON, are these.
func (j *job) expect(ctx context.Context, path, want string) error {
	var answer struct{ Rows json.RawMessage }
	if err := get(ctx, j.url+path, &answer); err != nil || string(answer.Rows) == want {
		return err
	}
	return fmt.Errorf("%s has %s, and should have %s", path, answer.Rows, want)
}

// settleAndExpect is settle, and then expect for the state "totals".
func (j *job) settleAndExpect(ctx context.Context, options, want string) error {
	return cmp.Or(j.settle(ctx, options), j.expect(ctx, "/states/totals", want))
}
