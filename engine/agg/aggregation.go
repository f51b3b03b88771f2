package agg

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/nearest"
)

// Value is one of a step's named expressions over aggregate calls.
type Value struct {
	Name   string
	Syntax *expr.Syntax
}

// Use says what a step does with its accumulators. The zero value is for a step that drops them after each batch.
type Use struct {
	// Stored says that they are kept in a state's rows, and Shown that the values are too.
	Stored, Shown bool
	// Merged says that they are merged in another order than that of their tuples.
	Merged bool
	// SetsBeside says that the members of count(distinct) are kept in tables of their own, and that arrays can be added to.
	SetsBeside bool
}

// Aggregation is a step's checked values. Nothing changes it once it is compiled.
type Aggregation struct {
	// Key has the positions of the group's fields in the input.
	Key []int
	// Schema has the key's fields, then the values.
	Schema column.Schema
	// Hidden has the accumulator columns that a state keeps after Schema or, unless it shows the values, after the key.
	Hidden column.Schema
	Use    Use

	inputWidth int
	calls      []*call
	values     []value
	// storedAt has, for each call, where its stored columns stand among the state's.
	storedAt [][]int
	// beside lists the calls whose members are kept beside the state.
	beside []int
	// lists has the calls that are lists: see growingList.
	lists []int
}

type value struct {
	name  string
	calls []int
	// around reads the input's key fields, then the calls' results. It is nil for a value that is just its call.
	around *expr.Expr
	// at is the position of its first field in Schema.
	at int
}

// Compile checks a step's values. A value with an error has the type Unknown.
func (l *Library) Compile(input column.Schema, key []int, values []Value, use Use) (*Aggregation, []Diagnostic) {
	c := compiler{l, &Aggregation{Key: key, Schema: column.Pick(input, key), Use: use, inputWidth: len(input)}, input, map[string]int{}}
	var diagnostics []Diagnostic
	for _, v := range values {
		fields, err := c.addValue(v)
		if err != nil {
			fields, diagnostics = column.Schema{{Name: v.Name}}, append(diagnostics, Diagnostic{v.Name, err})
		}
		c.Schema = append(c.Schema, fields...)
	}
	c.placeAccumulators()
	c.findLists()
	return c.Aggregation, diagnostics
}

type compiler struct {
	library *Library
	*Aggregation
	input      column.Schema
	callByText map[string]int
}

func (c *compiler) addValue(v Value) (column.Schema, error) {
	if c.Use.Stored {
		clear(c.callByText) // a value that an update adds starts from nothing, so no two share an accumulator
	}
	var functions []string
	around, calls, err := expr.SplitAggregates(v.Syntax, func(name string) bool {
		functions = append(functions, name)
		return c.library.Has(name)
	}, len(c.input))
	if err != nil {
		return nil, err
	}
	compiled, scope := value{name: v.Name, at: len(c.Schema)}, slices.Clone(c.input)
	for _, syntax := range calls {
		index, err := c.addCall(syntax)
		if err != nil {
			return nil, err
		}
		compiled.calls, scope = append(compiled.calls, index), append(scope, column.Field{})
		if f := c.calls[index].function; f != nil {
			scope[len(scope)-1].Type = f.result
		}
	}
	compiled.around, err = expr.Compile(around, scope)
	if err != nil {
		// With no aggregate call in the value, its outermost function was most likely meant to be one.
		mistake, ok := errors.AsType[*expr.Error](err)
		if ok && len(calls) == 0 && len(functions) > 0 && mistake.UnknownFunction == functions[0] {
			err = fmt.Errorf("unknown aggregator %q%s", functions[0], nearest.Hint(functions[0], c.library.names()))
		}
		return nil, err
	}
	return c.addFields(compiled)
}

func (c *compiler) addCall(syntax expr.AggregateCall) (int, error) {
	if index, seen := c.callByText[syntax.Text]; seen {
		return index, nil
	}
	resolved, err := c.library.resolve(syntax, c.input, c.Use)
	if err != nil {
		return 0, err
	}
	c.callByText[syntax.Text] = len(c.calls)
	c.calls = append(c.calls, resolved)
	return len(c.calls) - 1, nil
}

