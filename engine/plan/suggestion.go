package plan

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/topology"
)

// Suggester is a Body that can be said in SQL. A refusal uses that to show the view which the steps were meant to be.
type Suggester interface {
	// Suggest adds the step to the SELECT that gives its input. The node is the one that Check added.
	Suggest(s *Suggestion, node *Node)
}

// Suggestion is the text of a SELECT, which is put together a step at a time. It is only ever shown to the user.
// A step adds its clauses to the SELECT so far if they mean the same there, and otherwise makes a subquery of that.
type Suggestion struct {
	columns, from, tail string
	where               []string
	// computes says that some column is not the column of that name in from, so further clauses could not name it.
	computes bool
	// inexact has the paths of the steps that the SELECT leaves out, or only comes near to.
	inexact []string
	// noteCall is told of each function and aggregate that the present step calls.
	noteCall func(name string)
}

func selectAll(from string) Suggestion { return Suggestion{columns: "*", from: from} }

func (s *Suggestion) String() string {
	text := "select " + s.columns + " from " + s.from
	switch {
	case len(s.where) == 1:
		text += " where " + s.where[0]
	case len(s.where) > 1:
		text += " where (" + strings.Join(s.where, ") and (") + ")"
	}
	return text + s.tail
}

// relation returns the SELECT as an item of another one's from, with no alias.
func (s *Suggestion) relation() string {
	if text := s.String(); text != "select * from "+s.from || strings.HasPrefix(s.from, "(") {
		return "(" + text + ")"
	}
	return s.from
}

// open lets further clauses name the columns.
func (s *Suggestion) open() {
	if s.computes || s.tail != "" {
		*s = Suggestion{columns: "*", from: s.relation() + " as t", inexact: s.inexact, noteCall: s.noteCall}
	}
}

// Where keeps the rows for which a condition is true.
func (s *Suggestion) Where(condition string) {
	s.open()
	s.where = append(slices.Clip(s.where), condition)
}

// Keep replaces the columns with those of these names.
func (s *Suggestion) Keep(names []string) {
	if s.computes {
		s.open()
	}
	s.columns = strings.Join(QuoteNames(names), ", ")
}

// Replace replaces the columns with these items of a select list.
func (s *Suggestion) Replace(items []string) {
	s.open()
	s.columns, s.computes = strings.Join(items, ", "), true
}

// Append adds these items of a select list to the columns.
func (s *Suggestion) Append(items []string) {
	s.open()
	s.Replace(append([]string{s.columns}, items...))
}

// Join joins the rows so far, under the alias t, by this clause, and adds these items to their columns.
func (s *Suggestion) Join(clause string, items []string) {
	*s = Suggestion{columns: "t.*, " + strings.Join(items, ", "), from: s.relation() + " as t " + clause, computes: true, inexact: s.inexact, noteCall: s.noteCall}
}

// Group replaces the columns with these items of a select list, for each group of the terms in by.
func (s *Suggestion) Group(by, items []string) {
	s.Replace(items)
	if len(by) > 0 {
		s.tail = " group by " + strings.Join(by, ", ")
	}
}

// End adds a last clause, such as an order with a limit.
func (s *Suggestion) End(clause string) {
	s.open()
	s.tail = " " + clause
}

// MarkInexact notes that the SELECT does not do all that a node does.
func (s *Suggestion) MarkInexact(node *Node) { s.addInexact(node.Path) }

func (s *Suggestion) addInexact(paths ...string) {
	for _, path := range paths {
		if !slices.Contains(s.inexact, path) {
			s.inexact = append(slices.Clip(s.inexact), path)
		}
	}
}

// Spell returns an expression as a view can have it. A sketch cannot take a row back, so its exact form takes its place.
func (s *Suggestion) Spell(e *expr.Syntax) string {
	var visit func(*expr.Syntax) *expr.Syntax
	visit = func(part *expr.Syntax) *expr.Syntax {
		if part.Kind() == expr.SyntaxCall {
			part = part.WithCall(exactForm(part.Call()))
			s.noteCall(part.Text())
		}
		return part.MapParts(visit)
	}
	return visit(e).String()
}

func exactForm(call expr.AggregateCall) expr.AggregateCall {
	switch {
	case call.Name == "approx_count_distinct":
		call.Name, call.Distinct = "count", true
	case call.Name == "approx_percentile" && len(call.Args) == 2:
		call.Name, call.WithinGroup, call.Order, call.Args = "percentile_disc", true, []expr.SortKey{{Value: call.Args[0]}}, call.Args[1:]
	}
	return call
}

// Items spells named expressions as the items of a select list.
func (s *Suggestion) Items(fields []topology.Named[topology.Expression]) []string {
	items := make([]string, len(fields))
	for i, field := range fields {
		items[i] = SelectItem(s.Spell(field.Value.Syntax), field.Name.Text)
	}
	return items
}

// SelectItem spells an item of a select list that has this value and name.
func SelectItem(value, name string) string {
	if name = QuoteName(name); value != name {
		return value + " as " + name
	}
	return value
}

var (
	lowerCaseName = regexp.MustCompile(`^[a-z_][a-z0-9_]*$`)
	// reservedInSQL has the words that PostgreSQL does not take for the name of a column.
	reservedInSQL = strings.Fields(`all analyse analyze and any array as asc asymmetric authorization binary both case cast check collate
		collation column concurrently constraint create cross current_catalog current_date current_role current_schema current_time
		current_timestamp current_user default deferrable desc distinct do else end except false fetch for foreign freeze from full grant group
		having ilike in initially inner intersect into is isnull join lateral leading left like limit localtime localtimestamp natural not
		notnull null offset on only or order outer overlaps placing primary references returning right select session_user similar some
		symmetric system_user table tablesample then to trailing true union unique user using variadic verbose when where window with`)
)

// QuoteName spells a name in SQL.
func QuoteName(name string) string {
	if lowerCaseName.MatchString(name) && !slices.Contains(reservedInSQL, name) {
		return name
	}
	return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
}

// QuoteNames is QuoteName for each name.
func QuoteNames(names []string) []string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = QuoteName(name)
	}
	return quoted
}
