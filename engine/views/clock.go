package views

import (
	"bytes"
	"context"
	"encoding/binary"
	"sort"
	"time"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/plan"
)

// Clock keeps the rows that compare with a threshold which follows now(), as sql.Clock says. It gives the payload.
//
// It keeps rows in the order of their values, and a boundary between those that the threshold has passed and the others.
// Each batch moves the boundary, and so makes the rows in between enter or leave. A row that is passed for good is no longer
// stored. So the withdrawal of a row that is not stored is known to be of such a one.
type Clock struct {
	input
	Value, Always int
	Payload       []int
	Threshold     *expr.Expr
	// KeepsAhead says that the result has the rows that the threshold has not passed, and PassesEqual that it passes a value
	// on reaching it.
	KeepsAhead, PassesEqual bool
	Wavers                  bool
	Table                   *plan.State
}

// Reads implements plan.Op.
func (op *Clock) Reads(r *plan.Reads) { op.read(r, []int{op.Value, op.Always}, op.Payload) }

// A Clock's blobs are its tree, and its place: the time of the last batch that moved the boundary, and the boundary.
var (
	clockTree  = []byte{1}
	clockPlace = []byte{0}
)

const (
	// wavering is more than a threshold can fall back: four days at the end of a month, and an hour where clocks change.
	wavering = int64(5 * 24 * time.Hour / time.Microsecond)
	// A threshold that wavers is looked at each hour, since when it will pass a row cannot be found by bisection.
	waveringCheck = int64(time.Hour / time.Microsecond)
)

// NewOperator implements exec.Op.
func (op *Clock) NewOperator(c *exec.Context) exec.Operator {
	s := &clockOperator{Context: c, op: op, trees: &trees{blobs: newBlobs(c, op.Table)}, out: newEmitter(c, true), threshold: op.Threshold.NewEvaluator()}
	s.alarm = newAlarm(c, s.nextDue)
	return s
}

type clockOperator struct {
	*exec.Context
	op        *Clock
	trees     *trees
	out       *emitter
	threshold *expr.Evaluator
	alarm     *alarm
	edits     edits
	row       []byte
	// boundary is nil until the batch has moved it. The rows before settled are passed for good.
	boundary, settled []byte
	// dueKey is the key that due was last worked out for.
	dueKey []byte
	due    int64
}

// boundaryAt returns the least key that the threshold has not passed at a time, or nil if it has no value then.
func (s *clockOperator) boundaryAt(now int64) []byte {
	value, _, failures := s.threshold.Eval(&expr.Context{Now: now}, column.Rows{Len: 1, Sel: column.All(1)})
	if len(failures) > 0 || value.IsNull(0) {
		return nil
	}
	key := column.AppendKey(nil, value, 0)
	if s.op.PassesEqual {
		return append(key, 0xff) // No encoded field starts with this.
	}
	return key
}

func (s *clockOperator) isShown(key []byte) bool {
	return (bytes.Compare(key, s.boundary) >= 0) == s.op.KeepsAhead
}

func (s *clockOperator) Start() error {
	s.boundary = nil
	return nil
}

func (s *clockOperator) Receive(_ int, rows column.Rows) error {
	weights, order := weightsOf(rows, s.op.IsWeighted), []sortTerm{{field: s.op.Value}}
	for _, row := range rows.Sel {
		if s.op.Always != absent && (chooser{s.op.Always, absent}).takes(rows.Cols, row) {
			s.row = appendRow(s.row[:0], rows.Cols, s.op.Payload, row)
			if err := s.out.emit(weights.of(row), s.row); err != nil {
				return err
			}
		} else if !rows.Cols[s.op.Value].IsNull(int(row)) {
			s.edits.addRow(0, rows.Cols, order, s.op.Payload, row, weights.of(row))
		}
	}
	if s.edits.isFull() {
		return s.flush()
	}
	return nil
}

func (s *clockOperator) Finish() error {
	if err := s.flush(); err != nil {
		return err
	}
	return s.erase()
}

func (s *clockOperator) flush() error {
	defer s.edits.reset()
	s.alarm.isStale = true
	if s.boundary == nil {
		if err := s.advance(); err != nil {
			return err
		}
	}
	s.edits.sort()
	edits := s.edits.take(0)
	shown := make([]entry, 0, len(edits))
	err := s.trees.update(clockTree, edits, func(old, edit entry) entry {
		combined := addCounts(old, edit)
		combined.count = max(combined.count, 0)
		if bytes.Compare(edit.key, s.settled) < 0 {
			combined.count = 0
		}
		// What is stored is shown by its side of the boundary, and the rest of the edit is of rows that are passed for good.
		stored := combined.count - old.count
		if s.op.KeepsAhead {
			edit.count = 0
		} else {
			edit.count -= stored
		}
		if s.isShown(edit.key) {
			edit.count += stored
		}
		shown = append(shown, edit)
		return combined
	})
	for i := 0; i < len(shown) && err == nil; i++ {
		_, row, _ := shown[i].parts()
		err = s.out.emit(shown[i].count, row)
	}
	if err == nil {
		err = s.trees.makeRoom(s.Ctx())
	}
	if err != nil {
		return err
	}
	return s.out.flush()
}

