package jobs

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"
	"testing"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/store"
)

// fuzzedSource returns a plan whose only source has most types, and a tuple for it.
func fuzzedSource(f *testing.F) (*plan.Plan, *column.Table) {
	const document = "{name: t, sources: {s: {fields: {t: text, i: int or null, f: float, d: decimal, at: timestamp, a: text array}}}}"
	p, err := plan.Build([]byte(document), plan.Options{})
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
	j, selection := &job{}, store.Selection{Table: new(store.Table)}
	selection.Table.Columns = p.Sources[0].Node.Schema
	for field := range table.Cols {
		selection.Order = append(selection.Order, column.Order{Field: field})
	}
	text, err := base64.RawURLEncoding.DecodeString(j.stateCursor(selection, &column.StateRows{Table: *table, Keys: table.Cols[0]}, 0))
	if err != nil {
		f.Fatal(err)
	}
	f.Add(text)
	f.Fuzz(func(t *testing.T, text []byte) {
		bookmark, err := j.parseStateCursor(base64.RawURLEncoding.EncodeToString(text), selection)
		if errors.Is(err, ErrBadParameter) {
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

// FuzzRecord goes behind the checksum: entries that are taken have the record's ids, and can be cut into batches.
func FuzzRecord(f *testing.F) {
	p, table := fuzzedSource(f)
	rejected := []engine.DeadLetter{{Step: "sources.s", Code: "invalid", Error: "why", Tuple: []byte(`"raw"`)}}
	for _, e := range []*entry{
		{kind: pushEntry, sources: []*column.Table{table}, rejected: rejected, batchSize: 1},
		{kind: deleteEntry, deletion: deletion{State: "counts", Equal: map[string][]string{"k": {"v"}}}},
	} {
		data := encodeRecord([][]byte{e.encode(p)})
		f.Add(data[:len(data)-crc32.Size], uint8(0))
	}
	f.Fuzz(func(t *testing.T, content []byte, more uint8) {
		data := binary.BigEndian.AppendUint32(slices.Clip(content), crc32.Checksum(content, castagnoli))
		record := store.Record{FirstID: 1, LastID: 1 + int64(more), Data: data}
		entries, err := decodeRecord(p, 2, record)
		if err != nil {
			return
		}
		next := record.FirstID
		for _, e := range entries {
			for ; next <= e.lastID(); next++ {
				if batch := e.batch(next); countTuples(batch.Sources) > countTuples(e.sources) {
					t.Fatalf("batch %d has more tuples than its push", next)
				}
			}
		}
		if next != record.LastID+1 {
			t.Fatalf("the entries end before batch %d, and the record with %d", next, record.LastID)
		}
	})
}
