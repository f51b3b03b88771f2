package sql

import "github.com/tine-stream/tine/engine/expr"

func (p *parser) fromList() tableExpression {
	from := p.joins()
	for count := 1; p.Accept(","); count++ {
		p.checkChain(count)
		from = &joinedTable{kind: Inner, left: from, offset: p.Offset(), right: p.joins()}
	}
	return from
}

// joins reads a table, and the joins that follow it.
func (p *parser) joins() tableExpression {
	left := p.table()
	for count := 1; startsJoin[p.Key(0)]; count++ {
		p.checkChain(count)
		left = p.join(left)
	}
	return left
}

var startsJoin = map[string]bool{"join": true, "inner": true, "left": true, "right": true, "full": true, "cross": true, "natural": true}

var outerJoins = map[string]JoinKind{"left": Left, "right": right, "full": Full}

func (p *parser) join(left tableExpression) *joinedTable {
	j := &joinedTable{kind: Inner, left: left, offset: p.Offset()}
	if p.Accept("cross", "join") {
		j.right = p.table()
		return j
	}
	j.isNatural = p.Accept("natural")
	if kind, isOuter := outerJoins[p.Key(0)]; isOuter {
		j.kind = kind
		p.Accept(p.Key(0))
		p.Accept("outer")
	} else {
		p.Accept("inner")
	}
	p.Expect("join")
	if j.isNatural {
		j.right = p.table()
		return j
	}
	p.Nest(func() { j.right = p.joins() })
	switch {
	case p.Accept("on"):
		j.on = p.Expression()
	case p.Key(1) == "(" && p.Accept("using"):
		j.using = p.optionalNames()
	default:
		p.Expected(`"on" or "using"`)
	}
	return j
}

func (p *parser) table() (table tableExpression) {
	isLateral := p.Accept("lateral")
	switch {
	case p.AtQuery(0):
		return &derivedTable{query: p.parenthesized(), isLateral: isLateral, alias: p.alias()}
	case p.Accept("("):
		p.Nest(func() { table = p.joins() })
		p.Expect(")")
		if p.Key(0) == "as" || p.AtName() {
			p.Fail(p.Offset(), "a name for a join in parentheses is not supported; write (select * from ...) in its place")
		}
		return table
	case !p.AtName():
		p.Expected("a table")
		return nil
	case p.Key(1) == "(":
		return &functionTable{call: p.Operand(), withOrdinality: p.Accept("with", "ordinality"), alias: p.alias()}
	}
	name := p.Name("a table")
	switch p.Key(0) {
	case ".":
		p.Fail(name.Offset, "schemas are not supported; a view reads the sources, streams, states and views of its own topology")
	case "-":
		p.Fail(name.Offset, `a name with a - needs double quotes, as in "page-views"`)
	}
	return &namedTable{table: name, alias: p.alias()}
}

func (p *parser) alias() alias {
	if !p.Accept("as") && !p.AtName() {
		return alias{name: expr.Identifier{Offset: p.Offset()}}
	}
	return alias{name: p.Name("a name"), columns: p.optionalNames()}
}
