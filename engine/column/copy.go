package column

// Set copies row from of src, which has the same type, over a row of v. The old value's bytes stay until Compact.
func (v *Vector) Set(row int, src *Vector, from int) {
	if src.IsNull(from) {
		v.SetNull(row)
		return
	}
	if len(v.Nulls) > 0 {
		v.Nulls[row] = false
	}
	switch v.Type.Layout() {
	case InInts:
		v.Ints[row] = src.Ints[from]
	case InFloats:
		v.Floats[row] = src.Floats[from]
	case InDecimals:
		v.Decimals[row] = src.Decimals[from]
	case InData:
		v.SetText(row, src.Text(from))
	case InElems:
		span, start := src.Spans[from], v.Elems.Len()
		v.Elems.AppendRange(src.Elems, int(span.Start), int(span.End))
		v.Spans[row] = Span{uint32(start), uint32(v.Elems.Len())}
	}
}

// SetRows copies src's rows from[i] over v's rows[i].
func (v *Vector) SetRows(rows []int32, src *Vector, from []int32) {
	switch layout := v.Type.Layout(); {
	case layout == InInts && len(v.Nulls)+len(src.Nulls) == 0:
		scatter(v.Ints, rows, src.Ints, from)
	case layout == InFloats && len(v.Nulls)+len(src.Nulls) == 0:
		scatter(v.Floats, rows, src.Floats, from)
	default:
		for i, row := range rows {
			v.Set(int(row), src, int(from[i]))
		}
	}
}

func scatter[T any](dst []T, rows []int32, src []T, from []int32) {
	for i, row := range rows {
		dst[row] = src[from[i]]
	}
}

// AppendZeros adds n rows of 0 to a vector of numbers.
func (v *Vector) AppendZeros(n int) {
	from := v.Len()
	v.extend(n)
	clear(window(v.Ints, from, from+n))
	clear(window(v.Floats, from, from+n))
	clear(window(v.Decimals, from, from+n))
}

// Append adds a copy of row from of src, which has the same type.
func (v *Vector) Append(src *Vector, from int) { v.AppendRange(src, from, from+1) }

// AppendRange adds copies of src's rows [start, end).
func (v *Vector) AppendRange(src *Vector, start, end int) {
	at := v.Len() - start
	v.extend(end - start)
	for from := start; from < end; from++ {
		v.Set(at+from, src, from)
	}
}

// AppendRows adds copies of these rows of src, in this order.
func (v *Vector) AppendRows(src *Vector, rows []int32) {
	at := v.Len()
	v.extend(len(rows))
	if v.Type.Layout() == InElems {
		for i, from := range rows {
			v.Set(at+i, src, int(from))
		}
		return
	}
	v.gather(at, src, rows)
	if v.Type.Layout() == InData {
		v.adoptBytes(at, src.Data)
	}
}

// adoptBytes copies the bytes of the rows from at on, whose spans point into another vector's data.
func (v *Vector) adoptBytes(at int, from []byte) {
	spans, size := v.Spans[at:], 0
	for i := range spans {
		if v.IsNull(at + i) {
			spans[i] = Span{}
		}
		size += spans[i].Len()
	}
	end := uint32(len(v.Data))
	data := lengthen(v.Data, size+len(block{}))
	for i, span := range spans {
		if text := from[span.Start:span.End]; len(text) <= len(block{}) && cap(text) >= len(block{}) {
			*(*block)(data[end:]) = *(*block)(text[:len(block{})])
		} else {
			copy(data[end:], text)
		}
		spans[i] = Span{end, end + span.End - span.Start}
		end = spans[i].End
	}
	v.Data = data[:end]
}

// View resets v to these rows of src, in this order, borrowing their bytes and elements.
func (v *Vector) View(src *Vector, rows []int32) {
	v.Prepare(len(rows))
	v.Borrow(src)
	v.gather(0, src, rows)
}

// gather copies the fixed-size part of src's rows to v's rows from at on.
func (v *Vector) gather(at int, src *Vector, rows []int32) {
	switch v.Type.Layout() {
	case InInts:
		gather(v.Ints[at:], src.Ints, rows)
	case InFloats:
		gather(v.Floats[at:], src.Floats, rows)
	case InDecimals:
		gather(v.Decimals[at:], src.Decimals, rows)
	case InData, InElems:
		gather(v.Spans[at:], src.Spans, rows)
	}
	if len(src.Nulls) > 0 {
		for i, from := range rows {
			if src.Nulls[from] {
				v.SetNull(at + i)
			}
		}
	}
}

func gather[T any](dst, src []T, rows []int32) {
	dst = dst[:len(rows)]
	for i, row := range rows {
		dst[i] = src[row]
	}
}

// Slice returns the rows [start, end), sharing v's memory. The result is for reading only.
func (v *Vector) Slice(start, end int) Vector {
	return Vector{
		Type: v.Type, Data: v.Data, Elems: v.Elems,
		Nulls: window(v.Nulls, start, end), Ints: window(v.Ints, start, end), Floats: window(v.Floats, start, end),
		Decimals: window(v.Decimals, start, end), Spans: window(v.Spans, start, end),
	}
}

func window[T any](values []T, start, end int) []T {
	if len(values) == 0 {
		return nil
	}
	return values[start:end:end]
}

// Compact frees the bytes and elements that no row points to, once the vector has doubled: calling it after each
// round of Sets costs a constant for each byte written. Every row must be defined or null.
func (v *Vector) Compact() {
	const slack = 64 << 10
	if v.Type.Layout() < InData || v.Size() < 2*v.compactSize+slack {
		return
	}
	fresh := NewVector(v.Type)
	if v.Type.Layout() == InData {
		used := v.usedBytes()
		if used >= len(v.Data)/4*3 {
			// It has mostly grown by new rows. A copy would free little, and would double its memory for a moment.
			v.compactSize = v.Size()
			return
		}
		fresh.Data = make([]byte, 0, 2*used+2*slack) // It will hold so much before the next copy.
	}
	fresh.AppendRange(v, 0, v.Len())
	fresh.compactSize = fresh.Size()
	*v = *fresh
}

// usedBytes returns how much of Data the rows point to.
func (v *Vector) usedBytes() (bytes int) {
	for row, span := range v.Spans {
		if !v.IsNull(row) {
			bytes += span.Len()
		}
	}
	return bytes
}
