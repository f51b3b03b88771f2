package expr

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/tine-stream/tine/engine/column"
)

// Error is a mistake in an expression, found before it runs.
type Error struct {
	Message string
	// Offset counts the bytes of the expression's text that come before the mistake.
	Offset int
	// UnknownFunction is set if the mistake is a call of a function that does not exist, and is that function's name.
	UnknownFunction string
}

func (e *Error) Error() string { return fmt.Sprintf("%s (at offset %d)", e.Message, e.Offset) }

func errorAt(offset int, format string, args ...any) error {
	return &Error{Message: fmt.Sprintf(format, args...), Offset: offset}
}

type syntaxKind uint8

const (
	syntaxNumber     syntaxKind = iota // text
	syntaxString                       // text
	syntaxWord                         // text is null, true or false
	syntaxTyped                        // target 'text'
	syntaxField                        // text
	syntaxPosition                     // stands for an aggregate call
	syntaxCall                         // text(args)
	syntaxExtract                      // extract(text from args[0])
	syntaxPrefix                       // text args[0]
	syntaxInfix                        // args[0] text args[1]; "and" and "or" take any number
	syntaxPostfix                      // args[0] text
	syntaxQuantified                   // args[0] text any(args[1]), or all
	syntaxIn                           // args[0] in (args[1:])
	syntaxBetween                      // args[0] between args[1] and args[2]
	syntaxCast                         // args[0]::target
	syntaxSubscript                    // args[0][args[1]]
	syntaxArray                        // array[args]
	syntaxCase                         // args are pairs of condition and result, then the result for else
	syntaxSimpleCase                   // the same with a subject first, and values for conditions
	syntaxNamed                        // text => args[0], as an argument of a call
	syntaxRow                          // (args), only in a statement
	syntaxSubquery                     // query, exists query, or args[0] text any query, or all; only in a statement
)

// Syntax is a parsed expression whose names are not resolved yet. It never changes.
type Syntax struct {
	kind   syntaxKind
	text   string
	args   []*Syntax
	offset int
	height int

	target   typeName // of a cast or a typed literal
	position int      // of syntaxPosition
	all      bool     // of syntaxQuantified
	isQuoted bool     // of syntaxField

	// Only an aggregate call may have these.
	star, distinct bool
	filter         *Syntax
	order          []SortKey
	withinGroup    bool // order stands after the arguments' parentheses, not inside them

	// Only the expressions of a statement have these.
	table  *Identifier // of syntaxField
	query  any         // of syntaxSubquery
	window *Window     // of syntaxCall
	// written is the name of a call that is written as one function and parsed as another.
	written string
}

// typeName is a type as a cast spells it. The precision is 0 but for decimal(precision, scale).
type typeName struct {
	column.Type
	precision, scale int
	// timeKind is set for a timestamp that is spelled with or without time zone.
	timeKind timeKind
	// written is the type's first word.
	written string
}

func (t typeName) String() string {
	name := t.Kind.String()
	switch {
	case t.precision > 0:
		name = fmt.Sprintf("decimal(%d, %d)", t.precision, t.scale)
	case t.timeKind == instant:
		name = "timestamptz"
	case t.timeKind == local:
		name = "timestamp without time zone"
	}
	return strings.Replace(t.Type.String(), t.Kind.String(), name, 1)
}

// String returns the expression in a canonical spelling, which is equal for texts that parse alike.
func (s *Syntax) String() string {
	switch s.kind {
	case syntaxNumber, syntaxWord:
		return s.text
	case syntaxString:
		return enclose(s.text, "'")
	case syntaxTyped:
		return s.target.String() + " " + enclose(s.text, "'")
	case syntaxField:
		return spellName(s.text)
	case syntaxPosition:
		return "$" + strconv.Itoa(s.position)
	case syntaxCall:
		return s.spellCall() + s.window.spell()
	case syntaxRow:
		return "(" + spellEach(s.args, (*Syntax).String, ", ") + ")"
	case syntaxSubquery:
		return fmt.Sprintf("(%s %s %t %p)", spellEach(s.args, (*Syntax).operand, ""), s.text, s.all, s.query)
	case syntaxNamed:
		return spellName(s.text) + " => " + s.args[0].String()
	case syntaxExtract:
		return "extract(" + spellName(s.text) + " from " + s.args[0].String() + ")"
	case syntaxCast:
		return "cast(" + s.args[0].String() + " as " + s.target.String() + ")"
	case syntaxSubscript:
		return s.args[0].operand() + "[" + s.args[1].String() + "]"
	case syntaxArray:
		return "array[" + spellEach(s.args, (*Syntax).String, ", ") + "]"
	case syntaxCase:
		return "case" + spellBranches(s.args)
	case syntaxSimpleCase:
		return "case " + s.args[0].operand() + spellBranches(s.args[1:])
	default:
		return s.spellOperator()
	}
}

func (s *Syntax) spellOperator() string {
	if s.kind == syntaxInfix {
		return spellEach(s.args, (*Syntax).operand, " "+s.text+" ")
	}
	first := s.args[0].operand()
	switch s.kind {
	case syntaxPrefix:
		return s.text + " " + first
	case syntaxPostfix:
		return first + " " + s.text
	case syntaxIn:
		return first + " in (" + spellEach(s.args[1:], (*Syntax).String, ", ") + ")"
	case syntaxBetween:
		return first + " between " + spellEach(s.args[1:], (*Syntax).operand, " and ")
	default:
		quantifier := " any("
		if s.all {
			quantifier = " all("
		}
		return first + " " + s.text + quantifier + s.args[1].String() + ")"
	}
}

// operand spells s so that no operator beside it can take it apart.
func (s *Syntax) operand() string {
	if syntaxPrefix <= s.kind && s.kind <= syntaxBetween || s.kind == syntaxNumber && s.text[0] == '-' {
		return "(" + s.String() + ")"
	}
	return s.String()
}

func (s *Syntax) spellCall() string {
	name := spellName(s.text)
	if s.text != strings.ToLower(s.text) {
		name = enclose(s.text, `"`)
	}
	args := spellEach(s.args, (*Syntax).String, ", ")
	switch {
	case s.star:
		args = "*"
	case s.distinct:
		args = "distinct " + args
	}
	switch {
	case s.withinGroup:
		args += ") within group (order by " + spellEach(s.order, SortKey.String, ", ")
	case s.order != nil:
		args += " order by " + spellEach(s.order, SortKey.String, ", ")
	}
	if s.filter != nil {
		return name + "(" + args + ") filter (where " + s.filter.String() + ")"
	}
	return name + "(" + args + ")"
}

func spellBranches(args []*Syntax) string {
	var b strings.Builder
	for ; len(args) > 1; args = args[2:] {
		b.WriteString(" when " + args[0].String() + " then " + args[1].String())
	}
	return b.String() + " else " + args[0].String() + " end"
}

func spellEach[T any](items []T, spell func(T) string, separator string) string {
	parts := make([]string, len(items))
	for i, item := range items {
		parts[i] = spell(item)
	}
	return strings.Join(parts, separator)
}

var (
	plainName = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	// contextualWord matches the words that are not reserved, but are not a name in every position.
	contextualWord = regexp.MustCompile(`^(?i:all|any|some|array|cast|extract|trim|distinct)$`)
)

func spellName(name string) string {
	if plainName.MatchString(name) && !reserved[strings.ToLower(name)] && !contextualWord.MatchString(name) {
		return name
	}
	return enclose(name, `"`)
}

func enclose(text, quote string) string {
	return quote + strings.ReplaceAll(text, quote, quote+quote) + quote
}
