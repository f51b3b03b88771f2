package expr

import "slices"

// AggregateCall is a call of an aggregator, taken out of an expression.
type AggregateCall struct {
	Name           string
	Star, Distinct bool
	Args           []*Syntax
	// Order has the terms of "order by", which stood in "within group (...)" if WithinGroup is set.
	Order       []SortKey
	WithinGroup bool
	// Filter is the condition of "filter (where ...)", or nil.
	Filter *Syntax
	// Text is the whole call in its canonical spelling.
	Text string
}

// SortKey is one term of an aggregate call's "order by".
type SortKey struct {
	Value                  *Syntax
	Descending, NullsFirst bool
}

// String returns the term in its canonical spelling, which leaves out what is the default.
func (k SortKey) String() string {
	switch text := k.Value.String(); {
	case k.Descending && k.NullsFirst:
		return text + " desc"
	case k.Descending:
		return text + " desc nulls last"
	case k.NullsFirst:
		return text + " nulls first"
	default:
		return text
	}
}

// builtInAggregates only words a message: which names are aggregators is for SplitAggregates' caller to say.
var builtInAggregates = []string{
	"count", "sum", "avg", "min", "max", "bool_and", "bool_or", "stddev", "variance", "array_agg",
	"first", "last", "min_by", "max_by", "approx_count_distinct", "approx_percentile", "approx_top_k",
	"var_samp", "var_pop", "stddev_samp", "stddev_pop", "string_agg", "percentile_cont", "percentile_disc",
}

// SplitAggregates replaces the i-th aggregate call in s by a reference to the scope's position firstPosition+i.
// An aggregate call inside another is an error.
func SplitAggregates(s *Syntax, isAggregate func(name string) bool, firstPosition int) (outer *Syntax, calls []AggregateCall, err error) {
	isCall := func(s *Syntax) bool { return s.kind == syntaxCall && isAggregate(s.text) }
	var split func(s *Syntax) *Syntax
	split = func(s *Syntax) *Syntax {
		if !isCall(s) {
			rest := *s
			rest.args = make([]*Syntax, len(s.args))
			for i, arg := range s.args {
				rest.args[i] = split(arg)
			}
			return &rest
		}
		if inner := s.findInside(isCall); inner != nil && err == nil {
			err = errorAt(inner.offset, "aggregates cannot be nested: %s is inside %s", inner.text, s.text)
		}
		calls = append(calls, s.Call())
		return &Syntax{kind: syntaxPosition, position: firstPosition + len(calls) - 1, offset: s.offset}
	}
	outer = split(s)
	if err != nil {
		return nil, nil, err
	}
	return outer, calls, nil
}

// findInside returns the first part of s, other than s, that matches.
func (s *Syntax) findInside(matches func(*Syntax) bool) *Syntax {
	parts := slices.Clip(s.args)
	for _, key := range s.order {
		parts = append(parts, key.Value)
	}
	if s.filter != nil {
		parts = append(parts, s.filter)
	}
	if s.window != nil {
		parts = append(parts, s.window.Partition...)
		for _, key := range s.window.Order {
			parts = append(parts, key.Value)
		}
	}
	for _, part := range parts {
		if matches(part) {
			return part
		}
		if found := part.findInside(matches); found != nil {
			return found
		}
	}
	return nil
}
