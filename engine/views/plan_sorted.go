package views

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/tine-stream/tine/engine/agg"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/sql"
)

// arguments gathers the fields that an operator needs, and computes those that its input lacks.
type arguments struct {
	*lowering
	in     *flow
	op     *Extend
	fields column.Schema
	texts  []string
}

func (l *lowering) argumentsOf(in *flow) *arguments {
	return &arguments{lowering: l, in: in, op: &Extend{input: in.input}}
}

// field returns the position of an expression's value. Unless the guard is nil, the expression is only computed for the
// rows of which that is true, in case it would fail on others.
func (a *arguments) field(s, guard *expr.Syntax) (position int, t column.Type) {
	if s == nil {
		return absent, t
	}
	compiled, err := expr.Compile(a.in.own(s), a.in.fields())
	if err != nil {
		a.err = cmp.Or(a.err, err)
		return 0, t
	}
	if position, isField := compiled.AsColumn(); isField {
		return position, compiled.Type()
	}
	if guard != nil && compiled.CanFail() {
		return a.field(expr.Fill("case when a then b end", guard, s), nil)
	}
	text := a.in.own(s).String()
	if !slices.Contains(a.texts, text) {
		name := s.Spell(func(id sql.ID) string { return a.logical.Columns[id].Name })
		a.texts, a.op.Computed, a.fields = append(a.texts, text), append(a.op.Computed, compiled), append(a.fields, column.Field{Name: name, Type: compiled.Type()})
	}
	return a.in.Width + slices.Index(a.texts, text), compiled.Type()
}

// filter returns the position of a call's filter, or absent.
func (a *arguments) filter(call expr.AggregateCall) int {
	if call.Filter == nil {
		return absent
	}
	position, _ := a.field(expr.Cast(call.Filter, column.Bool.Type()), nil)
	return position
}

// all returns the positions of a call's arguments, and the type of the last.
func (a *arguments) all(args []*expr.Syntax, guard *expr.Syntax) (positions []int, last column.Type) {
	positions = make([]int, len(args))
	for i, arg := range args {
		positions[i], last = a.field(arg, guard)
	}
	return positions, last
}

func (a *arguments) finish() *flow {
	if len(a.fields) == 0 {
		return a.in
	}
	return a.addAfter(a.op, a.in, a.fields, nil)
}

// sorted describes the input of a Top or a Window, and returns the columns of its payload.
func (l *lowering) sorted(r *sql.Relation, s sql.Sorting, in *flow) (Sorted, []sql.ID) {
	ids := passedBy(r, r.Inputs[0])
	if s.KeepsAll {
		ids = r.Inputs[0].Columns
	}
	sorted := Sorted{input: in.input, Partition: in.positionsOf(s.Partition), Payload: in.positionsOf(ids)}
	for _, term := range s.Order {
		sorted.Order = append(sorted.Order, sortTerm{in.position(term.Column), term.Descending, term.NullsFirst})
	}
	return sorted, slices.Clip(ids)
}

func (l *lowering) lowerTop(r *sql.Relation, op *sql.Top, in *flow) *flow {
	top := &Top{Ranking: op.Ranking, Skip: op.Skip, Last: op.Last, HasPlace: op.Place != sql.None}
	var ids []sql.ID
	top.Sorted, ids = l.sorted(r, op.Sorting, in)
	if top.HasPlace {
		ids = append(ids, op.Place)
	}
	out := l.add(top, l.fieldsOf(ids), ids, true, in)
	out.isEndless = false
	if in.IsWeighted {
		top.Table = l.addTable(out, "top", "every row, in order", in.isEndless)
	} else {
		top.Table = l.addTable(out, "top", fmt.Sprintf("the rows in the first %d places of each partition", op.Last), false)
		top.Table.Packed = true
	}
	return out
}

func (l *lowering) lowerWindow(r *sql.Relation, op *sql.Window, in *flow) *flow {
	window, args := &Window{}, l.argumentsOf(in)
	var ids []sql.ID
	window.Sorted, ids = l.sorted(r, op.Sorting, in)
	inPayload := func(position int) int {
		if position != absent && !slices.Contains(window.Payload, position) {
			window.Payload, ids = append(window.Payload, position), append(ids, sql.None)
		}
		return slices.Index(window.Payload, position)
	}
	for _, syntax := range op.Calls {
		call := newWindowCall(syntax, args, inPayload)
		behind, ahead, needsPeers := call.reach()
		window.Behind, window.Ahead, window.NeedsPeers = max(window.Behind, behind), max(window.Ahead, ahead), window.NeedsPeers || needsPeers
		window.Calls = append(window.Calls, call)
	}
	in = args.finish()
	window.input = in.input
	out := l.add(window, append(column.Pick(in.fields(), window.Payload), l.fieldsOf(op.As)...), append(ids, op.As...), true, in)
	window.Table = l.addTable(out, "window", "every row, in order, with its results", in.isEndless)
	return out
}

func newWindowCall(syntax *expr.Syntax, args *arguments, inPayload func(position int) int) windowCall {
	parts := syntax.Call()
	call := windowCall{name: parts.Name, frame: syntax.Window().Frame, chooser: chooser{inPayload(args.filter(parts)), absent}}
	if call.name == "lag" {
		call.lag, _ = strconv.Atoi(parts.Args[1].Text())
		parts.Args = []*expr.Syntax{parts.Args[0], parts.Args[2]}
	}
	positions, last := args.all(parts.Args, parts.Filter)
	for _, position := range positions {
		call.arguments = append(call.arguments, inPayload(position))
	}
	ledger, isReversible := agg.NewReversible(call.name, last)
	if isReversible {
		call.ledger = &ledger
	}
	if len(positions) > 0 && (isReversible || isExtreme(call.name)) {
		call.value = call.arguments[len(positions)-1]
	}
	return call
}

func isExtreme(name string) bool { return name == "min" || name == "min_by" || takesGreatest(name) }
