package sql

import (
	"math"
	"slices"
	"strconv"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
)

var unknownType = column.Unknown.Type()

// boundQuery is a query as a relation, which may have more columns than the query shows.
type boundQuery struct {
	relation *Relation
	columns  []namedColumn
	order    []Order
}

func (b *builder) query(q *query, outer *scope) *boundQuery {
	if b.err != nil {
		return &boundQuery{relation: b.unit()}
	}
	in := &scope{outer: outer, commonTables: map[string]*boundQuery{}}
	for _, table := range q.with {
		bound := b.query(table.query, in)
		if in.commonTables[table.name.Folded()] != nil {
			b.fail(table.name.Offset, "with names %q twice", table.name.Text)
		}
		in.commonTables[table.name.Folded()] = &boundQuery{bound.relation, b.withAlias(bound.columns, table.alias), bound.order}
	}
	var bound *boundQuery
	if body, isSelect := q.body.(*selectBody); isSelect {
		bound = b.selectQuery(body, q.order, in)
	} else {
		bound = b.body(q.body, in)
		b.orderByOutputs(bound, q.order)
	}
	b.limit(bound, q, in)
	return bound
}

func (b *builder) body(body any, in *scope) *boundQuery {
	switch body := body.(type) {
	case *selectBody:
		return b.selectQuery(body, nil, in)
	case *valuesBody:
		return b.values(body, in)
	case *setBody:
		return b.setOperation(body, in)
	default:
		return b.query(body.(*query), in)
	}
}

// outputNamed returns the position of the output that a term of "order by" or "group by" names or numbers, or -1.
func (b *builder) outputNamed(term *expr.Syntax, names []string, isSame func(i, j int) bool) int {
	switch term.Kind() {
	case expr.SyntaxNumber, expr.SyntaxString, expr.SyntaxWord:
		number, err := strconv.Atoi(term.Text())
		if term.Kind() != expr.SyntaxNumber || err != nil || number < 1 || number > len(names) {
			b.fail(term.Offset(), "%s is not a position in the select list, which has %d column(s)", term, len(names))
			return -1
		}
		return number - 1
	case expr.SyntaxField:
		table, name := term.Field()
		outputs := make([]namedColumn, len(names))
		for i := range names {
			outputs[i] = namedColumn{name: names[i], id: i}
		}
		found := matching(outputs, name)
		if table != nil || len(found) == 0 {
			return -1
		}
		if slices.ContainsFunc(found, func(c namedColumn) bool { return !isSame(c.id, found[0].id) }) {
			b.fail(term.Offset(), "%q names several columns of the select list", name.Text)
		}
		return found[0].id
	default:
		return -1
	}
}

// orderByOutputs resolves the "order by" of a query that is not a plain select.
func (b *builder) orderByOutputs(bound *boundQuery, keys []expr.SortKey) {
	if keys != nil {
		bound.order = nil
	}
	for _, key := range keys {
		at := b.outputNamed(key.Value, namesOf(bound.columns), func(i, j int) bool { return i == j })
		if at < 0 {
			b.fail(key.Value.Offset(), "order by can only name or number a column of the result here")
			return
		}
		bound.order = append(bound.order, b.orderBy(bound.columns[at].id, key))
	}
}

func (b *builder) orderBy(id ID, key expr.SortKey) Order {
	b.refuseIntervals([]ID{id}, key.Value.Offset(), "order by after a set operation")
	if !b.columns[id].Type.HasOrder() {
		b.fail(key.Value.Offset(), "json has equality but no order; read the value with ->> and cast it")
	}
	return Order{id, key.Descending, key.NullsFirst}
}

// noLimit leaves room to add an offset.
const noLimit = math.MaxInt64 / 2

