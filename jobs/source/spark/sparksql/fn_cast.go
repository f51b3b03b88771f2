package sparksql

import "fmt"

var castRules = map[string]rule{
	"cast to float(int)":     total("double($1)"),
	"cast to float(decimal)": total("double($1)"),
	"cast to decimal(int)":   total("string($1)"),
	"cast to bool(int)":      total("($1 <> 0)"),
	"cast to int(bool)":      total("bigint($1)"),
	// Spark would take 2^63 for the greatest BIGINT.
	"cast to int(float)":   nullOnFailure("IF($1 < 9223372036854775808D, try_cast(rint($1) AS BIGINT), NULL)"),
	"cast to int(decimal)": nullOnFailure("try_cast(round(" + Number("$1") + ", 0) AS BIGINT)"),

	"cast to text(int)":       total("string($1)"),
	"cast to text(bool)":      total("string($1)"),
	"cast to text(decimal)":   total("$1"),
	"cast to text(timestamp)": total(printTimestamp("$1")),

	"cast to int(text)":       nullOnFailure("IF(" + matches(trimmed, `[-+]?[0-9]+`) + ", try_cast(" + trimmed + " AS BIGINT), NULL)"),
	"cast to float(text)":     textToFloat,
	"cast to decimal(text)":   func(*call) Value { return parseDecimal(trimmed) },
	"cast to bool(text)":      textToBool,
	"cast to timestamp(text)": textToTimestamp,
}

// trimmed is the first argument without the blanks that casts ignore.
var trimmed = "btrim($1, " + Text(" \t\n\r\v\f") + ")"

func printTimestamp(micros string) string {
	return "(string(timestamp_micros(" + micros + ")) || '+00')"
}

func textToFloat(*call) Value {
	underflows := "$0 = 0 AND " + matches(trimmed, `[^eE1-9]*+[1-9].*`)
	return Value{
		SQL:    "IF(" + matches(trimmed, decimalSyntax) + ", try_cast(" + trimmed + " AS DOUBLE), NULL)",
		Fails:  isNull + " OR " + overflows + " OR " + underflows,
		Beyond: matches(trimmed, `[-+]?0[xX][0-9a-fA-F.]++[pP][-+]?[0-9]++`),
	}
}

func textToBool(*call) Value {
	return Value{
		SQL: fmt.Sprintf("CASE WHEN %s THEN true WHEN %s THEN false END",
			matches(trimmed, `(?i)t|tr|tru|true|y|ye|yes|on|1`), matches(trimmed, `(?i)f|fa|fal|fals|false|n|no|of|off|0`)),
		Fails: isNull,
	}
}

// textToTimestamp leaves the forms of RFC 3339 to Spark's cast. Whatever else starts as a date does is Beyond.
func textToTimestamp(*call) Value {
	const (
		date   = `[0-9]{4}-[0-9]{2}-[0-9]{2}`
		clock  = `(?:[01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9](?:\.[0-9]{1,9})?`
		offset = `Z|[-+](?:0[0-9]|1[0-7])(?::[0-5][0-9])?`
	)
	isUsual := matches(trimmed, date+`(?:[T ]`+clock+`(?:`+offset+`)?)?`)
	return Value{
		SQL:    inRange("unix_micros(try_cast(IF(" + isUsual + ", " + trimmed + ", NULL) AS TIMESTAMP))"),
		Fails:  isNull,
		Beyond: "NOT " + isUsual + " AND " + matches("$1", `(?s)[^!-~]*+[0-9]{4}[-/][0-9].*`),
	}
}
