package expr

import (
	"slices"
	"strings"
)

// Parse reads an expression that nests at most limit levels deep. Its error is an *Error.
func Parse(text string, limit int) (*Syntax, error) {
	tokens, err := tokenize(text, false)
	if err != nil {
		return nil, err
	}
	p := &parser{tokens: tokens, limit: limit}
	s := p.expression(bindsLoosest)
	if p.peek().kind != tokenEnd {
		p.expected("an operator or the end of the expression")
	}
	if p.err != nil {
		return nil, p.err
	}
	return s, nil
}

// precedence is how tightly an operator binds, in PostgreSQL's order.
type precedence int

const (
	bindsLoosest precedence = iota
	bindsOr
	bindsAnd
	bindsNot
	bindsIs
	bindsComparison
	bindsLike
	bindsOther
	bindsSum
	bindsProduct
	bindsPower
	bindsZone
	bindsSign
	bindsSuffix
)

// precedences has the tokens that can follow an operand. There "not" starts not in, not like or not between.
var precedences = map[string]precedence{
	"or": bindsOr, "and": bindsAnd, "is": bindsIs,
	"=": bindsComparison, "<>": bindsComparison, "!=": bindsComparison,
	"<": bindsComparison, "<=": bindsComparison, ">": bindsComparison, ">=": bindsComparison,
	"in": bindsLike, "between": bindsLike, "like": bindsLike, "ilike": bindsLike, "not": bindsLike,
	"||": bindsOther, "->": bindsOther, "->>": bindsOther, "#>": bindsOther, "#>>": bindsOther,
	"~": bindsOther, "~*": bindsOther, "!~": bindsOther, "!~*": bindsOther,
	"?": bindsOther, "?|": bindsOther, "?&": bindsOther, "@>": bindsOther, "<@": bindsOther,
	"+": bindsSum, "-": bindsSum, "*": bindsProduct, "/": bindsProduct, "%": bindsProduct, "^": bindsPower,
	"at": bindsZone, "::": bindsSuffix, "[": bindsSuffix,
}

// parser is a Pratt parser. It keeps its first error, and from then on it sees the end of the text,
// so its methods unwind without checking for errors.
type parser struct {
	tokens       []token
	depth, limit int
	err          error
	// grammar is nil unless the expressions are those of a statement.
	grammar Grammar
}

func (p *parser) peek() token { return p.tokens[0] }

func (p *parser) peekSecond() token { return p.tokens[min(1, len(p.tokens)-1)] }

func (p *parser) next() token {
	t := p.peek()
	if t.kind != tokenEnd {
		p.tokens = p.tokens[1:]
	}
	return t
}

// accept skips these words or symbols if all of them come next.
func (p *parser) accept(keys ...string) bool {
	ahead := p.tokens[:min(len(keys), len(p.tokens))]
	found := slices.EqualFunc(ahead, keys, func(t token, key string) bool { return t.key == key })
	if found {
		p.tokens = p.tokens[len(keys):]
	}
	return found
}

func (p *parser) expect(keys ...string) {
	if !p.accept(keys...) {
		p.expected(quote(strings.Join(keys, " ")))
	}
}

func (p *parser) expected(what string) {
	p.fail(p.peek().offset, "expected %s but found %s", what, p.peek())
}

func (p *parser) fail(offset int, format string, args ...any) {
	if p.err == nil {
		p.err = errorAt(offset, format, args...)
		p.tokens = p.tokens[len(p.tokens)-1:]
	}
}

func (p *parser) checkDepth(depth, offset int) {
	if depth > p.limit {
		p.fail(offset, "the expression is nested past the depth limit of %d levels", p.limit)
	}
}

func (p *parser) node(kind syntaxKind, text string, offset int, args ...*Syntax) *Syntax {
	s := &Syntax{kind: kind, text: text, offset: offset, height: 1}
	for _, arg := range args {
		p.addArg(s, arg)
	}
	return s
}

func (p *parser) addArg(s, arg *Syntax) {
	s.args, s.height = append(s.args, arg), max(s.height, arg.height+1)
	p.checkDepth(s.height, s.offset)
}

// expression reads an operand, and the operators after it that bind more tightly than floor.
func (p *parser) expression(floor precedence) *Syntax {
	p.depth++
	p.checkDepth(p.depth, p.peek().offset)
	left := p.prefixed()
	for precedences[p.peek().key] > floor && !p.atAliasNamedAt() {
		left = p.operation(left, p.next())
	}
	p.depth--
	return left
}

func (p *parser) prefixed() *Syntax {
	t := p.peek()
	switch {
	case p.accept("not"):
		return p.node(syntaxPrefix, t.key, t.offset, p.expression(bindsNot))
	case p.accept("-"), p.accept("+"):
		operand := p.expression(bindsSign)
		if t.key == "-" && operand.kind == syntaxNumber {
			// The sign joins the number, or the least int could not be written.
			return p.node(syntaxNumber, strings.TrimPrefix("-"+operand.text, "--"), t.offset)
		}
		return p.node(syntaxPrefix, t.key, t.offset, operand)
	default:
		return p.operand()
	}
}

