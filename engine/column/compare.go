package column

import (
	"bytes"
	"cmp"
)

// Compare orders row i of a and row j of b, which have the same type, as PostgreSQL does with text in byte order.
// Null is equal to null and greater than any value. For JSON only equality has a meaning.
func Compare(a *Vector, i int, b *Vector, j int) int {
	if aNull, bNull := a.IsNull(i), b.IsNull(j); aNull || bNull {
		return cmp.Compare(boolInt(aNull), boolInt(bNull))
	}
	switch a.Type.Layout() {
	case InInts:
		return cmp.Compare(a.Ints[i], b.Ints[j])
	case InFloats:
		return cmp.Compare(a.Floats[i], b.Floats[j])
	case InDecimals:
		return a.Decimals[i].Cmp(b.Decimals[j])
	case InElems:
		x, y := a.Spans[i], b.Spans[j]
		for k := range min(x.Len(), y.Len()) {
			if order := Compare(a.Elems, int(x.Start)+k, b.Elems, int(y.Start)+k); order != 0 {
				return order
			}
		}
		return cmp.Compare(x.Len(), y.Len())
	default:
		if a.Type.Kind == JSON {
			return bytes.Compare(appendJSONKey(nil, a.Text(i)), appendJSONKey(nil, b.Text(j)))
		}
		return bytes.Compare(a.Text(i), b.Text(j))
	}
}

// Order is one term of a sort.
type Order struct {
	Field      int
	Descending bool
}

// CompareRows orders row i of a and row j of b by these terms, with nulls last in both directions.
func CompareRows(by []Order, a []*Vector, i int, b []*Vector, j int) int {
	for _, term := range by {
		x, y := a[term.Field], b[term.Field]
		order := Compare(x, i, y, j)
		if term.Descending && !x.IsNull(i) && !y.IsNull(j) {
			order = -order
		}
		if order != 0 {
			return order
		}
	}
	return 0
}
