package expr

import (
	"bytes"
	"math"
	"math/big"
	"strconv"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
)

// print appends an argument that is not null as PostgreSQL prints it.
func (c *call) print(dst []byte, arg, row int) []byte {
	if c.typeOf(arg) == tInterval {
		return c.interval(arg, row).append(dst)
	}
	return appendValue(dst, c.args[arg], row)
}

func appendValue(dst []byte, v *column.Vector, row int) []byte {
	switch v.Type {
	case tText, tJSON:
		return append(dst, v.Text(row)...)
	case tInt:
		return strconv.AppendInt(dst, v.Ints[row], 10)
	case tFloat:
		return appendFloat(dst, v.Floats[row])
	case tDecimal:
		return v.Decimals[row].Append(dst)
	case tBool:
		return append(dst, "ft"[v.Ints[row]])
	case tTimestamp:
		return utc(v.Ints[row]).AppendFormat(dst, "2006-01-02 15:04:05.999999+00")
	case tDate:
		return codec.AppendDate(dst, v.Ints[row])
	default:
		return appendArray(dst, v.Elems, v.Spans[row])
	}
}

func appendFloat(dst []byte, f float64) []byte {
	if size := math.Abs(f); size != 0 && (size < 1e-4 || size >= 1e15) {
		return appendScientific(dst, f)
	}
	return strconv.AppendFloat(dst, f, 'f', -1, 64)
}

// appendScientific prints the fewest digits that lie nearer to f than to any other float. strconv also takes digits
// that lie exactly halfway to the next float, such as 1e+23, and PostgreSQL does not.
func appendScientific(dst []byte, f float64) []byte {
	printed := strconv.AppendFloat(dst, f, 'e', -1, 64)
	// Only in this range can 17 digits lie halfway.
	if size := math.Abs(f); size < 1<<53 || size > 1e41 || !isHalfway(printed[len(dst):]) {
		return printed
	}
	for decimals := 1; ; decimals++ {
		printed = strconv.AppendFloat(dst, f, 'e', decimals, 64)
		if read, _ := strconv.ParseFloat(string(printed[len(dst):]), 64); read == f && !isHalfway(printed[len(dst):]) {
			return printed
		}
	}
}

// isHalfway reports whether a number needs exactly one bit more than a float has.
func isHalfway(number []byte) bool {
	exact, _, err := big.ParseFloat(string(number), 10, 256, big.ToZero)
	return err == nil && exact.MinPrec() == 54
}

// appendArray stops early once it has written more than a value can hold.
func appendArray(dst []byte, elems *column.Vector, span column.Span) []byte {
	limit := len(dst) + MaxValueBytes
	dst = append(dst, '{')
	for at := int(span.Start); at < int(span.End) && len(dst) <= limit; at++ {
		if at > int(span.Start) {
			dst = append(dst, ',')
		}
		if elems.IsNull(at) {
			dst = append(dst, "NULL"...)
		} else {
			dst = quoteElement(appendValue(dst, elems, at), len(dst))
		}
	}
	return append(dst, '}')
}

// quoteElement puts dst[start:] in quotes if it could be mistaken for something else in an array.
func quoteElement(dst []byte, start int) []byte {
	element := dst[start:]
	if len(element) > 0 && !bytes.ContainsAny(element, `{},"\`+blanks) && !bytes.EqualFold(element, []byte("null")) {
		return dst
	}
	end := len(dst)
	dst = append(dst, '"')
	for _, c := range element {
		if c == '"' || c == '\\' {
			dst = append(dst, '\\')
		}
		dst = append(dst, c)
	}
	return append(append(dst[:start], dst[end:]...), '"')
}
