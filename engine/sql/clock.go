package sql

import (
	"slices"
	"strings"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
)

// A condition that follows the clock has this normal form, which the optimizer moves like any other and then makes a
// Clock of:
//
//	[always or] value < threshold
//
// The operator is any of the four that order. Only the threshold has now(), and it has no column.

func followsClock(s *expr.Syntax) bool { return s.Find(isNow) != nil }

// mirrored has the comparison that gives the same answer when its operands change sides.
var mirrored = map[string]string{"=": "=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}

// clockConditions returns conditions in normal form that together say the same as one, which may not follow the clock.
func (b *builder) clockConditions(s *expr.Syntax) (all []*expr.Syntax) {
	args := s.Args()
	switch {
	case !followsClock(s):
		return []*expr.Syntax{s}
	case s.Is(expr.SyntaxInfix, "and"):
		return slices.Concat(mapEach(args, b.clockConditions)...)
	case s.Kind() == expr.SyntaxBetween:
		return b.clockConditions(expr.Fill("a >= b and a <= c", args...))
	case s.Is(expr.SyntaxPrefix, "not") && args[0].Kind() == expr.SyntaxInfix && negations[args[0].Text()] != "":
		return b.clockConditions(expr.Infix(negations[args[0].Text()], args[0].Args()...))
	case s.Is(expr.SyntaxInfix, "or"):
		if timed, always := divide(args, followsClock); len(timed) == 1 {
			for _, condition := range b.clockConditions(timed[0]) {
				all = append(all, orAlways(expr.Infix("or", always...), condition))
			}
			return all
		}
	case s.Kind() == expr.SyntaxInfix && mirrored[s.Text()] != "":
		if all = b.clockComparisons(s.Text(), args[0], args[1]); all != nil {
			return all
		}
	}
	b.fail(s.Find(isNow).Offset(), "now() is not supported in this form: compare columns on one side with now() on the other, "+
		"which may be moved by an interval or truncated, as in at > now() - interval '30 days'")
	return nil
}

func orAlways(always, condition *expr.Syntax) *expr.Syntax {
	if condition.Is(expr.SyntaxInfix, "or") && followsClock(condition) {
		always, condition = expr.Infix("or", always, condition.Args()[0]), condition.Args()[1]
	}
	return expr.Infix("or", always, condition)
}

// clockComparisons returns nil if a comparison has no normal form.
func (b *builder) clockComparisons(operator string, value, threshold *expr.Syntax) []*expr.Syntax {
	if followsClock(value) {
		operator, value, threshold = mirrored[operator], threshold, value
	}
	// interval '1 hour' > now() - at is the same as at > now() - interval '1 hour', unless the interval has months.
	if months, isInterval := expr.ConstantMonths(value, b.columns); isInterval && months == 0 && threshold.Is(expr.SyntaxInfix, "-") {
		length, from, to := expr.Cast(value, column.Interval.Type()), threshold.Args()[0], threshold.Args()[1]
		if t, _ := expr.TypeOf(threshold, b.columns); t.Is(column.Interval) && followsClock(from) {
			value, threshold = to, expr.Infix("-", from, length)
		} else if t.Is(column.Interval) {
			operator, value, threshold = mirrored[operator], from, expr.Infix("+", to, length)
		}
	}
	if rises, _ := b.rises(threshold); !rises || followsClock(value) || len(threshold.References()) > 0 {
		return nil
	}
	b.commonType([]*expr.Syntax{value, threshold}, "a comparison with now()")
	if operator == "=" {
		return []*expr.Syntax{expr.Infix(">=", value, threshold), expr.Infix("<=", value, threshold)}
	}
	return []*expr.Syntax{expr.Infix(operator, value, threshold)}
}

// risingArgument has, for each function that never turns a greater value into a lesser one, the position of that value.
var risingArgument = map[string]int{"date_trunc": 1, "date_bin": 1, "date": 0, "floor": 0, "ceil": 0, "round": 0, "trunc": 0}

// rises reports whether an expression rises with now() in the long run, and whether it can fall back on the way.
func (b *builder) rises(s *expr.Syntax) (rises, wavers bool) {
	if isNow(s) {
		return true, false
	}
	args := s.Args()
	at := slices.IndexFunc(args, followsClock)
	if at < 0 || slices.ContainsFunc(args[at+1:], followsClock) {
		return false, false
	}
	rises, wavers = b.rises(args[at])
	switch position, isRising := risingArgument[s.Text()]; {
	case s.Is(expr.SyntaxInfix, "+"), s.Is(expr.SyntaxInfix, "-") && at == 0:
		months, _ := expr.ConstantMonths(args[1-at], b.columns)
		return rises, wavers || months != 0
	case s.Is(expr.SyntaxInfix, "*"), s.Is(expr.SyntaxInfix, "/") && at == 0:
		return rises && args[1-at].Kind() == expr.SyntaxNumber && !strings.HasPrefix(args[1-at].Text(), "-"), wavers
	case s.Is(expr.SyntaxInfix, "at time zone"):
		return rises && at == 0, true
	case s.Kind() == expr.SyntaxCast:
		return rises && !s.Target().IsArray && (s.Target().HoldsTimes() || s.Target().IsNumber()), wavers
	case s.Kind() == expr.SyntaxExtract:
		return rises && (s.Text() == "epoch" || s.Text() == "year"), wavers
	default:
		inZone := s.Text() == "date_trunc" && len(args) == 3
		return rises && s.Kind() == expr.SyntaxCall && isRising && at == position, wavers || inZone
	}
}

// clock plans a condition in normal form.
func (b *builder) clock(input *Relation, condition *expr.Syntax) *Relation {
	op, e := &Clock{Always: None}, b.extend(input)
	var always *expr.Syntax
	if condition.Is(expr.SyntaxInfix, "or") {
		always, condition = condition.Args()[0], condition.Args()[1]
		op.Always = e.column("", always, column.Bool.Type())
	}
	value, t := condition.Args()[0], b.commonType(condition.Args(), "a comparison with now()")
	if always != nil && b.canFail(value) {
		value = expr.Fill("case when a then null else b end", always, value)
	}
	op.Value, op.Operator, op.Threshold = e.column("", value, t), condition.Text(), condition.Args()[1]
	_, op.Wavers = b.rises(op.Threshold)
	return b.relation(op, e.finish())
}
