package expr

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/tine-stream/tine/engine/column"
)

// The limits on one value. A tuple that would pass them fails.
const (
	// MaxValueBytes bounds a text or JSON value, and all the text in an array.
	MaxValueBytes = 64 << 20
	// MaxElements bounds the length of an array.
	MaxElements = 100_000_000
)

// GrowingRows is a number of rows whose results fit one vector even if each is as large as a value can be.
const GrowingRows = 32

// ErrVectorFull marks the rows whose results did not fit into the 4 GiB that a vector can address. It is no fault
// of theirs: evaluate them again. It takes more than GrowingRows rows, and results of megabytes.
var ErrVectorFull = errors.New("the results of these tuples do not fit one vector")

// Context is what an expression can know besides its tuple.
type Context struct {
	BatchID, Now                   int64
	PartitionIndex, PartitionCount int
}

// Failure is a row on which an expression failed. Err's text is valid UTF-8 of bounded length, without U+0000.
type Failure struct {
	Row int32
	Err error
}

// Evaluator runs an expression, and owns the buffers that it reuses from call to call. It is for one goroutine.
type Evaluator struct {
	typ        column.Type
	root       node
	frame      frame
	ok, isTrue column.Selection
}

// NewEvaluator returns an evaluator of e.
func (e *Expr) NewEvaluator() *Evaluator { return &Evaluator{typ: e.typ, root: newNode(e)} }

// Eval computes the rows in rows.Sel into a vector of rows.Len rows, at the same positions. ok is rows.Sel without
// the failed rows, and failures are in row order. All three are for reading only, and are valid until the
// evaluator's next call and as long as the input is.
func (ev *Evaluator) Eval(ctx *Context, rows column.Rows) (result *column.Vector, ok column.Selection, failures []Failure) {
	f := &ev.frame
	f.start(ctx, rows)
	result = ev.root.eval(f, rows.Sel)
	if f.isCrowded {
		f.start(ctx, rows)
		result = ev.evalOneByOne(rows)
	}
	slices.SortFunc(f.failures, func(a, b Failure) int { return cmp.Compare(a.Row, b.Row) })
	return result, f.survivors(rows.Sel, &ev.ok), f.failures
}

// evalOneByOne is the slow way, for rows whose values are too large to hold together on the way to the result.
func (ev *Evaluator) evalOneByOne(rows column.Rows) *column.Vector {
	f, result := &ev.frame, newVector(ev.typ)
	f.isAlone = true
	result.Prepare(rows.Len)
	for i, row := range rows.Sel {
		value := ev.root.eval(f, rows.Sel[i:i+1])
		switch {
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

// frame is what the nodes share during one Eval.
type frame struct {
	ctx  *Context
	cols []*column.Vector
	len  int
	// bound is the stack of values that formBind has computed.
	bound    []*column.Vector
	failures []Failure
	// failed has an entry for each row once there is a failure.
	failed []bool
	// isCrowded is set when a vector has outgrown crowdedBytes. The rest of that pass does nothing, and the rows
	// are evaluated again with isAlone set, so that a tuple's fate never depends on its neighbours.
	isCrowded, isAlone bool
}

// crowdedBytes is far enough below 4 GiB that no one more value can overflow a span.
const crowdedBytes = 64 << 20

func (f *frame) start(ctx *Context, rows column.Rows) {
	*f = frame{ctx: ctx, cols: rows.Cols, len: rows.Len, bound: f.bound[:0], failures: f.failures[:0], failed: f.failed[:0]}
}

func (f *frame) fail(row int32, err error) {
	if len(f.failed) == 0 {
		f.failed = append(f.failed, make([]bool, f.len)...)
	}
	f.failed[row] = true
	f.failures = append(f.failures, Failure{row, err})
}

func (f *frame) hasFailed(row int32) bool { return len(f.failed) > 0 && f.failed[row] }

// crowds reports whether a vector that has grown by this many bytes ends the pass.
func (f *frame) crowds(bytes int) bool {
	if bytes > crowdedBytes && !f.isAlone {
		f.isCrowded = true
	}
	return f.isCrowded
}

// survivors returns the rows of sel that have not failed. It writes to buffer, which may hold sel, only if some have.
func (f *frame) survivors(sel column.Selection, buffer *column.Selection) column.Selection {
	switch {
	case f.isCrowded:
		return nil
	case len(f.failed) == 0:
		return sel
	}
	*buffer = without((*buffer)[:0], sel, f.failed)
	return *buffer
}

// without appends the rows of sel that are not marked.
func without(dst, sel column.Selection, marked []bool) column.Selection {
	for _, row := range sel {
		if !marked[row] {
			dst = append(dst, row)
		}
	}
	return dst
}
