package codec

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

// workload is a source, and how to write the i-th of its tuples.
type workload struct {
	name, fields, header string
	format               Format
	tuple                func(r *rand.Rand, i int) string
}

const eventFields = "id int, ts int, user_id text, country text, product text, status text, amount float, source text"

func event(template string) func(*rand.Rand, int) string {
	statuses := []string{"ok", "ok", "ok", "ok", "error"}
	sources := []string{"android-app", "ios-app", "web-desktop", "web-mobile", "partner-api"}
	return func(r *rand.Rand, i int) string {
		return fmt.Sprintf(template, 1_000_000+i, 1735689600000+i*7, r.IntN(1_000_000), r.IntN(100), r.IntN(100),
			statuses[r.IntN(5)], r.IntN(200), r.IntN(100), sources[r.IntN(5)])
	}
}

func sentence(r *rand.Rand, _ int) string {
	words, ranks := make([]string, 8+r.IntN(5)), rand.NewZipf(r, 1.01, 1, 50_000)
	for i := range words {
		letters := rand.New(rand.NewPCG(ranks.Uint64(), 0))
		for range 3 + letters.IntN(7) {
			words[i] += string(rune('a' + letters.IntN(26)))
		}
	}
	return strings.Join(words, " ")
}

var workloads = []workload{
	{name: "events", fields: eventFields, tuple: event(
		`{"id":%d,"ts":%d,"user_id":"u%07d","country":"C%02d","product":"product-%03d","status":%q,"amount":%d.%02d,"source":%q}`)},
	{name: "csv", fields: eventFields, format: CSV, header: "id,ts,user_id,country,product,status,amount,source\n",
		tuple: event(`%d,%d,u%07d,C%02d,product-%03d,%s,%d.%02d,%s`)},
	{name: "sentences", fields: "sentence text", tuple: func(r *rand.Rand, i int) string { return `{"sentence":"` + sentence(r, i) + `"}` }},
	{name: "lines", fields: "sentence text", format: Lines, tuple: sentence},
	{name: "mixed", fields: "at timestamp, ok bool, price decimal, note text?, tags text[]", tuple: func(r *rand.Rand, i int) string {
		return fmt.Sprintf(`{"at": %q, "ok": %t, "price": %d.99, %s"tags": ["a", "b%d"], "trace": {"span": %d}}`,
			time.UnixMilli(1735689600000+int64(i)*7).UTC().Format(time.RFC3339Nano), r.IntN(2) == 0, r.IntN(500),
			[]string{"", `"note": null, `, `"note": "café", `}[r.IntN(3)], r.IntN(10), r.Uint32())
	}},
}

// eachWorkload runs a benchmark on several bodies in turn, so that the processor cannot learn one body's branches.
func eachWorkload(b *testing.B, run func(b *testing.B, d *Decoder, bodies [][]byte, options Options)) {
	for _, w := range workloads {
		for _, tuples := range []int{1, 1000} {
			b.Run(fmt.Sprintf("%s/%d", w.name, tuples), func(b *testing.B) {
				r, bodies := rand.New(rand.NewPCG(1, 2)), make([][]byte, 16)
				for n := range bodies {
					bodies[n] = []byte(w.header)
					for i := range tuples {
						bodies[n] = append(bodies[n], w.tuple(r, i)+"\n"...)
					}
				}
				b.ReportAllocs()
				run(b, NewDecoder("in", fieldsOf(b, w.fields)), bodies, Options{Format: w.format})
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*tuples), "ns/tuple")
			})
		}
	}
}

func BenchmarkDecode(b *testing.B) {
	eachWorkload(b, func(b *testing.B, d *Decoder, bodies [][]byte, options Options) {
		for i := 0; b.Loop(); i++ {
			decoded, err := d.Decode(bodies[i%len(bodies)], options)
			if err != nil {
				b.Fatal(err)
			}
			decoded.Release()
		}
	})
}

func BenchmarkAppendChunk(b *testing.B) {
	eachWorkload(b, func(b *testing.B, d *Decoder, bodies [][]byte, options Options) {
		schema, decoded := Schema(d.fields), make([]*Decoded, len(bodies))
		for i, body := range bodies {
			decoded[i] = mustDecode(b, d, string(body), options)
		}
		var chunk []byte
		for i := 0; b.Loop(); i++ {
			chunk = AppendChunk(chunk[:0], schema, decoded[i%len(bodies)].Tables[0])
		}
		b.ReportMetric(float64(len(chunk))/float64(decoded[0].Tables[0].Len), "stored-B/tuple")
	})
}

func BenchmarkDecodeChunk(b *testing.B) {
	eachWorkload(b, func(b *testing.B, d *Decoder, bodies [][]byte, options Options) {
		chunk := AppendChunk(nil, Schema(d.fields), mustDecode(b, d, string(bodies[0]), options).Tables[0])
		for b.Loop() {
			if _, _, err := DecodeChunk(chunk); err != nil {
				b.Fatal(err)
			}
		}
	})
}
