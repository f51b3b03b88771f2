package expr

import (
	"maps"
	"slices"
	"strconv"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/nearest"
)

// Compile checks an expression against the fields in scope. A bare null or string literal is text.
// Its error is an *Error.
//
// A field has the kind column.Unknown if an earlier error has hidden its type. So that one mistake is reported once,
// whatever depends on such a field compiles without error and has that type too. Only casts, and operators and
// functions whose type does not depend on their arguments, keep their own.
func Compile(s *Syntax, scope column.Schema) (*Expr, error) {
	e, err := (&compiler{scope: scope}).compile(s)
	switch {
	case err != nil:
		return nil, err
	case e.typ == tInterval:
		return nil, errorAt(s.offset, "an interval cannot be a field's value; use extract(epoch from ...) for its seconds")
	default:
		return coerce(e, e.typ)
	}
}

// CompileAs is Compile for a place that needs a value of one type. Literals adopt it, and numbers widen to it.
func CompileAs(s *Syntax, scope column.Schema, want column.Type) (*Expr, error) {
	if want.Kind == column.Unknown {
		if s.kind == syntaxArray && len(s.args) == 0 {
			return poisoned(tUnknown), nil
		}
		return Compile(s, scope)
	}
	return (&compiler{scope: scope}).compileAs(s, want.Stored(), "the expression")
}

type compiler struct {
	scope column.Schema
	// bindings counts the formBind around what is being compiled.
	bindings int
}

func (c *compiler) compile(s *Syntax) (*Expr, error) {
	switch s.kind {
	case syntaxNumber:
		return number(s)
	case syntaxString, syntaxWord:
		return literal(s), nil
	case syntaxTyped:
		return typedLiteral(s)
	case syntaxField:
		return c.field(s)
	case syntaxPosition:
		return Column(s.position, c.scope[s.position].Type), nil
	case syntaxSubquery, syntaxRow:
		// A planner that asks for a type before it has replaced these gets no answer.
		return nil, errorAt(s.offset, "a subquery or a row cannot stand here")
	case syntaxCall:
		return c.call(s)
	case syntaxNamed:
		return nil, errorAt(s.offset, "this function takes its arguments by position; leave out %s =>", spellName(s.text))
	case syntaxCast:
		return c.cast(s.args[0], s.target, s.offset)
	case syntaxArray:
		return c.array(s)
	case syntaxCase:
		return c.branches(s, s.args, c.condition)
	case syntaxSimpleCase:
		return c.simpleCase(s)
	case syntaxBetween:
		return c.between(s)
	case syntaxIn:
		return c.in(s)
	default:
		return c.operator(s)
	}
}

func (c *compiler) compileAs(s *Syntax, want column.Type, what string) (*Expr, error) {
	if s.kind == syntaxArray && want.IsArray {
		return arrayOf(s, want, func(element *Syntax) (*Expr, error) {
			return c.compileAs(element, want.Kind.Type(), "the array's element")
		})
	}
	e, err := c.compile(s)
	switch {
	case err != nil:
		return nil, err
	case e.isPoison():
		return poisoned(want, e), nil
	case !e.untyped && !widens(e.typ, want):
		return nil, errorAt(s.offset, "%s must be %s, but is %s", what, want, e.typ)
	default:
		return coerce(e, want)
	}
}

func (c *compiler) condition(s *Syntax) (*Expr, error) { return c.compileAs(s, tBool, "a condition") }

func number(s *Syntax) (*Expr, error) {
	if n, err := strconv.ParseInt(s.text, 10, 64); err == nil {
		return constant(tInt, func(v *column.Vector) { v.AppendInt(n) }), nil
	}
	if d, err := column.ParseDec([]byte(s.text)); err == nil {
		return constant(tDecimal, func(v *column.Vector) { v.AppendDecimal(d) }), nil
	}
	// Too long for a decimal. PostgreSQL would take it as one, and widen it wherever it meets a float.
	f, err := parseFloat([]byte(s.text))
	if err != nil {
		return nil, errorAt(s.offset, "%v", err)
	}
	return constant(tFloat, func(v *column.Vector) { v.AppendFloat(f) }), nil
}

func literal(s *Syntax) *Expr {
	e := textConstant(s.text)
	if s.kind == syntaxWord {
		if s.text != "null" {
			return constant(tBool, func(v *column.Vector) { v.AppendBool(s.text == "true") })
		}
		e = null(tText)
	}
	e.untyped, e.offset = true, s.offset
	return e
}

func typedLiteral(s *Syntax) (*Expr, error) {
	text := literal(s)
	e, err := coerce(text, s.target.Type)
	if err != nil {
		return nil, err
	}
	return spelledAs(e, text, s.target), nil
}

func (c *compiler) field(s *Syntax) (*Expr, error) {
	if position := c.scope.Find(s.text); position >= 0 {
		return Column(position, c.scope[position].Type), nil
	}
	known := slices.DeleteFunc(c.scope.Names(), func(name string) bool { return name == "" })
	hint := nearest.Hint(s.text, known)
	if s.isQuoted {
		hint += "; double quotes make a name, and text is written in single quotes"
	}
	return nil, errorAt(s.offset, "unknown field %s%s", quote(s.text), hint)
}

