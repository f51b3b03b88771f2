package expr

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tine-stream/tine/engine/column"
)

// This file lets the planner of a statement take a Syntax apart, and make others. A Syntax never changes, so each method
// that gives it something new returns a copy.

// SyntaxKind is the kind of a Syntax's outermost part.
type SyntaxKind = syntaxKind

// The kinds that a planner needs to tell from the others.
const (
	SyntaxNumber    = syntaxNumber
	SyntaxString    = syntaxString
	SyntaxWord      = syntaxWord
	SyntaxTyped     = syntaxTyped
	SyntaxField     = syntaxField
	SyntaxReference = syntaxPosition
	SyntaxCall      = syntaxCall
	SyntaxExtract   = syntaxExtract
	SyntaxPrefix    = syntaxPrefix
	SyntaxInfix     = syntaxInfix
	SyntaxIn        = syntaxIn
	SyntaxBetween   = syntaxBetween
	SyntaxCast      = syntaxCast
	SyntaxSubscript = syntaxSubscript
	SyntaxArray     = syntaxArray
	SyntaxCase      = syntaxCase
	SyntaxCaseOf    = syntaxSimpleCase
	SyntaxRow       = syntaxRow
	SyntaxSubquery  = syntaxSubquery
)

// Kind returns the kind of the outermost part.
func (s *Syntax) Kind() SyntaxKind { return s.kind }

// Text returns a literal's text, or the name of a function or an operator. That of a subquery is empty, "exists", or the
// operator that compares its argument with the query's rows.
func (s *Syntax) Text() string { return s.text }

// Is reports whether the outermost part has this kind and text.
func (s *Syntax) Is(kind SyntaxKind, text string) bool { return s.kind == kind && s.text == text }

// Args returns the operands, for reading only.
func (s *Syntax) Args() []*Syntax { return s.args }

// Offset counts the bytes of the text that come before the part.
func (s *Syntax) Offset() int { return s.offset }

// Position returns the position in the scope that a reference stands for.
func (s *Syntax) Position() int { return s.position }

// Field returns the name of a field, and that of its table or nil.
func (s *Syntax) Field() (table *Identifier, name Identifier) {
	return s.table, Identifier{s.text, s.isQuoted, s.offset}
}

// Target returns the type of a cast or a typed literal.
func (s *Syntax) Target() column.Type { return s.target.Type }

// WrittenName returns the name that PostgreSQL has for a call's function or a cast's type, as it is written.
func (s *Syntax) WrittenName() string {
	if s.kind == syntaxCall {
		return cmp.Or(s.written, s.text)
	}
	return cmp.Or(internalTypeNames[s.target.written], s.target.written)
}

var internalTypeNames = map[string]string{
	"bigint": "int8", "int": "int4", "integer": "int4", "float": "float8", "double": "float8", "decimal": "numeric", "boolean": "bool",
}

// Subquery returns what Grammar.Query gave, and whether a comparison must hold for all its rows rather than for any.
func (s *Syntax) Subquery() (query any, all bool) { return s.query, s.all }

// WithSubquery returns the subquery with something else in place of its query.
func (s *Syntax) WithSubquery(query any) *Syntax {
	changed := *s
	changed.query = query
	return &changed
}

// Window returns what follows a call's "over", or nil.
func (s *Syntax) Window() *Window { return s.window }

// WithWindow returns the call with another window, or with none.
func (s *Syntax) WithWindow(w *Window) *Syntax {
	changed := *s
	changed.window = w
	return &changed
}

// Call returns the parts of a call.
func (s *Syntax) Call() AggregateCall {
	return AggregateCall{s.text, s.star, s.distinct, s.args, s.order, s.withinGroup, s.filter, s.String()}
}

// WithCall returns a call that has these parts, at the same place in the text.
func (s *Syntax) WithCall(c AggregateCall) *Syntax {
	return &Syntax{
		kind: syntaxCall, text: c.Name, offset: s.offset, args: c.Args, window: s.window,
		star: c.Star, distinct: c.Distinct, order: c.Order, withinGroup: c.WithinGroup, filter: c.Filter,
	}
}

// IsUntyped reports whether the expression is a bare null or a string literal, whose context gives it its type.
func (s *Syntax) IsUntyped() bool { return s.kind == syntaxString || s.Is(syntaxWord, "null") }

// MapParts returns the expression with each of its immediate parts replaced: the operands, and those of a call's clauses.
func (s *Syntax) MapParts(replace func(*Syntax) *Syntax) *Syntax {
	mapped := *s
	mapped.args, mapped.order = mapSyntaxes(s.args, replace), mapSortKeys(s.order, replace)
	if s.filter != nil {
		mapped.filter = replace(s.filter)
	}
	if w := s.window; w != nil {
		mapped.window = &Window{w.Base, mapSyntaxes(w.Partition, replace), mapSortKeys(w.Order, replace), w.Frame}
	}
	return &mapped
}

