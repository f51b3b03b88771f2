package column

import "slices"

// Span is the range [Start, End) of a vector's Data, or of its Elems.
type Span struct{ Start, End uint32 }

// Len returns the number of bytes or elements in the span.
func (s Span) Len() int { return int(s.End - s.Start) }

// Vector holds one field of many tuples. Its type decides which one of Ints, Floats, Decimals and Spans is in use.
//
// Rows of variable size are spans, not cumulative offsets, so that they can be written in any order, and so that
// a substring or a repeated row shares its bytes. The value of a null row, or of a row outside the selection that
// came with the vector, is undefined: its span may point anywhere.
//
// Text is valid UTF-8 without U+0000, a float is finite, a timestamp lies between MinTimestamp and MaxTimestamp,
// a date is such a timestamp at midnight, and JSON is in the form that PostgreSQL prints a jsonb. Whoever makes a value
// keeps to this, so that Postgres never refuses a commit.
type Vector struct {
	Type Type
	// Nulls is empty if no row is null, and otherwise has an entry for each row.
	Nulls    []bool
	Ints     []int64 // Int, Timestamp, Date, Interval, and Bool as 0 or 1
	Floats   []float64
	Decimals []Dec
	Spans    []Span // Text, JSON and Bytes point into Data; arrays point into Elems
	Data     []byte
	Elems    *Vector

	// While Data and Elems are borrowed, the vector's own wait here for the next Reset.
	borrowed bool
	ownData  []byte
	ownElems *Vector
	// compactSize is the Size that the last Compact left.
	compactSize int
}

// Layout names the slice that holds a type's values.
type Layout uint8

// The layouts.
const (
	InInts Layout = iota
	InFloats
	InDecimals
	InData
	InElems
)

// Layout returns where a vector of this type keeps its values.
func (t Type) Layout() Layout {
	switch {
	case t.IsArray:
		return InElems
	case t.Kind == Float:
		return InFloats
	case t.Kind == Decimal:
		return InDecimals
	case t.Kind == Text || t.Kind == JSON || t.Kind == Bytes:
		return InData
	default:
		return InInts
	}
}

// NewVector returns a vector with no rows.
func NewVector(t Type) *Vector {
	v := &Vector{Type: t.Stored()}
	if t.IsArray {
		v.Elems = NewVector(t.Kind.Type())
	}
	return v
}

// Len returns the number of rows.
func (v *Vector) Len() int { return len(v.Ints) + len(v.Floats) + len(v.Decimals) + len(v.Spans) }

// Size returns about how many bytes the rows take.
func (v *Vector) Size() int {
	size := len(v.Nulls) + 8*(len(v.Ints)+len(v.Floats)+len(v.Spans)) + 24*len(v.Decimals) + len(v.Data)
	if v.Elems != nil {
		size += v.Elems.Size()
	}
	return size
}

// Reset empties the vector, ends any borrowing, and keeps its own memory for reuse.
func (v *Vector) Reset() {
	if v.borrowed {
		v.Data, v.Elems, v.borrowed = v.ownData, v.ownElems, false
	}
	v.Nulls, v.Ints, v.Floats, v.Decimals = v.Nulls[:0], v.Ints[:0], v.Floats[:0], v.Decimals[:0]
	v.Spans, v.Data, v.compactSize = v.Spans[:0], v.Data[:0], 0
	if v.Elems != nil {
		v.Elems.Reset()
	}
}

// Prepare resets the vector to n rows that are not null and have no defined value, ready to be set in any order.
func (v *Vector) Prepare(n int) {
	v.Reset()
	v.extend(n)
}

// extend adds n rows that are not null and have no defined value.
func (v *Vector) extend(n int) {
	if len(v.Nulls) > 0 {
		v.Nulls = append(v.Nulls, make([]bool, n)...)
	}
	switch v.Type.Layout() {
	case InInts:
		v.Ints = lengthen(v.Ints, n)
	case InFloats:
		v.Floats = lengthen(v.Floats, n)
	case InDecimals:
		v.Decimals = lengthen(v.Decimals, n)
	case InData, InElems:
		v.Spans = lengthen(v.Spans, n)
	}
}

