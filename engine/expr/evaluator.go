package expr

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/tine-stream/tine/engine/column"
)

// GrowingRows is how many rows to evaluate at once if Expr.CanGrow. It is so few that their results fit in memory even
// if each is as large as a value can be.
const GrowingRows = 4

// ErrVectorFull marks the rows whose results are too large to hold together. They are not invalid: evaluate
// them again, fewer at a time. A single row never gets it.
var ErrVectorFull = errors.New("the results of these tuples do not fit one vector")

// Context is what an expression can know besides its tuple.
type Context struct {
	BatchID                        column.BatchID
	Now                            int64
	PartitionIndex, PartitionCount int
}

// Failure is a row on which an expression failed. Err's text is valid UTF-8 of bounded length, without U+0000.
type Failure struct {
	Row int32
	Err error
}

// Evaluator runs an expression, and owns the buffers that it reuses from call to call. It is for one goroutine.
type Evaluator struct {
	expr       *Expr
	root       node
	frame      frame
	isBounded  bool
	after      *Evaluator
	ok, isTrue column.Selection
}

// NewEvaluator returns an evaluator of e whose result can take the 4 GiB that a vector can address.
func (e *Expr) NewEvaluator() *Evaluator {
	return &Evaluator{expr: e, root: newNode(e), frame: frame{canFail: e.CanFail()}}
}

// NewBoundedEvaluator is NewEvaluator for a caller that can try again with fewer rows. Where several rows would
// take more than a few megabytes, they all fail with ErrVectorFull.
//
// If after is not nil, the caller must run it on the same rows just before each call of this one. The two then share
// the limits on memory, as the expressions of one step do.
func (e *Expr) NewBoundedEvaluator(after *Evaluator) *Evaluator {
	ev := e.NewEvaluator()
	ev.isBounded, ev.after = true, after
	return ev
}

// Eval computes the rows in rows.Sel into a vector of rows.Len rows, at the same positions. ok is rows.Sel without
// the failed rows, and failures are in row order. All three are for reading only, and are valid until the
// evaluator's next call and as long as the input is.
func (ev *Evaluator) Eval(ctx *Context, rows column.Rows) (result *column.Vector, ok column.Selection, failures []Failure) {
	f := &ev.frame
	f.start(ctx, rows)
	result = ev.pass(rows.Sel)
	if f.isOverfull {
		f.start(ctx, rows)
		result = ev.evalRowByRow(rows)
	}
	slices.SortFunc(f.failures, func(a, b Failure) int { return cmp.Compare(a.Row, b.Row) })
	return result, f.survivors(rows.Sel, &ev.ok), f.failures
}

// pass runs the nodes once. It drops buffers that have grown large, or every step of every partition would keep its own.
func (ev *Evaluator) pass(sel column.Selection) *column.Vector {
	f := &ev.frame
	f.bytesWritten, f.isAlone = 0, len(sel) == 1
	if ev.after != nil {
		f.bytesWritten, f.isAlone = ev.after.frame.bytesWritten, ev.after.frame.isAlone
	}
	before := f.bytesWritten
	result := ev.root.eval(f, sel)
	if made := f.bytesWritten - before; made > overfullBytes || f.ctx != nil && made*f.ctx.PartitionCount > keptBytes {
		ev.root = newNode(ev.expr)
	}
	return result
}

// keptBytes is how much an expression's buffers may keep between calls, in all partitions together.
const keptBytes = 32 << 20

// evalRowByRow is the slow path, for rows whose intermediate values are too large to hold together.
func (ev *Evaluator) evalRowByRow(rows column.Rows) *column.Vector {
	f, result := &ev.frame, newVector(ev.expr.typ)
	result.Prepare(rows.Len)
	for i, row := range rows.Sel {
		if ev.isBounded {
			f.fail(row, ErrVectorFull)
			continue
		}
		switch value := ev.pass(rows.Sel[i : i+1]); {
		case f.hasFailed(row):
		case !hasRoom(result, value, int(row)):
			f.fail(row, ErrVectorFull)
		default:
			result.Set(int(row), value, int(row))
		}
	}
	return result
}

// hasRoom reports whether dst's spans could still address everything after a row of src is copied in.
func hasRoom(dst, src *column.Vector, row int) bool {
	if dst.Type.IsArray && !src.IsNull(row) && int64(dst.Elems.Len()+src.Spans[row].Len()) > math.MaxUint32 {
		return false
	}
	return int64(dataBytes(dst)+valueBytes(src, row)) <= math.MaxUint32
}

// Select evaluates a bool expression, and returns the rows for which it is true.
func (ev *Evaluator) Select(ctx *Context, rows column.Rows) (isTrue column.Selection, failures []Failure) {
	result, ok, failures := ev.Eval(ctx, rows)
	ev.isTrue = selectTrue(ev.isTrue, result, ok)
	return ev.isTrue, failures
}

// selectTrue overwrites dst with the rows of sel for which v is true. It does not branch on the values,
// which a processor cannot predict.
func selectTrue(dst column.Selection, v *column.Vector, sel column.Selection) column.Selection {
	dst = slices.Grow(dst[:0], len(sel))[:len(sel)]
	n, values, nulls := 0, v.Ints, v.Nulls
	if len(nulls) == 0 {
		for _, row := range sel {
			dst[n] = row
			n += int(values[row])
		}
		return dst[:n]
	}
	for _, row := range sel {
		dst[n] = row
		n += int(values[row] & boolInt(!nulls[row]))
	}
	return dst[:n]
}

func boolInt(b bool) int64 {
	if b {
		return 1
	}
	return 0
}
