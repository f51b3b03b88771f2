package exec

import (
	"errors"
	"fmt"
	"strings"
)

// Fan-out is the tuples that steps such as explode and join make. It has two limits.
//
// One tuple that makes more than Batch.FanOutLimit becomes a dead letter, and nothing that it would have made is passed
// on. That changes results, so the limit comes with the batch, from the log, and a replay agrees whatever the flags are.
//
// A batch whose tuples together make more than Options.MaxFanOut, or its own limit if that is higher, fails.

// ErrMeasureFanOut ends a batch in which one tuple may have passed the limit over several steps, by which time some of
// what it made has been counted. The batch must be run again, on a new engine, with Batch.MeasureFanOut.
var ErrMeasureFanOut = errors.New("the batch must be run again, measuring what each tuple makes")

// ExceedsFanOut reports whether one tuple may not make this many. The step must then reject it with FanOutError.
func (c *Context) ExceedsFanOut(tuples uint64) bool {
	limit := c.runtime.Batch.FanOutLimit
	return limit > 0 && tuples > uint64(limit)
}

// FanOutError is the failure of a tuple that makes too many.
func (c *Context) FanOutError() error {
	return fmt.Errorf(fanOutPrefix+"%d tuples, the limit that --max-fan-out had when its batch was accepted", c.runtime.Batch.FanOutLimit)
}

const fanOutPrefix = "it alone makes more than "

// IsFanOutError reports whether a dead letter's error is a FanOutError.
func IsFanOutError(message string) bool { return strings.HasPrefix(message, fanOutPrefix) }

// MaxBatchFanOut returns how many tuples all steps together may make in the batch.
func (c *Context) MaxBatchFanOut() int64 {
	return max(c.runtime.Options.MaxFanOut, c.runtime.Batch.FanOutLimit)
}

// CountFanOut is told of tuples that the step is about to make. Long batches notice cancellation here.
func (c *Context) CountFanOut(tuples int) error {
	r, most := c.runtime, c.MaxBatchFanOut()
	switch made := r.fanOut.Add(int64(tuples)); {
	case r.HasExpansions && !r.Batch.MeasureFanOut && c.ExceedsFanOut(uint64(made)):
		return ErrMeasureFanOut
	case made <= most, r.Batch.Erasure != nil: // An erasure withdraws at once what any number of batches have made.
		return r.Ctx.Err()
	case r.Batch.FanOutLimit > 0:
		return c.Fail(fmt.Sprintf("the batch made more than %d tuples; raise --max-fan-out, or skip the batch", most))
	default:
		return c.Fail(fmt.Sprintf("the steps made more than the limit of %d tuples", most))
	}
}

// FanOut returns how many tuples the last batch made.
func (r *Runtime) FanOut() int64 { return r.fanOut.Load() }
