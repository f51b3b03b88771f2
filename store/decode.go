package store

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"

	"github.com/tine-stream/tine/engine/column"
)

// decodeRow appends a row whose columns are those of columnList.
// pgx asks for every type in binary but text and jsonb, whose text is what a vector holds.
func decodeRow(dst *column.StateRows, values [][]byte) error {
	dst.Keys.AppendText(values[0])
	dst.BatchIDs = append(dst.BatchIDs, int64(binary.BigEndian.Uint64(values[1])))
	for i, col := range dst.Cols {
		if err := decodeValue(col, values[2+i]); err != nil {
			return err
		}
	}
	dst.Len++
	return nil
}

func decodeValue(dst *column.Vector, data []byte) error {
	switch kind := dst.Type.Kind; {
	case data == nil:
		dst.AppendNull()
	case dst.Type.IsArray:
		return decodeArray(dst, data)
	case kind == column.Int:
		dst.AppendInt(int64(binary.BigEndian.Uint64(data)))
	case kind == column.Float:
		dst.AppendFloat(math.Float64frombits(binary.BigEndian.Uint64(data)))
	case kind == column.Timestamp:
		dst.AppendInt(int64(binary.BigEndian.Uint64(data)) + postgresEpoch)
	case kind == column.Date:
		dst.AppendInt(int64(int32(binary.BigEndian.Uint32(data)))*column.MicrosPerDay + postgresEpoch)
	case kind == column.Bool:
		dst.AppendBool(data[0] != 0)
	case kind == column.Decimal:
		d, err := parseNumeric(data)
		dst.AppendDecimal(d)
		return err
	case kind == column.JSON:
		dst.AppendText(bytes.TrimPrefix(data, []byte{jsonbVersion})) // an array's elements are binary
	default:
		dst.AppendText(data)
	}
	return nil
}

func decodeArray(dst *column.Vector, data []byte) error {
	dimensions := int(binary.BigEndian.Uint32(data))
	if dimensions > 1 {
		return fmt.Errorf("%w: an array has %d dimensions", ErrCorrupt, dimensions)
	}
	start := dst.Elems.Len()
	for data = data[12+8*dimensions:]; len(data) > 0; {
		var element []byte
		length := binary.BigEndian.Uint32(data)
		data = data[4:]
		if length != nullLength {
			element, data = data[:length], data[length:]
		}
		if err := decodeValue(dst.Elems, element); err != nil {
			return err
		}
	}
	dst.AppendSpan(start, dst.Elems.Len())
	return nil
}
