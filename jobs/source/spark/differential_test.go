//go:build spark

package spark_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/tine-stream/tine/jobs/load"
	"github.com/tine-stream/tine/jobs/source/spark"
	"github.com/tine-stream/tine/jobs/source/spark/sparksql"
	"github.com/tine-stream/tine/jobs/source/spark/sparktest"
)

const branches = `
sources:
  in:
    fields: {k: text, n: int, x: float or null, d: {type: decimal, default: 0.5}, b: bool or null, at: timestamp or null}
  other:
    fields: {w: text, q: int}
streams:
  by_key:
    from: in
    steps:
      - group_by: [k, b]
      - persistent_aggregate:
          state: by_key
          values:
            rows: count(*)
            xs: count(x) + count(*) filter (where n > 2)
            ns: sum(n)
            ds: sum(d) filter (where 10 / n > 1)
            mean: avg(x)
            money: avg(d)
            least: min(d)
            last: max(at)
            all: bool_and(n > 0)
            any: bool_or(n > 5)
            sn: stddev(n)
            sx: variance(x)
            sd: variance(d)
  words:
    from: in
    steps:
      - filter: n <> 3
      - explode: {w: "string_to_array(k, ' ')"}
      - each: {q: 100 / (n - 1)}
      - project: [w, q]
  keys: {from: in, steps: [{map: {w: k, q: n}}, {repartition: shuffle}]}
  merged:
    merge: [words, keys, other]
    steps:
      - group_by: [w]
      - persistent_aggregate: {state: merged, values: {n: count(*), total: sum(q)}}
      - as_events: true
      - persistent_aggregate: {state: after, values: {n: count(*)}}
  by_number: {from: in, steps: [{group_by: [d, x, at]}, {persistent_aggregate: {state: by_number, values: {n: count(*)}}}]}
`

// spellings has values for each field of branches, of which the last few are invalid.
var spellings = [][]string{
	{`"a"`, `"a b"`, `"é  ,x"`, `""`, `1.50`, `true`, `"null"`, `"\u00e9\n\"\ud83d\ude00"`, `"${x}"`, `"\u0000"`, `"\ud800"`, `[1]`, "\"\xff\""},
	{`0`, `1`, `2`, `3`, `-7`, `"42"`, `42.0`, `4.2e1`, `" 5"`, `9007199254740993`, `1.5`, `"x"`, `9223372036854775808`, `null`},
	{`1.5`, `-0.0`, `0`, `"2e3"`, `null`, `0.1`, `"NaN"`, `1e999`, `"1d"`},
	{`1.25`, `"19.990"`, `-3`, `1e2`, `null`, `0.001`, `"1,5,0"`},
	{`true`, `"No"`, `1`, `"t"`, `null`, `"y"`},
	{`"2025-06-01T09:15:00Z"`, `"2025/6/1 9:15"`, `"2025-06-01"`, `"1500-03-01 23:59:60.1234567 -0730"`, `null`, `"2025-02-30"`, `17`, `"0000-01-01"`},
}

var fieldNames = []string{"k", "n", "x", "d", "b", "at"}

func pick(r *rand.Rand, from ...string) string { return from[r.IntN(len(from))] }

func jsonLine(r *rand.Rand) string {
	if r.IntN(12) == 0 {
		return pick(r, ``, ` `, `not json`, `{"k":"a","n":`, `{"k":"a","n":1,}`, `{"k":"a","n":1} x`, `[1,2]`, `7`, `{"k":"a","n":01}`,
			`{"k":"a","n":1,"z":{"y" 1}}`, `{"k":"a","n":1,"z":[1}}`, `{'k':'a','n':1}`, `{"k":"a","n":1,"z":[NaN]}`)
	}
	members := []string{pick(r, `"z":1`, `"z":{"n":[1,"]}"],"n":{}}`, `"caf\u00e9":null`, `"名": []`)}
	for _, i := range r.Perm(len(fieldNames)) {
		members = append(members, fmt.Sprintf(`"%s":%s%s`, fieldNames[i], pick(r, "", " "), pick(r, spellings[i]...)))
	}
	return "{" + pick(r, "", `"n":8,`) + strings.Join(members[:len(members)-r.IntN(2)], pick(r, ",", " , ")) + "}"
}

func csvLine(r *rand.Rand) string {
	if r.IntN(12) == 0 {
		return pick(r, ``, `,,,,,,`, `a,1`, `"a"b,1,,,,,`, `k,n,x,d,b,at,z`, `a,1,,,,,,`)
	}
	var cells []string
	for _, values := range spellings {
		cells = append(cells, strings.NewReplacer(`\"`, `""`, `null`, ``).Replace(pick(r, values...)))
	}
	last := pick(r, ",", `,5" nail`)
	if cells[0] == `""` {
		last = `,5" nail` // A row with no word could be one of totals, which Spark refuses.
	}
	return strings.Join(cells, ",") + last
}

