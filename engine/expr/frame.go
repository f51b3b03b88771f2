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
	// bytesWritten counts the bytes of text and elements that nodes have written in this pass, and nodeBytesWritten
	// those of the node that is running.
	bytesWritten, nodeBytesWritten int
	// isOverfull is set when several rows together have written more than overfullBytes. The rest of that pass does
	// nothing, and the rows are evaluated again one at a time. Only then, with isAlone set, can a row fail for passing
	// MaxWorkBytes, so whether a tuple fails never depends on the others in its vector.
	isOverfull, isAlone bool
	canFail             bool
}

// overfullBytes is above what a vector of ordinary tuples makes, and far below MaxWorkBytes.
const overfullBytes = 8 << 20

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

// overfills notes how many bytes the node at work has written so far, and reports whether that ends the pass.
func (f *frame) overfills(bytes int) bool {
	f.nodeBytesWritten = bytes
	if f.bytesWritten+bytes > overfullBytes && !f.isAlone {
		f.isOverfull = true
	}
	return f.isOverfull
}

// endNode ends a node's work on these rows, and fails one that has made too much.
func (f *frame) endNode(sel column.Selection) {
	f.bytesWritten, f.nodeBytesWritten = f.bytesWritten+f.nodeBytesWritten, 0
	if f.bytesWritten > MaxWorkBytes && f.isAlone && f.canFail && len(sel) > 0 && !f.hasFailed(sel[0]) {
		f.fail(sel[0], errTooMuchWork)
	}
}

// survivors returns the rows of sel that have not failed. It writes to buffer, which may hold sel, only if some have.
func (f *frame) survivors(sel column.Selection, buffer *column.Selection) column.Selection {
	switch {
	case f.isOverfull:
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
