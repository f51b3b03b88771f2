package read

import (
	"encoding/base64"
	"errors"
	"testing"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/steps"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/store"
)

// fuzzedSource returns a plan whose only source has most types, and a tuple for it.
func fuzzedSource(f *testing.F) (*plan.Plan, *column.Table) {
	const document = "{name: t, sources: {s: {fields: {t: text, i: int or null, f: float, d: decimal, at: timestamp, a: text array}}}}"
	p, err := steps.Build([]byte(document), plan.Options{})
	if err != nil {
		f.Fatal(err)
	}
	const tuple = `{"t": "é", "f": 0.5, "d": 1.50, "at": "2026-01-01", "a": ["x", null]}`
	decoded, err := codec.NewDecoder("s", p.Sources[0].Fields).Decode([]byte(tuple), codec.Options{})
	if err != nil {
		f.Fatal(err)
	}
	return p, decoded.Tables[0]
}

// FuzzCursor goes behind the base64: a cursor is a bad parameter, or has one value for each field of the order.
func FuzzCursor(f *testing.F) {
	p, table := fuzzedSource(f)
	j, selection := &registry.Job{}, store.Selection{Table: new(store.Table)}
	selection.Table.Columns = p.Sources[0].Node.Schema
	for field := range table.Cols {
		selection.Order = append(selection.Order, column.Order{Field: field})
	}
	text, err := base64.RawURLEncoding.DecodeString(stateCursor(j, selection, &column.StateRows{Table: *table, Keys: table.Cols[0]}, 0))
	if err != nil {
		f.Fatal(err)
	}
	f.Add(text)
	f.Fuzz(func(t *testing.T, text []byte) {
		bookmark, err := parseStateCursor(j, base64.RawURLEncoding.EncodeToString(text), selection)
		if errors.Is(err, joberr.ErrBadParameter) {
			return
		}
		if err != nil || len(bookmark.Values) != len(selection.Order) {
			t.Fatalf("got %+v, %v", bookmark, err)
		}
		for i, value := range bookmark.Values {
			if value.Len() != 1 {
				t.Fatalf("value %d has %d rows", i, value.Len())
			}
		}
	})
}
