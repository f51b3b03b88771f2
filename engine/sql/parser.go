package sql

import "github.com/tine-stream/tine/engine/expr"

// Parse reads a SELECT that nests at most limit levels deep. Its error is an *expr.Error.
func Parse(text string, limit int) (*Statement, error) {
	p := &parser{limit: limit}
	tokens, err := expr.NewParser(text, limit, p)
	if err != nil {
		return nil, err
	}
	p.Parser = tokens
	root := p.query()
	p.Accept(";")
	if p.Remaining() > 0 {
		p.refuseClause()
		p.Expected("the end of the query")
	}
	if err := p.Err(); err != nil {
		return nil, err
	}
	return &Statement{root}, nil
}

// parser reads a statement's clauses. It is the expr.Grammar of its own expressions.
type parser struct {
	*expr.Parser
	limit int
}

// unsupportedClauses names, by its first word, what PostgreSQL would take at the places where a clause can end.
var unsupportedClauses = map[string]string{
	"for": "for update and for share are", "into": "select into is", "tablesample": "tablesample is", "collate": "collate is",
	"similar": "similar to is", "isnull": "isnull, in place of is null, is", "notnull": "notnull, in place of is not null, is",
}

func (p *parser) refuseClause() {
	if what, found := unsupportedClauses[p.Key(0)]; found {
		p.Fail(p.Offset(), "%s not supported", what)
	}
}

// AtQuery implements expr.Grammar. With two parentheses, what follows the inner pair tells ((select 1) union ...) from
// ((select 1) + 1).
func (p *parser) AtQuery(ahead int) bool {
	inner := ahead
	for p.Key(inner) == "(" && inner-ahead <= p.limit {
		inner++
	}
	if key := p.Key(inner); inner == ahead || key != "select" && key != "with" && (key != "values" || p.Key(inner+1) != "(") {
		return false
	}
	depth := inner - ahead
	for at, open := inner, depth; open > 1 && at < p.Remaining(); at++ {
		switch p.Key(at) {
		case "(":
			depth++
		case ")":
			depth--
		}
		if depth < open {
			open = depth
			if !continuesQuery[p.Key(at+1)] {
				return false
			}
		}
	}
	return true
}

var continuesQuery = map[string]bool{
	")": true, "union": true, "intersect": true, "except": true, "order": true, "limit": true, "offset": true, "fetch": true,
}

// Query implements expr.Grammar.
func (p *parser) Query() any { return p.parenthesized() }

func (p *parser) parenthesized() *query {
	p.Expect("(")
	q := p.query()
	p.refuseClause()
	p.Expect(")")
	return q
}

func (p *parser) query() *query {
	q := &query{}
	p.Nest(func() {
		if p.Accept("with") {
			q.with = p.commonTables()
		}
		q.body = p.setOperations(p.intersections, "union", "except")
		if p.Accept("order", "by") {
			q.order = p.SortKeys()
		}
		p.limits(q)
	})
	// In (select ... order by x) limit 1, the two clauses belong together.
	if inner, nested := q.body.(*query); nested && q.order == nil && q.with == nil && inner.limit == nil && inner.skip == nil {
		q.with, q.body, q.order = inner.with, inner.body, inner.order
	}
	return q
}

func (p *parser) commonTables() (tables []commonTable) {
	if p.Key(0) == "recursive" && p.Key(1) != "as" {
		p.Fail(p.Offset(), "with recursive is not supported")
	}
	for more := true; more; more = p.Accept(",") {
		table := commonTable{alias: alias{name: p.Name("a name"), columns: p.optionalNames()}}
		p.Expect("as")
		_ = p.Accept("materialized") || p.Accept("not", "materialized")
		table.query = p.parenthesized()
		tables = append(tables, table)
	}
	return tables
}

// optionalNames reads a list of names in parentheses, if one comes next.
func (p *parser) optionalNames() (names []expr.Identifier) {
	if !p.Accept("(") {
		return nil
	}
	for more := true; more; more = p.Accept(",") {
		names = append(names, p.Name("a column"))
	}
	p.Expect(")")
	return names
}