// place returns a boundary of nil before the first batch.
func (s *clockOperator) place(ctx context.Context) (at int64, boundary []byte, err error) {
	data, err := s.trees.get(ctx, clockPlace)
	if r := reader(data); data != nil {
		at = r.signed()
		return at, r, nil
	}
	return 0, nil, err
}

// advance moves the boundary to the batch's time.
func (s *clockOperator) advance() error {
	now := s.Batch().Time()
	_, old, err := s.place(s.Ctx())
	if err != nil {
		return err
	}
	s.boundary, s.settled = s.boundaryAt(now), s.boundaryAt(now)
	if s.op.Wavers {
		s.settled = s.boundaryAt(now - wavering)
	}
	if s.boundary == nil {
		return s.Fail("the expression with now() has no value at this time")
	}
	from, to, sign := old, s.boundary, int64(1)
	if bytes.Compare(from, to) > 0 {
		from, to, sign = to, from, -sign
	}
	if s.op.KeepsAhead {
		sign = -sign
	}
	err = s.trees.forward(s.Ctx(), clockTree, from, func(e entry) (bool, error) {
		if bytes.Compare(e.key, to) >= 0 {
			return false, nil
		}
		_, row, _ := e.parts()
		return true, s.out.emit(sign*e.count, row)
	})
	if err == nil {
		err = s.trees.removeBefore(clockTree, s.settled, nil)
	}
	if err != nil {
		return err
	}
	return s.trees.put(clockPlace, append(binary.AppendVarint(nil, now), s.boundary...))
}

// nextDue returns when the boundary will pass the next row.
func (s *clockOperator) nextDue(ctx context.Context) (int64, error) {
	at, boundary, err := s.place(ctx)
	if err != nil || boundary == nil {
		return exec.Never, err
	}
	next, err := s.trees.first(ctx, clockTree, boundary)
	due := exec.Never
	if next.count > 0 {
		if !bytes.Equal(next.key, s.dueKey) || s.due <= at || s.op.Wavers {
			s.dueKey, s.due = next.key, at+1+int64(sort.Search(int(column.MaxTimestamp-at), func(later int) bool {
				boundary := s.boundaryAt(at + 1 + int64(later))
				return boundary == nil || bytes.Compare(boundary, next.key) > 0
			}))
		}
		due = s.due
	}
	if err != nil || !s.op.Wavers {
		return due, err
	}
	if stored, err := s.trees.count(ctx, clockTree); err != nil || stored == 0 {
		return due, err
	}
	return min(due, at-at%waveringCheck+waveringCheck), nil
}

// removeBefore removes a tree's entries that are before a key, a few at a time, and shows each few to visit if that is not nil.
func (t *trees) removeBefore(name, key []byte, visit func([]entry) error) error {
	for {
		var removed []entry
		err := t.forward(t.c.Ctx(), name, nil, func(e entry) (bool, error) {
			if bytes.Compare(e.key, key) >= 0 {
				return false, nil
			}
			removed = append(removed, entry{e.key, e.value, -e.count})
			return len(removed) < exec.DefaultVectorSize, nil
		})
		if err != nil || len(removed) == 0 {
			return err
		}
		if err := t.update(name, removed, addCounts); err != nil {
			return err
		}
		if visit != nil {
			if err := visit(removed); err != nil {
				return err
			}
		}
	}
}

// alarm is the exec.Clock of an operator that has work at some time. A view runs in every batch, so it only asks for ticks.
type alarm struct {
	next func(context.Context) (int64, error)
	due  int64
	// isStale says that a batch has run since due was worked out.
	isStale bool
}

// tickEvery keeps a steady stream of rows that leave from costing a batch for each.
const tickEvery = int64(200 * time.Millisecond / time.Microsecond)

func newAlarm(c *exec.Context, next func(context.Context) (int64, error)) *alarm {
	return c.Clock(func() exec.Clock { return &alarm{next: next, isStale: true} }).(*alarm)
}

func (a *alarm) Refresh(ctx context.Context) (err error) {
	if a.isStale {
		a.due, err = a.next(ctx)
		a.isStale = err != nil
	}
	return err
}

func (a *alarm) Due() int64 {
	if a.due > column.MaxTimestamp {
		return exec.Never
	}
	return (a.due + tickEvery - 1) / tickEvery * tickEvery
}

func (a *alarm) DueAfter(exec.Uptime) int64 { return a.Due() }
func (*alarm) StartBatch() error            { return nil }
func (*alarm) FinishBatch()                 {}
func (*alarm) Watermark() int64             { return exec.Never }
func (*alarm) SilentSince() int64           { return exec.Never }
