package expr

import "cmp"

// functionSynonyms are PostgreSQL's other names for functions. Only a statement has them, since in a step they may be the
// names of a user's aggregators.
var functionSynonyms = map[string]string{"ceiling": "ceil", "pow": "power", "char_length": "length", "character_length": "length"}

// callBody reads a call after its opening parenthesis, with the clauses that may follow an aggregate's.
func (p *parser) callBody(name string, offset int) *Syntax {
	if name == "position" && p.firstArgumentHas("in") {
		return p.positionBody(offset)
	}
	s := p.node(syntaxCall, name, offset)
	if usual, found := functionSynonyms[name]; found && p.grammar != nil {
		s.text, s.written = usual, name
	}
	s.star = p.accept("*", ")")
	if !s.star && !p.accept(")") {
		p.arguments(s)
	}
	if at := p.peek().offset; p.accept("within", "group") {
		if s.order != nil {
			p.fail(at, "a call cannot have both an order by among its arguments and within group")
		}
		p.expect("(")
		p.expect("order", "by")
		s.order, s.withinGroup = p.sortKeys(), true
		p.expect(")")
	}
	if p.accept("filter", "(") {
		p.expect("where")
		s.filter = p.closedBy(")")
	}
	if p.grammar != nil && p.accept("over") {
		s.window = p.grammar.Window()
	}
	return s
}

// arguments reads what stands between a call's parentheses, and the closing one.
func (p *parser) arguments(s *Syntax) {
	s.distinct = p.accept("distinct")
	p.addArg(s, p.argument())
	if s.text == "substring" && p.substringClauses(s) {
		p.expect(")")
		return
	}
	for p.accept(",") {
		p.addArg(s, p.argument())
	}
	if p.accept("order", "by") {
		s.order = p.sortKeys()
	}
	p.expect(")")
}

// argument reads an expression, which may be named, as in days => 3.
func (p *parser) argument() *Syntax {
	name := p.peek()
	if p.peekSecond().key != "=>" || name.kind != tokenWord && name.kind != tokenQuotedName {
		return p.expression(bindsLoosest)
	}
	p.next()
	p.next()
	return p.node(syntaxNamed, cmp.Or(name.key, name.text), name.offset, p.expression(bindsLoosest))
}

func (p *parser) sortKeys() (keys []SortKey) {
	for more := true; more; more = p.accept(",") {
		key := SortKey{Value: p.expression(bindsLoosest)}
		key.Descending = !p.accept("asc") && p.accept("desc")
		switch {
		case p.accept("nulls", "first"):
			key.NullsFirst = true
		case p.accept("nulls", "last"):
		default:
			key.NullsFirst = key.Descending
		}
		keys = append(keys, key)
	}
	return keys
}

// substringClauses reads "from" and "for", in either order, as the further arguments of a plain call.
// It reports whether there was either.
func (p *parser) substringClauses(s *Syntax) bool {
	if p.peek().key == "similar" {
		p.fail(p.peek().offset, noSimilarSubstring)
	}
	start, length := p.clause("from"), p.clause("for")
	if start == nil {
		start = p.clause("from")
	}
	switch {
	case start == nil && length == nil:
		return false
	case start == nil:
		// With no start, PostgreSQL casts the length, which so can be text or a decimal.
		start, length = p.node(syntaxNumber, "1", s.offset), p.node(syntaxCast, "", length.offset, length)
		length.target = typeName{Type: tInt}
	}
	p.addArg(s, start)
	if length != nil {
		p.addArg(s, length)
	}
	return true
}

// clause reads a word and the expression after it, or returns nil if another token comes next.
func (p *parser) clause(word string) *Syntax {
	if !p.accept(word) {
		return nil
	}
	return p.expression(bindsLoosest)
}

// positionBody reads position(part in text), which is strpos(text, part).
func (p *parser) positionBody(offset int) *Syntax {
	part := p.expression(bindsLike)
	p.expect("in")
	s := p.node(syntaxCall, "strpos", offset, p.closedBy(")"), part)
	s.written = "position"
	return s
}

// firstArgumentHas reports whether a word stands, outside any brackets, in the argument that comes next.
// It tells SQL's special form of a call from a plain call of a user's aggregator with the same name.
func (p *parser) firstArgumentHas(word string) bool {
	depth := 0
	for _, t := range p.tokens {
		switch {
		case t.key == "(", t.key == "[":
			depth++
		case depth > 0 && (t.key == ")" || t.key == "]"):
			depth--
		case depth == 0 && (t.key == word || t.key == "," || t.key == ")"):
			return t.key == word
		}
	}
	return false
}
