package runner

import (
	"context"
	"errors"
	"fmt"
	"runtime/metrics"
	"time"
)

const (
	watchInterval = 50 * time.Millisecond
	// minDeadlyGrowth is the least growth of the heap that a server's death is put down to.
	minDeadlyGrowth = 64 << 20
)

// watchdog stops a batch that takes too long, or that is about to exhaust the server's memory. Go does not say whose
// memory is whose, so it goes by the growth of the live heap, and blames a batch only if it does the same again on
// trial: alone, or time after time.
type watchdog struct {
	runner  *Runner
	running map[*owner]watch
}

// watch follows one batch.
type watch struct {
	batchID int64
	// age counts looks and not the clock, which runs on while a server is frozen.
	age       time.Duration
	startHeap int64
}

// look is a duty.
func (w *watchdog) look(ctx context.Context) (_ time.Duration, err error) {
	if len(w.running) == 0 {
		select {
		case <-w.runner.batchStarted:
		case <-ctx.Done():
		}
	}
	w.update()
	for o, seen := range w.running {
		err = errors.Join(err, w.judge(ctx, o, seen))
	}
	return watchInterval, err
}

func (w *watchdog) update() {
	running := map[*owner]watch{}
	for _, o := range w.runner.owners() {
		switch seen, batchID := w.running[o], o.running.Load(); batchID {
		case 0:
		case seen.batchID:
			running[o] = watch{batchID, seen.age + watchInterval, seen.startHeap}
		default:
			running[o] = watch{batchID, 0, liveHeap()}
		}
	}
	w.running = running
}

func (w *watchdog) judge(ctx context.Context, o *owner, seen watch) error {
	config, id, growth := &w.runner.config, seen.batchID, liveHeap()-seen.startHeap
	switch {
	case seen.age > config.MaxBatchTime:
		failure := errorInBatch(id, fmt.Errorf("batch %d ran for longer than the limit of %v (--max-batch-time)", id, config.MaxBatchTime))
		failure.final = true
		o.interrupt(failure)
	case growth > config.MaxBatchMemory:
		failure := errorInBatch(id, fmt.Errorf("batch %d takes more memory than the limit of %d MiB (--max-batch-memory); push its tuples in smaller batches",
			id, config.MaxBatchMemory>>20))
		failure.final, failure.unproven = true, id != o.poison.overgrown || o.poison.overgrowths < maxStrikes && w.hasCompany(o)
		o.interrupt(failure)
	case growth > max(config.Memory/4, minDeadlyGrowth) && o.poison.onTrial(id) && !o.trialRecorded.Load():
		return o.recordTrial(ctx, id)
	}
	return nil
}

// hasCompany reports whether another long batch could account for the growth during this owner's.
func (w *watchdog) hasCompany(o *owner) bool {
	for other, seen := range w.running {
		if other != o && seen.age > 0 {
			return true
		}
	}
	return false
}

func liveHeap() int64 {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}
