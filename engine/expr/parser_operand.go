package expr

import (
	"cmp"
	"strconv"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/nearest"
)

// reserved has the words that name a field only in double quotes. The grammar's other words are told by their position.
var reserved = map[string]bool{
	"and": true, "or": true, "not": true, "null": true, "true": true, "false": true,
	"case": true, "when": true, "then": true, "else": true,
}

func (p *parser) operand() *Syntax {
	t := p.peek()
	if p.grammar != nil {
		if s := p.statementOperand(); s != nil {
			return s
		}
	}
	switch {
	case t.kind == tokenNumber:
		return p.node(syntaxNumber, p.next().text, t.offset)
	case t.kind == tokenString:
		return p.node(syntaxString, p.next().text, t.offset)
	case p.accept("null"), p.accept("true"), p.accept("false"):
		return p.node(syntaxWord, t.key, t.offset)
	case p.accept("("):
		return p.closedBy(")")
	case p.accept("case"):
		return p.caseBody(t.offset)
	case p.accept("array", "[", "]"):
		return p.node(syntaxArray, "", t.offset)
	case p.accept("array", "["):
		return p.node(syntaxArray, "", t.offset, p.list("]")...)
	case p.accept("cast", "("):
		s := p.node(syntaxCast, "", t.offset, p.closedBy("as"))
		s.target = p.typeName()
		p.expect(")")
		return s
	case p.accept("extract", "("):
		return p.extractBody(t.offset)
	case p.accept("trim", "("):
		return p.trimBody(t.offset)
	case t.kind == tokenQuotedName, t.kind == tokenWord && !reserved[t.key]:
		return p.named()
	default:
		p.expected("a value")
		return p.node(syntaxWord, "null", t.offset)
	}
}

// named reads what starts with a name: a typed literal, a call or a field.
func (p *parser) named() *Syntax {
	t, second := p.peek(), p.peekSecond()
	_, isType := lookUpType(t.key)
	if isType && (second.kind == tokenString || second.key == "with" || second.key == "without" || second.key == "precision") {
		return p.typedLiteral()
	}
	p.next()
	if p.accept("(") {
		return p.callBody(cmp.Or(t.key, t.text), t.offset)
	}
	s := p.node(syntaxField, t.text, t.offset)
	s.isQuoted = t.kind == tokenQuotedName
	return s
}

func (p *parser) typedLiteral() *Syntax {
	s := p.node(syntaxTyped, "", p.peek().offset)
	s.target = p.typeName()
	if p.peek().kind != tokenString {
		p.expected("a string")
	}
	s.text = p.next().text
	if s.target.Is(column.Interval) && p.atIntervalUnit() {
		if !isWholeNumber(s.text) {
			p.fail(p.peek().offset, misplacedUnit)
		}
		s.text += " " + p.next().key
	}
	return s
}

// misplacedUnit refuses a unit that a select list would otherwise take for an alias, leaving an interval of seconds.
const misplacedUnit = "a unit can follow only a whole number, as in interval '2' day; put it in the text, as in '36 hours'"

func (p *parser) atIntervalUnit() bool {
	switch p.peek().key {
	case "year", "month", "day", "hour", "minute", "second":
		return true
	}
	return false
}

func isWholeNumber(text string) bool {
	_, err := strconv.Atoi(text)
	return err == nil
}

func (p *parser) caseBody(offset int) *Syntax {
	s := p.node(syntaxCase, "", offset)
	if p.peek().key != "when" {
		s = p.node(syntaxSimpleCase, "", offset, p.expression(bindsLoosest))
	}
	p.expect("when")
	for more := true; more; more = p.accept("when") {
		p.addArg(s, p.closedBy("then"))
		p.addArg(s, p.expression(bindsLoosest))
	}
	otherwise := p.node(syntaxWord, "null", offset)
	if p.accept("else") {
		otherwise = p.expression(bindsLoosest)
	}
	p.addArg(s, otherwise)
	p.expect("end")
	return s
}

func (p *parser) extractBody(offset int) *Syntax {
	part := p.next()
	if _, err := parseUnit([]byte(part.text)); err != nil {
		p.fail(part.offset, "%v", err)
	}
	p.expect("from")
	return p.node(syntaxExtract, cmp.Or(part.key, part.text), offset, p.closedBy(")"))
}

// trimBody reads the arguments of trim([both | leading | trailing] [characters] from text), or of a plain call.
func (p *parser) trimBody(offset int) *Syntax {
	name := "btrim"
	if side, ok := trimSides[p.peek().key]; ok && p.peekSecond().key != ")" && p.peekSecond().key != "," {
		name = side
		p.next()
	}
	if p.peekSecond().key != ")" && p.accept("from") {
		return p.node(syntaxCall, name, offset, p.list(")")...)
	}
	first := p.expression(bindsLoosest)
	switch {
	case p.accept("from"):
		return p.node(syntaxCall, name, offset, p.closedBy(")"), first)
	case p.accept(","):
		return p.node(syntaxCall, name, offset, first, p.closedBy(")"))
	default:
		p.expect(")")
		return p.node(syntaxCall, name, offset, first)
	}
}

var trimSides = map[string]string{"both": "btrim", "leading": "ltrim", "trailing": "rtrim"}

func lookUpType(name string) (column.Type, bool) {
	if name == "interval" {
		return tInterval, true
	}
	if name == "varchar" {
		return tText, true
	}
	return column.ParseType(name)
}

func (p *parser) typeName() typeName {
	t := p.peek()
	typ, ok := lookUpType(t.key)
	switch {
	case t.kind != tokenWord:
		p.expected("a type")
	case !ok:
		known := []string{"text", "int", "float", "decimal", "bool", "timestamp", "date", "json", "interval"}
		p.fail(t.offset, "unknown type %s%s", t, nearest.Hint(t.text, known))
	}
	name := typeName{Type: typ, written: t.key}
	switch {
	case p.accept("double", "precision"):
	case p.accept("timestamptz"), p.accept("timestamp", "with", "time", "zone"):
		name.timeKind, name.written = instant, "timestamptz"
	case p.accept("timestamp", "without", "time", "zone"):
		name.timeKind = local
	case p.grammar != nil && p.accept("timestamp"):
		// A statement must give PostgreSQL's answer, and "at time zone" moves a local time the other way than an instant.
		name.timeKind = local
	default:
		p.next()
	}
	if typ == tDecimal && p.accept("(") {
		name.precision = p.typeModifier("precision", 1)
		if p.accept(",") {
			name.scale = p.typeModifier("scale", 0)
		}
		p.expect(")")
	}
	if typ == tInterval && p.atIntervalUnit() {
		p.fail(p.peek().offset, misplacedUnit)
	}
	name.IsArray = p.accept("[", "]") || p.accept("array")
	if name.IsArray && typ == tInterval {
		p.fail(t.offset, "an array cannot hold intervals")
	}
	return name
}

func (p *parser) typeModifier(what string, least int) int {
	const most = 1000
	t := p.next()
	n, err := strconv.Atoi(t.text)
	if t.kind != tokenNumber || err != nil || n < least || n > most {
		p.fail(t.offset, "a decimal's %s must be a whole number from %d to %d", what, least, most)
	}
	return n
}
