package sparksql

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
)

// translator walks an expression. In the values that it gives, a condition may be null for false.
type translator struct {
	columns []string
	// bound has the SQL for the subject of each enclosing expr.FormBind.
	bound []string
}

func (t *translator) translate(e *expr.Expr) (Value, error) {
	part := e.Outermost()
	switch part.Form {
	case expr.FormColumn:
		_, err := Type(e.Type())
		return Value{SQL: t.columns[part.Position]}, err
	case expr.FormBound:
		return Value{SQL: t.bound[part.Position]}, nil
	case expr.FormConstant:
		sql, err := constant(e)
		return Value{SQL: sql}, err
	case expr.FormBind:
		return t.bind(part.Args[0], part.Args[1])
	}
	// An unknown function is the better cause to give, so it goes before the failures of its arguments.
	combine, err := combinerOf(e)
	if err != nil {
		return Value{}, err
	}
	args := make([]Value, len(part.Args))
	for i, arg := range part.Args {
		args[i], err = t.translate(arg)
		if err != nil {
			return Value{}, err
		}
	}
	v, err := combine(args)
	if err != nil {
		return Value{}, err
	}
	return v, v.checkSize()
}

func constant(e *expr.Expr) (string, error) {
	if e.Type().Is(column.Interval) {
		return intervalLiteral(e.Outermost())
	}
	return Literal(e.Outermost().Value, 0)
}

// combinerOf returns what makes an expression's value from those of its arguments.
func combinerOf(e *expr.Expr) (func(args []Value) (Value, error), error) {
	form := e.Outermost().Form
	if form == expr.FormCall {
		c, err := newCall(e)
		return c.apply, err
	}
	choose, ok := choices[form]
	if !ok {
		return nil, errors.New("the expression has an error")
	}
	_, err := Type(e.Type())
	return func(args []Value) (Value, error) { return choose(args), nil }, err
}

// choices has the forms that decide which rows reach their operands.
var choices = map[expr.Form]func(args []Value) Value{
	expr.FormAnd:  func(args []Value) Value { return inTurn("("+joinSQL(args, " AND ")+")", args, "IS NOT FALSE") },
	expr.FormOr:   func(args []Value) Value { return inTurn("("+joinSQL(args, " OR ")+")", args, "IS NOT TRUE") },
	expr.FormCase: branches,
	expr.FormCoalesce: func(args []Value) Value {
		return inTurn("coalesce("+joinSQL(args, ", ")+")", args, "IS NULL")
	},
}

// inTurn is a value whose operands are each reached only if the one before passes a test.
func inTurn(sql string, args []Value, goesOn string) Value {
	var rest Value
	for _, arg := range slices.Backward(args) {
		rest = withFailures("", arg, rest.onlyIf(arg.SQL+" "+goesOn))
	}
	return withFailures(sql, rest)
}

// branches is a case: pairs of condition and result, then the result for else.
func branches(args []Value) Value {
	rest := args[len(args)-1]
	sql := " ELSE " + rest.SQL + " END"
	for i := len(args) - 3; i >= 0; i -= 2 {
		condition, result := args[i], args[i+1]
		sql = " WHEN " + condition.SQL + " THEN " + result.SQL + sql
		rest = withFailures("", condition, result.onlyIf(condition.SQL), rest.onlyIf(condition.SQL+" IS NOT TRUE"))
	}
	return withFailures("CASE"+sql, rest)
}

// bind translates a body that reads its subject several times.
func (t *translator) bind(subjectExpr, bodyExpr *expr.Expr) (Value, error) {
	subject, err := t.translate(subjectExpr)
	if err != nil {
		return Value{}, err
	}
	// Only a placeholder has a $, and no rule has this one, so it lasts until it is replaced here.
	placeholder := fmt.Sprintf("$subject%d$", len(t.bound))
	t.bound = append(t.bound, placeholder)
	body, err := t.translate(bodyExpr)
	t.bound = t.bound[:len(t.bound)-1]
	substitute := func(sql string) string { return share(sql, []string{placeholder}, []string{subject.SQL}) }
	return withFailures(substitute(body.SQL), subject, body.mapFailures(substitute)), err
}

// onlyIf limits a value's failures to the rows that reach it.
func (v Value) onlyIf(isReached string) Value {
	return v.mapFailures(func(condition string) string { return isReached + " AND (" + condition + ")" })
}

// withFailures returns a value that has the failures of all its parts.
func withFailures(sql string, parts ...Value) Value {
	var fails, beyond []string
	for _, part := range parts {
		fails, beyond = append(fails, part.Fails), append(beyond, part.Beyond)
	}
	return Value{SQL: sql, Fails: anyOf(fails), Beyond: anyOf(beyond)}
}

func anyOf(conditions []string) string {
	return strings.Join(slices.DeleteFunc(conditions, func(condition string) bool { return condition == "" }), " OR ")
}

func joinSQL(values []Value, separator string) string {
	return strings.Join(mapEach(values, func(v Value) string { return v.SQL }), separator)
}

func mapEach[A, B any](items []A, convert func(A) B) []B {
	converted := make([]B, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}
