package sparksql

import (
	"fmt"
	"strings"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
)

var arrayRules = map[string]rule{
	"[]":              total("get($1, " + clamp("$2", 0) + " - 1)"),
	"cardinality":     total("bigint(array_size($1))"),
	"array":           gather,
	"array_append":    gather,
	"array_cat":       gather,
	"||":              gather,
	"array_to_string": arrayToString,
	"string_to_array": stringToArray,

	"generate_series(int, int)": series,
}

// gather makes one array of its arguments: the scalars, and the elements of the arrays. It is null if all are null arrays.
func gather(c *call) Value {
	name, err := Type(c.result)
	c.check(err)
	empty, args := "CAST(array() AS "+name+")", c.placeholders()
	var parts, nullArrays []string
	for i, arg := range args {
		if c.typeOf(i + 1).IsArray {
			parts, nullArrays = append(parts, "coalesce("+arg+", "+empty+")"), append(nullArrays, arg+" IS NULL")
		} else {
			parts = append(parts, "array("+arg+")")
		}
	}
	sql := "concat(" + strings.Join(parts, ", ") + ")"
	switch len(nullArrays) {
	case 0:
		sql = "CAST(array(" + strings.Join(args, ", ") + ") AS " + name + ")"
	case len(args):
		sql = "IF(" + strings.Join(nullArrays, " AND ") + ", NULL, " + sql + ")"
	}
	fails := fmt.Sprintf("array_size($0) > %d", expr.MaxElements)
	if c.result.Kind == column.Text {
		fails += " OR " + isTooLong("octet_length(array_join($0, ''))")
	}
	return Value{SQL: sql, Fails: fails}
}

func arrayToString(c *call) Value {
	if kind := c.typeOf(1).Kind; kind != column.Text && kind != column.Int && kind != column.Decimal {
		return c.refuse("Spark prints values of type " + kind.String() + " differently")
	}
	join := "array_join(CAST($1 AS ARRAY<STRING>), $2"
	sql := join + ")"
	if len(c.Args) == 3 {
		sql = "IF($3 IS NULL, " + sql + ", " + join + ", $3))"
	}
	return Value{SQL: sql, Fails: isTooLong("octet_length($0)")}
}

func stringToArray(c *call) Value {
	parts := "array($1)"
	if separator := c.constantText(2, "separator"); separator != "" {
		parts = "split($1, " + Text(javaLiteral(separator)) + ")"
	}
	if len(c.Args) == 3 {
		parts = "transform(" + parts + ", _e -> IF(_e = $3, NULL, _e))"
	}
	return Value{SQL: "CASE WHEN $1 <> '' THEN " + parts + " WHEN $1 = '' THEN array() END"}
}

// series is Beyond where it is too long for an array, since explode would take it all the same.
func series(*call) Value {
	isShort := fmt.Sprintf("try_subtract($2, $1) < %d", expr.MaxElements)
	return Value{SQL: "CASE WHEN $1 > $2 THEN array() WHEN " + isShort + " THEN sequence($1, $2, 1L) END", Beyond: "$1 <= $2 AND (" + isShort + ") IS NOT TRUE"}
}
