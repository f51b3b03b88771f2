// Package box converts between rows of vectors and the Go values that operators see.
package box

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/operator"
)

// Tuple returns a row as Go values that share no memory with the vectors.
func Tuple(cols []*column.Vector, row int) operator.Tuple {
	tuple := make(operator.Tuple, len(cols))
	for i, col := range cols {
		tuple[i] = value(col, row)
	}
	return tuple
}

func value(v *column.Vector, row int) any {
	if v.IsNull(row) {
		return nil
	}
	if v.Type.IsArray {
		elems := make([]any, v.Spans[row].Len())
		for i := range elems {
			elems[i] = value(v.Elems, int(v.Spans[row].Start)+i)
		}
		return elems
	}
	switch v.Type.Kind {
	case column.Int:
		return v.Ints[row]
	case column.Float:
		return v.Floats[row]
	case column.Decimal:
		return json.Number(v.Decimals[row].String())
	case column.Bool:
		return v.Bool(row)
	case column.Timestamp, column.Date:
		return time.UnixMicro(v.Ints[row]).UTC()
	case column.JSON:
		return json.RawMessage(string(v.Text(row)))
	default:
		return string(v.Text(row))
	}
}

// AppendTuple adds one row to the table, or nothing if a value does not fit its column.
func AppendTuple(table *column.Table, values []any) error {
	if len(values) != len(table.Cols) {
		return fmt.Errorf("the operator emitted %d values, and %d are declared", len(values), len(table.Cols))
	}
	for i, col := range table.Cols {
		if err := Append(col, values[i]); err != nil {
			table.Truncate(table.Len)
			return err
		}
	}
	table.Len++
	return nil
}

// Append adds a value to the vector, or nothing if it is not a valid value of the vector's type.
func Append(v *column.Vector, value any) error {
	elems, isArray := value.([]any)
	switch {
	case value == nil:
		v.AppendNull()
	case isArray && v.Type.IsArray:
		start := v.Elems.Len()
		for _, elem := range elems {
			if err := Append(v.Elems, elem); err != nil {
				return err
			}
		}
		v.AppendSpan(start, v.Elems.Len())
	case kindOf(value) == column.Timestamp && v.Type.Is(column.Date):
		// The date is the one that the time shows in its own location.
		year, month, day := value.(time.Time).Date()
		if err := appendScalar(v, time.Date(year, month, day, 0, 0, 0, 0, time.UTC)); err != nil {
			return fmt.Errorf("the operator gave an invalid date: %w", err)
		}
	case kindOf(value).Type() != v.Type:
		return fmt.Errorf("the operator gave a Go %T for a value of type %s", value, v.Type)
	default:
		if err := appendScalar(v, value); err != nil {
			return fmt.Errorf("the operator gave an invalid %s: %w", v.Type, err)
		}
	}
	return nil
}

func kindOf(value any) column.Kind {
	switch value.(type) {
	case string:
		return column.Text
	case int, int64:
		return column.Int
	case float64:
		return column.Float
	case json.Number:
		return column.Decimal
	case bool:
		return column.Bool
	case time.Time:
		return column.Timestamp
	case json.RawMessage:
		return column.JSON
	default:
		return column.Unknown
	}
}

func appendScalar(v *column.Vector, value any) error {
	switch value := value.(type) {
	case string:
		if !utf8.ValidString(value) || strings.ContainsRune(value, 0) {
			return errors.New("it is not UTF-8, or has U+0000")
		}
		v.AppendText([]byte(value))
	case int:
		v.AppendInt(int64(value))
	case int64:
		v.AppendInt(value)
	case float64:
		if math.IsNaN(value) || math.IsInf(value, 0) {
			return errors.New("it is not finite")
		}
		v.AppendFloat(value)
	case json.Number:
		decimal, err := column.ParseDec([]byte(value))
		if err != nil {
			return err
		}
		v.AppendDecimal(decimal)
	case bool:
		v.AppendBool(value)
	case time.Time:
		if year := value.UTC().Year(); year < 1 || year > 9999 {
			return errors.New("it is outside the years 1 to 9999")
		}
		v.AppendInt(value.UnixMicro())
	case json.RawMessage:
		text, err := codec.AppendJSONB(nil, value)
		if err != nil {
			return err
		}
		v.AppendText(text)
	}
	return nil
}

// Emitter returns an operator's way to add rows to the table. The first value that does not fit sets *failure.
func Emitter(table *column.Table, failure *error) operator.Emit {
	return func(values ...any) {
		if err := AppendTuple(table, values); err != nil && *failure == nil {
			*failure = err
		}
	}
}