func drawFiles(t *testing.T, header string, line func(*rand.Rand) string) map[string]string {
	r := rand.New(rand.NewPCG(1, 2))
	text := func(newline string) string {
		lines := []string{header}
		for range 1500 {
			lines = append(lines, line(r))
		}
		return strings.Join(lines, newline)
	}
	var gzipped bytes.Buffer
	w := gzip.NewWriter(&gzipped)
	_, err := w.Write([]byte(text("\n")))
	check(t, err)
	check(t, w.Close())
	return map[string]string{
		"a*[1]{x,y} 100%20é.txt": text("\n") + "\n", "a1x: é.txt": "\ufeff" + text("\r\n"), "n=1/cr": text("\r"), "empty": "",
		"b.gz": gzipped.String(), "c.zst": string(zstd.EncodeTo(nil, []byte(text("\n")))),
	}
}

func TestNDJSONAgrees(t *testing.T) { wantSame(t, branches, load.NDJSON, drawFiles(t, "", jsonLine)) }

func TestLinesOfOneFormAgree(t *testing.T) {
	const topology = `
sources: {in: {fields: {k: text, n: int, x: float or null, d: {type: decimal, default: 0.5}, b: bool or null, at: timestamp or null, gone: int or null}}}
streams: {s: {from: in, steps: [{group_by: [k, n, x, d, b, at, gone]}, {persistent_aggregate: {state: s, values: {rows: count(*)}}}]}}`
	for form, first := range map[string][]any{
		`{"z":%s,"k":%s,"n":%s,"x":%s,"d":%s,"b":%s,"at":%s}`:                 {`1`, `"a"`, `1`, `1`, `1`, `true`, `"2025-06-01"`},
		`{ "z" : %s, "k": %s , "n":%s, "x": %s, "d": %s, "b": %s, "at": %s }`: {`"n"`, `1`, `"1"`, `null`, `"1"`, `"t"`, `null`},
	} {
		r, lines := rand.New(rand.NewPCG(1, 2)), []string{fmt.Sprintf(form, first...)}
		for range 2000 {
			values := slices.Clone(first)
			for range 2 {
				values[0] = pick(r, `"k"`, `",x"`, `"x\":1"`, `null`, `1e5`, `{"n":2}`, `"}"`, `01`)
				i := r.IntN(len(spellings))
				values[i+1] = pick(r, append([]string{`-0`, `-01`, `1E+2`, `999999999999999999`, `9999999999999999999`, `1.`, `nullx`}, spellings[i]...)...)
			}
			lines = append(lines, fmt.Sprintf(form, values...))
		}
		wantSame(t, topology, load.NDJSON, map[string]string{"a": strings.Join(lines, "\n")})
	}
}

// Java matches a pattern by recursion, so a long one could run out of stack.
func TestAWideLineAgrees(t *testing.T) {
	var fields, members []string
	for i := range 200 {
		fields, members = append(fields, fmt.Sprintf("f%d: int", i)), append(members, fmt.Sprintf(`"f%d":%[1]d`, i))
	}
	line := "{" + strings.Join(members, ",") + "}\n"
	wantSame(t, `
sources: {in: {fields: {`+strings.Join(fields, ", ")+`}}}
streams: {s: {from: in, steps: [{group_by: [f1, f10]}, {persistent_aggregate: {state: s, values: {n: sum(f199)}}}]}}`,
		load.NDJSON, map[string]string{"a": line + line + strings.Replace(line, ":198", ":x", 1)})
}

func TestCSVAgrees(t *testing.T) {
	wantSame(t, branches, load.CSV, drawFiles(t, `"k",n,x,d,b,at,z`, csvLine))
}

func TestPathsFormatsAndArraysAgree(t *testing.T) {
	wantSame(t, `
sources:
  in:
    fields:
      "it's": {type: text or null, path: a.b}
      second: {type: int, path: "a.c[1]", default: -1}
      ms: {type: timestamp or null, format: unix_ms}
      day: {type: timestamp or null, format: "%d %b %y %I:%M %p", zone: Europe/Paris}
      tags: int array or null
streams:
  s:
    from: in
    steps:
      - explode: {tag: "coalesce(tags, array[0])"}
      - group_by: ["it's", second, ms, day, tag]
      - persistent_aggregate: {state: s, values: {n: count(*)}}`, load.NDJSON, map[string]string{"a": `{}
{"a":{"b":"x","c":[{"z":[1]},2]},"ms":1700000000123.5,"tags":[1,null,"2"]}
{"a":{"b":"x"},"a":{"c":[1]},"ms":"-1","tags":[]}
{"a":7,"day":"26 Oct 25 2:30 am"}
{"a":null,"day":"30 March 25 02:30 AM"}
{"day":"1 jan 70 12:00 PM"}
{"day":"1 jan 70 13:00 PM"}
{"a":{"b":{}}}
{"tags":[1.5]}
{"tags":1}`})
}

const pairs = `
sources: {in: {fields: {k: text, n: decimal or null, unit_price: int or null}}}
streams: {s: {from: in, steps: [{group_by: [k]}, {persistent_aggregate: {state: s, values: {n: sum(n)}}}]}}`

