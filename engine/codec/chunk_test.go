package codec

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tine-stream/tine/engine/column"
)

// goldenTable has every encoding of format 1. It must stay what testdata/v1.chunk holds.
func goldenTable(t testing.TB) (column.Schema, *column.Table) {
	fields := fieldsOf(t, "id int, n int?, price float, ratio float, d decimal, ok bool, at timestamp format=unix, "+
		"status text, note text?, key text, j json, tags text[]?")
	var body strings.Builder
	for i := range 130 {
		orNull := func(value string) string { return []string{value, value, "null"}[i%3] }
		fmt.Fprintf(&body, `{"id":%d,"n":%s,"price":%d.25,"ratio":%g,"d":-1%s.5,"ok":%d,"at":%d,"status":"s%d","note":%s,"key":"%x","j":[%d],"tags":%s}`,
			1000+7*i, orNull(fmt.Sprint(i*i*7919%100_000)), i, 1/float64(i+1), strings.Repeat("0", i%30), i%2, 1735689600+i,
			i%4, orNull(fmt.Sprintf(`"a note that repeats, number %d"`, i)), i*40503, i%2, orNull(`["é",null]`))
	}
	return Schema(fields), mustDecode(t, NewDecoder("in", fields), body.String(), Options{}).Tables[0]
}

func goldenChunk(t testing.TB) []byte {
	chunk, err := os.ReadFile("testdata/v1.chunk")
	if err != nil {
		t.Fatal(err)
	}
	return chunk
}

func wantChunk(t *testing.T, chunk []byte, schema column.Schema, table *column.Table) {
	t.Helper()
	gotSchema, got, err := DecodeChunk(chunk)
	if err != nil {
		t.Fatal(err)
	}
	clear(chunk)
	if !slices.Equal(gotSchema, schema) || rowsOf(t, got) != rowsOf(t, table) {
		t.Fatalf("got %v %.500s\nwant %v %.500s", gotSchema, rowsOf(t, got), schema, rowsOf(t, table))
	}
}

func TestVersion1StaysReadable(t *testing.T) {
	schema, table := goldenTable(t)
	wantChunk(t, goldenChunk(t), schema, table)
}

// appendRandom adds a value that is one of variety possible ones, or null.
func appendRandom(r *rand.Rand, v *column.Vector, variety uint64, nulls float64) {
	n := r.Uint64N(variety)
	switch {
	case r.Float64() < nulls:
		v.AppendNull()
	case v.Type.IsArray:
		start := v.Elems.Len()
		for range r.IntN(3) {
			appendRandom(r, v.Elems, variety, nulls)
		}
		v.AppendSpan(start, v.Elems.Len())
	case v.Type.Kind == column.Int:
		v.AppendInt(int64(n + uint64(v.Len())*1000))
	case v.Type.Kind == column.Float:
		v.AppendFloat(math.Copysign(float64(n)/100, float64(n%5)-0.5))
	case v.Type.Kind == column.Decimal:
		v.AppendDecimal(column.DecFromParts(int64(n)>>8-1, -n, int(n%4)))
	default:
		v.AppendText(fmt.Appendf(nil, "%s%x", strings.Repeat("\x00ab", int(n%8)), n)[1:])
	}
}

func TestChunkRoundTrip(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 5))
	for range 400 {
		schema := make(column.Schema, r.IntN(4))
		for i := range schema {
			kind := pick(r, column.Int, column.Float, column.Decimal, column.Text, column.Bytes)
			schema[i] = column.Field{Name: fmt.Sprint("f", r.IntN(9)), Type: column.Type{Kind: kind, IsArray: r.IntN(3) == 0}}
		}
		table := column.NewTable(schema)
		table.Len = pick(r, 0, 1, 2, 17, 129, 400)
		for i, col := range table.Cols {
			variety, nulls := uint64(math.MaxUint64)>>pick(r, 0, 20, 48, 59, 63), pick(r, 0, 0, 0.3, 1)
			for range table.Len {
				appendRandom(r, col, variety, nulls)
			}
			if r.IntN(3) == 0 { // spans in any order
				rows := slices.Clone(column.All(table.Len))
				slices.Reverse(rows)
				table.Cols[i] = column.NewVector(col.Type)
				table.Cols[i].View(col, rows)
			}
		}
		table = table.Slice(r.IntN(table.Len/4+1), table.Len)
		wantChunk(t, AppendChunk([]byte("before"), schema, table)[len("before"):], schema, table)
	}
}

