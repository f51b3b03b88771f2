package views

import (
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/sql"
)

// joinErasure is a Join's part in an erasure. It also nets every bucket that has withdrawals, since a withdrawn row stays in
// its run until then.
type joinErasure struct {
	*joinOperator
	searches [2]search
	// takesKey says, by side, that a key which has the value there loses the rows of the other side too.
	takesKey [2]bool
	// leaving has the pairs of row and weight that are about to be withdrawn from one bucket, and found those yet to be added to it.
	leaving exec.Buffer
	found   *column.Table
}

func (s *joinOperator) erase() error {
	searches := [2]search{newSearch(s.Context, leftSide), newSearch(s.Context, rightSide)}
	if !searches[leftSide].hasWork && !searches[rightSide].hasWork {
		return nil
	}
	e := &joinErasure{joinOperator: s, searches: searches, leaving: s.NewBuffer(pairSchema, []bool{true, true}), found: column.NewTable(pairSchema)}
	// With no weights, what has been emitted stays emitted. If the value came again, it must not bring back a row that is
	// meant to be given once.
	for side, edge := range s.Node.Inputs {
		e.takesKey[side] = !s.op.IsWeighted && (s.op.Kind == sql.Semi || mayBeDistinct(edge.From))
	}
	isHead := func(key []byte) bool {
		rest, _ := searches[leftSide].cutKey(key, s.op.Sides[leftSide].Key)
		return rest[0] == 0
	}
	return s.buckets.eachKey(isHead, func(head []byte) error { return e.eraseKey(head[:len(head)-1]) })
}

// mayBeDistinct reports whether the planner may count on some fields to tell apart the rows of a node that only grow.
func mayBeDistinct(node *plan.Node) bool {
	seen := map[*plan.Node]bool{}
	var reaches func(plan.Edge) bool
	reaches = func(edge plan.Edge) bool {
		from := edge.From
		if seen[from] || !from.IsForViews() {
			return false
		}
		seen[from] = true
		_, isDistinct := from.Op.(*Aggregate)
		return isDistinct || slices.ContainsFunc(from.Inputs, reaches)
	}
	return reaches(plan.Edge{From: node})
}

func (e *joinErasure) eraseKey(key []byte) error {
	var hasValue [2]bool
	for side := range hasValue {
		_, hasValue[side] = e.searches[side].cutKey(key, e.op.Sides[side].Key)
	}
	for side := range hasValue {
		search, payload := &e.searches[side], e.op.Sides[side].Payload
		takesAll := hasValue[side] || hasValue[1-side] && e.takesKey[1-side]
		if takesAll || search.looksAt(payload) {
			if err := e.remove(key, side, func(row []byte) bool { return takesAll || search.isInRow(row, payload) }); err != nil {
				return err
			}
		}
		if _, err := e.netted(key, side); err != nil {
			return err
		}
	}
	return nil
}

// netted returns a bucket that has no withdrawals. It is valid until the next head is read.
func (e *joinErasure) netted(key []byte, side int) (*bucket, error) {
	h, err := e.buckets.readHead(key)
	if err != nil || h[side].withdrawals == 0 {
		return &h[side], err
	}
	if err := e.buckets.compact(key, side, &h[side]); err != nil {
		return nil, err
	}
	return &h[side], e.buckets.writeHead(key, &h)
}

// remove withdraws the rows of a bucket that match, as if the input had.
func (e *joinErasure) remove(key []byte, side int, matches func(row []byte) bool) error {
	own, err := e.netted(key, side)
	if err != nil {
		return err
	}
	err = e.buckets.scan(key, side, own, false, func(row []byte, weight int64) error {
		if !matches(row) {
			return nil
		}
		if appendPair(e.found, row, -weight); isFull(e.found) {
			return e.keepFound()
		}
		return nil
	})
	if err == nil {
		err = e.keepFound()
	}
	if err != nil {
		return err
	}
	return e.leaving.Drain(e.VectorSize(), func(pairs column.Rows) error { return e.withdraw(key, side, pairs) })
}

func (e *joinErasure) keepFound() error {
	defer e.found.Reset()
	return e.leaving.Add(e.found.Rows())
}

// withdraw makes some pairs the present vector, and joins that.
func (e *joinErasure) withdraw(key []byte, side int, pairs column.Rows) error {
	e.payloads.Reset()
	e.groups.Reset()
	e.members.Reset()
	group, _ := e.groups.Add(key)
	e.members.Grow(1)
	e.side, e.weights = side, e.weights[:0]
	for _, row := range pairs.Sel {
		e.payloads.AppendText(pairs.Cols[0].Text(int(row)))
		e.weights = append(e.weights, pairs.Cols[1].Ints[row])
		e.members.Add(group)
	}
	if err := e.joinKey(group); err != nil {
		return err
	}
	return e.buckets.makeRoom(e.Ctx())
}
