package expr

import (
	"strconv"
	"strings"
)

// Grammar reads the parts of a statement that stand inside its expressions.
type Grammar interface {
	// AtQuery reports whether a query in parentheses starts so many tokens ahead.
	AtQuery(ahead int) bool
	// Query reads a query in parentheses. It returns a pointer, which a Syntax only carries.
	Query() any
	// Window reads what follows "over".
	Window() *Window
}

// Parser reads a statement: a Grammar reads its clauses token by token, and asks the Parser for their expressions.
// Those may have qualified names, rows, subqueries and window functions, which must be replaced before Compile.
//
// It keeps its first error, and from then on sees the end of the text, so callers need not check for errors.
type Parser struct{ parser }

// NewParser returns a parser of text that nests at most limit levels deep. Its error is an *Error.
func NewParser(text string, limit int, grammar Grammar) (*Parser, error) {
	tokens, err := tokenize(text, true)
	if err != nil {
		return nil, err
	}
	tokens[len(tokens)-1].text = "query"
	return &Parser{parser{tokens: tokens, limit: limit, grammar: grammar}}, nil
}

// Identifier is a name as a statement writes it.
type Identifier struct {
	Text     string
	IsQuoted bool
	Offset   int
}

// Folded returns the name that PostgreSQL would take it for.
func (i Identifier) Folded() string {
	if i.IsQuoted {
		return i.Text
	}
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, i.Text)
}

// clauseWords begin or join the clauses of a statement, so there they are names only in double quotes.
var clauseWords = func() map[string]bool {
	words := map[string]bool{}
	for word := range strings.FieldsSeq(`all as asc collate cross desc distinct except fetch for from full group having inner intersect
		into isnull join lateral left limit natural notnull offset on order outer right select similar tablesample union using where window with`) {
		words[word] = true
	}
	return words
}()

// Key returns the symbol, or the word in lower case, that is so many tokens ahead. It is empty for any other token.
func (p *Parser) Key(ahead int) string { return p.tokens[min(ahead, len(p.tokens)-1)].key }

// Remaining counts the tokens that have not been read.
func (p *Parser) Remaining() int { return len(p.tokens) - 1 }

// Offset returns where the next token starts.
func (p *Parser) Offset() int { return p.peek().offset }

// Accept skips these words or symbols if all of them come next.
func (p *Parser) Accept(keys ...string) bool { return p.accept(keys...) }

// Expect is Accept that fails if they do not.
func (p *Parser) Expect(keys ...string) { p.expect(keys...) }

// Expected fails at the next token.
func (p *Parser) Expected(what string) { p.expected(what) }

// Fail records an error, unless there is one already.
func (p *Parser) Fail(offset int, format string, args ...any) { p.fail(offset, format, args...) }

// Err returns the first error, which is an *Error, or nil.
func (p *Parser) Err() error { return p.err }

// Nest runs read one level deeper.
func (p *Parser) Nest(read func()) {
	p.depth++
	p.checkDepth(p.depth, p.Offset())
	if p.err == nil {
		read()
	}
	p.depth--
}

// Expression reads one.
func (p *Parser) Expression() *Syntax { return p.expression(bindsLoosest) }

// Operand reads an expression that has no operator, such as a call.
func (p *Parser) Operand() *Syntax { return p.operand() }

// SortKeys reads what follows "order by".
func (p *Parser) SortKeys() []SortKey { return p.sortKeys() }

// AtName reports whether a name comes next, and not a word that SQL reserves.
func (p *Parser) AtName() bool {
	t := p.peek()
	return t.kind == tokenQuotedName || t.kind == tokenWord && !reserved[t.key] && !clauseWords[t.key]
}

// Name reads a name, which may be a reserved word. The argument says what was expected if something else comes.
func (p *Parser) Name(what string) Identifier { return p.identifier(what) }

func (p *parser) identifier(what string) Identifier {
	t := p.peek()
	if t.kind != tokenWord && t.kind != tokenQuotedName {
		p.expected(what)
	}
	p.next()
	return Identifier{t.text, t.kind == tokenQuotedName, t.offset}
}

