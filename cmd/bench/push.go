package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"time"
)

// measurePush sends a file of 2 GB through tine push, and compares that with the rate of events.
func measurePush(ctx context.Context, b *bench) (string, error) {
	w := eventsWorkload
	l := w.load(b.scale)
	direct, err := w.onTine(ctx, b, []load{l})
	if err != nil {
		return "", err
	}
	folder, err := os.MkdirTemp("", "tine-bench-push")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(folder)
	file := inputFile{path: filepath.Join(folder, "events.ndjson")}
	if err := file.write(l.pushes, int(2e9*b.scale)); err != nil {
		return "", err
	}
	var took time.Duration
	var peakMiB int
	err = b.withServer(ctx, func(s *server) error {
		j, err := s.post(ctx, w.topology)
		if err != nil {
			return err
		}
		cmd := exec.CommandContext(ctx, b.binary, "push", path.Base(j.url), "in", file.path, "--url", s.url)
		cmd.Stderr, j.counted = os.Stderr, file.count
		if took, peakMiB, err = watch(cmd); err != nil {
			return err
		}
		return j.checkCounts(ctx)
	})
	rate := float64(file.tuples) / took.Seconds()
	return fmt.Sprintf("%9.0f tuples/s, %d MB at %.0f MB/s, the command's peak %d MiB; events %.0f, ratio %.2f",
		rate, file.bytes/1e6, float64(file.bytes)/1e6/took.Seconds(), peakMiB, direct.tuplesPerSecond, rate/direct.tuplesPerSecond), err
}

// inputFile is pushes one after another, and what they add up to.
type inputFile struct {
	path          string
	bytes, tuples int
	count         int64
}

func (f *inputFile) write(pushes []push, size int) error {
	file, err := os.Create(f.path)
	if err != nil {
		return err
	}
	for i := 0; f.bytes < size && err == nil; i++ {
		p := pushes[i%len(pushes)]
		_, err = file.Write(p.body)
		f.bytes, f.tuples, f.count = f.bytes+len(p.body), f.tuples+bytes.Count(p.body, []byte("\n")), f.count+int64(p.count)
	}
	// Without the sync, the file would go to disk while Postgres needs that.
	return errors.Join(err, file.Sync(), file.Close())
}

// watch runs a command. It samples the peak memory, since the figure that the kernel gives at the exit includes the parent's.
func watch(cmd *exec.Cmd) (took time.Duration, peakMiB int, err error) {
	started := time.Now()
	if err := cmd.Start(); err != nil {
		return 0, 0, err
	}
	exited, process := make(chan error), &server{process: cmd.Process}
	go func() { exited <- cmd.Wait() }()
	for samples := time.Tick(lagSampleInterval); ; {
		select {
		case err := <-exited:
			return time.Since(started), peakMiB, err
		case <-samples:
			sample, _ := process.peakMiB() // It is 0 once the process has ended.
			peakMiB = max(peakMiB, sample)
		}
	}
}
