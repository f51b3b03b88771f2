package steps

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/expr"
)

// runTuples is how many of a batch's tuples a session or count window takes before it brings its panes up to date.
// These keep something of each tuple until then, so this bounds their memory. It is fixed, and not taken from the
// memory that there is, because floats are added and aggregators fail one run at a time.
const runTuples = 1 << 16

// windows is what every kind of window shares. Its state has a row for each pane: the part of a group's tuples that is
// in the same windows. Tuples are given the bounds of a pane, and folded into its row just as by persistent_aggregate.
// A window that closes is merged from one or more panes, and emitted just as by aggregate.
type windows struct {
	*exec.Context
	op     *Window
	totals *totalsOperator
	panes  *exec.KeyedState
	// bounds has the fields that follow the group in a pane's key: its start and end, or its number in a count window.
	bounds, bounded []*column.Vector
	// canFail says that an argument can fail a tuple.
	canFail  bool
	failures exec.Failures
	// inRun counts the tuples of the present run.
	inRun int

	// closed has the windows that have closed and are yet to be emitted. They no longer depend on their panes.
	closed   groupEmitter
	owners   []int32
	partials *column.Table
}

func newWindows(s *exec.Context, op *Window, out exec.Receiver) windows {
	a := op.Aggregation
	w := windows{
		Context: s, op: op, totals: newTotalsOperator(newGroupAggregator(s, a, false), op.Panes),
		bounds:  column.NewTable(a.Schema[len(op.GroupKey):len(a.Key)]).Cols,
		canFail: slices.ContainsFunc(a.Expressions(), (*expr.Expr).CanFail),
		closed:  newGroupEmitter(newGroupAggregator(s, a, true), out), partials: column.NewTable(a.Partials()),
	}
	w.panes, w.totals.keepsPanes = w.totals.cache, true
	return w
}

func (w *windows) Start() error {
	w.inRun = 0
	return w.totals.Start()
}

// inRuns passes tuples to take, and calls endRun after each runTuples of them.
func (w *windows) inRuns(rows column.Rows, take exec.Receiver, endRun func() error) error {
	if len(rows.Sel) > runTuples-w.inRun {
		// The tuples can be given again in smaller parts only while none of them has been taken.
		w.screen(rows)
		if exec.AnyVectorFull(w.failures) {
			return w.Reject(exec.CodeExpression, rows, w.failures)
		}
	}
	for rest := rows.Sel; len(rest) > 0; rest = rest[len(rows.Sel):] {
		if w.inRun == runTuples {
			if err := endRun(); err != nil {
				return err
			}
			if err := w.Start(); err != nil {
				return err
			}
		}
		rows.Sel = rest[:min(len(rest), runTuples-w.inRun)]
		if err := take(rows); err != nil {
			return err
		}
		w.inRun += len(rows.Sel)
	}
	return nil
}

// screen returns the tuples on which no argument fails, and starts the list of failures with the others.
func (w *windows) screen(rows column.Rows) column.Selection {
	w.failures = w.failures[:0]
	if !w.canFail {
		return rows.Sel
	}
	counted, failures := w.totals.arguments.Evaluate(rows)
	w.failures = append(w.failures, failures...)
	return counted
}

func (w *windows) noteLate(row int32, t, watermark int64) {
	message := fmt.Sprintf("late: every window for the time %s has closed, with the watermark at %s", formatTime(t), formatTime(watermark))
	w.failures = append(w.failures, expr.Failure{Row: row, Err: &exec.CodedError{Code: exec.CodeLate, Message: message}})
}

func (w *windows) timeOf(rows column.Rows, row int32) int64 {
	if w.op.Time < 0 {
		return w.Batch().Now
	}
	return rows.Cols[w.op.Time].Ints[row]
}

func (w *windows) prepareBounds(n int) {
	for _, bound := range w.bounds {
		bound.Prepare(n)
	}
}

// fold adds screened tuples to the panes that bounds has at their rows.
func (w *windows) fold(rows column.Rows) error {
	if len(rows.Sel) == 0 {
		return nil
	}
	w.bounded = append(append(w.bounded[:0], rows.Cols...), w.bounds...)
	// The tuples have been placed by now, so it is too late to ask for them in smaller parts.
	return exec.ReceiveInHalves(column.Rows{Cols: w.bounded, Len: rows.Len, Sel: rows.Sel}, w.totals.receive)
}