func (p *parser) atQuery(ahead int) bool { return p.grammar != nil && p.grammar.AtQuery(ahead) }

// atAliasNamedAt tells "select ts at" from "select ts at time zone 'UTC'".
func (p *parser) atAliasNamedAt() bool {
	return p.grammar != nil && p.peek().key == "at" && p.peekSecond().key != "time"
}

func (p *parser) subquery(text string, offset int, args ...*Syntax) *Syntax {
	s := p.node(syntaxSubquery, text, offset, args...)
	s.query = p.grammar.Query()
	return s
}

// statementOperand reads an operand that only a statement can have. It returns nil if the next is of another kind.
func (p *parser) statementOperand() *Syntax {
	t, second := p.peek(), p.peekSecond()
	switch {
	case p.atQuery(0):
		return p.subquery("", t.offset)
	case t.key == "exists" && p.atQuery(1):
		p.next()
		return p.subquery("exists", t.offset)
	case t.key == "array" && second.key == "(":
		p.fail(t.offset, "array(select ...) is not supported; write (select array_agg(... order by ...) ...)")
	case p.accept("("):
		items := p.list(")")
		if len(items) == 1 {
			return items[0]
		}
		return p.node(syntaxRow, "", t.offset, items...)
	case p.accept("current_timestamp"):
		return p.node(syntaxCall, "now", t.offset)
	case p.accept("current_date"):
		s := p.node(syntaxCast, "", t.offset, p.node(syntaxCall, "now", t.offset))
		s.target = typeName{Type: tDate}
		return s
	case second.key == "." && (t.kind == tokenWord || t.kind == tokenQuotedName):
		return p.qualifiedField()
	case clauseWords[t.key] && (second.key != "(" || t.key != "left" && t.key != "right"):
		p.fail(t.offset, "expected a value but found %s; a field of that name needs double quotes", t)
	}
	return nil
}

func (p *parser) qualifiedField() *Syntax {
	table := p.identifier("a table")
	p.expect(".")
	if p.peek().key == "*" {
		p.fail(table.Offset, "%s.* can stand only by itself, in the select list", table.Text)
	}
	name := p.identifier("a column")
	if key := p.peek().key; key == "." || key == "(" {
		p.fail(table.Offset, "schemas are not supported; write the name without one")
	}
	s := p.node(syntaxField, name.Text, table.Offset)
	s.isQuoted, s.table = name.IsQuoted, &table
	return s
}

// Window says which rows a window function sees.
type Window struct {
	// Base, unless nil, names a definition in the window clause, which this one adds to.
	Base      *Identifier
	Partition []*Syntax
	Order     []SortKey
	// Frame is nil for the default: from the partition's start to the current row's last peer.
	Frame *Frame
}

// Frame has the rows from Start to End, counted from the current one. Unbounded, or its negative, is the partition's edge.
type Frame struct{ Start, End int }

// Unbounded is further than any row of a partition.
const Unbounded = 1 << 40

func (w *Window) spell() string {
	if w == nil {
		return ""
	}
	var parts []string
	if len(w.Partition) > 0 {
		parts = append(parts, "partition by "+spellEach(w.Partition, (*Syntax).String, ", "))
	}
	if len(w.Order) > 0 {
		parts = append(parts, "order by "+spellEach(w.Order, SortKey.String, ", "))
	}
	if w.Frame != nil {
		parts = append(parts, w.Frame.String())
	}
	return " over (" + strings.Join(parts, " ") + ")"
}

func (f Frame) String() string {
	return "rows between " + spellBound(f.Start) + " and " + spellBound(f.End)
}

func spellBound(rows int) string {
	distance := strconv.Itoa(max(rows, -rows))
	if max(rows, -rows) == Unbounded {
		distance = "unbounded"
	}
	switch {
	case rows < 0:
		return distance + " preceding"
	case rows > 0:
		return distance + " following"
	default:
		return "current row"
	}
}