func (c *compiler) addFields(v value) (column.Schema, error) {
	for _, position := range v.around.Columns() {
		if position < len(c.input) && !slices.Contains(c.Key, position) {
			return nil, fmt.Errorf("field %q must be in group_by, or inside an aggregate call such as sum(...) or last(...)", c.input[position].Name)
		}
	}
	fields := column.Schema{{Name: v.name, Type: v.around.Type()}}
	if position, ok := v.around.AsColumn(); ok && position >= len(c.input) {
		v.around = nil
	}
	for _, index := range v.calls {
		switch call := c.calls[index]; {
		case call.function == nil || call.emits == nil:
		case c.Use.Shown:
			return nil, fmt.Errorf("%s is a general aggregator, which cannot be stored: use a combiner or a reducer", call.name)
		case v.around != nil:
			return nil, fmt.Errorf("%s is a general aggregator, so it must be the whole of its value's expression", call.name)
		default:
			fields = emittedFields(v.name, call.emits)
		}
	}
	c.values = append(c.values, v)
	return fields, nil
}

func emittedFields(value string, emits column.Schema) column.Schema {
	if len(emits) == 1 {
		return column.Schema{{Name: value, Type: emits[0].Type}}
	}
	fields := slices.Clone(emits)
	for i := range fields {
		fields[i].Name = value + "_" + fields[i].Name
	}
	return fields
}

// placeAccumulators gives each stored column a place: a value's own column where that is the same, or a hidden one.
// The layout is a stored format, and follows from the values' expressions alone.
func (a *Aggregation) placeAccumulators() {
	shownAt := map[int]int{}
	for _, v := range a.values {
		if v.around == nil && a.Use.Shown {
			shownAt[v.calls[0]] = v.at
		}
	}
	a.storedAt = make([][]int, len(a.calls))
	for index, call := range a.calls {
		if call.function != nil && call.inBatch != nil {
			a.beside = append(a.beside, index)
		}
	}
	// The columns of a later format follow all those of the earlier one, which so keep their positions.
	for format := firstFormat; format <= wideFormat; format++ {
		for index, call := range a.calls {
			if call.function != nil {
				a.placeColumns(index, format, shownAt)
			}
		}
	}
}

// placeColumns places those of a call's stored columns that this format introduced.
func (a *Aggregation) placeColumns(index, format int, shownAt map[int]int) {
	call := a.calls[index]
	for part, t := range call.stored {
		if call.formatOf(part) != format {
			continue
		}
		at, shown := shownAt[index]
		if !shown || part > 0 || !call.resultIsStored {
			at = a.shownColumns() + len(a.Hidden)
			a.Hidden = append(a.Hidden, column.Field{Name: fmt.Sprintf("%s %d.%d", call.name, index, part), Type: t})
		}
		a.storedAt[index] = append(a.storedAt[index], at)
	}
}

func (a *Aggregation) shownColumns() int {
	if a.Use.Shown {
		return len(a.Schema)
	}
	return len(a.Key)
}

// SummedColumns returns the input's positions that a sum reads.
func (a *Aggregation) SummedColumns() []int {
	var positions []int
	for _, call := range a.calls {
		if call.name == "sum" {
			positions = append(positions, call.args[0].Columns()...)
		}
	}
	return positions
}

// Expressions returns the arguments and filters: all that is evaluated on the input's tuples.
func (a *Aggregation) Expressions() []*expr.Expr {
	var all []*expr.Expr
	for _, call := range a.calls {
		all = append(all, call.args...)
		if call.filter != nil {
			all = append(all, call.filter)
		}
	}
	return all
}

// Combines reports whether every call is a combiner, so that partitions can aggregate before tuples move.
func (a *Aggregation) Combines() bool {
	return !slices.ContainsFunc(a.calls, func(c *call) bool { return c.ordered })
}

// FollowsAccumulators reports whether computing the values can be put off until they are read or committed. That is so
// if they can fail only when a total has overflowed, which Groups.AnyWide detects. Otherwise they must be computed in
// each batch that changes them, so that a failure becomes a dead letter of that batch.
func (a *Aggregation) FollowsAccumulators() bool {
	return !slices.ContainsFunc(a.values, func(v value) bool { return v.around != nil || a.calls[v.calls[0]].resultCanFail })
}

// CanGrow reports whether a value can be far larger than its accumulators.
func (a *Aggregation) CanGrow() bool {
	return slices.ContainsFunc(a.values, func(v value) bool { return v.around != nil && v.around.CanGrow() })
}

// PartialSchema is what moves in place of tuples: a group's key, why it failed or null, and its Partials.
func (a *Aggregation) PartialSchema() column.Schema {
	return slices.Concat(a.Schema[:len(a.Key)], column.Schema{{Type: column.Text.Type()}}, a.Partials())
}

// Partials returns the columns that carry accumulators between partitions: each call's stored ones in turn.
func (a *Aggregation) Partials() column.Schema {
	var schema column.Schema
	for _, call := range a.calls {
		for _, t := range cmp.Or(call.inBatch, call.function).stored {
			schema = append(schema, column.Field{Type: t})
		}
	}
	return schema
}
