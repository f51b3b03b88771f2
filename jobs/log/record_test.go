package log

import (
	"encoding/binary"
	"hash/crc32"
	"slices"
	"testing"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/steps"
	"github.com/tine-stream/tine/store"
)

// sourceOfManyTypes returns a plan whose only source has most types, and a tuple for it.
func sourceOfManyTypes(f *testing.F) (*plan.Plan, *column.Table) {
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

// FuzzRecord goes behind the checksum: entries that are taken have the record's ids, and can be cut into batches.
func FuzzRecord(f *testing.F) {
	p, table := sourceOfManyTypes(f)
	rejected := []engine.DeadLetter{{Step: "sources.s", Code: "invalid", Error: "why", Tuple: []byte(`"raw"`)}}
	for _, e := range []*Entry{
		{Kind: KindPush, Sources: []*column.Table{table}, Rejected: rejected, BatchSize: 1},
		{Kind: KindDelete, Deletion: Deletion{State: "counts", Equal: map[string][]string{"k": {"v"}}}},
	} {
		data := encodeRecord(nil, 0, e.appendTo(nil, p))
		f.Add(data[:len(data)-crc32.Size], uint8(0))
	}
	f.Fuzz(func(t *testing.T, content []byte, more uint8) {
		data := binary.BigEndian.AppendUint32(slices.Clip(content), crc32.Checksum(content, castagnoli))
		record := store.Record{FirstID: 1, LastID: 1 + store.BatchID(more), Data: data}
		entries, err := decodeRecord(p, 2, record)
		if err != nil {
			return
		}
		next := record.FirstID
		for _, e := range entries {
			for ; next <= e.LastID(); next++ {
				if batch := e.Batch(next); CountTuples(batch.Sources) > CountTuples(e.Sources) {
					t.Fatalf("batch %d has more tuples than its push", next)
				}
			}
		}
		if next != record.LastID+1 {
			t.Fatalf("the entries end before batch %d, and the record with %d", next, record.LastID)
		}
	})
}

func TestTickKeepsItsUptimeInTheLog(t *testing.T) {
	t.Parallel()
	decode := func(section []byte) engine.Uptime {
		entries, err := decodeRecord(nil, 1, store.Record{FirstID: 1, LastID: 1, Data: encodeRecord(nil, 0, section)})
		if err != nil {
			t.Fatal(err)
		}
		return entries[0].Batch(1).Uptime
	}
	for _, uptime := range []engine.Uptime{{}, {{Since: -1, Until: 2}, {Since: 5, Until: 9}}} {
		if got := decode((&Entry{Kind: KindTick, Uptime: uptime}).appendTo(nil, nil)); got == nil || !slices.Equal(got, uptime) {
			t.Errorf("got %#v, want %v", got, uptime)
		}
	}
	if got := decode([]byte{0, 0, 0, 1, byte(KindTick)}); got != nil {
		t.Errorf("a tick that says nothing of outages has the uptime %v", got)
	}
}

func decodeRecord(p *plan.Plan, version int, record store.Record) (entries []*Entry, err error) {
	d, err := newRecordDecoder(record)
	for err == nil && !d.done() {
		var e *Entry
		e, err = d.nextFor(p, version)
		entries = append(entries, e)
	}
	return entries, err
}