// paneBounds returns, by slot, the panes' starts or numbers for 0, and their ends for 1.
func (w *windows) paneBounds(which int) []int64 {
	return w.panes.Rows.Cols[len(w.op.GroupKey)+which].Ints
}

// closedBounds returns the bounds of the closed windows, which must be appended to before each call of close.
func (w *windows) closedBounds() []*column.Vector {
	return w.closed.grouper.GroupKeys.Cols[len(w.op.GroupKey):]
}

// close makes a window of each of these groups of panes. It emits the closed windows if they are enough for a vector.
func (w *windows) close(due exec.DueGroups) error {
	keys := w.closed.grouper.GroupKeys
	for i := range w.op.GroupKey {
		keys.Cols[i].AppendRows(w.panes.Rows.Cols[i], due.Firsts)
	}
	first, most := int32(keys.Len), min(exec.DefaultVectorSize, w.panes.ReadLimit())
	keys.Len += len(due.Firsts)
	w.closed.groups.Begin(len(due.Firsts))
	for start := 0; start < len(due.Slots); start += most {
		end := min(start+most, len(due.Slots))
		owners := due.Groups[start:end]
		if first > 0 {
			w.owners = w.owners[:0]
			for _, group := range owners {
				w.owners = append(w.owners, first+group)
			}
			owners = w.owners
		}
		if w.op.Aggregation.Use.Merged {
			w.closed.groups.MergePartials(owners, w.partialsOf(due.Slots[start:end]))
		} else {
			w.closed.groups.Copy(owners, w.panes.Accumulators, due.Slots[start:end])
		}
	}
	if keys.Len < most {
		return nil
	}
	return w.emitClosed()
}

// closeWhole emits and removes the panes that end by this time, each as a window of its own. The timers are for their ends.
func (w *windows) closeWhole(timers *exec.Timers, upTo int64) error {
	err := timers.Fire(w.Ctx(), upTo, func(slots []int32) error {
		for i, bound := range w.closedBounds() {
			bound.AppendRows(w.panes.Rows.Cols[len(w.op.GroupKey)+i], slots)
		}
		if err := w.close(exec.DueGroups{Firsts: slots, Slots: slots, Groups: column.All(len(slots))}); err != nil {
			return err
		}
		return w.remove(slots)
	})
	if err != nil {
		return err
	}
	return w.emitClosed()
}

// emitClosed emits the closed windows. How many there are at a time depends on memory, so the dead letter of one whose
// aggregator has failed takes its place among those of the others' values, and does not go ahead of them.
func (w *windows) emitClosed() error {
	closed := &w.closed
	if closed.groups.Len() == 0 {
		return nil
	}
	err := closed.forEachVector(func(groups []int32) error {
		for closed.groups.AnyFailed() {
			at := slices.IndexFunc(groups, func(group int32) bool { return closed.groups.Failure(group) != nil })
			if at < 0 {
				break
			}
			if err := closed.emitVector(groups[:at]); err != nil {
				return err
			}
			failure := expr.Failure{Row: groups[at], Err: closed.groups.Failure(groups[at])}
			if err := closed.rejectGroups(closed.grouper.GroupKeys.Cols, []expr.Failure{failure}); err != nil {
				return err
			}
			groups = groups[at+1:]
		}
		return closed.emitVector(groups)
	})
	if err != nil {
		return err
	}
	return cmp.Or(closed.Start(), w.Ctx().Err())
}

func (w *windows) partialsOf(slots []int32) column.Rows {
	w.partials.Reset()
	w.panes.Accumulators.AppendPartials(slots, w.partials.Cols)
	w.partials.Len = len(slots)
	return w.partials.Rows()
}

// remove removes panes. Their accumulators can still be read until the state next makes room.
func (w *windows) remove(slots []int32) error {
	for _, slot := range slots {
		w.panes.MarkChanged(slot, w.Batch(), false)
	}
	return w.stageRemoval(slots)
}

// stageRemoval hides the keys that these panes have now from the lookups of later batches.
func (w *windows) stageRemoval(slots []int32) error {
	if state := w.totals.state; state.Lookups != nil && len(slots) > 0 {
		return state.Staged[w.Partition.Index].Removed.Add(column.Rows{Cols: w.panes.Rows.Cols, Sel: slots})
	}
	return nil
}