func mapSyntaxes(all []*Syntax, replace func(*Syntax) *Syntax) []*Syntax {
	mapped := slices.Clone(all)
	for i, s := range all {
		mapped[i] = replace(s)
	}
	return mapped
}

func mapSortKeys(keys []SortKey, replace func(*Syntax) *Syntax) []SortKey {
	mapped := slices.Clone(keys)
	for i, key := range keys {
		mapped[i].Value = replace(key.Value)
	}
	return mapped
}

// Rewrite replaces the outermost parts for which replace returns something other than nil.
func (s *Syntax) Rewrite(replace func(*Syntax) *Syntax) *Syntax {
	if replaced := replace(s); replaced != nil {
		return replaced
	}
	return s.MapParts(func(part *Syntax) *Syntax { return part.Rewrite(replace) })
}

// Find returns the first part that matches, which may be the whole, or nil.
func (s *Syntax) Find(matches func(*Syntax) bool) *Syntax {
	if matches(s) {
		return s
	}
	return s.findInside(matches)
}

// References returns the positions that the expression refers to, in order, with repeats.
func (s *Syntax) References() (positions []int) {
	s.Find(func(part *Syntax) bool {
		if part.kind == syntaxPosition {
			positions = append(positions, part.position)
		}
		return false
	})
	return positions
}

// Renumber returns the expression with each reference's position replaced.
func (s *Syntax) Renumber(replace func(position int) int) *Syntax {
	return s.Rewrite(func(part *Syntax) *Syntax {
		if part.kind != syntaxPosition {
			return nil
		}
		return Reference(replace(part.position), part.offset)
	})
}

// Spell is String with a name in place of each reference.
func (s *Syntax) Spell(nameOf func(position int) string) string {
	return s.Rewrite(func(part *Syntax) *Syntax {
		if part.kind != syntaxPosition {
			return nil
		}
		return &Syntax{kind: syntaxWord, text: nameOf(part.position)}
	}).String()
}

// SpellName writes a field's name as an expression must have it.
func SpellName(name string) string {
	if word := strings.ToLower(name); clauseWords[word] || word == "current_date" || word == "current_timestamp" {
		return enclose(name, `"`)
	}
	return spellName(name)
}

// Reference returns the expression that reads this position of the scope. The offset is for errors.
func Reference(position, offset int) *Syntax {
	return &Syntax{kind: syntaxPosition, position: position, offset: offset}
}

// Infix returns a binary operation, or an "and" or an "or" of any number of operands.
func Infix(operator string, operands ...*Syntax) *Syntax {
	if len(operands) == 1 {
		return operands[0]
	}
	return &Syntax{kind: syntaxInfix, text: operator, args: operands, offset: operands[0].offset}
}

// Cast returns a cast to a type.
func Cast(operand *Syntax, to column.Type) *Syntax {
	target := typeName{Type: to.Stored()}
	if to.Kind == column.Timestamp {
		target.timeKind = timeKindOf(to)
	}
	return &Syntax{kind: syntaxCast, args: []*Syntax{operand}, target: target, offset: operand.offset}
}

// OnlyRow returns the value of a subquery that has so many rows. It fails if those are more than one.
func OnlyRow(rows, value *Syntax) *Syntax {
	return Fill("case when a then b end", &Syntax{kind: syntaxPostfix, text: isOneRow, args: []*Syntax{rows}, offset: rows.offset}, value)
}

// Fill parses a template, which is the program's own text, and puts the operands in place of its fields a, b, c and so on.
func Fill(template string, operands ...*Syntax) *Syntax {
	const depth = 16
	parsed, err := Parse(template, depth)
	if err != nil {
		panic(err)
	}
	var fill func(*Syntax) *Syntax
	fill = func(part *Syntax) *Syntax {
		if part.kind == syntaxField {
			return operands[part.text[0]-'a']
		}
		filled := part.MapParts(fill)
		if len(operands) > 0 {
			filled.offset = operands[0].offset
		}
		return filled
	}
	return fill(parsed)
}

// TypeOf is Compile for a caller that wants only the type, which may be an interval.
func TypeOf(s *Syntax, scope column.Schema) (column.Type, error) {
	e, err := (&compiler{scope: scope}).compile(s)
	if err != nil {
		return column.Type{}, err
	}
	return e.Type(), nil
}

// ConstantMonths returns the months of an expression that is a constant interval, and reports whether it is one.
func ConstantMonths(s *Syntax, scope column.Schema) (months int, isConstant bool) {
	e, err := CompileAs(s, scope, tInterval)
	if err != nil || !e.isConstant() || e.value.IsNull(0) {
		return 0, false
	}
	return int(intervalAt(e.value, 0).months), true
}
