package views

import (
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/sql"
)

// Table describes an input with the fields that its changes have.
func (c catalog) Table(name string) (*sql.Table, error) {
	in, err := c.Input(name)
	if err != nil {
		return nil, err
	}
	table, source := &sql.Table{Name: name}, c.Source(name)
	if in.Kind == plan.Events {
		table.Fields, table.Shown = in.Node.Schema, exec.Positions(len(in.Node.Schema))
		for i := 0; source != nil && i < len(source.Fields); i++ {
			if field := source.Fields[i]; !field.Nullable || field.Default != nil {
				table.NotNull = append(table.NotNull, i)
			}
		}
		return table, nil
	}
	var positions []int
	table.Fields, positions = in.State.Visible()
	table.Shown, table.IsUnique = exec.Positions(len(positions)), true
	for position := range in.State.KeyCount {
		table.Key = append(table.Key, slices.Index(positions, position))
	}
	if slices.Contains(table.Key, -1) {
		table.Key, table.IsUnique = nil, false
	}
	if in.Kind == plan.ViewRows {
		table.Intervals, table.Widths = in.State.View.Intervals, in.State.View.Widths
	}
	if in.Kind == plan.SourceRows {
		// Any other field may be null in a row that is older than its declaration. A final row shares its key with a later one.
		table.NotNull, table.IsUnique = table.Key, in.State.TTL == 0
		for i, field := range source.Fields {
			table.Shown[i] = table.Fields.Find(field.Name)
		}
	}
	return table, nil
}

func (l *lowering) lowerScan(r *sql.Relation, op *sql.Scan) *flow {
	in, _ := l.Input(op.Table.Name)
	out := &flow{node: in.Node, input: input{Width: len(op.Table.Fields)}, positions: map[sql.ID]int{}, isEndless: true}
	for position, id := range op.As {
		out.positions[id] = position
		if name := op.Table.Fields[position].Name; slices.Contains(r.Columns, id) && !slices.Contains(in.Fields, name) {
			in.Fields = append(in.Fields, name)
		}
	}
	if in.Kind == plan.Events {
		return out
	}
	out.node = l.changesOf(in.State, in.Kind)
	out.input = out.node.Op.(*Changes).input
	switch in.Kind {
	case plan.SourceRows:
		out.isEndless = in.State.TTL > 0
	case plan.ViewRows:
		operators := in.State.View.Operators
		out.isEndless = operators[len(operators)-1].Grows
	default:
		mirror := &Mirror{input: out.input, Key: exec.Positions(in.State.KeyCount), Payload: out.positionsOf(r.Columns), TTL: in.State.TTL}
		out.isEndless = false
		l.notes += listNames(in.State.Columns[:in.State.KeyCount])
		out = l.add(mirror, l.fieldsOf(r.Columns), r.Columns, true, out)
		mirror.Table = l.addTable(out, "mirror", "those fields of each of the state's rows", false)
	}
	return out
}

// changesOf returns the node that has the changes of a state.
func (l *lowering) changesOf(state *plan.State, kind plan.InputKind) *plan.Node {
	return l.ChangesOf(state, func() (plan.Op, column.Schema, []*plan.Node) {
		op := &Changes{State: state, Kind: kind}
		fields, shown := state.Visible()
		var inputs []*plan.Node
		switch kind {
		case plan.StepRows:
			fields = exec.FieldsAndExpiry(state, state.Columns)
		case plan.ViewRows:
			// A Result gives the view's fields, and totals give the state's.
			inputs, op.From = []*plan.Node{state.Writer}, shown
			if _, isResult := state.Writer.Op.(*Result); isResult {
				op.From = exec.Positions(len(shown))
			}
			if !state.View.Grows {
				op.From = append(slices.Clip(op.From), len(state.Writer.Schema)-1)
			}
		}
		op.input = input{len(fields), kind != plan.ViewRows || !state.View.Grows}
		return op, withWeight(fields, op.IsWeighted), inputs
	})
}