func TestChunkOfLongTextAndNilColumn(t *testing.T) {
	schema := Schema(fieldsOf(t, "long text, unread int"))
	table := column.NewTable(schema)
	table.Cols[0].AppendText([]byte(strings.Repeat("0123456789", textBlockLen/4)))
	table.Cols[1].AppendNull()
	table.Len = 1
	wantChunk(t, AppendChunk(nil, schema, &column.Table{Cols: []*column.Vector{table.Cols[0], nil}, Len: 1}), schema, table)
}

// sealed puts a right checksum before content.
func sealed(content []byte) []byte {
	return append(binary.LittleEndian.AppendUint32(nil, crc32.Checksum(content, castagnoli)), content...)
}

func TestDamagedChunks(t *testing.T) {
	chunk := goldenChunk(t)
	for at := range chunk {
		flipped := slices.Clone(chunk)
		flipped[at] ^= 1 << (at % 8)
		for _, damaged := range [][]byte{flipped, chunk[:at], sealed(chunk[checksumLen:max(at, checksumLen)])} {
			if _, _, err := DecodeChunk(damaged); !errors.Is(err, ErrCorrupt) {
				t.Fatalf("damage at byte %d gives %v", at, err)
			}
		}
	}
	if _, _, err := DecodeChunk(sealed([]byte{chunkVersion + 1})); !errors.Is(err, ErrNewerFormat) {
		t.Errorf("a newer version gives %v", err)
	}
}

// FuzzDecodeChunk goes behind the checksum: whatever is taken must be a sound table.
func FuzzDecodeChunk(f *testing.F) {
	schema, table := goldenTable(f)
	for i := range schema {
		f.Add(AppendChunk(nil, schema[i:i+1], &column.Table{Cols: table.Cols[i:], Len: 20})[checksumLen:])
	}
	schema, table = tokenTable(100, 0)
	f.Add(AppendChunk(nil, schema, table)[checksumLen:])
	f.Fuzz(func(t *testing.T, content []byte) {
		schema, table, err := DecodeChunk(sealed(content))
		if err != nil && !errors.Is(err, ErrCorrupt) && !errors.Is(err, ErrNewerFormat) {
			t.Fatal(err)
		}
		if err == nil && len(schema) > 0 {
			wantChunk(t, AppendChunk(nil, schema, table), schema, table)
		}
	})
}

// tokenTable has texts with no repeats: some of few different bytes, and then some of all. It must stay what testdata/v2.chunk holds.
func tokenTable(few, all int) (column.Schema, *column.Table) {
	r, schema := rand.New(rand.NewPCG(2, 7)), column.Schema{{Name: "token", Type: column.Bytes.Type()}}
	table := column.NewTable(schema)
	for table.Len = 0; table.Len < few+all; table.Len++ {
		token := make([]byte, 50)
		for i := range token {
			if token[i] = byte(r.Uint32()); table.Len < few {
				token[i] = 'A' + token[i]%32
			}
		}
		table.Cols[0].AppendText(token)
	}
	return schema, table
}

func TestVersion2StaysReadable(t *testing.T) {
	chunk, err := os.ReadFile("testdata/v2.chunk")
	if err != nil {
		t.Fatal(err)
	}
	schema, table := tokenTable(100, 0)
	wantChunk(t, chunk, schema, table)
}

func TestTextWithoutRepeatsIsCodedByItsBytes(t *testing.T) {
	for _, c := range []struct{ few, all int }{{100, 0}, {0, 100}, {6000, 6000}, {2622, 0}, {25_000, 1}} {
		schema, table := tokenTable(c.few, c.all)
		chunk := AppendChunk(nil, schema, table)
		if most := 34*c.few + 53*c.all; len(chunk) > most {
			t.Errorf("%v: the chunk has %d bytes, and should have at most %d", c, len(chunk), most)
		}
		wantChunk(t, chunk, schema, table)
	}
}
