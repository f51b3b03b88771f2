package sql

import (
	"slices"

	"github.com/tine-stream/tine/engine/expr"
)

// ID names a column throughout a plan. It is a position in Plan.Columns, and what an expression's references have.
type ID = int

// None stands where there is no column.
const None ID = -1

// Relation is a node of a logical plan. It never changes, and may be the input of several others: its rows are then
// computed once, so all of those see the same choice among ties.
type Relation struct {
	Op     Operator
	Inputs []*Relation
	// Columns are those of its rows. In a finished plan they are only those that something reads.
	Columns []ID
	// outer has the columns of enclosing queries that it refers to. A finished plan has none.
	outer []ID
}

// Operator is a pointer to one of the types below.
type Operator any

// Scan gives the rows of a table. As has a column for each of the table's fields.
type Scan struct {
	Table *Table
	As    []ID
}

// Values gives constant rows.
type Values struct {
	Rows [][]*expr.Syntax
	As   []ID
}

// Filter keeps the rows for which all conditions are true. It tests them in order.
type Filter struct{ Conditions []*expr.Syntax }

// Extend adds a column for each value.
type Extend struct {
	Values []*expr.Syntax
	As     []ID
}

// Unnest gives each row once for each element of an array, with the element and its number from 1.
type Unnest struct {
	Array       *expr.Syntax
	As, Ordinal ID
}

// Union gives the rows of all its inputs. From has, for each input, the columns that become As. With one input it
// only gives the columns new ids, so that two uses of a relation can meet in a join.
type Union struct {
	From [][]ID
	As   []ID
}

// JoinKind says what a join gives.
type JoinKind string

// The kinds of join.
const (
	Inner JoinKind = "inner"
	Left  JoinKind = "left"
	Full  JoinKind = "full"
	// Semi gives the left rows that have a match, and Anti those that have none.
	Semi JoinKind = "semi"
	Anti JoinKind = "anti"
	// Mark gives every left row, with a column that says whether it has a match.
	Mark JoinKind = "mark"
	// right occurs only in syntax. It is planned as a left join with its sides swapped.
	right JoinKind = "right"
)

// GivesPairs reports whether a join's rows have the columns of both sides.
func (k JoinKind) GivesPairs() bool { return k == Inner || k == Left || k == Full }

// Join matches the rows of two inputs whose keys are equal. With no keys, every pair matches.
type Join struct {
	Kind JoinKind
	Keys []JoinKey
	// Mark is the column that a join of that kind adds, and otherwise None.
	Mark ID
	// on has the conditions of a join that is not inner, until the optimizer has made keys of them.
	on []*expr.Syntax
}

// JoinKey is a column of each side. Both have the same type.
type JoinKey struct {
	Left, Right ID
	NullsMatch  bool
}

// Aggregate gives a row for each group of equal Keys, with a column for each call. With no keys it always gives one row.
type Aggregate struct {
	Keys  []ID
	Calls []*expr.Syntax
	As    []ID
	// dependent is how many of the last Keys follow from the others.
	dependent int
}

// AnyValue is the aggregate that gives the value of a group's only row. No text can call it.
const AnyValue = "any value"

// Order is one term of a sort.
type Order struct {
	Column                 ID
	Descending, NullsFirst bool
}

// Sorting divides rows into partitions, and puts each in order.
type Sorting struct {
	Partition []ID
	Order     []Order
	// KeepsAll says that all the input's columns settle ties, whether or not anything reads them. It is for a relation
	// that has copies, which must all make the same choice.
	KeepsAll bool
}

// Window adds a column for each call of a window function. A call's Window has only its Frame.
type Window struct {
	Sorting
	Calls []*expr.Syntax
	As    []ID
}

// Top keeps the rows of each partition whose place is at most Last, but for the first Skip of them.
type Top struct {
	Sorting
	// Ranking is row_number, rank or dense_rank.
	Ranking    string
	Skip, Last int64
	// Place is the column that gets each row's place, or None.
	Place ID
}

// Repeat gives each row as many times as one of its columns says.
type Repeat struct{ Times ID }

// Clock keeps the rows whose Value compares with a threshold as Operator says, which is <, <=, > or >=.
type Clock struct {
	Value    ID
	Operator string
	// Threshold depends on now() alone, and rises with it.
	Threshold *expr.Syntax
	// Wavers says that it can fall back for a while, as now() - interval '1 month' does at the end of March.
	Wavers bool
	// Always, unless None, is a column that keeps a row whatever the time.
	Always ID
}

