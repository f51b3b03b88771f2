package steps

import (
	"fmt"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/expr"
)

// timeCheckOperator stands before tuples move to an event-time window. It drops those whose time cannot be used, and
// shows the clock the others, so that every partition closes its windows by the same watermark.
type timeCheckOperator struct {
	*exec.Context
	clock *clock
	// earliest is the first time whose windows are sure to start in the year 1 or later.
	earliest int64
	kept     column.Selection
	failures []expr.Failure
}

func newTimeCheck(s *exec.Context) exec.Operator {
	op := s.Node.Op.(*Window)
	earliest := op.calendar.instantOf(op.calendar.positionOf(column.MinTimestamp) + op.Size)
	return &timeCheckOperator{Context: s, clock: clockOf(s), earliest: earliest}
}

func (s *timeCheckOperator) Receive(_ int, rows column.Rows) error {
	op := s.clock.op
	times, greatest := rows.Cols[op.Time], exec.NoWatermark
	earliest, latest := s.earliest, s.Batch().Now+op.Ahead.Microseconds()
	s.kept, s.failures = s.kept[:0], s.failures[:0]
	for _, row := range rows.Sel {
		if t := times.Ints[row]; times.IsNull(int(row)) || t < earliest || t > latest {
			s.failures = append(s.failures, expr.Failure{Row: row, Err: s.explain(times, int(row))})
		} else {
			s.kept, greatest = append(s.kept, row), max(greatest, t)
		}
	}
	s.clock.see(greatest)
	if err := s.Reject(exec.CodeInvalid, rows, s.failures); err != nil {
		return err
	}
	rows.Sel = s.kept
	return s.Emit(rows)
}

func (s *timeCheckOperator) explain(times *column.Vector, row int) error {
	name, now := s.InputSchema()[s.clock.op.Time].Name, s.Batch().Now
	switch {
	case times.IsNull(row):
		return fmt.Errorf("the time %q is null", name)
	case times.Ints[row] > now:
		return &exec.CodedError{Code: exec.CodeAhead, Message: fmt.Sprintf("the time %s is more than %v ahead of now(), which is %s",
			formatTime(times.Ints[row]), s.clock.op.Ahead, formatTime(now))}
	default:
		return fmt.Errorf("the time %s would have a window that starts before the year 1", formatTime(times.Ints[row]))
	}
}
