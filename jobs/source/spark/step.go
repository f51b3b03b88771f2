package spark

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/jobs/source/spark/sparksql"
)

// step gathers one node's expressions, and the ways in which they go wrong.
type step struct {
	*flow
	node *plan.Node
	in   stream
	// cases has the WHEN clauses that send a row to a place for failures, in the order in which tine would meet those.
	// failed and beyond are the step's two such places, or 0 until it needs them.
	cases          strings.Builder
	failed, beyond int
	// err is the first refusal.
	err error
}

func (s *step) filter(condition *expr.Expr) (stream, error) {
	place := s.move(s.value(condition))
	return stream{place, s.in.columns}, s.err
}

// extend adds computed fields after those in these columns.
func (s *step) extend(columns []string, computed []*expr.Expr) (stream, error) {
	for _, e := range computed {
		columns = append(columns, s.compute(s.node.Schema[len(columns)].Name, "true", e))
	}
	return stream{s.move("true"), columns}, s.err
}

// unnest gives each tuple once for each element of an array, which it adds. index is the column of the element's position.
func (s *step) unnest(e *expr.Expr) (out stream, index string) {
	array := s.compute("array", "true", e)
	s.table(s.node.Path)
	place := s.move("cardinality(" + array + ") > 0")
	s.table(s.node.Path)
	index, element := s.explode(s.node.Schema[len(s.in.columns)].Name, fmt.Sprintf("IF(%s = %d, %s, NULL)", s.at, place, array))
	return stream{place, append(slices.Clone(s.in.columns), element)}, index
}

func (s *step) value(e *expr.Expr) string { return s.valueWhere("true", e) }

// valueWhere returns an expression that is evaluated only on the tuples of which a condition is true.
func (s *step) valueWhere(condition string, e *expr.Expr) string {
	v, err := sparksql.Translate(e, s.in.columns)
	s.err = cmp.Or(s.err, err)
	s.divert(both(condition, v.Beyond), true)
	s.divert(both(condition, v.Fails), false)
	return v.SQL
}

// compute puts an expression in a column, which is null for the rows that are elsewhere or fail the condition.
func (s *step) compute(hint, condition string, e *expr.Expr) string {
	return s.keep(hint, condition, s.valueWhere(condition, e))
}

func (s *step) keep(hint, condition, sql string) string {
	return s.column(hint, "IF(%s, %s, NULL)", both(condition, fmt.Sprintf("%s = %d", s.at, s.in.place)), sql)
}

// both joins two conditions, of which the first may be "true" and the second "" for false.
func both(a, b string) string {
	if a == "true" || b == "" {
		return b
	}
	return b + " AND " + a
}

func (s *step) divert(condition string, beyond bool) {
	if condition == "" {
		return
	}
	place := &s.failed
	if beyond {
		place = &s.beyond
	}
	if *place == 0 {
		*place = s.newPlace()
		s.failurePoints[*place] = failurePoint{s.node, s.in.columns, beyond}
	}
	fmt.Fprintf(&s.cases, " WHEN %s THEN %d", condition, *place)
}

// move returns the place of the tuples that do not fail and meet a condition.
func (s *step) move(condition string) int {
	if condition == "true" && s.cases.Len() == 0 {
		return s.in.place
	}
	place := s.newPlace()
	s.at = s.column("place", "CASE WHEN %s != %d THEN %[1]s%[3]s WHEN %s THEN %d ELSE %d END", s.at, s.in.place, &s.cases, condition, place, dropped)
	return place
}
