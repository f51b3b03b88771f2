package sparksql

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
)

// rule translates a call to templates, in which $1 stands for the first argument, and so on. In a condition,
// $0 stands for the result. The conditions of a strict function count only where no argument is null.
type rule func(c *call) Value

// rules has the rule for each signature, such as "+(int, int)" or "cast to int(text)", or for all of a name.
var rules = merge(compareRules, numberRules, decimalRules, castRules, textRules, patternRules, arrayRules, timeRules, extractRules)

func merge(groups ...map[string]rule) map[string]rule {
	all := map[string]rule{}
	for _, group := range groups {
		maps.Copy(all, group)
	}
	return all
}

// total is the rule for what cannot fail.
func total(sql string) rule { return failing(sql, "") }

func failing(sql, fails string) rule {
	return func(*call) Value { return Value{SQL: sql, Fails: fails} }
}

// nullOnFailure is the rule for SQL that gives null exactly where the engine fails.
func nullOnFailure(sql string) rule { return failing(sql, isNull) }

const isNull = "$0 IS NULL"

// call is what a rule sees.
type call struct {
	expr.Part
	result column.Type
	rule   rule
	// refusal is the first reason that the rule has given why it cannot translate the call.
	refusal error
}

func newCall(e *expr.Expr) (*call, error) {
	c := &call{Part: e.Outermost(), result: e.Type()}
	if c.Name == "cast" {
		c.Name = "cast to " + c.result.String()
	}
	c.rule = rules[c.ruleKey()]
	if c.rule == nil {
		return nil, fmt.Errorf("%s is refused: %s", c.signature(), c.whyNoRule())
	}
	return c, nil
}

func (c *call) signature() string {
	return c.Name + "(" + strings.Join(mapEach(c.argTypes(), column.Type.String), ", ") + ")"
}

func (c *call) argTypes() []column.Type { return mapEach(c.Args, (*expr.Expr).Type) }

func (c *call) ruleKey() string {
	if _, ok := rules[c.signature()]; ok {
		return c.signature()
	}
	return c.Name
}

// reasons says why a signature, or all of a name, has no rule.
var reasons = map[string]string{
	"batch_id": noContext, "now": noContext, "partition_index": noContext, "partition_count": noContext,
	"power": lastDigits, "^": lastDigits, "exp": lastDigits, "ln": lastDigits, "log": lastDigits, "sqrt": lastDigits,
	"/(decimal, decimal)":    "Spark rounds the quotient of decimals to other digits; cast one of them to float",
	"cast to text(float)":    "Java prints floats with other digits",
	"cast to decimal(float)": "Java rounds floats to other digits",
}

const (
	noContext  = "a load has no batch or partition until Spark has finished"
	lastDigits = "Java's last digits differ, and so could a group or a comparison"
)

func (c *call) whyNoRule() string {
	for _, t := range append(c.argTypes(), c.result) {
		if _, err := Type(t); t.Kind == column.JSON || t.Kind == column.Date {
			return err.Error()
		}
	}
	return cmp.Or(reasons[c.signature()], reasons[c.Name], "Spark has nothing that is known to give the same answer")
}

func (c *call) apply(args []Value) (Value, error) {
	name, err := Type(c.result)
	if err != nil && (!c.result.Is(column.Interval) || c.Name != "-") {
		return Value{}, fmt.Errorf("%s is refused: %w", c.signature(), err)
	}
	if c.IsStrict && slices.ContainsFunc(c.Args, isNullConstant) {
		return withFailures("CAST(NULL AS "+cmp.Or(name, "BIGINT")+")", args...), nil
	}
	own := c.rule(c)
	if c.refusal != nil {
		return Value{}, fmt.Errorf("%s is refused: %w", c.signature(), c.refusal)
	}
	if !c.CanFail {
		own.Fails = ""
	}
	own = own.mapFailures(func(condition string) string { return strings.ReplaceAll(condition, "$0", own.SQL) })
	placeholders := c.placeholders()
	for i, arg := range c.Args {
		if c.IsStrict && !isConstant(arg) {
			own = own.onlyIf(placeholders[i] + " IS NOT NULL")
		}
	}
	operands := mapEach(args, func(v Value) string { return v.SQL })
	fill := func(template string) string { return share(template, placeholders, operands) }
	return withFailures(fill(own.SQL), append(args, own.mapFailures(fill))...), nil
}

func (c *call) placeholders() []string {
	all := make([]string, len(c.Args))
	for i := range all {
		all[i] = fmt.Sprintf("$%d", i+1)
		if i >= 9 {
			all[i] = fmt.Sprintf("$(%d)", i+1) // or $10 would start with $1
		}
	}
	return all
}

func (c *call) refuse(reason string) Value {
	c.check(errors.New(reason))
	return Value{}
}

// check refuses the call if there is an error.
func (c *call) check(err error) { c.refusal = cmp.Or(c.refusal, err) }

func isConstant(e *expr.Expr) bool { return e.Outermost().Form == expr.FormConstant }

func isNullConstant(e *expr.Expr) bool { return isConstant(e) && e.Outermost().Value.IsNull(0) }

// constant returns an argument, counted from 1, or refuses the call if that is not a constant.
func (c *call) constant(n int, what string) (*column.Vector, bool) {
	if arg := c.Args[n-1]; isConstant(arg) && !isNullConstant(arg) {
		return arg.Outermost().Value, true
	}
	c.refuse("the " + what + " must be a constant that is not null")
	return nil, false
}

func (c *call) constantText(n int, what string) string {
	if v, ok := c.constant(n, what); ok {
		return string(v.Text(0))
	}
	return ""
}

func (c *call) constantInt(n int, what string, least, most int64) int64 {
	if v, ok := c.constant(n, what); ok && least <= v.Ints[0] && v.Ints[0] <= most {
		return v.Ints[0]
	}
	c.refuse(fmt.Sprintf("on Spark the %s is from %d to %d", what, least, most))
	return least
}

func (c *call) typeOf(n int) column.Type { return c.Args[n-1].Type() }
