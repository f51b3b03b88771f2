//go:build spark

package spark_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/tine-stream/tine/jobs/load"
	"github.com/tine-stream/tine/jobs/source/spark"
	"github.com/tine-stream/tine/jobs/source/spark/sparksql"
	"github.com/tine-stream/tine/jobs/source/spark/sparktest"
)

const daily = `
sources: {in: {fields: {k: text, day: timestamp or null, rate: {type: decimal, default: 1}, n: int}}}
streams: {s: {from: in, steps: [{each: {q: 10 / n}}, {group_by: [k, day, rate]}, {persistent_aggregate: {state: s, values: {n: sum(q)}}}]}}`

func TestPartitionedTextAgrees(t *testing.T) {
	for format, text := range map[load.Format]string{
		load.NDJSON: `{"n":1}` + "\n" + `{"k":"own","n":2,"rate":3}` + "\n" + `{"k":null,"n":5,"day":"soon"}` + "\n" + `{"k":"own","n":0}` + "\nbroken\n",
		load.CSV:    "k,n,day\n,1,\nown,2,2020-01-01\nown,5,soon\nown,0,\nbroken\n",
	} {
		contents := map[string]string{}
		for _, folder := range []string{
			"", "day=2026-01-01/k=a b+c", "day=2026-01-02 10%3A30%3A00/k=é%2F%25'$%7Bx}", "day=__HIVE_DEFAULT_PARTITION__/K=a/rate=1.50",
			"k=__HIVE_DEFAULT_PARTITION__", "rate=__HIVE_DEFAULT_PARTITION__/more", "_other=1",
		} {
			contents["k=above/"+folder+"/a"] = text
		}
		folder, files := write(t, contents)
		for _, root := range []string{folder, folder + "/k=above"} {
			load.MarkRoot(root, files)
			p := build(t, daily)
			got, err := onSpark(t, p, format, files)
			check(t, err)
			got.want(t, locally(t, p, format, files))
		}
	}
}

func TestATableThatSparkPartitionedIsReadBack(t *testing.T) {
	_, same := write(t, map[string]string{"a": `{"k":"a/b: 100%","day":"2026-01-01 10:30","n":1}` + "\n" + `{"k":"é=+","n":2}`})
	p := build(t, daily)
	for format, using := range map[load.Format]string{load.Parquet: "parquet", load.NDJSON: "json", load.CSV: "csv OPTIONS (header true)"} {
		folder, session := filepath.Join(t.TempDir(), "out"), sparktest.Open(t, map[string]string{"spark.sql.session.timeZone": "UTC"})
		sparktest.Rows(t, session, fmt.Sprintf(`CREATE TABLE partitioned USING %s PARTITIONED BY (k, day) LOCATION %s
			AS SELECT * FROM VALUES (1, 'a/b: 100%%', timestamp '2026-01-01 10:30:00'), (2, 'é=+', NULL) AS t(n, k, day)`, using, sparksql.Text(folder)))
		sparktest.Rows(t, session, "DROP TABLE partitioned") // Its files stay.
		local, err := load.Places{folder}.List(folder, spark.SinkLogs{})
		check(t, err)
		remote, err := newCluster(t).List(t.Context(), load.Places{"file://" + folder}, "file://"+folder)
		check(t, err)
		for _, files := range [][]load.File{local, remote} {
			got, err := onSpark(t, p, format, files)
			check(t, err)
			got.want(t, locally(t, p, load.NDJSON, same))
		}
		if format != load.Parquet {
			locally(t, p, format, local).want(t, locally(t, p, load.NDJSON, same))
		}
	}
}

