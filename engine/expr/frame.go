package expr

import "github.com/tine-stream/tine/engine/column"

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
	// made counts the bytes of text and elements that nodes have written in this pass, and making those of the
	// node that is at work.
	made, making int
	// isCrowded is set when several rows have made more than crowdedBytes. The rest of that pass does nothing, and
	// only a row that is alone can pass MaxWorkBytes, so that a tuple's fate never depends on its neighbours.
	isCrowded, isAlone bool
	canFail            bool
}

// crowdedBytes is above what a vector of ordinary tuples makes, and far below MaxWorkBytes.
const crowdedBytes = 8 << 20

func (f *frame) start(ctx *Context, rows column.Rows) {
	*f = frame{
		ctx: ctx, cols: rows.Cols, len: rows.Len, canFail: f.canFail,
		bound: f.bound[:0], failures: f.failures[:0], failed: f.failed[:0],
	}
}

func (f *frame) fail(row int32, err error) {
	if len(f.failed) == 0 {
		f.failed = append(f.failed, make([]bool, f.len)...)
	}
	f.failed[row] = true
	f.failures = append(f.failures, Failure{row, err})
}

func (f *frame) hasFailed(row int32) bool { return len(f.failed) > 0 && f.failed[row] }

// crowds notes how many bytes the node at work has written so far, and reports whether that ends the pass.
func (f *frame) crowds(bytes int) bool {
	if f.making = bytes; f.made+bytes > crowdedBytes && !f.isAlone {
		f.isCrowded = true
	}
	return f.isCrowded
}

// settle ends a node's work on these rows, and fails one that has made too much.
func (f *frame) settle(sel column.Selection) {
	f.made, f.making = f.made+f.making, 0
	if f.made > MaxWorkBytes && f.isAlone && f.canFail && len(sel) > 0 && !f.hasFailed(sel[0]) {
		f.fail(sel[0], errTooMuchWork)
	}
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
