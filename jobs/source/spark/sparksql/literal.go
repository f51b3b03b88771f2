package sparksql

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/tine-stream/tine/engine/column"
)

var typeNames = map[column.Kind]string{
	column.Text: "STRING", column.Int: "BIGINT", column.Float: "DOUBLE", column.Decimal: "STRING", column.Bool: "BOOLEAN",
	column.Timestamp: "BIGINT",
}

// Type returns the Spark type that holds values of t, or an error if there is none.
func Type(t column.Type) (string, error) {
	switch name, ok := typeNames[t.Kind]; {
	case !ok:
		return "", fmt.Errorf("no type of Spark's behaves as %s does", t.Kind)
	case t.IsArray:
		return "ARRAY<" + name + ">", nil
	default:
		return name, nil
	}
}

// Text returns the literal for a text. It escapes $ too, since Spark replaces ${name} even inside quotes.
func Text(s string) string {
	literal := []byte{'\''}
	for _, r := range s {
		switch {
		case r == '\'' || r == '\\':
			literal = append(literal, '\\', byte(r))
		case r == '$' || r <= 0xFFFF && !unicode.IsPrint(r):
			literal = fmt.Appendf(literal, `\u%04X`, r)
		default:
			literal = append(literal, string(r)...)
		}
	}
	return string(literal) + "'"
}

// Literal returns the SQL for one row of a vector.
func Literal(v *column.Vector, row int) (string, error) {
	name, err := Type(v.Type)
	switch {
	case err != nil:
		return "", err
	case v.IsNull(row):
		return "CAST(NULL AS " + name + ")", nil
	case v.Type.IsArray:
		elements, err := elementLiterals(v, row)
		return "CAST(array(" + strings.Join(elements, ", ") + ") AS " + name + ")", err
	}
	switch v.Type.Kind {
	case column.Text:
		return Text(string(v.Text(row))), nil
	case column.Bool:
		return strconv.FormatBool(v.Bool(row)), nil
	case column.Float:
		return "double('" + strconv.FormatFloat(v.Floats[row], 'g', -1, 64) + "')", nil
	case column.Decimal:
		return decimalLiteral(v.Decimals[row])
	default:
		return long(v.Ints[row]), nil
	}
}

func elementLiterals(v *column.Vector, row int) ([]string, error) {
	var literals []string
	for at := v.Spans[row].Start; at < v.Spans[row].End; at++ {
		literal, err := Literal(v.Elems, int(at))
		if err != nil {
			return nil, err
		}
		literals = append(literals, literal)
	}
	return literals, nil
}

func long(n int64) string {
	if n < 0 {
		return fmt.Sprintf("(%dL)", n)
	}
	return fmt.Sprintf("%dL", n)
}

var errLongDecimal = errors.New("on Spark a decimal has at most 20 digits before the point and 18 after it")

func decimalLiteral(d column.Dec) (string, error) {
	if d.Scale() > maxScale || len(d.AppendDigits(nil))-d.Scale() > maxWhole {
		return "", errLongDecimal
	}
	return Text(d.String()), nil
}
