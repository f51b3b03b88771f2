package spark

import (
	"errors"
	"fmt"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/tine-stream/tine/engine/column"
)

var errOverflow = errors.New("a total is beyond what Spark computes exactly")

// bytesAt returns a STRING or a BINARY, which belongs to the column.
func bytesAt(col arrow.Array, row int) []byte {
	if texts, ok := col.(*array.String); ok {
		return texts.ValueBytes()[texts.ValueOffset(row)-texts.ValueOffset(0):][:texts.ValueLen(row)]
	}
	return col.(*array.Binary).Value(row)
}

// intAt returns an INT or a BIGINT, or 0 for null.
func intAt(col arrow.Array, row int) int64 {
	if col.IsNull(row) {
		return 0
	}
	if narrow, ok := col.(*array.Int32); ok {
		return int64(narrow.Value(row))
	}
	return col.(*array.Int64).Value(row)
}

// appendValue appends a value that has the representation of package sparksql.
func appendValue(dst *column.Vector, col arrow.Array, row int) error {
	if col.IsNull(row) {
		dst.AppendNull()
		return nil
	}
	switch col := col.(type) {
	case *array.Int64, *array.Int32:
		dst.AppendInt(intAt(col, row))
	case *array.Boolean:
		dst.AppendBool(col.Value(row))
	case *array.Float64:
		if math.IsInf(col.Value(row), 0) || math.IsNaN(col.Value(row)) {
			return errOverflow
		}
		dst.AppendFloat(col.Value(row))
	case *array.String:
		if dst.Type.Kind == column.Text {
			dst.AppendText(bytesAt(col, row))
			return nil
		}
		value, err := column.ParseDec(bytesAt(col, row))
		dst.AppendDecimal(value)
		return err
	case *array.List:
		first := dst.Elems.Len()
		for at, end := col.ValueOffsets(row); at < end; at++ {
			if err := appendValue(dst.Elems, col.ListValues(), int(at)); err != nil {
				return err
			}
		}
		dst.AppendSpan(first, dst.Elems.Len())
	default:
		return fmt.Errorf("a value of type %s came back from Spark as %s", dst.Type, col.DataType())
	}
	return nil
}