func lengthen[T any](values []T, n int) []T { return Reserve(values, n)[:len(values)+n] }

// Truncate drops the rows from n on. Their bytes stay until the next Reset.
func (v *Vector) Truncate(n int) {
	v.Nulls, v.Ints, v.Floats = v.Nulls[:min(n, len(v.Nulls))], v.Ints[:min(n, len(v.Ints))], v.Floats[:min(n, len(v.Floats))]
	v.Decimals, v.Spans = v.Decimals[:min(n, len(v.Decimals))], v.Spans[:min(n, len(v.Spans))]
}

// Borrow makes the vector's spans point into src's Data or Elems, until the next Reset or Prepare.
// The vector is valid only as long as src is, and until then nothing may add bytes or elements to it.
func (v *Vector) Borrow(src *Vector) {
	if !v.borrowed {
		v.ownData, v.ownElems, v.borrowed = v.Data, v.Elems, true
	}
	v.Data, v.Elems = slices.Clip(src.Data), src.Elems
}

// IsNull reports whether the row is null.
func (v *Vector) IsNull(row int) bool { return len(v.Nulls) > 0 && v.Nulls[row] }

// Text returns the bytes of a text, JSON or bytes row. They belong to the vector.
func (v *Vector) Text(row int) []byte {
	span := v.Spans[row]
	return v.Data[span.Start:span.End:span.End]
}

// Bool returns the value of a bool row.
func (v *Vector) Bool(row int) bool { return v.Ints[row] != 0 }

// SetNull makes the row null.
func (v *Vector) SetNull(row int) {
	if len(v.Nulls) == 0 {
		v.Nulls = append(v.Nulls, make([]bool, v.Len())...)
	}
	v.Nulls[row] = true
}

// SetText copies the bytes into a row that is not null.
func (v *Vector) SetText(row int, text []byte) {
	start := len(v.Data)
	v.Data = append(Reserve(v.Data, len(text)), text...)
	v.Spans[row] = Span{uint32(start), uint32(len(v.Data))}
}

// SetBool sets a row that is not null.
func (v *Vector) SetBool(row int, value bool) { v.Ints[row] = boolInt(value) }

func boolInt(value bool) int64 {
	if value {
		return 1
	}
	return 0
}

// AppendNulls adds n null rows.
func (v *Vector) AppendNulls(n int) {
	if n == 0 {
		return
	}
	from := v.Len()
	v.extend(n)
	v.SetNull(from)
	for nulls, filled := v.Nulls[from:from+n], 1; filled < n; filled *= 2 {
		copy(nulls[filled:], nulls[:filled])
	}
}

// AppendNull adds a null row.
func (v *Vector) AppendNull() { v.AppendNulls(1) }

func (v *Vector) appendNotNull() {
	if len(v.Nulls) > 0 {
		v.Nulls = append(v.Nulls, false)
	}
}

// AppendInt adds an int, a timestamp or a date.
func (v *Vector) AppendInt(value int64) {
	v.Ints = append(v.Ints, value)
	v.appendNotNull()
}

// AppendBool adds a bool.
func (v *Vector) AppendBool(value bool) { v.AppendInt(boolInt(value)) }

// AppendFloat adds a float.
func (v *Vector) AppendFloat(value float64) {
	v.Floats = append(v.Floats, value)
	v.appendNotNull()
}

// AppendDecimal adds a decimal.
func (v *Vector) AppendDecimal(value Dec) {
	v.Decimals = append(v.Decimals, value)
	v.appendNotNull()
}

// AppendText adds a copy of text, JSON or bytes.
func (v *Vector) AppendText(text []byte) {
	start := len(v.Data)
	v.Data = append(v.Data, text...)
	v.AppendSpan(start, len(v.Data))
}

// AppendSpan adds a row whose bytes are already in Data, or whose elements are already in Elems.
func (v *Vector) AppendSpan(start, end int) {
	v.Spans = append(v.Spans, Span{uint32(start), uint32(end)})
	v.appendNotNull()
}
