package sparksql

import (
	"fmt"
	"strings"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
)

var textRules = map[string]rule{
	// Spark maps İ and ß to two characters, and a final Σ to ς. No text has U+0000, so that can stand in for ß.
	"lower": casing("lower(replace(replace($1, 'İ', 'i'), 'Σ', 'σ'))", oddInLower),
	"upper": casing(`replace(upper(replace($1, 'ß', '\u0000')), '\u0000', 'ß')`, oddInUpper),

	"reverse":      total("reverse($1)"),
	"md5":          total("md5($1)"),
	"length":       total("bigint(length($1))"),
	"octet_length": total("bigint(octet_length($1))"),
	"strpos":       total("bigint(instr($1, $2))"),
	"starts_with":  total("startswith($1, $2)"),

	"btrim(text)":       total("trim($1)"),
	"ltrim(text)":       total("ltrim($1)"),
	"rtrim(text)":       total("rtrim($1)"),
	"btrim(text, text)": total("btrim($1, $2)"),
	"ltrim(text, text)": total("ltrim($2, $1)"),
	"rtrim(text, text)": total("rtrim($2, $1)"),

	"substr(text, int)":         substrToEnd,
	"substr(text, int, int)":    substr,
	"substring(text, int)":      substrToEnd,
	"substring(text, int, int)": substr,
	"left":                      total("left($1, IF($2 < 0, length($1), 0) + " + clamp("$2", -farthest) + ")"),
	"right":                     total("right($1, IF($2 < 0, length($1), 0) + " + clamp("$2", -farthest) + ")"),
	"split_part":                failing("split_part($1, $2, IF($3 = 0, NULL, "+clamp("$3", -farthest)+"))", "$3 = 0"),

	"||(text, text)": failing("($1 || $2)", isTooLong("octet_length($1) + octet_length($2)")),
	"concat":         func(c *call) Value { return c.join("''", 1) },
	"concat_ws":      func(c *call) Value { return c.join("$1", 2) },
	"replace":        replace,
	"repeat":         repeat,
	"lpad":           pad,
	"rpad":           pad,
}

// The rare letters that Spark maps to several, or that are newer than the engine's tables of Unicode.
const (
	newLetters = `\x{1C89}\x{1C8A}\x{A7CB}-\x{A7CF}\x{A7D2}\x{A7D4}\x{A7DA}-\x{A7DC}\x{10D50}-\x{10D85}\x{16EA0}-\x{16ED3}`
	oddInLower = newLetters
	oddInUpper = newLetters + `\x{149}\x{19B}\x{1F0}\x{264}\x{390}\x{3B0}\x{587}\x{1E96}-\x{1E9A}\x{1F50}-\x{1F56}\x{1F80}-\x{1FFC}` +
		`\x{A7D3}\x{A7D5}\x{FB00}-\x{FB17}`
)

func casing(sql, odd string) rule {
	return func(*call) Value {
		return Value{SQL: sql, Beyond: "length($1) < octet_length($1) AND rlike($1, " + Text("["+odd+"]") + ")"}
	}
}

// farthest is a position past the end of any text, and twice it still fits an INT.
const farthest = 1_000_000_000

// clamp makes a BIGINT an INT from least to farthest. Unlike Spark's least and greatest, it keeps a null.
func clamp(n string, least int) string {
	return fmt.Sprintf("int(CASE WHEN %[1]s < %[2]d THEN %[2]d WHEN %[1]s > %[3]d THEN %[3]d ELSE %[1]s END)", n, least, farthest)
}

var substrToEnd = total("substr($1, " + clamp("$2", 1) + ")")

// substr counts the positions before the first toward the length.
func substr(*call) Value {
	length := clamp("try_add($3, IF($2 < 1, $2, 1L))", 1) + " - 1"
	return Value{SQL: "substr($1, " + clamp("$2", 1) + ", IF($3 > 0 AND $2 > 0, " + clamp("$3", 0) + ", " + length + "))", Fails: "$3 < 0"}
}

func isTooLong(bytes string) string { return fmt.Sprintf("%s > %d", bytes, expr.MaxValueBytes) }

// bounded is a text that is not even made if it would be too long.
func bounded(sql, bytes string) Value {
	return Value{SQL: "IF(" + isTooLong(bytes) + ", NULL, " + sql + ")", Fails: isTooLong(bytes)}
}

// printed returns a scalar as concat writes it.
func (c *call) printed(sql string, t column.Type) string {
	switch t.Stored() {
	case column.Text.Type(), column.Decimal.Type():
		return sql
	case column.Int.Type():
		return "string(" + sql + ")"
	case column.Bool.Type():
		return "left(string(" + sql + "), 1)"
	case column.Timestamp.Type():
		return printTimestamp(sql)
	default:
		return c.refuse("Spark prints values of type " + t.String() + " differently").SQL
	}
}

// join puts a separator between the arguments from first on that are not null.
func (c *call) join(separator string, first int) Value {
	parts := []string{separator}
	for i, arg := range c.placeholders()[first-1:] {
		parts = append(parts, c.printed(arg, c.typeOf(first+i)))
	}
	return Value{SQL: "concat_ws(" + strings.Join(parts, ", ") + ")", Fails: isTooLong("octet_length($0)")}
}

func replace(c *call) Value {
	if isConstant(c.Args[1]) && isConstant(c.Args[2]) {
		if from, to := c.constantText(2, "text to find"), c.constantText(3, "replacement"); len(to) <= len(from) && from != "" {
			return Value{SQL: "replace($1, $2, $3)", Fails: isTooLong("octet_length($1)") + " AND " + isTooLong("octet_length($0)")}
		}
	}
	count := "coalesce(try_divide(octet_length($1) - octet_length(replace($1, $2)), octet_length($2)), 0)"
	return bounded("replace($1, $2, $3)", "octet_length($1) + (octet_length($3) - octet_length($2)) * "+count)
}

func repeat(*call) Value {
	return bounded("repeat($1, IF($1 = '', 0, 1) * "+clamp("$2", 0)+")", "octet_length($1) * double($2)")
}

func pad(c *call) Value {
	// A character has at most four bytes.
	length, fill := c.constantInt(2, "length", 0, expr.MaxValueBytes/4), "' '"
	if len(c.Args) == 3 {
		fill = "$3"
	}
	return Value{SQL: fmt.Sprintf("%s($1, %d, %s)", c.Name, length, fill)}
}
