package steps

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/plan"
)

// encodedBound is the length of a timestamp or an int in a key.
const encodedBound = 9

func newWindowOperator(s *exec.Context, op *plan.Window) exec.Operator {
	switch op.Kind {
	case plan.ByCount:
		return newCountWindowOperator(s, op)
	case plan.BySession:
		return newSessionOperator(s, op)
	default:
		return newTimeWindowOperator(s, op)
	}
}

// windows is what every kind of window shares. Tuples are given the bounds of a piece, and folded into its row just
// as by persistent_aggregate. A window that closes is made of one or more pieces, and emitted just as by aggregate.
type windows struct {
	*exec.Context
	op     *plan.Window
	totals *totalsOperator
	pieces *exec.KeyedState
	// bounds are the fields that place a piece.
	bounds  []*column.Vector
	bounded []*column.Vector
	// canFail says that an argument can fail a tuple.
	canFail  bool
	failures exec.Failures

	closing groupEmitter
	// parts and owners pair the slots of the closing windows' pieces with those windows.
	parts, owners []int32
	partials      *column.Table
}

func newWindows(s *exec.Context, op *plan.Window, out exec.Receiver) windows {
	a := op.Aggregation
	w := windows{
		Context: s, op: op, totals: newTotalsOperator(newGroupAggregator(s, a, false), op.Pieces),
		bounds:  column.NewTable(a.Schema[len(op.GroupKey):len(a.Key)]).Cols,
		canFail: slices.ContainsFunc(a.Expressions(), (*expr.Expr).CanFail),
		closing: newGroupEmitter(newGroupAggregator(s, a, true), out), partials: column.NewTable(a.Partials()),
	}
	w.pieces, w.totals.created = w.totals.shard, func(int32) {}
	return w
}

func (w *windows) Start() error { return w.totals.Start() }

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

// fold adds screened tuples to the pieces that bounds has at their rows.
func (w *windows) fold(rows column.Rows) error {
	if len(rows.Sel) == 0 {
		return nil
	}
	w.bounded = append(append(w.bounded[:0], rows.Cols...), w.bounds...)
	err := w.totals.Receive(0, column.Rows{Cols: w.bounded, Len: rows.Len, Sel: rows.Sel})
	if !errors.Is(err, expr.ErrVectorFull) {
		return err
	}
	// The tuples have been placed by now, so it is too late to leave this to the inlet.
	first, second := rows, rows
	first.Sel, second.Sel = rows.Sel[:len(rows.Sel)/2], rows.Sel[len(rows.Sel)/2:]
	if err := w.fold(first); err != nil {
		return err
	}
	return w.fold(second)
}

// bound returns a piece's start or number for 0, and its end for 1.
func (w *windows) bound(slot int32, which int) int64 {
	return w.pieces.Rows.Cols[len(w.op.GroupKey)+which].Ints[slot]
}

func (w *windows) groupKey(slot int32) []byte {
	key := w.pieces.Keys.Key(slot)
	return key[:len(key)-encodedBound*len(w.bounds)]
}

func (w *windows) byGroup(a, b int32) int { return bytes.Compare(w.groupKey(a), w.groupKey(b)) }

// close queues a window that is made of these pieces, of which there is at least one, and emits the queue if it is
// long enough. That length is fixed, so that the order of dead letters is.
func (w *windows) close(parts []int32, bounds ...int64) error {
	for _, slot := range parts {
		w.parts, w.owners = append(w.parts, slot), append(w.owners, int32(w.closing.grouper.GroupKeys.Len))
	}
	if w.queue(parts[:1], bounds...); len(w.parts) < exec.DefaultVectorSize {
		return nil
	}
	return w.emitClosed()
}

// queue adds a closing window with these bounds for the group of each of these pieces.
func (w *windows) queue(slots []int32, bounds ...int64) {
	keys := w.closing.grouper.GroupKeys
	for i := range w.op.GroupKey {
		keys.Cols[i].AppendRows(w.pieces.Rows.Cols[i], slots)
	}
	for i, bound := range bounds {
		for range slots {
			keys.Cols[len(w.op.GroupKey)+i].AppendInt(bound)
		}
	}
	keys.Len += len(slots)
}

// emitClosed emits the queued windows.
func (w *windows) emitClosed() error {
	if len(w.parts) == 0 {
		return nil
	}
	w.closing.groups.Begin(w.closing.grouper.GroupKeys.Len)
	w.combine(w.parts, w.owners)
	return w.emitCombined()
}

// combine adds pieces to the queued windows that own them.
func (w *windows) combine(parts, owners []int32) {
	if w.op.Aggregation.Use.Merged {
		w.closing.groups.MergePartials(owners, w.partialsOf(parts))
	} else {
		w.closing.groups.Copy(owners, w.pieces.Accumulators, parts)
	}
}

func (w *windows) emitCombined() error {
	if err := w.closing.emitGroups(); err != nil {
		return err
	}
	w.parts, w.owners = w.parts[:0], w.owners[:0]
	if err := w.closing.Start(); err != nil {
		return err
	}
	return w.Ctx().Err()
}

func (w *windows) partialsOf(slots []int32) column.Rows {
	w.partials.Reset()
	w.pieces.Accumulators.AppendPartials(slots, w.partials.Cols)
	w.partials.Len = len(slots)
	return w.partials.Rows()
}

// remove ends pieces. Their accumulators can be read until the batch has finished.
func (w *windows) remove(slots ...int32) {
	for _, slot := range slots {
		w.pieces.MarkChanged(slot, w.Batch(), false)
	}
	if state := w.totals.state; state.Lookups != nil && len(slots) > 0 {
		state.Staged[w.Partition.Index].Removed.Add(column.Rows{Cols: w.pieces.Rows.Cols, Sel: slots})
	}
}

// pieceIndex notices when a step's index of the open pieces must be built again.
type pieceIndex struct{ builtFor int }

// refresh calls reset, and then add for each open piece, if slots have been renumbered since the last time.
func (x *pieceIndex) refresh(pieces *exec.KeyedState, reset func(), add func(slot int32)) {
	if x.builtFor == pieces.Renumbered {
		return
	}
	x.builtFor = pieces.Renumbered
	reset()
	for id, slot := range pieces.Slots {
		if slot.Exists {
			add(int32(id))
		}
	}
}
