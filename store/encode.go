package store

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/tine-stream/tine/engine/column"
)

const (
	// postgresEpoch is the year 2000, in microseconds since 1970.
	postgresEpoch = 946_684_800_000_000
	jsonbVersion  = 1
	nullLength    = math.MaxUint32
)

var postgresTypes = map[column.Kind]struct {
	name          string
	oid, arrayOID uint32
}{
	column.Text:      {"text", pgtype.TextOID, pgtype.TextArrayOID},
	column.Int:       {"bigint", pgtype.Int8OID, pgtype.Int8ArrayOID},
	column.Float:     {"float8", pgtype.Float8OID, pgtype.Float8ArrayOID},
	column.Decimal:   {"numeric", pgtype.NumericOID, pgtype.NumericArrayOID},
	column.Bool:      {"boolean", pgtype.BoolOID, pgtype.BoolArrayOID},
	column.Timestamp: {"timestamptz", pgtype.TimestamptzOID, pgtype.TimestamptzArrayOID},
	column.Date:      {"date", pgtype.DateOID, pgtype.DateArrayOID},
	column.JSON:      {"jsonb", pgtype.JSONBOID, pgtype.JSONBArrayOID},
	column.Bytes:     {"bytea", pgtype.ByteaOID, pgtype.ByteaArrayOID},
}

func sqlType(t column.Type) string {
	if t.IsArray {
		return postgresTypes[t.Kind].name + "[]"
	}
	return postgresTypes[t.Kind].name
}

// vector is a statement's parameter: a binary array with an element for each row. Postgres has no arrays of arrays
// that differ in length, so a vector of arrays goes as their literals.
type vector column.Vector

// unnest is the SQL that gives each row of the vector in parameter n.
func unnest(n int, t column.Type) string {
	if t.IsArray {
		return fmt.Sprintf("unnest($%d::text[])::%s", n, sqlType(t))
	}
	return fmt.Sprintf("unnest($%d::%s[])", n, sqlType(t))
}

// vectorCodec adds vector to the Go types that pgx can send as an array.
type vectorCodec struct{ pgtype.Codec }

func registerVectors(types *pgtype.Map) {
	for _, t := range postgresTypes {
		stock, _ := types.TypeForOID(t.arrayOID)
		types.RegisterType(&pgtype.Type{Name: stock.Name, OID: stock.OID, Codec: vectorCodec{stock.Codec}})
	}
}

func (c vectorCodec) PlanEncode(m *pgtype.Map, oid uint32, format int16, value any) pgtype.EncodePlan {
	if _, ok := value.(vector); ok && format == pgtype.BinaryFormatCode {
		return c
	}
	return c.Codec.PlanEncode(m, oid, format, value)
}

func (vectorCodec) Encode(value any, dst []byte) ([]byte, error) {
	v := column.Vector(value.(vector))
	dst = slices.Grow(dst, 12*v.Len())
	if !v.Type.IsArray {
		return appendArray(dst, &v, 0, v.Len()), nil
	}
	literals := column.NewVector(column.Text.Type())
	for row := range v.Len() {
		if v.IsNull(row) {
			literals.AppendNull()
			continue
		}
		start := len(literals.Data)
		literals.Data = appendArrayLiteral(literals.Data, v.Elems, v.Spans[row])
		literals.AppendSpan(start, len(literals.Data))
	}
	return appendArray(dst, literals, 0, literals.Len()), nil
}

// appendArray writes the rows [start, end) of a scalar vector as a binary array.
func appendArray(dst []byte, v *column.Vector, start, end int) []byte {
	// One dimension; a flag for nulls, which Postgres works out for itself; the type; the length; the lower bound.
	for _, word := range [...]uint32{1, 0, postgresTypes[v.Type.Kind].oid, uint32(end - start), 1} {
		dst = binary.BigEndian.AppendUint32(dst, word)
	}
	for row := start; row < end; row++ {
		dst = appendValue(dst, v, row)
	}
	return dst
}

