package sparksql

import (
	"fmt"
	"strings"

	"github.com/tine-stream/tine/engine/column"
)

var compareRules = merge(
	comparisons("="), comparisons("<>"), comparisons("<"), comparisons("<="), comparisons(">"), comparisons(">="),
	map[string]rule{
		"not":              total("(NOT $1)"),
		"is null":          total("($1 IS NULL)"),
		"is unknown":       total("($1 IS NULL)"),
		"is true":          total("($1 IS TRUE)"),
		"is false":         total("($1 IS FALSE)"),
		"is distinct from": comparing("(%s IS DISTINCT FROM %s)"),
		"nullif":           comparing("IF(%s = %s, NULL, $1)"),
		"greatest":         extreme,
		"least":            extreme,
	},
)

func comparisons(operator string) map[string]rule {
	return map[string]rule{
		operator:          comparing("(%s " + operator + " %s)"),
		operator + " any": quantified("exists", operator),
		operator + " all": quantified("forall", operator),
	}
}

// ordered returns what Spark must compare in place of a value that has the type of the first argument.
func (c *call) ordered(sql string) string {
	switch t := c.typeOf(1); {
	case t.IsArray:
		c.refuse("Spark orders the nulls in arrays differently")
	case t.Is(column.Decimal):
		return Number(sql)
	}
	return sql
}

func comparing(format string) rule {
	return func(c *call) Value { return Value{SQL: fmt.Sprintf(format, c.ordered("$1"), c.ordered("$2"))} }
}

func quantified(function, operator string) rule {
	return func(c *call) Value {
		// Spark looks up a long list by its bits, which tell -0 from 0.
		if c.Name == "= any" && isConstant(c.Args[1]) && !isNullConstant(c.Args[1]) && !c.typeOf(1).Is(column.Float) {
			members, err := elementLiterals(c.Args[1].Outermost().Value, 0)
			if c.check(err); len(members) > 0 {
				return Value{SQL: "(" + c.ordered("$1") + " IN (" + strings.Join(mapEach(members, c.ordered), ", ") + "))"}
			}
		}
		return Value{SQL: fmt.Sprintf("%s($2, _e -> %s %s %s)", function, c.ordered("$1"), operator, c.ordered("_e"))}
	}
}

// extreme is greatest or least. Of equal decimals it gives the first, with its scale.
func extreme(c *call) Value {
	args := c.placeholders()
	best := c.Name + "(" + strings.Join(mapEach(args, c.ordered), ", ") + ")"
	switch {
	case len(args) == 1:
		return Value{SQL: "$1"}
	case !c.result.Is(column.Decimal):
		return Value{SQL: best}
	}
	whens := mapEach(args, func(arg string) string { return " WHEN " + Number(arg) + " THEN " + arg })
	return Value{SQL: "CASE " + best + strings.Join(whens, "") + " END"}
}
