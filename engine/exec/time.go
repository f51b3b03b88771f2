package exec

import (
	"context"
	"math"

	"github.com/tine-stream/tine/engine/plan"
)

const (
	// Never is a time that does not come.
	Never int64 = math.MaxInt64
	// NoWatermark is before any time, with room to subtract from it.
	NoWatermark int64 = math.MinInt64 / 2
)

// Clock is the time of a step that does work when time passes, such as closing windows. All of the step's partitions
// share it. The engine calls it from one goroutine, while none of them runs.
type Clock interface {
	// Refresh comes between batches, before Due, DueAfter or SilentSince is called. It reads what those need, such as
	// the earliest of the step's Timers.
	Refresh(context.Context) error
	// StartBatch comes before the operators start, in every batch.
	StartBatch() error
	// FinishBatch comes after the operators have finished, in each batch that runs the step.
	FinishBatch()
	// Due returns the earliest Now at which a tick has work for the step, or Never.
	Due() int64
	// DueAfter is Due for a job that has had outages, if no other follows.
	DueAfter(Uptime) int64
	// Watermark returns how far event time has come, or Never if the step has none.
	Watermark() int64
	// SilentSince returns the time of the step's last input if a silence can give it work, and otherwise Never.
	SilentSince() int64
}

// NodeClock is a clock and the node that it belongs to.
type NodeClock struct {
	Clock
	Node *plan.Node
}
