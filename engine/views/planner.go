package views

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tine-stream/tine/engine/agg"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/sql"
)

// Planner plans views.
type Planner struct {
	// NewTotals makes the op that aggregates rows which only grow, into accumulators. Its operator gives changes, with a
	// GroupChanges. It must call addNode once, with the op, which adds its node and returns the state for it to write.
	NewTotals func(c *plan.ViewChecker, aggregation *agg.Aggregation, addNode func(plan.Op) *plan.State)
}

// Plan is plan.Registry.View.
func (p Planner) Plan(c *plan.ViewChecker) {
	logical, err := sql.Build(c.Doc.SQL.Parsed, catalog{c})
	if err == nil {
		if logical.PlaceKey != nil && !c.IsStoredWithoutKey() {
			logical.Key, logical.IsUnique, c.View.IsKeyedByPlace = logical.PlaceKey, true, true
		}
		c.View.Origins = originsIn(c.View, logical)
		l := &lowering{Planner: p, ViewChecker: c, logical: logical, flows: map[*sql.Relation]*flow{}}
		err = l.lowerView()
	}
	if err != nil {
		c.Fail(err)
	}
}

// lowering adds the nodes of one view. It keeps its first error, and goes on.
type lowering struct {
	Planner
	*plan.ViewChecker
	logical *sql.Plan
	flows   map[*sql.Relation]*flow
	// described is the operator that is being planned, and notes has what the fingerprint needs beyond the logical plan.
	described plan.OperatorDescription
	notes     string
	// isStored says that some totals keep the view's rows.
	isStored bool
	err      error
}

// flow is a relation's rows as they leave a node.
type flow struct {
	node *plan.Node
	input
	// positions says which field has each of the relation's columns. The node may have others.
	positions map[sql.ID]int
	// operator is a position in the view's Operators. isEndless says that the rows pile up for as long as tuples come.
	operator  int
	isEndless bool
}

func (f *flow) fields() column.Schema { return f.node.Schema[:f.Width] }

func (f *flow) positionsOf(ids []sql.ID) []int {
	positions := make([]int, len(ids))
	for i, id := range ids {
		positions[i] = f.position(id)
	}
	return positions
}

func (f *flow) position(id sql.ID) int {
	if id == sql.None {
		return absent
	}
	return f.positions[id]
}

// own returns an expression with positions of the flow's fields in place of columns.
func (f *flow) own(s *expr.Syntax) *expr.Syntax { return s.Renumber(f.position) }

func (l *lowering) fail(offset int, format string, args ...any) {
	l.err = cmp.Or(l.err, error(&expr.Error{Message: fmt.Sprintf(format, args...), Offset: offset}))
}

// compile compiles an expression on a flow's fields, which has been checked before.
func (l *lowering) compile(in *flow, s *expr.Syntax, t column.Type) *expr.Expr {
	compiled, err := expr.CompileAs(s, in.fields(), t)
	if err != nil {
		l.err = cmp.Or(l.err, err)
		return expr.Column(0, t)
	}
	return compiled
}

// add adds a node whose rows have these fields. ids has the column of each of the first few, or sql.None.
func (l *lowering) add(op plan.Op, fields column.Schema, ids []sql.ID, isWeighted bool, inputs ...*flow) *flow {
	nodes := make([]*plan.Node, len(inputs))
	out := &flow{input: input{len(fields), isWeighted}, positions: map[sql.ID]int{}}
	for i, in := range inputs {
		nodes[i], out.isEndless = in.node, out.isEndless || in.isEndless
	}
	out.node = l.Add(op, withWeight(fields, isWeighted), nodes...)
	for position, id := range ids {
		out.positions[id] = position
	}
	return out
}

// addAfter adds a node whose rows have the input's fields, and then these.
func (l *lowering) addAfter(op plan.Op, in *flow, fields column.Schema, ids []sql.ID) *flow {
	out := l.add(op, slices.Concat(in.fields(), fields), nil, in.IsWeighted, in)
	out.positions = maps.Clone(in.positions)
	for i, id := range ids {
		out.positions[id] = in.Width + i
	}
	return out
}

// addTable gives a flow's node a table of blobs, and says in the plan what is in that.
func (l *lowering) addTable(out *flow, name, stores string, grows bool) *plan.State {
	l.described.Stores, l.described.Grows = stores, grows
	return l.AddTable(out.node, name, newBlobTable())
}