// operation reads the rest of the operation that op starts.
func (p *parser) operation(left *Syntax, op token) *Syntax {
	switch precedences[op.key] {
	case bindsOr, bindsAnd:
		// A chain is one node, so that a long one is not a deep one.
		if left.kind != syntaxInfix || left.text != op.key {
			left = p.node(syntaxInfix, op.key, op.offset, left)
		}
		p.addArg(left, p.expression(precedences[op.key]))
		return left
	case bindsIs:
		return p.negatedIf(p.accept("not"), p.test(left, op))
	case bindsComparison:
		return p.comparison(left, op)
	case bindsLike:
		if op.key == "not" {
			return p.negatedIf(true, p.predicate(left, p.next()))
		}
		return p.predicate(left, op)
	case bindsZone:
		p.expect("time", "zone")
		return p.node(syntaxInfix, "at time zone", op.offset, left, p.expression(bindsZone))
	case bindsSuffix:
		return p.suffix(left, op)
	default:
		symbol, negated := strings.CutPrefix(op.key, "!")
		return p.negatedIf(negated, p.node(syntaxInfix, symbol, op.offset, left, p.expression(precedences[op.key])))
	}
}

func (p *parser) negatedIf(negated bool, s *Syntax) *Syntax {
	if negated {
		return p.node(syntaxPrefix, "not", s.offset, s)
	}
	return s
}

// test reads what follows "is" or "is not".
func (p *parser) test(left *Syntax, op token) *Syntax {
	if p.accept("distinct", "from") {
		return p.node(syntaxInfix, "is distinct from", op.offset, left, p.lastOperand(bindsIs))
	}
	for _, word := range []string{"null", "true", "false", "unknown"} {
		if p.accept(word) {
			return p.node(syntaxPostfix, "is "+word, op.offset, left)
		}
	}
	p.expected("null, true, false or distinct from")
	return left
}

func (p *parser) comparison(left *Syntax, op token) *Syntax {
	symbol := strings.Replace(op.key, "!=", "<>", 1)
	if key := p.peek().key; (key == "all" || key == "any" || key == "some") && p.atQuery(1) {
		p.next()
		s := p.subquery(symbol, op.offset, left)
		s.all = key == "all"
		return s
	}
	if all := p.accept("all", "("); all || p.accept("any", "(") || p.accept("some", "(") {
		s := p.node(syntaxQuantified, symbol, op.offset, left, p.closedBy(")"))
		s.all = all
		return s
	}
	return p.node(syntaxInfix, symbol, op.offset, left, p.lastOperand(bindsComparison))
}

// lastOperand reads the right side of an operator that does not associate.
func (p *parser) lastOperand(level precedence) *Syntax {
	s := p.expression(level)
	if precedences[p.peek().key] == level {
		p.fail(p.peek().offset, "comparisons cannot be chained; join them with and, or add parentheses")
	}
	return s
}

func (p *parser) predicate(left *Syntax, op token) *Syntax {
	switch op.key {
	case "in":
		if p.atQuery(0) {
			return p.subquery("=", op.offset, left)
		}
		p.expect("(")
		return p.node(syntaxIn, op.key, op.offset, append([]*Syntax{left}, p.list(")")...)...)
	case "between":
		low := p.expression(bindsIs)
		p.expect("and")
		return p.node(syntaxBetween, op.key, op.offset, left, low, p.lastOperand(bindsLike))
	case "like", "ilike":
		pattern := p.lastOperand(bindsLike)
		if p.accept("escape") {
			pattern = p.node(syntaxCall, "like_escape", op.offset, pattern, p.lastOperand(bindsLike))
		}
		return p.node(syntaxInfix, op.key, op.offset, left, pattern)
	default:
		p.fail(op.offset, "expected in, between, like or ilike but found %s", op)
		return left
	}
}

func (p *parser) suffix(left *Syntax, op token) *Syntax {
	if op.key == "[" {
		return p.node(syntaxSubscript, op.key, op.offset, left, p.closedBy("]"))
	}
	s := p.node(syntaxCast, "", op.offset, left)
	s.target = p.typeName()
	return s
}

// closedBy reads an expression, and the token that must follow it.
func (p *parser) closedBy(key string) *Syntax {
	s := p.expression(bindsLoosest)
	p.expect(key)
	return s
}

// list reads one or more expressions with commas between them, and the closing bracket.
func (p *parser) list(closing string) []*Syntax {
	items := []*Syntax{p.expression(bindsLoosest)}
	for p.accept(",") {
		items = append(items, p.expression(bindsLoosest))
	}
	p.expect(closing)
	return items
}