// appendValue writes a value's length and binary form, as both arrays and COPY take them.
func appendValue(dst []byte, v *column.Vector, row int) []byte {
	if v.IsNull(row) {
		return binary.BigEndian.AppendUint32(dst, nullLength)
	}
	dst = append(dst, 0, 0, 0, 0)
	start := len(dst)
	switch kind := v.Type.Kind; {
	case v.Type.IsArray:
		dst = appendArray(dst, v.Elems, int(v.Spans[row].Start), int(v.Spans[row].End))
	case kind == column.Int:
		dst = binary.BigEndian.AppendUint64(dst, uint64(v.Ints[row]))
	case kind == column.Float:
		dst = binary.BigEndian.AppendUint64(dst, math.Float64bits(v.Floats[row]))
	case kind == column.Timestamp:
		dst = binary.BigEndian.AppendUint64(dst, uint64(v.Ints[row]-postgresEpoch))
	case kind == column.Date:
		dst = binary.BigEndian.AppendUint32(dst, uint32((v.Ints[row]-postgresEpoch)/column.MicrosPerDay))
	case kind == column.Bool:
		dst = append(dst, byte(v.Ints[row]))
	case kind == column.Decimal:
		dst = appendNumeric(dst, v.Decimals[row])
	case kind == column.JSON:
		dst = append(append(dst, jsonbVersion), v.Text(row)...)
	default:
		dst = append(dst, v.Text(row)...)
	}
	binary.BigEndian.PutUint32(dst[start-4:], uint32(len(dst)-start))
	return dst
}

func appendArrayLiteral(dst []byte, elems *column.Vector, span column.Span) []byte {
	dst = append(dst, '{')
	for row := int(span.Start); row < int(span.End); row++ {
		if row > int(span.Start) {
			dst = append(dst, ',')
		}
		dst = appendElementLiteral(dst, elems, row)
	}
	return append(dst, '}')
}

func appendElementLiteral(dst []byte, v *column.Vector, row int) []byte {
	switch kind := v.Type.Kind; {
	case v.IsNull(row):
		return append(dst, "NULL"...)
	case kind == column.Int || kind == column.Bool:
		return strconv.AppendInt(dst, v.Ints[row], 10)
	case kind == column.Float:
		return strconv.AppendFloat(dst, v.Floats[row], 'g', -1, 64)
	case kind == column.Decimal:
		return v.Decimals[row].Append(dst)
	case kind == column.Timestamp:
		return time.UnixMicro(v.Ints[row]).UTC().AppendFormat(dst, time.RFC3339Nano)
	case kind == column.Date:
		return time.UnixMicro(v.Ints[row]).UTC().AppendFormat(dst, time.DateOnly)
	case kind == column.Bytes:
		return hex.AppendEncode(append(dst, `\\x`...), v.Text(row))
	}
	dst = append(dst, '"')
	for _, c := range v.Text(row) {
		if c == '"' || c == '\\' {
			dst = append(dst, '\\')
		}
		dst = append(dst, c)
	}
	return append(dst, '"')
}

// copyReader encodes rows for a binary COPY as they are read, so that Postgres works on some while the next are made.
type copyReader struct {
	cols     []*column.Vector
	row, end int
	encoded  []byte
}

func newCopyReader(rows *column.StateRows) *copyReader {
	const header = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00"
	cols := append([]*column.Vector{rows.Keys, {Type: column.Int.Type(), Ints: rows.BatchIDs}}, rows.Cols...)
	return &copyReader{cols: cols, end: rows.Len, encoded: []byte(header)}
}

func (r *copyReader) Read(p []byte) (int, error) {
	for ; r.row < r.end && len(r.encoded) < len(p); r.row++ {
		r.encoded = binary.BigEndian.AppendUint16(r.encoded, uint16(len(r.cols)))
		for _, col := range r.cols {
			r.encoded = appendValue(r.encoded, col, r.row)
		}
		if r.row == r.end-1 {
			r.encoded = append(r.encoded, 0xff, 0xff) // the trailer
		}
	}
	if len(r.encoded) == 0 {
		return 0, io.EOF
	}
	n := copy(p, r.encoded)
	r.encoded = r.encoded[:copy(r.encoded, r.encoded[n:])]
	return n, nil
}