func (l *lowering) fieldsOf(ids []sql.ID) column.Schema { return column.Pick(l.logical.Columns, ids) }

func (l *lowering) lowerView() error {
	for _, r := range l.logical.Root.Relations() {
		if l.err != nil {
			return l.err
		}
		if l.isStored {
			break // What is left only computes the view's values, which the totals do.
		}
		inputs := make([]*flow, len(r.Inputs))
		l.described = plan.OperatorDescription{Does: l.logical.Describe(r)}
		for i, input := range r.Inputs {
			inputs[i] = l.flows[input]
			l.described.Inputs = append(l.described.Inputs, inputs[i].operator)
		}
		out := *l.lower(r, inputs)
		out.operator, l.View.Operators = len(l.View.Operators), append(l.View.Operators, l.described)
		l.flows[r] = &out
	}
	l.checkOutputs()
	if l.err != nil {
		return l.err
	}
	l.lowerResult()
	l.Finish(l.logical.Canonical() + l.notes)
	return l.err
}

func (l *lowering) lower(r *sql.Relation, inputs []*flow) *flow {
	switch op := r.Op.(type) {
	case *sql.Scan:
		return l.lowerScan(r, op)
	case *sql.Values:
		return l.lowerValues(op)
	case *sql.Filter:
		in := inputs[0]
		return l.addAfter(&Filter{in.input, l.compile(in, in.own(expr.Infix("and", op.Conditions...)), column.Bool.Type())}, in, nil, nil)
	case *sql.Extend:
		extend := &Extend{input: inputs[0].input}
		for i, value := range op.Values {
			extend.Computed = append(extend.Computed, l.compile(inputs[0], inputs[0].own(value), l.logical.Columns[op.As[i]].Type))
		}
		return l.addAfter(extend, inputs[0], l.fieldsOf(op.As), op.As)
	case *sql.Unnest:
		in, element := inputs[0], l.logical.Columns[op.As]
		fields := column.Schema{element, {Name: "ordinality", Type: column.Int.Type()}}
		return l.addAfter(&Unnest{in.input, l.compile(in, in.own(op.Array), element.Type.Array())}, in, fields, []sql.ID{op.As, op.Ordinal})
	case *sql.Repeat:
		return l.addAfter(&Repeat{inputs[0].input, inputs[0].position(op.Times)}, inputs[0], nil, nil)
	case *sql.Union:
		return l.lowerUnion(op, inputs)
	case *sql.Join:
		return l.lowerJoin(r, op, inputs)
	case *sql.Aggregate:
		return l.lowerAggregate(r, op, inputs[0])
	case *sql.Window:
		return l.lowerWindow(r, op, inputs[0])
	case *sql.Top:
		return l.lowerTop(r, op, inputs[0])
	default:
		return l.lowerClock(r, op.(*sql.Clock), inputs[0])
	}
}

func (l *lowering) lowerValues(op *sql.Values) *flow {
	fields := l.fieldsOf(op.As)
	table, none := column.NewTable(fields), &flow{node: &plan.Node{}}
	for _, row := range op.Rows {
		for i, value := range row {
			result, _, failures := l.compile(none, value, fields[i].Type).NewEvaluator().Eval(&expr.Context{}, column.Rows{Len: 1, Sel: column.All(1)})
			if len(failures) > 0 {
				l.fail(value.Offset(), "%v", failures[0].Err)
				table.Cols[i].AppendNull()
			} else {
				table.Cols[i].Append(result, 0)
			}
		}
		table.Len++
	}
	l.View.HasSeeds = true
	return l.add(&Values{Rows: table}, fields, op.As, false)
}

func (l *lowering) lowerUnion(op *sql.Union, inputs []*flow) *flow {
	if len(inputs) == 1 {
		renamed := *inputs[0]
		renamed.positions = map[sql.ID]int{}
		for i, id := range op.As {
			renamed.positions[id] = inputs[0].position(op.From[0][i])
		}
		return &renamed
	}
	union, isWeighted := &Union{}, slices.ContainsFunc(inputs, func(in *flow) bool { return in.IsWeighted })
	for i, in := range inputs {
		from := in.positionsOf(op.From[i])
		switch {
		case in.IsWeighted:
			from = append(from, in.Width)
		case isWeighted:
			from = append(from, absent)
		}
		union.From = append(union.From, from)
	}
	return l.add(union, l.fieldsOf(op.As), op.As, isWeighted, inputs...)
}