// limits reads limit, offset and fetch, in any order.
func (p *parser) limits(q *query) {
	for {
		switch {
		case q.limit == nil && p.Accept("limit", "all"):
		case q.limit == nil && p.Accept("limit"):
			q.limit = p.Expression()
		case q.skip == nil && p.Accept("offset"):
			q.skip = p.Expression()
			_ = p.Accept("rows") || p.Accept("row")
		case q.limit == nil && p.Key(0) == "fetch":
			p.fetch(q)
		default:
			return
		}
	}
}

func (p *parser) fetch(q *query) {
	q.limit = expr.Fill("1", expr.Reference(0, p.Offset()))
	if !p.Accept("fetch", "next") {
		p.Expect("fetch", "first")
	}
	if key := p.Key(0); key != "row" && key != "rows" {
		q.limit = p.Operand()
	}
	if !p.Accept("row") {
		p.Expect("rows")
	}
	q.withTies = p.Accept("with", "ties")
	if !q.withTies {
		p.Expect("only")
	}
}

func (p *parser) intersections() any { return p.setOperations(p.simpleBody, "intersect", "intersect") }

// setOperations reads operands that are joined by either of two operators, from the left.
func (p *parser) setOperations(operand func() any, one, other string) any {
	left := operand()
	for count := 1; p.Key(0) == one || p.Key(0) == other; count++ {
		set := &setBody{operator: p.Key(0), left: left, offset: p.Offset()}
		p.checkChain(count)
		p.Accept(set.operator)
		set.all = !p.Accept("distinct") && p.Accept("all")
		set.right, left = operand(), set
	}
	return left
}

// checkChain bounds a chain of set operations or joins, each of which nests all those before it.
func (p *parser) checkChain(count int) {
	if count > p.limit {
		p.Fail(p.Offset(), "the query is nested past the depth limit of %d levels", p.limit)
	}
}

func (p *parser) simpleBody() any {
	switch {
	case p.Key(0) == "(":
		return p.parenthesized()
	case p.Accept("values"):
		return p.values()
	default:
		return p.selectBody()
	}
}

func (p *parser) values() *valuesBody {
	values := &valuesBody{}
	for more := true; more; more = p.Accept(",") {
		p.Expect("(")
		values.rows = append(values.rows, p.expressions())
		p.Expect(")")
	}
	return values
}

func (p *parser) expressions() (all []*expr.Syntax) {
	for more := true; more; more = p.Accept(",") {
		all = append(all, p.Expression())
	}
	return all
}

func (p *parser) selectBody() *selectBody {
	s := &selectBody{offset: p.Offset()}
	p.Expect("select")
	if p.Accept("distinct", "on", "(") {
		s.distinctOn = p.expressions()
		p.Expect(")")
	} else {
		s.distinct = !p.Accept("all") && p.Accept("distinct")
	}
	for more := p.Key(0) != "from"; more; more = p.Accept(",") {
		s.items = append(s.items, p.selectItem())
	}
	if p.Accept("from") {
		s.from = p.fromList()
	}
	if p.Accept("where") {
		s.where = p.Expression()
	}
	if p.Accept("group", "by") {
		s.groupBy, s.isGrouped = p.groupBy(), true
	}
	if p.Accept("having") {
		s.having, s.isGrouped = p.Expression(), true
	}
	if p.Accept("window") {
		s.windows = p.namedWindows()
	}
	return s
}

func (p *parser) selectItem() selectItem {
	if offset := p.Offset(); p.Accept("*") {
		return selectItem{name: expr.Identifier{Offset: offset}}
	}
	if p.Key(1) == "." && p.Key(2) == "*" {
		table := p.Name("a table")
		p.Expect(".", "*")
		return selectItem{name: table}
	}
	item := selectItem{value: p.Expression()}
	if p.Accept("as") || p.AtName() {
		item.name = p.Name("a name")
	}
	return item
}

func (p *parser) groupBy() (keys []*expr.Syntax) {
	for more := true; more; more = p.Accept(",") {
		first, second := p.Key(0), p.Key(1)
		if first == "grouping" && second == "sets" || (first == "rollup" || first == "cube") && second == "(" {
			p.Fail(p.Offset(), "grouping sets, rollup and cube are not supported; read the view with ?rollup=, or write a union all")
		}
		if p.Accept("(", ")") {
			continue
		}
		if key := p.Expression(); key.Kind() == expr.SyntaxRow {
			keys = append(keys, key.Args()...)
		} else {
			keys = append(keys, key)
		}
	}
	return keys
}
