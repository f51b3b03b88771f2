package cases

import (
	"bytes"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/cockroachdb/apd/v3"
)

// tolerance is how far, in proportion, a number may be from an expected one that has a point.
const tolerance = 1e-9

// parsedRow is a row whose numbers are json.Numbers.
type parsedRow struct {
	text json.RawMessage
	// names is nil for a list.
	names  []string
	values []any
	// spellings has each value as JSON.
	spellings [][]byte
}

func (r parsedRow) String() string { return string(r.text) }

func parseRow(text json.RawMessage) (parsedRow, error) {
	row := parsedRow{text: text}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	opening, err := decoder.Token()
	if opening == json.Delim('{') {
		row.names = []string{}
	}
	for err == nil && decoder.More() {
		if row.names != nil {
			key, err := decoder.Token()
			if err != nil {
				return row, err
			}
			row.names = append(row.names, key.(string))
		}
		var value any
		start := decoder.InputOffset()
		err = decoder.Decode(&value)
		row.values = append(row.values, value)
		row.spellings = append(row.spellings, bytes.TrimLeft(text[start:decoder.InputOffset()], ",:"))
	}
	return row, err
}

func sameRow(got, want parsedRow) bool {
	return sameFields(got, want) && slices.EqualFunc(got.values, want.values, sameValue)
}

func sameFields(got, want parsedRow) bool {
	return len(got.values) == len(want.values) && (want.names == nil || slices.Equal(got.names, want.names))
}

func sameValue(got, want any) bool {
	switch want := want.(type) {
	case json.Number:
		got, ok := got.(json.Number)
		return ok && sameNumber(got, want)
	case []any:
		got, ok := got.([]any)
		return ok && slices.EqualFunc(got, want, sameValue)
	case map[string]any:
		got, ok := got.(map[string]any)
		return ok && maps.EqualFunc(got, want, sameValue)
	default:
		return got == want
	}
}

func sameNumber(got, want json.Number) bool {
	if got == want {
		return true
	}
	if strings.Contains(string(want), ".") {
		a, errA := got.Float64()
		b, errB := want.Float64()
		return errA == nil && errB == nil && math.Abs(a-b) <= tolerance*max(math.Abs(a), math.Abs(b))
	}
	a, _, errA := apd.NewFromString(string(got))
	b, _, errB := apd.NewFromString(string(want))
	return errA == nil && errB == nil && a.Cmp(b) == 0
}
