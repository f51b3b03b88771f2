package sql

import (
	"slices"
	"strconv"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
)

// In PostgreSQL a literal or a length is an integer of 32 bits, and the sum of those is a bigint, so that
// sum(case when paid then 1 else 0 end) / count(*) drops its fraction. Here every int has 64 bits, and their sum is a decimal
// with the same value. Only a division can tell the two apart, so this file follows PostgreSQL's types as far as that needs.

// The widths of PostgreSQL's types, in the order in which they widen.
const (
	// untyped is a bare null or string, which takes the type of what it meets.
	untyped = iota
	narrow
	wide
	notInteger
)

var (
	narrowFunctions = []string{
		"length", "char_length", "character_length", "octet_length", "position", "strpos", "ascii", "cardinality", "array_length", "array_position",
		"jsonb_array_length", "width_bucket",
	}
	// The result of these is as wide as the widest of their arguments, or as their first.
	wideningFunctions = []string{"abs", "mod", "coalesce", "nullif", "least", "greatest", "min", "max", "generate_series", "unnest"}
	choosingFunctions = []string{"lag", "lead", "first_value", "last_value", "min_by", "max_by"}
)

// widthOf returns the width of a resolved expression's type, or of its elements.
func (b *builder) widthOf(s *expr.Syntax) int {
	switch kind, args := s.Kind(), s.Args(); {
	case s.IsUntyped():
		return untyped
	case kind == expr.SyntaxNumber:
		if _, err := strconv.ParseInt(s.Text(), 10, 32); err == nil {
			return narrow
		}
	case kind == expr.SyntaxReference:
		return b.widthOfColumn(s.Position())
	case kind == expr.SyntaxCast && s.Target().Kind == column.Int:
		if s.WrittenName() == "int8" {
			return wide
		}
		return narrow
	case s.Is(expr.SyntaxSubquery, "") && len(subqueryOf(s).columns) == 1:
		return b.widthOfColumn(subqueryOf(s).columns[0].id)
	case kind == expr.SyntaxCase || kind == expr.SyntaxCaseOf:
		// The results are the last argument, and every other one before it.
		results := []*expr.Syntax{args[len(args)-1]}
		for i := len(args) - 2; i > 0; i -= 2 {
			results = append(results, args[i])
		}
		return b.widest(results)
	case kind == expr.SyntaxCall:
		return b.widthOfCall(s)
	case kind == expr.SyntaxArray, (kind == expr.SyntaxInfix || kind == expr.SyntaxPrefix) && slices.Contains([]string{"+", "-", "*", "/", "%"}, s.Text()):
		if width := b.widest(args); width != notInteger || s.Text() != "-" || b.widthOfType(s) == notInteger {
			return width
		}
		return narrow // The days between two dates.
	}
	return b.widthOfType(s)
}

func (b *builder) widthOfCall(s *expr.Syntax) int {
	switch name, args := s.Text(), s.Args(); {
	case name == "count" || IsRanking(name):
		return wide
	case len(args) == 0:
	case name == "sum" && b.widthOf(args[0]) == narrow:
		return wide
	case slices.Contains(narrowFunctions, name):
		return narrow
	case slices.Contains(wideningFunctions, name):
		return b.widest(args)
	case slices.Contains(choosingFunctions, name):
		return b.widthOf(args[0])
	}
	return b.widthOfType(s)
}

func (b *builder) widest(values []*expr.Syntax) (width int) {
	for _, value := range values {
		width = max(width, b.widthOf(value))
	}
	return width
}

func (b *builder) widthOfType(s *expr.Syntax) int {
	if t, err := expr.TypeOf(s, b.columns); err == nil && t.Kind == column.Int {
		return wide
	}
	return notInteger
}

func (b *builder) widthOfColumn(id ID) int {
	switch {
	case b.widths[id] != untyped:
		return b.widths[id]
	case b.columns[id].Type.Kind == column.Int:
		return wide
	default:
		return notInteger
	}
}

// asWholeDivision makes ints of the operands of a division, if PostgreSQL has integers where one may be a decimal here.
func (b *builder) asWholeDivision(s *expr.Syntax) *expr.Syntax {
	mayBeDecimal := func(part *expr.Syntax) bool {
		return part.Is(expr.SyntaxCall, "sum") || isSubquery(part) || part.Kind() == expr.SyntaxReference && b.widths[part.Position()] == wide
	}
	if !s.Is(expr.SyntaxInfix, "/") || s.Find(mayBeDecimal) == nil || b.widest(s.Args()) == notInteger {
		return s
	}
	return s.MapParts(func(operand *expr.Syntax) *expr.Syntax { return expr.Cast(operand, column.Int.Type()) })
}

// noteWidth records a column's width where its type does not show it.
func (b *builder) noteWidth(id ID, width int) {
	if width == narrow || width == wide && b.columns[id].Type.Kind == column.Decimal {
		b.widths[id] = width
	}
}