func (b *builder) limit(bound *boundQuery, q *query, in *scope) {
	limit, skip := b.rowCount(q.limit, in, "limit", noLimit), b.rowCount(q.skip, in, "offset", 0)
	sorting := Sorting{Order: bound.order}
	switch {
	case limit == noLimit && skip == 0:
	case bound.order == nil && limit < noLimit:
		b.fail(q.limit.Offset(), "limit with no order by is not supported, since any rows would do; add an order by")
	case bound.order == nil:
		b.fail(q.skip.Offset(), "offset with no order by is not supported, since any rows would do; add an order by")
	case limit == 0:
		bound.relation = b.filter(bound.relation, expr.Fill("false"))
	case limit == noLimit:
		// A Top holds all the rows that it keeps while it works.
		place := b.newColumn("row_number", column.Int.Type())
		numbered := b.relation(&Window{sorting, []*expr.Syntax{expr.Fill("row_number()").WithWindow(&expr.Window{})}, []ID{place}}, bound.relation)
		bound.relation = b.filter(numbered, expr.Fill("a > "+strconv.FormatInt(skip, 10), reference(place)))
	case q.withTies:
		bound.relation = b.relation(&Top{sorting, "rank", skip, skip + limit, None}, bound.relation)
	default:
		bound.relation = b.relation(&Top{sorting, "row_number", skip, skip + limit, None}, bound.relation)
	}
}

func (b *builder) rowCount(s *expr.Syntax, in *scope, clause string, otherwise int64) int64 {
	if s == nil {
		return otherwise
	}
	if resolved := b.resolve(s, in); b.isConstant(resolved) {
		switch count, isNull, ok := b.constantInt(resolved); {
		case isNull:
			return otherwise
		case ok && count >= 0:
			return min(count, noLimit)
		}
	}
	b.fail(s.Offset(), "%s must be a constant whole number that is not negative", clause)
	return otherwise
}

func (b *builder) values(body *valuesBody, in *scope) *boundQuery {
	rows, areConstant := make([][]*expr.Syntax, len(body.rows)), true
	for i, row := range body.rows {
		if len(row) != len(body.rows[0]) {
			b.fail(row[0].Offset(), "the rows of values must have the same number of columns")
			return &boundQuery{relation: b.unit()}
		}
		for _, value := range row {
			rows[i] = append(rows[i], b.resolvePlain(value, in, "values"))
			areConstant = areConstant && b.isConstant(rows[i][len(rows[i])-1]) && !b.canFail(rows[i][len(rows[i])-1])
		}
	}
	inputs := make([]*Relation, len(rows))
	for i := 0; i < len(rows) && !areConstant; i++ {
		inputs[i], rows[i] = b.attachSubqueries(b.unit(), rows[i]...)
	}
	bound := &boundQuery{}
	for at, first := range body.rows[0] {
		name := "column" + strconv.Itoa(at+1)
		id := b.commonColumn(name, mapEach(rows, func(row []*expr.Syntax) *expr.Syntax { return row[at] }), "values")
		bound.columns = append(bound.columns, namedColumn{name: name, id: id, offset: first.Offset()})
	}
	if areConstant {
		bound.relation = b.relation(&Values{rows, idsOf(bound.columns)})
	} else {
		bound.relation = b.union(inputs, rows, idsOf(bound.columns))
	}
	return bound
}

// commonColumn makes a column that can hold all these values.
func (b *builder) commonColumn(name string, values []*expr.Syntax, what string) ID {
	id := b.newColumn(name, b.commonType(values, what))
	b.noteWidth(id, b.widest(values))
	return id
}

// commonType returns the type that holds all these values. Bare nulls and strings take that of the others.
func (b *builder) commonType(values []*expr.Syntax, what string) column.Type {
	common, isKnown := column.Text.Type(), false
	for _, value := range values {
		if value.IsUntyped() {
			continue
		}
		t := b.typeOf(value)
		if wider, ok := column.Common(common, t); !isKnown {
			common, isKnown = t, true
		} else if ok {
			common = wider
		} else {
			b.fail(value.Offset(), "%s needs one type for each column, and this is %s where another is %s", what, t, common)
		}
	}
	for _, value := range values {
		b.checkType(value, common)
	}
	return common
}

