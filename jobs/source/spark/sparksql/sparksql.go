// Package sparksql translates expressions to Spark SQL that gives the engine's answer, or refuses them.
//
// In Spark, a text is a STRING, an int a BIGINT, a float a DOUBLE, a bool a BOOLEAN and an array an ARRAY.
// A timestamp is a BIGINT of microseconds since 1970. A decimal is the STRING that the engine prints for it, since
// each value has a scale of its own; see Number. There is no json.
//
// Functions and operators are rules, listed beside their helpers in the fn_*.go files.
package sparksql

import (
	"fmt"

	"github.com/tine-stream/tine/engine/expr"
)

// Settings returns what the session that runs the SQL must have set.
func Settings() map[string]string {
	return map[string]string{
		"spark.sql.ansi.enabled":                         "true",
		"spark.sql.session.timeZone":                     "UTC",
		"spark.sql.decimalOperations.allowPrecisionLoss": "false",
		"spark.sql.icu.caseMappings.enabled":             "true",
		"spark.sql.parser.escapedStringLiterals":         "false",
	}
}

// Value is an expression in Spark SQL. No part of it raises an error, whatever the row, and each can stand as
// an operand without parentheses. Fails and Beyond are never null, and are "" if they cannot be true.
type Value struct {
	// SQL is the result. It means nothing where Fails or Beyond is true.
	SQL string
	// Fails is true exactly where the engine's evaluation fails. It means nothing where Beyond is true.
	Fails string
	// Beyond is true where Spark cannot tell the engine's answer, so that the load must fail.
	Beyond string
}

// BeyondCause says what can make a Value's Beyond true.
const BeyondCause = "a value is beyond what Spark computes exactly, such as a decimal with over 20 digits before the point or 18 after it"

// maxBytes bounds the SQL of one expression.
const maxBytes = 256 << 10

// Translate returns an expression's SQL, given that of each input column. Its error names what is refused, and says why.
func Translate(e *expr.Expr, columns []string) (Value, error) {
	v, err := (&translator{columns: columns}).translate(e)
	return v.settled(), err
}

// settled makes the conditions false where they are null.
func (v Value) settled() Value {
	return v.mapFailures(func(condition string) string { return "((" + condition + ") IS TRUE)" })
}

// mapFailures rewrites those of Fails and Beyond that can be true.
func (v Value) mapFailures(rewrite func(condition string) string) Value {
	for _, condition := range []*string{&v.Fails, &v.Beyond} {
		if *condition != "" {
			*condition = rewrite(*condition)
		}
	}
	return v
}

func (v Value) checkSize() error {
	if len(v.SQL)+len(v.Fails)+len(v.Beyond) > maxBytes {
		return fmt.Errorf("the expression's SQL would be longer than the limit of %d KiB", maxBytes>>10)
	}
	return nil
}