// added returns the columns that an operator makes.
func added(op Operator) []ID {
	var ids []ID
	switch op := op.(type) {
	case *Scan:
		ids = op.As
	case *Values:
		ids = op.As
	case *Extend:
		ids = op.As
	case *Union:
		ids = op.As
	case *Aggregate:
		ids = op.As
	case *Window:
		ids = op.As
	case *Unnest:
		ids = []ID{op.As, op.Ordinal}
	case *Join:
		ids = []ID{op.Mark}
	case *Top:
		ids = []ID{op.Place}
	}
	return without(ids, []ID{None})
}

// passed returns the columns of the inputs that an operator's rows have too.
func passed(op Operator, inputs []*Relation) []ID {
	switch op := op.(type) {
	case *Scan, *Values, *Union:
		return nil
	case *Aggregate:
		return op.Keys
	case *Join:
		if op.Kind.GivesPairs() {
			return slices.Concat(inputs[0].Columns, inputs[1].Columns)
		}
	}
	return inputs[0].Columns
}

// mapExpressions returns an operator with each of its expressions replaced.
func mapExpressions(op Operator, replace func(*expr.Syntax) *expr.Syntax) Operator {
	switch op := op.(type) {
	case *Filter:
		return &Filter{mapEach(op.Conditions, replace)}
	case *Extend:
		return &Extend{mapEach(op.Values, replace), op.As}
	case *Unnest:
		return &Unnest{replace(op.Array), op.As, op.Ordinal}
	case *Join:
		return &Join{op.Kind, op.Keys, op.Mark, mapEach(op.on, replace)}
	case *Aggregate:
		return &Aggregate{op.Keys, mapEach(op.Calls, replace), op.As, op.dependent}
	case *Window:
		return &Window{op.Sorting, mapEach(op.Calls, replace), op.As}
	default:
		return op
	}
}

// used returns the columns that an operator reads for its own work.
func used(op Operator) (ids []ID) {
	mapExpressions(op, func(s *expr.Syntax) *expr.Syntax {
		ids = append(ids, s.References()...)
		return s
	})
	switch op := op.(type) {
	case *Union:
		ids = slices.Concat(op.From...)
	case *Join:
		for _, key := range op.Keys {
			ids = append(ids, key.Left, key.Right)
		}
	case *Aggregate:
		ids = append(ids, op.Keys...)
	case *Window:
		ids = append(ids, op.columns()...)
	case *Top:
		ids = op.columns()
	case *Repeat:
		ids = []ID{op.Times}
	case *Clock:
		ids = without([]ID{op.Value, op.Always}, []ID{None})
	}
	return ids
}

func (s Sorting) columns() []ID {
	return append(mapEach(s.Order, func(term Order) ID { return term.Column }), s.Partition...)
}

// Relations lists a relation and all that it reads, each once, and each after its inputs.
func (r *Relation) Relations() (all []*Relation) {
	seen := map[*Relation]bool{}
	var visit func(*Relation)
	visit = func(r *Relation) {
		if seen[r] {
			return
		}
		seen[r] = true
		for _, input := range r.Inputs {
			visit(input)
		}
		all = append(all, r)
	}
	visit(r)
	return all
}

// has reports whether the relation's rows have every column that an expression refers to.
func (r *Relation) has(s *expr.Syntax) bool { return isSubset(s.References(), r.Columns) }

func mapEach[A, B any](items []A, convert func(A) B) []B {
	if items == nil {
		return nil
	}
	converted := make([]B, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

// divide returns the items of which something holds, and the others.
func divide[T any](items []T, holds func(T) bool) (yes, no []T) {
	for _, item := range items {
		if holds(item) {
			yes = append(yes, item)
		} else {
			no = append(no, item)
		}
	}
	return yes, no
}

func without(ids, excluded []ID) []ID {
	return slices.DeleteFunc(slices.Clone(ids), func(id ID) bool { return slices.Contains(excluded, id) })
}

func within(ids, allowed []ID) []ID { return without(ids, without(ids, allowed)) }

func isSubset(ids, of []ID) bool { return len(without(ids, of)) == 0 }

func overlap(a, b []ID) bool { return len(without(a, b)) < len(a) }

// unique drops the repeats, and keeps the order.
func unique(ids []ID) (kept []ID) {
	seen := make(map[ID]bool, len(ids))
	for _, id := range ids {
		if !seen[id] {
			seen[id], kept = true, append(kept, id)
		}
	}
	return kept
}
