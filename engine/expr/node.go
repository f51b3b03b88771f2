package expr

import "github.com/tine-stream/tine/engine/column"

// node is a part of an Expr with the buffers that one evaluator needs for it.
type node interface {
	// eval returns a vector of f.len rows, in which the rows of sel are defined, but for those that it fails.
	// It does not write to sel. The vector is valid until the node's next eval.
	eval(f *frame, sel column.Selection) *column.Vector
}

func newNode(e *Expr) node {
	switch e.form {
	case formColumn:
		return columnNode(e.position)
	case formBound:
		return boundNode(e.position)
	case formConstant:
		return &constantNode{value: e.value}
	case formPoisoned:
		return newNode(null(e.typ))
	}
	args := make([]node, len(e.args))
	for i, arg := range e.args {
		args[i] = newNode(arg)
	}
	switch e.form {
	case formBind:
		return &bindNode{subject: args[0], body: args[1]}
	case formCase:
		return &caseNode{args: args, out: newVector(e.typ)}
	case formCoalesce:
		return &coalesceNode{args: args, out: newVector(e.typ)}
	case formAnd, formOr:
		return &connectiveNode{args: args, decisive: boolInt(e.form == formOr), out: newVector(tBool)}
	default:
		return newCall(e, args)
	}
}

// newVector returns a vector for values of this type. See intervalAt for how it holds intervals.
func newVector(t column.Type) *column.Vector {
	if t == tInterval {
		t = tDecimal
	}
	return column.NewVector(t)
}

type columnNode int

func (n columnNode) eval(f *frame, _ column.Selection) *column.Vector { return f.cols[n] }

type boundNode int

func (n boundNode) eval(f *frame, _ column.Selection) *column.Vector { return f.bound[n] }

// constantNode repeats its value in a vector that it fills only when it meets more rows than ever before.
type constantNode struct {
	value          *column.Vector
	repeated, view column.Vector
}

func (n *constantNode) eval(f *frame, _ column.Selection) *column.Vector {
	if n.repeated.Len() < max(f.len, 1) {
		n.repeated.Type = n.value.Type
		n.repeated.View(n.value, make([]int32, max(f.len, 1, 2*n.repeated.Len())))
	}
	n.view = n.repeated.Slice(0, f.len)
	return &n.view
}

type bindNode struct {
	subject, body node
	alive         column.Selection
}

func (n *bindNode) eval(f *frame, sel column.Selection) *column.Vector {
	subject := n.subject.eval(f, sel)
	f.bound = append(f.bound, subject)
	result := n.body.eval(f, f.survivors(sel, &n.alive))
	f.bound = f.bound[:len(f.bound)-1]
	return result
}

// connectiveNode is "and" or "or". A row goes on to the next operand until one has the decisive value.
type connectiveNode struct {
	args     []node
	decisive int64
	out      *column.Vector
	open     column.Selection
}

func (n *connectiveNode) eval(f *frame, sel column.Selection) *column.Vector {
	n.out.Prepare(f.len)
	if cap(n.open) < len(sel) {
		n.open = make(column.Selection, len(sel))
	}
	for _, arg := range n.args {
		if len(sel) == 0 {
			break
		}
		operand := arg.eval(f, sel)
		sel = n.absorb(operand, f.survivors(sel, &n.open))
	}
	return n.out
}

// absorb folds an operand into the result, and returns the rows that it has left undecided.
func (n *connectiveNode) absorb(operand *column.Vector, sel column.Selection) column.Selection {
	out, values, open, count := n.out, operand.Ints, n.open[:len(sel)], 0
	if len(operand.Nulls) == 0 && len(out.Nulls) == 0 {
		results, decisive := out.Ints, n.decisive
		for _, row := range sel {
			results[row], open[count] = values[row], row
			count += int(values[row] ^ decisive)
		}
		return open[:count]
	}
	for _, row := range sel {
		switch {
		case operand.IsNull(int(row)):
			out.SetNull(int(row))
		case values[row] == n.decisive:
			out.Set(int(row), operand, int(row))
			continue
		default:
			out.Ints[row] = values[row]
		}
		open[count] = row
		count++
	}
	return open[:count]
}

type caseNode struct {
	args        []node
	out         *column.Vector
	open, taken column.Selection
}

func (n *caseNode) eval(f *frame, sel column.Selection) *column.Vector {
	n.out.Prepare(f.len)
	args := n.args
	for ; len(args) > 1 && len(sel) > 0; args = args[2:] {
		condition := args[0].eval(f, sel)
		sel = f.survivors(sel, &n.open)
		n.taken = selectTrue(n.taken, condition, sel)
		n.open = n.open[:0]
		for _, row := range sel {
			if condition.IsNull(int(row)) || !condition.Bool(int(row)) {
				n.open = append(n.open, row)
			}
		}
		sel = n.open
		n.take(f, args[1], n.taken)
	}
	n.take(f, args[len(args)-1], sel)
	return n.out
}

func (n *caseNode) take(f *frame, result node, sel column.Selection) {
	if len(sel) > 0 {
		value := result.eval(f, sel)
		scatter(f, n.out, value, f.survivors(sel, &n.taken))
	}
}

type coalesceNode struct {
	args        []node
	out         *column.Vector
	open, taken column.Selection
}

func (n *coalesceNode) eval(f *frame, sel column.Selection) *column.Vector {
	n.out.Prepare(f.len)
	for i, arg := range n.args {
		value := arg.eval(f, sel)
		if len(value.Nulls) == 0 && i == 0 {
			return value
		}
		sel = f.survivors(sel, &n.open)
		if len(value.Nulls) == 0 || i == len(n.args)-1 {
			scatter(f, n.out, value, sel)
			break
		}
		n.taken = without(n.taken[:0], sel, value.Nulls)
		scatter(f, n.out, value, n.taken)
		n.open = n.open[:0]
		for _, row := range sel {
			if value.Nulls[row] {
				n.open = append(n.open, row)
			}
		}
		sel = n.open
	}
	return n.out
}

// scatter copies these rows of src to the same rows of dst, which are not null yet.
func scatter(f *frame, dst, src *column.Vector, sel column.Selection) {
	if dst.Type.Layout() == column.InInts && len(src.Nulls) == 0 {
		for _, row := range sel {
			dst.Ints[row] = src.Ints[row]
		}
		return
	}
	before := heapBytes(dst)
	for _, row := range sel {
		dst.Set(int(row), src, int(row))
		if f.overfills(heapBytes(dst) - before) {
			break
		}
	}
	f.endNode(sel)
}
