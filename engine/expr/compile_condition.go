package expr

import (
	"slices"

	"github.com/tine-stream/tine/engine/column"
)

func (c *compiler) connective(s *Syntax) (*Expr, error) {
	args, err := mapEach(s.args, func(arg *Syntax) (*Expr, error) { return c.compileAs(arg, tBool, "an operand of "+s.text) })
	if err != nil {
		return nil, err
	}
	if s.text == "and" {
		return &Expr{form: formAnd, typ: tBool, args: args}, nil
	}
	return &Expr{form: formOr, typ: tBool, args: args}, nil
}

// mirrored has the operator that gives the same answer when its operands change sides.
var mirrored = map[string]string{"=": "=", "<>": "<>", "<": ">", "<=": ">=", ">": "<", ">=": "<="}

func compare(s *Syntax, operator string, left, right *Expr) (*Expr, error) {
	e, err := resolve(s, operator, left, right)
	switch {
	case err != nil:
		return nil, err
	case e.form == formPoisoned:
		return poisoned(tBool, left, right), nil
	case isOrdering(operator) && !left.typ.HasOrder(), isOrdering(operator) && !right.typ.HasOrder():
		return nil, errNoOrder(s)
	case e.form == formCall && e.args[0].isConstant() && !e.args[1].isConstant():
		// Kernels look for a constant on the right.
		return resolve(s, mirrored[operator], e.args[1], e.args[0])
	default:
		return e, nil
	}
}

func isOrdering(operator string) bool { return mirrored[operator] != operator }

func errNoOrder(s *Syntax) error {
	return errorAt(s.offset, "json has equality but no order; read the value with ->> and cast it")
}

func quantified(s *Syntax, subject, array *Expr) (*Expr, error) {
	if isOrdering(s.text) && (!subject.typ.HasOrder() || !array.typ.HasOrder()) {
		return nil, errNoOrder(s)
	}
	if s.all {
		return resolve(s, s.text+" all", subject, array)
	}
	return resolve(s, s.text+" any", subject, array)
}

// bind compiles an operand that body uses several times, so that it is computed once.
func (c *compiler) bind(operand *Syntax, body func(subject *Expr) (*Expr, error)) (*Expr, error) {
	subject, err := c.compile(operand)
	if err != nil {
		return nil, err
	}
	if subject.form == formColumn || subject.isConstant() {
		return body(subject)
	}
	c.bindings++
	e, err := body(&Expr{form: formBound, typ: subject.typ, timeKind: subject.timeKind, position: c.bindings - 1})
	c.bindings--
	if err != nil {
		return nil, err
	}
	return &Expr{form: formBind, typ: e.typ, timeKind: e.timeKind, args: []*Expr{subject, e}}, nil
}

func (c *compiler) compareWith(subject *Expr, operator string, other *Syntax) (*Expr, error) {
	e, err := c.compile(other)
	if err != nil {
		return nil, err
	}
	return compare(other, operator, subject, e)
}

func (c *compiler) between(s *Syntax) (*Expr, error) {
	return c.bind(s.args[0], func(subject *Expr) (*Expr, error) {
		above, err := c.compareWith(subject, ">=", s.args[1])
		if err != nil {
			return nil, err
		}
		below, err := c.compareWith(subject, "<=", s.args[2])
		return &Expr{form: formAnd, typ: tBool, args: []*Expr{above, below}}, err
	})
}

// in compiles a list as PostgreSQL does: its constants come first, at one type, and then the other items.
func (c *compiler) in(s *Syntax) (*Expr, error) {
	return c.bind(s.args[0], func(subject *Expr) (*Expr, error) {
		items, err := mapEach(s.args[1:], c.compile)
		if err != nil {
			return nil, err
		}
		tests := testConstants(s, subject, items)
		if tests != nil {
			items = slices.DeleteFunc(items, (*Expr).isConstant)
		}
		others, err := mapEach(items, func(item *Expr) (*Expr, error) { return compare(s, "=", subject, item) })
		return &Expr{form: formOr, typ: tBool, args: append(tests, others...)}, err
	})
}

// mostCompared is the length up to which a comparison with each constant is faster than one look-up among them.
const mostCompared = 8

// testConstants returns the tests of subject against the constants among items, or nil if they have no common type.
func testConstants(s *Syntax, subject *Expr, items []*Expr) (tests []*Expr) {
	constants := slices.DeleteFunc(slices.Clone(items), func(item *Expr) bool { return !item.isConstant() })
	unified, t, err := unify(s, "", append(constants, subject))
	if len(constants) < 2 || err != nil || t.IsArray || t == tInterval || t == tUnknown {
		return nil
	}
	constants, subject = unified[:len(constants)], unified[len(constants)]
	if len(constants) > mostCompared {
		return []*Expr{apply(library["= any"][0], tBool, subject, apply(arrayConstructor, t.Kind.Array(), constants...))}
	}
	for _, value := range constants {
		tests = append(tests, apply(library["="][0], tBool, subject, value))
	}
	return tests
}

func (c *compiler) simpleCase(s *Syntax) (*Expr, error) {
	return c.bind(s.args[0], func(subject *Expr) (*Expr, error) {
		subject, err := coerce(subject, subject.typ)
		if err != nil {
			return nil, err
		}
		return c.branches(s, s.args[1:], func(value *Syntax) (*Expr, error) { return c.compareWith(subject, "=", value) })
	})
}

// branches compiles pairs of condition and result, and the result for else.
func (c *compiler) branches(s *Syntax, parts []*Syntax, condition func(*Syntax) (*Expr, error)) (*Expr, error) {
	var conditions, results []*Expr
	for i, part := range parts {
		compile, list := c.compile, &results
		if i%2 == 0 && i < len(parts)-1 {
			compile, list = condition, &conditions
		}
		e, err := compile(part)
		if err != nil {
			return nil, err
		}
		*list = append(*list, e)
	}
	results, t, err := unify(s, "the results of case", results)
	if err != nil {
		return nil, err
	}
	var args []*Expr
	for i, condition := range conditions {
		args = append(args, condition, results[i])
	}
	return choice(formCase, t, append(args, results[len(conditions)])), nil
}

func coalesce(s *Syntax, args []*Expr) (*Expr, error) {
	if len(args) == 0 {
		return nil, errorAt(s.offset, "coalesce needs an argument")
	}
	args, t, err := unify(s, "the arguments of coalesce", args)
	if err != nil {
		return nil, err
	}
	return choice(formCoalesce, t, args), nil
}

func choice(f form, t column.Type, args []*Expr) *Expr {
	if t == tUnknown {
		return poisoned(t, args...)
	}
	return &Expr{form: f, typ: t, timeKind: commonTimeKind(args), args: args}
}

// resolveAlternatives compiles greatest, least and nullif, which give one of their arguments.
func resolveAlternatives(s *Syntax, args []*Expr) (*Expr, error) {
	unified, t, err := unify(s, "the arguments of "+s.text, args)
	switch {
	case err != nil:
		return nil, err
	case s.text != "nullif" && !t.HasOrder():
		return nil, errNoOrder(s)
	case s.text == "nullif" && len(args) == 2 && args[0].isDate() && t == tTimestamp:
		// PostgreSQL compares a date with a timestamp without widening it, so the result is still a date.
		e, err := resolve(s, s.text, unified...)
		if err != nil {
			return nil, err
		}
		return castExpr(e, tDate), nil
	default:
		return resolve(s, s.text, unified...)
	}
}
