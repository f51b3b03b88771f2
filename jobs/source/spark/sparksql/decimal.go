package sparksql

import "fmt"

// Every decimal fits NumberType, which holds every int too.
const (
	// NumberType is the type of a decimal's Number.
	NumberType = "DECIMAL(38, 18)"
	maxWhole   = 20
	maxScale   = 18
)

// Number returns a decimal's exact value without its scale, by which to compare, group and sum.
func Number(decimal string) string { return "try_cast(" + decimal + " AS " + NumberType + ")" }

// Scale returns a decimal's digits after the point, as an INT.
func Scale(decimal string) string { return "length(split_part(" + decimal + ", '.', 2))" }

// Decimal returns the decimal of a NumberType and a scale, which is at most 18 and cuts off only zeros.
func Decimal(number, scale string) string {
	return fmt.Sprintf("reverse(substr(reverse(string(%s)), IF(%s = 0, %d, %d - %[2]s)))", number, scale, maxScale+2, maxScale+1)
}

// ParseDecimal reads a STRING as column.ParseDec does. It repeats its operand, which should be a column.
func ParseDecimal(text string) Value {
	return parseDecimal(text).settled()
}

// decimalSyntax matches a number in decimal notation.
const decimalSyntax = `[-+]?+(?:[0-9]++\.?+[0-9]*+|\.[0-9]++)(?:[eE][-+]?+[0-9]++)?+`

func parseDecimal(text string) Value {
	isPrinted := matches(text, `(?!-[0.]*+\z)-?(?:0|[1-9][0-9]{0,19})(?:\.[0-9]{1,18})?`)
	isShort := matches(text, `(?=.{1,80}\z)(?!.*[eE].?[0-9]{3})`+decimalSyntax)
	scale := fmt.Sprintf("greatest(0, length(regexp_extract(%s, %s)) - coalesce(try_cast(regexp_extract(%[1]s, %[3]s) AS SMALLINT), 0))",
		text, Text(`\.([0-9]*)`), Text(`[eE](.*)`))
	sql := fmt.Sprintf("CASE WHEN %s THEN %s WHEN %s AND %s <= %d THEN %s END",
		isPrinted, text, isShort, scale, maxScale, Decimal(Number(text), scale))
	isValid := matches(text, decimalSyntax)
	return Value{SQL: sql, Fails: "NOT " + isValid, Beyond: sql + " IS NULL AND " + isValid}
}

// matches tests a whole text against one of Java's regular expressions.
func matches(text, pattern string) string {
	return "rlike(" + text + ", " + Text(`\A(?:`+pattern+`)\z`) + ")"
}