func (c *compiler) call(s *Syntax) (*Expr, error) {
	switch isKnown := slices.Contains(functionNames, s.text); {
	case slices.Contains(builtInAggregates, s.text):
		return nil, errorAt(s.offset, "%s is an aggregate, and belongs in the values of an aggregation step", s.text)
	case !isKnown:
		hint := nearest.Hint(s.text, slices.Concat(functionNames, builtInAggregates))
		return nil, &Error{Message: "unknown function " + quote(s.text) + hint, Offset: s.offset, UnknownFunction: s.text}
	case s.text == "jsonb_build_object" && len(s.args)%2 == 1:
		return nil, errorAt(s.offset, "jsonb_build_object takes a value after each key, so an even number of arguments")
	case s.text == "position":
		return nil, errorAt(s.offset, "position is written position(part in text)")
	case s.star || s.distinct || s.filter != nil || s.order != nil:
		return nil, errorAt(s.offset, "%s is not an aggregate, so it takes no *, distinct, order by or filter", s.text)
	}
	positional, err := positionalArguments(s)
	if err != nil {
		return nil, err
	}
	args, err := mapEach(positional, c.compile)
	switch {
	case err != nil:
		return nil, err
	case s.text == "substring" && len(args) == 3 && args[1].typ == tText && args[2].typ == tText:
		return nil, errorAt(s.offset, noSimilarSubstring)
	case s.text == "coalesce":
		return coalesce(s, args)
	case s.text == "greatest", s.text == "least", s.text == "nullif":
		return resolveAlternatives(s, args)
	default:
		return resolve(s, s.text, args...)
	}
}

// functionNames has the names that can be called, in order. Operators are not among them.
var functionNames = func() []string {
	names := slices.DeleteFunc(slices.Collect(maps.Keys(library)), func(name string) bool {
		return !plainName.MatchString(name) || precedences[name] != 0
	})
	return slices.Sorted(slices.Values(append(names, "coalesce", "position", "trim")))
}()

func (c *compiler) operator(s *Syntax) (*Expr, error) {
	if s.kind == syntaxInfix && (s.text == "and" || s.text == "or") {
		return c.connective(s)
	}
	args, err := mapEach(s.args, c.compile)
	switch {
	case err != nil:
		return nil, err
	case s.kind == syntaxExtract:
		return resolve(s, "extract", textConstant(s.text), args[0])
	case s.kind == syntaxSubscript:
		return subscript(s, args[0], args[1])
	case s.kind == syntaxQuantified:
		return quantified(s, args[0], args[1])
	case precedences[s.text] == bindsComparison:
		return compare(s, s.text, args[0], args[1])
	default:
		return resolve(s, s.text, args...)
	}
}

func (c *compiler) cast(operand *Syntax, target typeName, offset int) (*Expr, error) {
	if operand.kind == syntaxArray && target.IsArray {
		element := target
		element.IsArray = false
		return arrayOf(operand, target.Type, func(s *Syntax) (*Expr, error) { return c.cast(s, element, offset) })
	}
	from, err := c.compile(operand)
	if err != nil {
		return nil, err
	}
	e, err := convert(from, target, offset)
	if err != nil {
		return nil, err
	}
	return spelledAs(e, from, target), nil
}

func convert(e *Expr, target typeName, offset int) (_ *Expr, err error) {
	switch {
	case e.isPoison():
		return poisoned(target.Type, e), nil
	case e.typ == target.Type:
		e, err = coerce(e, target.Type)
	default:
		from := e.typ
		e = castExpr(e, target.Type)
		if e == nil {
			return nil, errorAt(offset, "cannot cast %s to %s%s", from, target, insteadOfCast(from, target.Type))
		}
	}
	if target.precision > 0 {
		e = apply(fitDecimals(target), target.Type, e)
	}
	return e, err
}

func insteadOfCast(from, to column.Type) string {
	switch {
	case to == tJSON:
		return "; use to_jsonb"
	case to == tDate && from == tJSON:
		return "; read the value as text with ->>, and cast that"
	case to == tTimestamp && from.IsNumber():
		return "; use to_timestamp"
	case to.IsNumber() && (from == tTimestamp || from == tDate || from == tInterval):
		return "; use extract(epoch from ...)"
	default:
		return ""
	}
}

func (c *compiler) array(s *Syntax) (*Expr, error) {
	if len(s.args) == 0 {
		return nil, errorAt(s.offset, "an empty array needs a type, as in array[]::int[]")
	}
	elements, err := mapEach(s.args, c.compile)
	if err != nil {
		return nil, err
	}
	elements, t, err := unify(s, "an array's elements", elements)
	switch {
	case err != nil:
		return nil, err
	case t == tUnknown:
		return poisoned(t, elements...), nil
	case t.IsArray:
		return nil, errorAt(s.offset, "an array cannot hold arrays")
	case t == tInterval:
		return nil, errorAt(s.offset, "an array cannot hold intervals")
	default:
		return apply(arrayConstructor, t.Kind.Array(), elements...), nil
	}
}

// arrayOf compiles array[...] where its type is given from outside.
func arrayOf(s *Syntax, t column.Type, compileElement func(*Syntax) (*Expr, error)) (*Expr, error) {
	elements, err := mapEach(s.args, compileElement)
	if err != nil {
		return nil, err
	}
	return apply(arrayConstructor, t, elements...), nil
}

func subscript(s *Syntax, container, position *Expr) (*Expr, error) {
	switch {
	case container.typ == tJSON && position.isPoison():
		return poisoned(tJSON, container, position), nil
	case container.typ == tJSON && (position.typ == tText || position.typ == tInt):
		if position.typ == tInt {
			position = castExpr(position, tText)
		}
		return resolve(s, "#>", container, apply(arrayConstructor, tTexts, position))
	default:
		return resolve(s, "[]", container, position)
	}
}