// union gives the rows of all inputs, each with its own expressions for the result's columns.
func (b *builder) union(inputs []*Relation, values [][]*expr.Syntax, as []ID) *Relation {
	op, extended := &Union{As: as, From: make([][]ID, len(inputs))}, make([]*Relation, len(inputs))
	for i, input := range inputs {
		e := b.extend(input)
		for at, value := range values[i] {
			op.From[i] = append(op.From[i], e.column(b.columns[as[at]].Name, value, b.columns[as[at]].Type))
		}
		extended[i] = e.finish()
	}
	return b.relation(op, extended...)
}

// setOperation plans intersect and except by counting each row on each side, which needs no row ever to be negative.
func (b *builder) setOperation(body *setBody, in *scope) *boundQuery {
	left, other := b.body(body.left, in), b.body(body.right, in)
	if len(left.columns) != len(other.columns) {
		b.fail(body.offset, "the two sides of %s have %d and %d columns", body.operator, len(left.columns), len(other.columns))
		return left
	}
	valueOf := func(c namedColumn) *expr.Syntax {
		if c.literal != nil {
			return c.literal
		}
		return expr.Reference(c.id, c.offset)
	}
	bound, values := &boundQuery{}, [][]*expr.Syntax{mapEach(left.columns, valueOf), mapEach(other.columns, valueOf)}
	for at, c := range left.columns {
		id := b.commonColumn(c.name, []*expr.Syntax{values[0][at], values[1][at]}, body.operator)
		bound.columns = append(bound.columns, namedColumn{name: c.name, id: id, offset: c.offset})
		if both := []ID{c.id, other.columns[at].id}; body.operator == "union" && body.all && b.intervals[both[0]] && b.intervals[both[1]] {
			b.intervals[id] = true
		} else {
			b.refuseIntervals(both, body.offset, body.operator)
		}
	}
	ids, inputs := idsOf(bound.columns), []*Relation{left.relation, other.relation}
	switch {
	case body.operator == "union" && body.all:
		bound.relation = b.union(inputs, values, ids)
		return bound
	case body.operator == "union":
		bound.relation = b.distinct(b.union(inputs, values, ids), ids, body.offset)
		return bound
	}
	isLeft := b.newColumn("is_left", column.Bool.Type())
	values[0], values[1] = append(values[0], expr.Fill("true")), append(values[1], expr.Fill("false"))
	counts := []ID{b.newColumn("on_left", column.Int.Type()), b.newColumn("on_right", column.Int.Type())}
	calls := []*expr.Syntax{expr.Fill("count(*) filter (where a)", reference(isLeft)), expr.Fill("count(*) filter (where not a)", reference(isLeft))}
	counted := b.relation(&Aggregate{Keys: ids, Calls: calls, As: counts}, b.union(inputs, values, append(slices.Clip(ids), isLeft)))
	formula := expr.Fill(setFormulas[body.operator][body.all], reference(counts[0]), reference(counts[1]))
	if !body.all {
		bound.relation = b.filter(counted, formula)
		return bound
	}
	e := b.extend(counted)
	times := e.value(formula)
	bound.relation = b.relation(&Repeat{times}, e.finish())
	return bound
}

// setFormulas say, from a row's counts on the two sides, whether the result has it or, with "all", how many times.
var setFormulas = map[string]map[bool]string{
	"intersect": {false: "a > 0 and b > 0", true: "least(a, b)"},
	"except":    {false: "a > 0 and b = 0", true: "greatest(a - b, 0)"},
}

func (b *builder) distinct(input *Relation, columns []ID, offset int) *Relation {
	if len(columns) == 0 {
		b.fail(offset, "distinct rows need at least one column")
	}
	b.refuseIntervals(columns, offset, "distinct")
	return b.relation(&Aggregate{Keys: unique(columns)}, input)
}
