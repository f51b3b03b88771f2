package expr

import (
	"slices"

	"github.com/tine-stream/tine/engine/column"
)

// match is an overload that fits some arguments.
type match struct {
	overload *overload
	// shared is the type that tShared stands for.
	shared column.Type
	// rank is greater for a better fit.
	rank int
}

// resolve picks the overload that PostgreSQL would, and converts the arguments for it.
func resolve(s *Syntax, name string, args ...*Expr) (*Expr, error) {
	isOperator := s.kind != syntaxCall && s.kind != syntaxExtract
	if slices.ContainsFunc(args, (*Expr).isPoison) {
		return poisoned(fixedResult(library[name], args), args...), nil
	}
	var best *match
	for _, o := range library[name] {
		if m, ok := fit(o, args, isOperator); ok && (best == nil || m.rank > best.rank) {
			best = &m
		}
	}
	switch {
	case best == nil:
		return nil, mismatch(s, name, args, isOperator)
	case isOperator && best.overload.result.IsNumber() && every(args, func(e *Expr) bool { return e.untyped }):
		return nil, errorAt(s.offset, "operator %s cannot tell the type of a quoted literal or null; add a cast", name)
	case name == "+" && slices.ContainsFunc(args, (*Expr).isDate) && slices.ContainsFunc(args, func(e *Expr) bool { return e.untyped }):
		return nil, errorAt(s.offset, "a quoted literal or null that is added to a date needs a type; write a number of days, or interval '...'")
	}
	converted := make([]*Expr, len(args))
	for i, arg := range args {
		var err error
		converted[i], err = best.convert(arg, best.overload.param(i))
		if err != nil {
			return nil, err
		}
	}
	if o := best.overload.ofLocalTime; o != nil && converted[0].isLocal() {
		best.overload = o
	}
	if err := best.overload.checkSupported(converted); err != nil {
		return nil, errorAt(s.offset, "%s: %v", name, err)
	}
	return apply(best.overload, best.concrete(best.overload.result), converted...), nil
}

// fixedResult returns the type that a call has whatever its poisoned arguments turn out to be.
func fixedResult(overloads []*overload, args []*Expr) column.Type {
	var results []column.Type
	for _, o := range overloads {
		if _, ok := fit(o, args, false); ok {
			results = append(results, o.result)
		}
	}
	if len(slices.Compact(results)) != 1 || results[0].Kind == kindShared {
		return tUnknown
	}
	return results[0]
}

// fit ranks an overload by PostgreSQL's rules. An operator's untyped operand is first taken to have the type of
// the other. Then the most exact matches win, and then the most untyped arguments that can stay text.
func fit(o *overload, args []*Expr, isOperator bool) (match, bool) {
	const staysText, exact, likeOtherOperand = 1, 1 << 8, 1 << 16
	if !o.takes(len(args)) {
		return match{}, false
	}
	shared, ok := sharedType(o, args)
	if !ok {
		return match{}, false
	}
	m := match{overload: o, shared: shared}
	for i, arg := range args {
		switch param := o.param(i); {
		case arg.isPoison(), param == tAny:
		case arg.untyped && isOperator && len(args) == 2 && !args[1-i].untyped && m.concrete(param) == args[1-i].typ:
			m.rank += likeOtherOperand + int(boolInt(param.Kind != kindShared))
		case arg.untyped:
			m.rank += staysText * int(boolInt(param == tText))
		case param == arg.typ:
			m.rank += exact
		case param == tAsText && !arg.typ.IsArray, param.Kind == kindShared, widens(arg.typ, param):
		default:
			return match{}, false
		}
	}
	return m, true
}

// sharedType finds the type that all the arguments for tShared and tSharedArray can take.
func sharedType(o *overload, args []*Expr) (column.Type, bool) {
	var types []column.Type
	for i, arg := range args {
		switch param := o.param(i); {
		case param.Kind != kindShared, arg.untyped, arg.isPoison():
		case param == tShared:
			types = append(types, arg.typ)
		case arg.typ.IsArray:
			types = append(types, arg.typ.Kind.Type())
		default:
			return tUnknown, false
		}
	}
	shared, _, ok := commonOf(types)
	isElement := slices.Contains(o.params, tSharedArray) || o.result == tSharedArray
	return shared, ok && (!isElement || !shared.IsArray && shared != tInterval)
}

// commonOf returns the type that holds all of these, which is text for none; or else the two that clash.
func commonOf(types []column.Type) (common, clashing column.Type, ok bool) {
	if len(types) == 0 {
		return tText, tUnknown, true
	}
	common = types[0]
	for _, t := range types[1:] {
		wider, ok := column.Common(common, t)
		if !ok {
			return common, t, false
		}
		common = wider
	}
	return common, tUnknown, true
}

func (m match) concrete(t column.Type) column.Type {
	switch t {
	case tShared:
		return m.shared
	case tSharedArray:
		return m.shared.Kind.Array()
	default:
		return t
	}
}

func (m match) convert(arg *Expr, param column.Type) (*Expr, error) {
	switch {
	case param == tAny:
		return arg, nil
	case param == tAsText && arg.typ != tText:
		return castExpr(arg, tText), nil
	case param == tAsText:
		return arg, nil
	default:
		return coerce(arg, m.concrete(param))
	}
}

// coerce gives an untyped literal this type, or widens a number or a date to it.
func coerce(e *Expr, to column.Type) (*Expr, error) {
	switch {
	case !e.untyped:
		return widen(e, to), nil
	case e.value.IsNull(0):
		return null(to), nil
	case to == tText:
		return &Expr{form: formConstant, typ: tText, value: e.value}, nil
	}
	typed, err := castExpr(e, to).fold()
	if err != nil {
		return nil, errorAt(e.offset, "%v", err)
	}
	return typed, nil
}

// unify brings the alternatives of a case, a coalesce or an array to one type.
func unify(s *Syntax, what string, args []*Expr) ([]*Expr, column.Type, error) {
	if slices.ContainsFunc(args, (*Expr).isPoison) {
		return args, tUnknown, nil
	}
	var types []column.Type
	for _, arg := range args {
		if !arg.untyped {
			types = append(types, arg.typ)
		}
	}
	common, clashing, ok := commonOf(types)
	if !ok {
		return nil, tUnknown, errorAt(s.offset, "%s must have one type, but are %s and %s", what, common, clashing)
	}
	unified, err := mapEach(args, func(arg *Expr) (*Expr, error) { return coerce(arg, common) })
	return unified, common, err
}

func mapEach[A, B any](items []A, convert func(A) (B, error)) ([]B, error) {
	converted := make([]B, len(items))
	for i, item := range items {
		var err error
		converted[i], err = convert(item)
		if err != nil {
			return nil, err
		}
	}
	return converted, nil
}

func mismatch(s *Syntax, name string, args []*Expr, isOperator bool) error {
	typeOf := func(e *Expr) string { return e.typ.String() }
	if isOperator {
		return errorAt(s.offset, "operator %s does not take %s%s", name, spellEach(args, typeOf, " and "), castAdvice(args))
	}
	const mostShown = 8
	return errorAt(s.offset, "%s does not take (%s); it takes %s", name,
		spellEach(args[:min(len(args), mostShown)], typeOf, ", "), spellEach(library[name], (*overload).signature, " or "))
}

func castAdvice(args []*Expr) string {
	switch {
	case slices.ContainsFunc(args, func(e *Expr) bool { return e.typ.Kind == column.JSON }):
		return "; read a JSON value as text with ->>, or cast it"
	case len(args) == 2 && args[0].typ != args[1].typ:
		return "; add a cast"
	default:
		return ""
	}
}
