package codec

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tine-stream/tine/engine/column"
)

// wantColumns checks that each column decodes alone as it does with the others, and has its values within its bounds.
// It returns how many have bounds.
func wantColumns(t *testing.T, data []byte) (bounded int) {
	t.Helper()
	schema, table, err := DecodeChunk(data)
	if err != nil {
		t.Fatal(err)
	}
	chunk, err := OpenChunk(data)
	if rows, _ := ChunkLen(data); err != nil || !slices.Equal(chunk.Schema, schema) || chunk.Len != table.Len || rows != table.Len {
		t.Fatalf("got %v, %v; want %d rows of %v", chunk, err, table.Len, schema)
	}
	for position, want := range table.Cols {
		got, err := chunk.Column(position)
		if err != nil || got.Len() != table.Len || chunk.DecodedSize(position) < got.Size() {
			t.Fatalf("%v: %v, %d rows, %d bytes where %d were foreseen", schema[position], err, got.Len(), got.Size(), chunk.DecodedSize(position))
		}
		bounds, known := chunk.Bounds(position)
		if known {
			bounded++
		}
		for row := range table.Len {
			switch {
			case column.Compare(got, row, want, row) != 0:
				t.Fatalf("%v: row %d is %s, want %s", schema[position], row, AppendValue(nil, got, row), AppendValue(nil, want, row))
			case !known || want.IsNull(row) && bounds.HasNulls:
			case column.Compare(bounds.Values, 0, want, row) > 0 || column.Compare(bounds.Values, 1, want, row) < 0:
				t.Fatalf("%v: %s is not from %s to %s", schema[position], AppendValue(nil, want, row), AppendValue(nil, bounds.Values, 0), AppendValue(nil, bounds.Values, 1))
			}
		}
	}
	return bounded
}

func TestColumnsOfAVersion1Chunk(t *testing.T) {
	// They are id, n, price, ok, at and status.
	if bounded := wantColumns(t, goldenChunk(t)); bounded != 6 {
		t.Errorf("%d columns have bounds", bounded)
	}
}

func TestRandomColumnsDecodeAloneAndStayWithinBounds(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 18))
	var schema column.Schema
	for _, kind := range []column.Kind{column.Int, column.Float, column.Decimal, column.Text} {
		schema = append(schema, column.Field{Name: "one", Type: kind.Type()}, column.Field{Name: "many", Type: kind.Type().Array()})
	}
	schema = append(schema, column.Field{Name: "steady", Type: column.Int.Type()}, column.Field{Name: "money", Type: column.Decimal.Type()})
	for range 300 {
		table, variety, nulls := column.NewTable(schema), uint64(1)<<r.IntN(64), []float64{0, 0.3, 1}[r.IntN(3)]
		table.Len = []int{0, 1, 2, 127, 129, 700}[r.IntN(6)]
		steady, step, offset := []int64{0, math.MaxInt64 - 1000, math.MinInt64}[r.IntN(3)], r.Int64()>>r.IntN(64)-3, r.Int64N(600)-500
		for range table.Len {
			for _, col := range table.Cols[:8] {
				appendRandom(r, col, variety, nulls)
			}
			steady += step + r.Int64N(3) // It may wrap around.
			table.Cols[8].AppendInt(steady)
			table.Cols[9].AppendDecimal(column.NewDec(offset+r.Int64N(200), 1+r.IntN(2)))
		}
		if bounded := wantColumns(t, AppendChunk(nil, schema, table)); bounded < 3 {
			t.Fatalf("%d columns have bounds", bounded)
		}
	}
}

func TestLongTextsArePassedOver(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 18))
	schema := column.Schema{{Name: "coded", Type: column.Text.Type()}, {Name: "raw", Type: column.Bytes.Type()}, {Name: "compressed", Type: column.Text.Type()}}
	table := column.NewTable(schema)
	for table.Len = 0; table.Len < 50_000; table.Len++ {
		table.Cols[0].AppendText(fmt.Appendf(nil, "%x%x", r.Uint64(), r.Uint64()))
		table.Cols[1].AppendText(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, r.Uint64()), r.Uint64()))
		table.Cols[2].AppendText(fmt.Appendf(nil, "a sentence that is nearly always the same %d", table.Len))
	}
	wantColumns(t, AppendChunk(nil, schema, table))
}

func TestBoundsOfRisingTimesAreNarrow(t *testing.T) {
	schema, table := goldenTable(t)
	chunk, err := OpenChunk(AppendChunk(nil, schema, table))
	if err != nil {
		t.Fatal(err)
	}
	at := schema.Find("at")
	if bounds, _ := chunk.Bounds(at); !slices.Equal(bounds.Values.Ints, []int64{table.Cols[at].Ints[0], table.Cols[at].Ints[table.Len-1]}) {
		t.Errorf("got %v", bounds.Values.Ints)
	}
}

func TestColumnsOfADamagedChunkFailCleanly(t *testing.T) {
	r, whole := rand.New(rand.NewPCG(3, 18)), goldenChunk(t)
	for range 3000 {
		data := slices.Clone(whole)
		data[checksumLen+1+r.IntN(len(data)-checksumLen-1)] = byte(r.Uint32())
		binary.LittleEndian.PutUint32(data, crc32.Checksum(data[checksumLen:], castagnoli))
		chunk, err := OpenChunk(data)
		for position := 0; err == nil && position < len(chunk.Schema); position++ {
			chunk.Bounds(position)
			_, err = chunk.Column(position)
		}
		if _, _, wholeErr := DecodeChunk(data); (err == nil) != (wholeErr == nil) || err != nil && !errors.Is(err, ErrCorrupt) {
			t.Fatalf("by columns: %v; whole: %v", err, wholeErr)
		}
	}
}
