package codec

import (
	"encoding/base64"
	"math"
	"strconv"
	"time"

	"github.com/tine-stream/tine/engine/column"
)

var shortEscapes = [...]byte{'\b': 'b', '\t': 't', '\n': 'n', '\f': 'f', '\r': 'r', '"': '"', '\\': '\\'}

// AppendString appends text as a JSON string, escaped as PostgreSQL prints one in a jsonb.
func AppendString(dst, text []byte) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	copied := 0
	for i, c := range text {
		if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		dst, copied = append(dst, text[copied:i]...), i+1
		if short := shortEscapes[c]; short != 0 {
			dst = append(dst, '\\', short)
		} else {
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		}
	}
	return append(append(dst, text[copied:]...), '"')
}

// AppendValue appends a row's value as the API shows it in JSON.
func AppendValue(dst []byte, v *column.Vector, row int) []byte {
	switch {
	case v.IsNull(row):
		return append(dst, "null"...)
	case v.Type.IsArray:
		return appendArray(dst, v.Elems, v.Spans[row])
	}
	switch v.Type.Kind {
	case column.Text:
		return AppendString(dst, v.Text(row))
	case column.JSON:
		return append(dst, v.Text(row)...)
	case column.Bytes:
		return append(base64.StdEncoding.AppendEncode(append(dst, '"'), v.Text(row)), '"')
	case column.Float:
		return appendFloat(dst, v.Floats[row])
	case column.Decimal:
		return v.Decimals[row].Append(dst)
	case column.Bool:
		return strconv.AppendBool(dst, v.Bool(row))
	case column.Timestamp:
		return append(time.UnixMicro(v.Ints[row]).UTC().AppendFormat(append(dst, '"'), time.RFC3339Nano), '"')
	case column.Date:
		return append(AppendDate(append(dst, '"'), v.Ints[row]), '"')
	default:
		return strconv.AppendInt(dst, v.Ints[row], 10)
	}
}

func appendArray(dst []byte, elems *column.Vector, span column.Span) []byte {
	dst = append(dst, '[')
	for elem := span.Start; elem < span.End; elem++ {
		if elem > span.Start {
			dst = append(dst, ',')
		}
		dst = AppendValue(dst, elems, int(elem))
	}
	return append(dst, ']')
}

// appendFloat writes the shortest digits that read back the same, with an exponent only where JavaScript has one.
func appendFloat(dst []byte, f float64) []byte {
	if size := math.Abs(f); size != 0 && (size < 1e-6 || size >= 1e21) {
		return strconv.AppendFloat(dst, f, 'e', -1, 64)
	}
	return strconv.AppendFloat(dst, f, 'f', -1, 64)
}

// AppendTuple appends a row as a JSON object of the schema's fields. Any further columns are left out.
func AppendTuple(dst []byte, schema column.Schema, cols []*column.Vector, row int) []byte {
	dst = append(dst, '{')
	for i, field := range schema {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = AppendValue(append(AppendString(dst, []byte(field.Name)), ':'), cols[i], row)
	}
	return append(dst, '}')
}