func TestAURLListsOnlyWhatASinkHasCommitted(t *testing.T) {
	entry := func(uri string) string {
		return "\n" + `{"path":"` + uri + `","size":1,"isDir":false,"modificationTime":1,"blockReplication":1,"blockSize":1,"action":"add"}`
	}
	contents := map[string]string{"plain/a": "x", "fresh/half": "x", "fresh/_spark_metadata/.0.tmp": "x"}
	sinks := []string{"out", "deep/a,b [1]", "at 10:30"}
	for _, sink := range sinks {
		for _, name := range []string{"old", "half", "d=a%3Ab/new", "d=a%3Ab/half"} {
			contents[sink+"/"+name] = "x"
		}
		contents[sink+"/_spark_metadata/9.compact"] = "v1" + entry("file:///elsewhere/old") + entry("file:///elsewhere/gone")
		contents[sink+"/_spark_metadata/10"] = "v1" + entry("file:///elsewhere/d=a%253Ab/new")
	}
	folder, _ := write(t, contents)
	for path, want := range map[string]int{"": 1 + 2*len(sinks), "/out": 2, "/out/": 2, "/out/*": 2, "/out/d=a%3Ab": 1, "/out/half": 0, "/fresh": 0} {
		local, err := load.Places{folder}.List(filepath.Clean(folder+path), spark.SinkLogs{})
		check(t, err)
		files, err := newCluster(t).List(t.Context(), load.Places{"file://" + folder}, "file://"+folder+path)
		check(t, err)
		if len(files) != want || !slices.EqualFunc(files, local, func(got, local load.File) bool { return got.Path == "file://"+local.Path }) {
			t.Errorf("%s gives %v, want the %d files %v", path, files, want, local)
		}
	}
}

func parquetFile(t *testing.T, rows string, fields ...arrow.Field) string {
	t.Helper()
	schema := arrow.NewSchema(fields, nil)
	record, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema, strings.NewReader(rows), array.WithUseNumber())
	check(t, err)
	var file bytes.Buffer
	check(t, pqarrow.WriteTable(array.NewTableFromRecords(schema, []arrow.Record{record}), &file, 1024, nil, pqarrow.DefaultWriterProps()))
	return file.String()
}

func TestParquetInNanosecondsAgreesWithJSON(t *testing.T) {
	const topology = `
sources:
  in:
    fields:
      at: {type: timestamp or null, zone: Asia/Tokyo}
      local: {type: timestamp, zone: Europe/Paris}
      count: {type: timestamp, format: unix_ms}
      inner: {type: timestamp, path: "times[0]"}
streams: {s: {from: in, steps: [{group_by: [at, local, count, inner]}, {persistent_aggregate: {state: s, values: {n: count(*)}}}]}}`
	utc, local := &arrow.TimestampType{Unit: arrow.Nanosecond, TimeZone: "UTC"}, &arrow.TimestampType{Unit: arrow.Nanosecond}
	fields := []arrow.Field{
		{Name: "at", Type: utc, Nullable: true}, {Name: "local", Type: local}, {Name: "count", Type: arrow.PrimitiveTypes.Int64},
		{Name: "times", Type: arrow.ListOf(utc)}, {Name: "unread", Type: utc, Nullable: true},
	}
	rows := []string{
		`{"at":"2026-01-01T10:00:00.123456789Z","local":"2026-07-01T10:00:00","count":1767225600000,"times":["1969-12-31T23:59:59.999999999Z"]}`,
		`{"at":null,"local":"2026-01-01T10:00:00.000001999","count":0,"times":["2026-01-01T00:00:00Z"]}`,
	}
	folder, files := write(t, map[string]string{"a": parquetFile(t, "["+rows[0]+"]", fields...), "b": parquetFile(t, "["+rows[1]+"]", fields[1:]...)})
	remote, err := newCluster(t).List(t.Context(), nil, "file://"+folder)
	check(t, err)
	_, same := write(t, map[string]string{"a": strings.Join(rows, "\n")})
	p := build(t, topology)
	for _, files := range [][]load.File{files, remote} {
		got, err := onSpark(t, p, load.Parquet, files)
		check(t, err)
		got.want(t, locally(t, p, load.NDJSON, same))
	}

	// Spark sees the same type in both of these, but one has milliseconds.
	check(t, os.WriteFile(folder+"/b", []byte(parquetFile(t, `[{"count":"2026-01-01T00:00:00Z"}]`, arrow.Field{Name: "count", Type: utc})), 0o644))
	if _, err := onSpark(t, p, load.Parquet, files); err == nil || !strings.Contains(err.Error(), "but a bigint in another file") {
		t.Errorf("got %v", err)
	}
}