func TestOtherFormsPointToLocal(t *testing.T) {
	for name, texts := range map[string][]string{
		"case.json":      {`{"k":"a","N":1}`},
		"array.json":     {`[{"k":"a"}]`},
		"pretty.json":    {"{\n  \"k\": \"a\"\n}"},
		"utf16.json":     {"\xff\xfe{\x00}\x00"},
		"overflow.json":  {strings.Repeat(`{"k":"a","n":90000000000000000000}`+"\n", 2)},
		"case.csv":       {"k,N\na,1"},
		"semicolon.csv":  {"k;n\na;1"},
		"break.csv":      {"k,n\n\"a\nb\",1"},
		"words.json":     {`{"k":"a","unit-price":1}`},
		"words.csv":      {"k,n,Unit Price\na,1,2"},
		"money.csv":      {"k,n\na,$1"},
		"thousands.csv":  {"k,n\na,1.5\nb,\"1,250\""},
		"total.csv":      {"k,n\na,1\nb,4\nEast Total,5"},
		"unlabelled.csv": {"k,n\na,1.5\nb,4\n,5.5"},
		"reordered.csv":  {"k,n\n1,2\nn,k\n1,2"},
		"order.csv":      {"k,n\n1,2", "n,k\n1,2"},
	} {
		contents := map[string]string{}
		for i, text := range texts {
			contents[fmt.Sprint(i, name)] = text
		}
		format, err := load.FormatOf(name)
		check(t, err)
		_, files := write(t, contents)
		if _, err := onSpark(t, build(t, pairs), format, files); err == nil || !strings.Contains(err.Error(), "engine local") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestFilesAsPeopleSaveThemAgree(t *testing.T) {
	const document = `
sources: {in: {nulls: [N/A], fields: {k: text or null, v: %s}}}
streams: {s: {from: in, steps: [{group_by: [k, v]}, {persistent_aggregate: {state: s, values: {n: count(*)}}}]}}`
	wantSame(t, fmt.Sprintf(document, "int or null"), load.CSV, map[string]string{"a": "k,v\n\\N,1\nNULL,NULL\nk,v\nN/A, null\na,N/A\nb,\\N\nTotally,3\n"})
	wantSame(t, fmt.Sprintf(document, "text"), load.CSV, map[string]string{"a": "k,v\nk,x\n\ufeff\"k\",\"v\"\na,\\N\nb,N/A\n"})
	wantSame(t, fmt.Sprintf(document, "{type: timestamp or null, format: unix_ms}"), load.NDJSON,
		map[string]string{"a": `{"other":1}` + "\n{}\n" + `{"v":1735689600}` + "\n" + `{"v":1641600000}` + "\n" + `{"v":1735689600000}`})
}

func TestParquetAgreesWithJSON(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "out")
	sparktest.Rows(t, sparktest.Open(t, nil), "INSERT OVERWRITE DIRECTORY "+sparksql.Text(folder)+` USING parquet SELECT * FROM VALUES
		('a', 1, 1.5D, 1.25, 'yes', timestamp '2025-06-01 09:15:00Z'), ('a b', 2, NULL, NULL, NULL, NULL),
		('a', NULL, NULL, NULL, NULL, NULL), ('a', 1, double('nan'), NULL, NULL, NULL) AS t(k, n, x, d, b, at)`)
	files, err := load.Places{folder}.List(folder, spark.SinkLogs{})
	check(t, err)
	p := build(t, branches)
	got, err := onSpark(t, p, load.Parquet, files)
	check(t, err)
	_, same := write(t, map[string]string{"a": `{"k":"a","n":1,"x":1.5,"d":1.25,"b":true,"at":"2025-06-01 09:15:00Z"}
{"k":"a b","n":2}
{"k":"a","n":null,"x":null,"d":null,"b":null,"at":null}
{"k":"a","n":"1","x":"NaN","d":null,"b":null,"at":null}`})
	got.want(t, locally(t, p, load.NDJSON, same))
}

func TestListAndVerify(t *testing.T) {
	folder, want := write(t, map[string]string{"a: 1%20.json": "1", "sub/b[1].json": "22", "_SUCCESS": "x", ".git/c": "x", "_x=1/d": "x"})
	cluster := newCluster(t)
	files, err := cluster.List(t.Context(), load.Places{"file://" + folder}, "file://"+folder)
	check(t, err)
	if !slices.EqualFunc(files, want, func(got, want load.File) bool { want.Path = "file://" + want.Path; return got.SameVersion(want) }) {
		t.Fatalf("got %v, want %v", files, want)
	}
	check(t, cluster.Verify(t.Context(), files))
	check(t, os.WriteFile(want[2].Path, []byte("333"), 0o644))
	if err := cluster.Verify(t.Context(), files); err == nil || !strings.Contains(err.Error(), "b[1].json") {
		t.Fatalf("got %v", err)
	}
	check(t, os.Remove(want[0].Path))
	if _, err := onSpark(t, build(t, pairs), load.NDJSON, want); err == nil || !strings.Contains(err.Error(), "does not exist") {
		t.Fatalf("got %v", err)
	}
}
