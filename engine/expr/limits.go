package expr

import (
	"fmt"

	"github.com/tine-stream/tine/engine/column"
)

// The limits on one expression for one tuple, which fails if it would pass them.
const (
	// MaxValueBytes bounds a text or JSON value, and all the text in an array.
	MaxValueBytes = 8 << 20
	// MaxElements bounds the length of an array.
	MaxElements = 2_000_000
	// MaxWorkBytes bounds the result and all the values on the way to it, together.
	MaxWorkBytes = 64 << 20
)

var (
	errTooLong         = fmt.Errorf("the result would be longer than the limit of %d MiB", MaxValueBytes>>20)
	errTooManyElements = fmt.Errorf("the array would have more than the limit of %d million elements", MaxElements/1_000_000)
	errTooMuchWork     = fmt.Errorf("the values computed for the tuple would together be past the limit of %d MiB", MaxWorkBytes>>20)
)

// mostUnmeteredValues is how many texts and arrays an expression can make before MaxWorkBytes applies to it even
// though none of its functions can fail.
const mostUnmeteredValues = 16

func (e *Expr) makesManyValues() bool {
	count := 0
	e.walk(func(part *Expr) {
		if len(part.args) > 0 && part.typ.Layout() >= column.InData {
			count++
		}
	})
	return count > mostUnmeteredValues
}

// dataBytes returns how many bytes of text a vector or its elements hold.
func dataBytes(v *column.Vector) int {
	if v.Type.IsArray {
		return len(v.Elems.Data)
	}
	return len(v.Data)
}

// heapBytes returns about how much a vector holds besides its rows.
func heapBytes(v *column.Vector) int {
	if v.Type.IsArray {
		return v.Elems.Size()
	}
	return len(v.Data)
}

// valueBytes returns how many bytes of text one row holds.
func valueBytes(v *column.Vector, row int) int {
	switch {
	case v.IsNull(row) || v.Type.Kind.Type().Layout() != column.InData:
		return 0
	case !v.Type.IsArray:
		return v.Spans[row].Len()
	}
	bytes := 0
	for elem := v.Spans[row].Start; elem < v.Spans[row].End; elem++ {
		bytes += valueBytes(v.Elems, int(elem))
	}
	return bytes
}