// passedBy returns those of an input's columns that a relation passes on.
func passedBy(r, input *sql.Relation) []sql.ID {
	return slices.DeleteFunc(slices.Clone(input.Columns), func(id sql.ID) bool { return !slices.Contains(r.Columns, id) })
}

func (l *lowering) lowerJoin(r *sql.Relation, op *sql.Join, inputs []*flow) *flow {
	join := &Join{Kind: op.Kind}
	join.IsWeighted = inputs[0].IsWeighted || inputs[1].IsWeighted || op.Kind != sql.Inner && op.Kind != sql.Semi
	var ids []sql.ID
	for side, in := range inputs {
		var payload []sql.ID
		if side == leftSide || op.Kind.GivesPairs() {
			payload = passedBy(r, r.Inputs[side])
		}
		join.Sides[side], ids = JoinSide{input: in.input, Payload: in.positionsOf(payload)}, append(ids, payload...)
	}
	for _, key := range op.Keys {
		join.Sides[leftSide].Key = append(join.Sides[leftSide].Key, inputs[leftSide].position(key.Left))
		join.Sides[rightSide].Key = append(join.Sides[rightSide].Key, inputs[rightSide].position(key.Right))
		join.NullsMatch = append(join.NullsMatch, key.NullsMatch)
	}
	if op.Kind == sql.Mark {
		ids = append(ids, op.Mark)
	}
	out := l.add(join, l.fieldsOf(ids), ids, join.IsWeighted, inputs...)
	describe := func(side int) string {
		if payload := join.Sides[side].Payload; len(payload) > 0 {
			return "the rows (" + listNames(column.Pick(inputs[side].fields(), payload)) + ")"
		}
		return "a count"
	}
	stores := fmt.Sprintf("for each key, %s on the left and %s on the right", describe(leftSide), describe(rightSide))
	join.Table = l.addTable(out, "join", stores, out.isEndless)
	join.Table.Packed = true // Runs never change, and a head that grows would soon leave its page anyway.
	out.isEndless = inputs[leftSide].isEndless || out.isEndless && op.Kind.GivesPairs()
	return out
}

func listNames(fields column.Schema) string { return strings.Join(fields.Names(), ", ") }

func (l *lowering) lowerClock(r *sql.Relation, op *sql.Clock, in *flow) *flow {
	clock := &Clock{
		input: in.input, Value: in.position(op.Value), Always: in.position(op.Always), Payload: in.positionsOf(r.Columns), Wavers: op.Wavers,
		Threshold:  l.compile(in, op.Threshold, l.logical.Columns[op.Value].Type),
		KeepsAhead: op.Operator[0] == '>', PassesEqual: op.Operator == ">" || op.Operator == "<=",
	}
	const year2030 = 1_893_456_000_000_000
	value, _, failures := clock.Threshold.NewEvaluator().Eval(&expr.Context{Now: year2030}, column.Rows{Len: 1, Sel: column.All(1)})
	if len(failures) > 0 {
		l.fail(op.Threshold.Offset(), "%v", failures[0].Err)
	} else if value.IsNull(0) {
		l.fail(op.Threshold.Offset(), "this expression with now() is always null")
	}
	out := l.add(clock, l.fieldsOf(r.Columns), r.Columns, true, in)
	clock.Table = l.addTable(out, "clock", "the rows that the clock has yet to pass", false)
	out.isEndless = in.isEndless && (!clock.KeepsAhead || clock.Always != absent)
	return out
}

// catalog is the sql.Catalog of one view.
type catalog struct{ *plan.ViewChecker }

func (c catalog) IsAggregate(name string) bool { return c.Library().Has(name) }

func (c catalog) IsOwnAggregate(name string) bool { return c.Library().IsOwn(name) }

func (c catalog) AggregateType(call *expr.Syntax, scope column.Schema) (column.Type, error) {
	aggregation, diagnostics := c.Library().Compile(scope, nil, []agg.Value{{Name: call.Text(), Syntax: call}}, totalsUse)
	if len(diagnostics) > 0 {
		if mistake, ok := errors.AsType[*expr.Error](diagnostics[0].Err); ok {
			return column.Type{}, mistake
		}
		return column.Type{}, diagnostics[0].Err
	}
	return aggregation.Schema[0].Type, nil
}
