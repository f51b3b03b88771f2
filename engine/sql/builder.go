package sql

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
)

// maxEffort bounds the work of planning one statement, in columns of relations made. The text's length does not: each
// level of correlated subqueries can copy the levels inside it.
const maxEffort = 200_000

// builder makes the columns and relations of one plan. It keeps its first error, after which its results are well formed
// but mean nothing, so its methods need not check for errors.
type builder struct {
	catalog Catalog
	columns column.Schema
	// intervals is true of the columns whose text stands for an interval.
	intervals map[ID]bool
	// widths has what noteWidth has recorded.
	widths map[ID]int
	effort int
	err    error
}

func (b *builder) fail(offset int, format string, args ...any) {
	if b.err == nil {
		b.err = &expr.Error{Message: fmt.Sprintf(format, args...), Offset: offset}
	}
}

// check fails with an error from another package, at this offset unless the error has one of its own.
func (b *builder) check(offset int, err error) {
	if mistake, ok := errors.AsType[*expr.Error](err); ok {
		b.fail(mistake.Offset, "%s", mistake.Message)
	} else if err != nil {
		b.fail(offset, "%v", err)
	}
}

func (b *builder) newColumn(name string, t column.Type) ID {
	b.columns = append(b.columns, column.Field{Name: name, Type: t})
	b.effort++
	return len(b.columns) - 1
}

func (b *builder) copyColumn(id ID) ID {
	copied := b.newColumn(b.columns[id].Name, b.columns[id].Type)
	b.intervals[copied], b.widths[copied] = b.intervals[id], b.widths[id]
	return copied
}

// typeOf checks an expression whose value is to be a column.
func (b *builder) typeOf(s *expr.Syntax) column.Type {
	if b.err != nil {
		return column.Type{}
	}
	compiled, err := expr.Compile(s, b.columns)
	if err != nil {
		b.check(s.Offset(), err)
		return column.Type{}
	}
	return compiled.Type()
}

// checkType checks an expression whose value must have a type, or widen to it.
func (b *builder) checkType(s *expr.Syntax, want column.Type) {
	if b.err == nil {
		_, err := expr.CompileAs(s, b.columns, want)
		b.check(s.Offset(), err)
	}
}

func (b *builder) canFail(s *expr.Syntax) bool {
	compiled, err := expr.Compile(s, b.columns)
	return err != nil || compiled.CanFail()
}

// constantInt evaluates an expression that must be a whole number or null, and depend on no row.
func (b *builder) constantInt(s *expr.Syntax) (value int64, isNull, ok bool) {
	compiled, err := expr.CompileAs(s, nil, column.Int.Type())
	if err != nil {
		return 0, false, false
	}
	result, _, failures := compiled.NewEvaluator().Eval(&expr.Context{}, column.Rows{Len: 1, Sel: column.All(1)})
	if len(failures) > 0 {
		return 0, false, false
	}
	return result.Ints[0], result.IsNull(0), true
}

// isConstant reports whether an expression depends on no row, and has nothing that the planner must replace.
func (b *builder) isConstant(s *expr.Syntax) bool {
	return s.Find(func(part *expr.Syntax) bool {
		return part.Kind() == expr.SyntaxReference || part.Kind() == expr.SyntaxSubquery || isNow(part) || part.Window() != nil || b.isAggregate(part)
	}) == nil
}

func (b *builder) relation(op Operator, inputs ...*Relation) *Relation {
	r := &Relation{Op: op, Inputs: inputs, Columns: slices.Concat(passed(op, inputs), added(op)), outer: unique(used(op))}
	for _, input := range inputs {
		r.outer = without(r.outer, input.Columns)
	}
	for _, input := range inputs {
		r.outer = unique(append(r.outer, input.outer...))
	}
	const perRelation = 50
	b.effort += perRelation + len(r.Columns)
	if b.effort > maxEffort {
		b.fail(0, "the query is too large to plan: it has too many tables, columns or nested subqueries; divide it into several views")
	}
	return r
}

// unit has one row with no columns.
func (b *builder) unit() *Relation { return b.relation(&Values{Rows: [][]*expr.Syntax{nil}}) }

func isUnit(r *Relation) bool {
	values, ok := r.Op.(*Values)
	return ok && len(values.Rows) == 1 && len(values.As) == 0
}

func (b *builder) filter(input *Relation, conditions ...*expr.Syntax) *Relation {
	if len(conditions) == 0 {
		return input
	}
	return b.relation(&Filter{conditions}, input)
}

// cross pairs every row of one relation with every row of another. A filter above it makes it an inner join.
func (b *builder) cross(left, right *Relation) *Relation {
	switch {
	case isUnit(left):
		return right
	case isUnit(right):
		return left
	default:
		return b.relation(&Join{Kind: Inner, Mark: None}, left, right)
	}
}

func (b *builder) join(kind JoinKind, mark ID, left, right *Relation, on []*expr.Syntax) *Relation {
	if kind == Inner {
		return b.filter(b.cross(left, right), on...)
	}
	return b.relation(&Join{Kind: kind, Mark: mark, on: on}, left, right)
}

// rename gives these columns new ids, and drops the others.
func (b *builder) rename(input *Relation, columns []ID) (*Relation, []ID) {
	ids := mapEach(columns, b.copyColumn)
	return b.relation(&Union{From: [][]ID{columns}, As: ids}, input), ids
}

// extension gathers the columns to add to a relation.
type extension struct {
	*builder
	input *Relation
	op    Extend
}

func (b *builder) extend(input *Relation) *extension { return &extension{builder: b, input: input} }

// column returns a column of this type that has an expression's value. It adds one only if the input has none.
func (e *extension) column(name string, s *expr.Syntax, t column.Type) ID {
	if s.Kind() == expr.SyntaxReference && e.input.has(s) && e.columns[s.Position()].Type == t {
		return s.Position()
	}
	text := s.String()
	for i, known := range e.op.Values {
		if e.columns[e.op.As[i]].Type == t && !e.intervals[e.op.As[i]] && known.Kind() == s.Kind() && known.String() == text {
			return e.op.As[i]
		}
	}
	if name == "" {
		name = e.spell(s)
	}
	id := e.newColumn(name, t)
	e.op.Values, e.op.As = append(e.op.Values, s), append(e.op.As, id)
	return id
}

// value is column with the expression's own type, and no name.
func (e *extension) value(s *expr.Syntax) ID { return e.column("", s, e.typeOf(s)) }

func (e *extension) finish() *Relation {
	if len(e.op.As) == 0 {
		return e.input
	}
	return e.relation(&e.op, e.input)
}

// spell writes an expression with the names of its columns, short enough to name a column in turn.
func (b *builder) spell(s *expr.Syntax) string {
	const longest = 60
	text := []rune(s.Spell(func(id ID) string { return b.columns[id].Name }))
	if len(text) > longest {
		return string(text[:longest-1]) + "…"
	}
	return string(text)
}

func reference(id ID) *expr.Syntax { return expr.Reference(id, 0) }

// sameValue is an equality under which two nulls are equal.
func sameValue(a, b ID) *expr.Syntax {
	return expr.Fill("a is not distinct from b", reference(a), reference(b))
}

// conjuncts returns the operands of an "and", or else the condition itself.
func conjuncts(s *expr.Syntax) (all []*expr.Syntax) {
	if !s.Is(expr.SyntaxInfix, "and") {
		return []*expr.Syntax{s}
	}
	for _, operand := range s.Args() {
		all = append(all, conjuncts(operand)...)
	}
	return all
}
