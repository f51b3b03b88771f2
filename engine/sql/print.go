package sql

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tine-stream/tine/engine/expr"
)

// Describe says what one of the plan's relations does, for people.
func (p *Plan) Describe(r *Relation) string {
	return printer(func(id ID) string { return p.Columns[id].Name }).describe(r)
}

// Canonical returns a text that two plans share only if they compute the same rows in the same way. It does not depend on
// the statement's layout, on its aliases other than those of the result, or on fields that it does not read.
func (p *Plan) Canonical() string {
	numbers := map[ID]int{}
	name := func(id ID) string {
		if _, seen := numbers[id]; !seen {
			numbers[id] = len(numbers)
		}
		t := p.Columns[id].Type
		return fmt.Sprintf("#%d:%s:%t", numbers[id], t, t.Local)
	}
	var text strings.Builder
	text.WriteString(p.list(name))
	for _, r := range p.Root.Relations() {
		fmt.Fprintln(&text, mapEach(r.Columns, name))
	}
	for _, output := range p.Outputs {
		fmt.Fprintf(&text, "%q %s\n", output.Name, name(output.Column))
	}
	fmt.Fprintln(&text, p.IsUnique, p.Key)
	return text.String()
}

// list has the relations, each after its inputs, which it refers to by their numbers.
func (p *Plan) list(name printer) string {
	var text strings.Builder
	all := p.Root.Relations()
	for number, r := range all {
		fmt.Fprintf(&text, "%d: %s", number, name.describe(r))
		if len(r.Inputs) > 0 {
			fmt.Fprintf(&text, " ← %s", list(r.Inputs, func(input *Relation) string { return strconv.Itoa(slices.Index(all, input)) }))
		}
		text.WriteByte('\n')
	}
	return text.String()
}

// printer names a column.
type printer func(ID) string

func list[T any](items []T, spell func(T) string) string {
	return strings.Join(mapEach(items, spell), ", ")
}

func (name printer) spell(s *expr.Syntax) string { return s.Spell(name) }

// as writes values under the names of their columns, where those differ.
func (name printer) as(values []string, ids []ID) string {
	for i, id := range ids {
		if values[i] != name(id) {
			values[i] += " as " + name(id)
		}
	}
	return strings.Join(values, ", ")
}

func (name printer) describe(r *Relation) string {
	switch op := r.Op.(type) {
	case *Scan:
		fields := mapEach(r.Columns, func(id ID) string { return op.Table.Fields[slices.Index(op.As, id)].Name })
		return fmt.Sprintf("read %s (%s)", op.Table.Name, name.as(fields, r.Columns))
	case *Values:
		return "values " + list(op.Rows, func(row []*expr.Syntax) string { return "(" + name.as(mapEach(row, name.spell), op.As) + ")" })
	case *Filter:
		return "filter " + name.spell(expr.Infix("and", op.Conditions...))
	case *Extend:
		return "compute " + name.as(mapEach(op.Values, name.spell), op.As)
	case *Unnest:
		return fmt.Sprintf("unnest %s as %s", name.spell(op.Array), list(added(op), name))
	case *Union:
		verb := "union all "
		if len(op.From) == 1 {
			verb = "select "
		}
		return verb + list(op.From, func(from []ID) string { return "(" + name.as(mapEach(from, name), op.As) + ")" })
	case *Join:
		return name.describeJoin(op)
	case *Aggregate:
		return name.describeAggregate(op)
	case *Window:
		return "window " + name.as(mapEach(op.Calls, name.spell), op.As) + name.describeSorting(op.Sorting)
	case *Top:
		return name.describeTop(op)
	case *Repeat:
		return "repeat " + name(op.Times) + " times"
	default:
		return name.describeClock(r.Op.(*Clock))
	}
}

func (name printer) describeJoin(op *Join) string {
	text := string(op.Kind) + " join"
	if op.Mark != None {
		text += " as " + name(op.Mark)
	}
	if len(op.Keys) == 0 && op.Kind.GivesPairs() {
		return text + " with no equality, which compares every pair"
	}
	for i, key := range op.Keys {
		word, operator := "and", "="
		if i == 0 {
			word = "on"
		}
		if key.NullsMatch {
			operator = "is not distinct from"
		}
		text += fmt.Sprintf(" %s %s %s %s", word, name(key.Left), operator, name(key.Right))
	}
	return text
}

func (name printer) describeAggregate(op *Aggregate) string {
	calls := name.as(mapEach(op.Calls, name.spell), op.As)
	switch {
	case len(op.Keys) == 0:
		return "aggregate " + calls
	case len(op.Calls) == 0:
		return "distinct " + list(op.Keys, name)
	default:
		return "aggregate " + calls + " by " + list(op.Keys, name)
	}
}

func (name printer) describeTop(op *Top) string {
	text := fmt.Sprintf("top %d by %s", op.Last, op.Ranking)
	if op.Place != None {
		text += " as " + name(op.Place)
	}
	if op.Skip > 0 {
		text += fmt.Sprintf(" without the first %d", op.Skip)
	}
	return text + name.describeSorting(op.Sorting)
}

func (name printer) describeSorting(s Sorting) (text string) {
	if len(s.Partition) > 0 {
		text += " partition by " + list(s.Partition, name)
	}
	if len(s.Order) > 0 {
		text += " order by " + list(s.Order, func(term Order) string {
			key := expr.SortKey{Value: expr.Fill("1"), Descending: term.Descending, NullsFirst: term.NullsFirst}
			return name(term.Column) + strings.TrimPrefix(key.String(), "1")
		})
	}
	return text
}

func (name printer) describeClock(op *Clock) string {
	text := fmt.Sprintf("follow the clock %s %s %s", name(op.Value), op.Operator, name.spell(op.Threshold))
	if op.Always != None {
		text += " or " + name(op.Always)
	}
	return text
}
