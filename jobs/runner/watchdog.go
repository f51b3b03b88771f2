package runner

import (
	"context"
	"errors"
	"fmt"
	"runtime/metrics"
	"time"

	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/steps"
	"github.com/tine-stream/tine/store"
)

const (
	watchInterval = 50 * time.Millisecond
	// minDeadlyGrowth is the least growth of a batch's memory that a server's death is put down to.
	minDeadlyGrowth = 64 << 20
	// A batch of a table's changes may take --max-batch-time for each rowsPerBatchTime of them.
	rowsPerBatchTime = 1_000_000
)

// watchdog stops a batch that takes too long, or whose Go operators are about to exhaust the server's memory.
//
// The engine reports all else that a batch holds to the job's account, and keeps within bounds by itself. What a Go
// operator holds shows only in the live heap, which does not say whose it is. So the watchdog blames such a batch only if
// the heap grows again while it is on trial: alone, or time after time.
type watchdog struct {
	runner  *Runner
	running map[*owner]watch
}

// watch follows one batch.
type watch struct {
	batchID store.BatchID
	// age counts looks and not the clock, which runs on while a server is frozen.
	age time.Duration
	// startHeld is what the job's account held at the first look, and startUnaccounted what unaccountedHeap returned.
	startHeld, startUnaccounted int64
}

// look checks each running batch once, and returns when to look again. While none runs, it first waits for one.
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
		switch seen, batchID := w.running[o], o.runningBatch(); batchID {
		case 0:
		case seen.batchID:
			if o.waits.Load() == 0 {
				seen.age += watchInterval
			}
			running[o] = seen
		default:
			running[o] = watch{batchID: batchID, startHeld: o.account.Held(), startUnaccounted: w.unaccountedHeap()}
		}
	}
	w.running = running
}

func (w *watchdog) judge(ctx context.Context, o *owner, seen watch) error {
	config, id := &w.runner.config, seen.batchID
	switch {
	case seen.age/time.Duration(1+o.extraTurns.Load()) > config.MaxBatchTime:
		failure := errorInBatch(id, fmt.Errorf("batch %d ran for longer than the limit of %v (--max-batch-time)", id, config.MaxBatchTime))
		failure.final = true
		o.interrupt(failure)
	case w.unaccountedHeap()-seen.startUnaccounted > config.MaxBatchMemory && o.callsGo():
		failure := errorInBatch(id, fmt.Errorf("batch %d takes more memory than the limit of %d MiB (--max-batch-memory); push its tuples in smaller batches",
			id, config.MaxBatchMemory>>20))
		failure.final, failure.unproven = true, id != o.poison.overgrown || o.poison.overgrowths < maxStrikes && w.hasCompany(o)
		o.interrupt(failure)
	case o.account.Held()-seen.startHeld > max(config.Memory.Size()/3*2, minDeadlyGrowth) && o.poison.onTrial(id) && !o.trialRecorded.Load():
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

// unaccountedHeap returns how much of the live heap no job's account has.
func (w *watchdog) unaccountedHeap() int64 {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64()) - w.runner.config.Memory.Held()
}

// callsGoOperators reports whether a plan has any: without them, it cannot be built.
func callsGoOperators(p *plan.Plan) bool {
	_, err := steps.Build(p.Definition, plan.Options{Stored: true})
	return err != nil
}
