package engine

import (
	"errors"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/plan"
)

// ErrMeasureFanOut asks for a batch to be run again, on a new engine, with Batch.MeasureFanOut.
var ErrMeasureFanOut = exec.ErrMeasureFanOut

// guardExpansions puts a fanOutGuard between the origin of each expansion and its readers.
func (f *flow) guardExpansions() {
	for _, expansion := range f.plan.Expansions {
		f.HasExpansions = true
		for _, t := range f.tasks[expansion.Origin.ID] {
			guard := &fanOutGuard{origin: t.Context, readers: t.Readers, runtime: f.Runtime, copied: expansion.Flow}
			t.Readers = []exec.Receiver{guard.receive}
		}
	}
}

// fanOutGuard rejects a tuple that passes the limit on fan-out only over several steps, such as two explodes of a
// thousand each. No one step can see that, and what a step has passed on cannot be taken back. So the guard first runs
// each tuple alone through a copy of those steps, and counts. That doubles their work, and is done only in a batch that
// has passed the limit once already.
type fanOutGuard struct {
	origin  *exec.Context
	readers []exec.Receiver
	runtime *exec.Runtime
	copied  *plan.Flow
	// trial runs the copy. It is nil until it is needed, and after an error, which leaves a flow unusable.
	trial *flow
	kept  column.Selection
}

func (g *fanOutGuard) receive(rows column.Rows) (err error) {
	if g.origin.Batch().MeasureFanOut {
		rows.Sel, err = g.rejectTooLarge(rows)
	}
	if err != nil || len(rows.Sel) == 0 {
		return err
	}
	return exec.PassToEach(g.readers, rows)
}

// rejectTooLarge returns the tuples that keep within the limit.
func (g *fanOutGuard) rejectTooLarge(rows column.Rows) (column.Selection, error) {
	schema := g.origin.Node.Schema
	tuple := column.NewTable(schema)
	tuple.Len, g.kept = 1, g.kept[:0]
	for i, row := range rows.Sel {
		exec.ViewRows(tuple.Cols, rows.Cols, rows.Sel[i:i+1])
		made, err := g.measure(tuple)
		if err != nil {
			return nil, err
		}
		if !g.origin.ExceedsFanOut(uint64(made)) {
			g.kept = append(g.kept, row)
			continue
		}
		g.origin.Counts.Out--
		if err := g.origin.RejectRow(exec.CodeExpression, schema, rows.Cols, expr.Failure{Row: row, Err: g.origin.FanOutError()}); err != nil {
			return nil, err
		}
	}
	return g.kept, nil
}

// measure returns how many tuples one makes. It stops counting soon after the limit.
func (g *fanOutGuard) measure(tuple *column.Table) (int64, error) {
	ctx, batch := g.origin.Ctx(), g.origin.Batch()
	if g.trial == nil {
		// With the least MaxFanOut, the batch's own limit is the one that ends a trial.
		options := Options{MaxFanOut: 1, MaxHeldBytes: g.runtime.Options.MaxHeldBytes}.WithDefaults()
		g.trial = newFlow(g.copied, options, exec.NewMemory(options), nil, g.runtime.StateOf)
	}
	trial := g.trial
	alone := &Batch{ID: batch.ID, Now: batch.Now, FanOutLimit: batch.FanOutLimit, Sources: []*column.Table{tuple}}
	err := trial.run(ctx, alone)
	if _, failed := errors.AsType[*StepError](err); failed {
		// Either the limit has ended the trial, or the real run will fail in the same way.
		g.trial = nil
		return trial.FanOut(), nil
	}
	if err != nil {
		return 0, err
	}
	discarded := exec.NewPendingChunks(trial.Memory) // The real run makes the same dead letters.
	return trial.FanOut(), trial.drainFeeds(ctx, &discarded, alone)
}
