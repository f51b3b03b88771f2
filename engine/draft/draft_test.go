package draft_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tine-stream/tine/engine/cases"
	"github.com/tine-stream/tine/engine/draft"
)

// outcomeOf drafts a topology, and runs it on its excerpt. It returns the document, the notes and each view's rows, on one line.
func outcomeOf(t *testing.T, file draft.File) string {
	t.Helper()
	drafted, err := draft.New(t.Context(), file)
	if err != nil {
		t.Fatal(err)
	}
	pushed := cases.NamedRows{Name: "events", Body: &cases.Body{Format: drafted.Format, Text: drafted.Excerpt}}
	c := &cases.Case{TopologyFile: []byte(drafted.Topology), Batches: []cases.Batch{{Push: []cases.NamedRows{pushed}}}}
	result, err := cases.Run(t.Context(), c, cases.Options{})
	if err != nil || result.Refusal != nil || len(result.Batches[0].DeadLetters) > 0 {
		t.Fatalf("%s\ndoes not take its sample: %v %+v", drafted.Topology, err, result)
	}
	states, err := json.Marshal(result.States)
	if err != nil {
		t.Fatal(err)
	}
	return strings.Join(strings.Fields(fmt.Sprintf("%s notes: %s %s", drafted.Topology, drafted.Notes, states)), " ")
}

func wantAll(t *testing.T, got string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(got, want) {
			t.Errorf("got %.3000s\nwant in it %s", got, want)
		}
	}
}

const orders = `Order ID,Customer No,Order Date,Region,Net Amount
1001,501,3/15/2026,North,"$1,250.50"
1002,502,3/15/2026,South,$20.00
1003,501,3/16/2026,North,N/A
1004,777,3/16/2026,North,($3.25)
`

func TestADraftReadsItsSampleAndSumsWhatMatters(t *testing.T) {
	long, japanese := strings.Repeat("How much did you spend ", 4), strings.Repeat("消費税込みの", 4)+"売上金額"
	for name, test := range map[string]struct {
		text string
		want []string
	}{
		"Orders 2026.csv": {orders, []string{
			"name: orders_2026", `nulls: ["N/A"]`, `"Order Date": {type: date, format: "%m/%d/%Y"}`, `"N/A" is read as a missing value, in "Net Amount"`,
			`"by_region":[{"Region":"North","total_net_amount":1247.25,"count":3},`,
			`"by_day_and_region":[{"day":"2026-03-15","Region":"North","total_net_amount":1250.50,"count":1},`,
		}},
		"totals.csv": {"id,day,shop,amount\n1,2026-01-01,a,5\n2,2026-01-02,a,7\n3,2026-01-02,b,1\nTotal,,,13\n",
			[]string{"id: int day: date shop: text amount: decimal views", `{"shop":"a","total_amount":12,"count":2},{"shop":"b"`}},
		"subtotals.csv": {"day,shop,amount\n2026-01-01,a,5\n2026-01-02,a,7\nSubtotal,,12\n2026-01-03,b,1\nSubtotal,,1\nTotal,,13\n",
			[]string{"day: date shop: text amount: decimal views", `{"shop":"a","total_amount":12,"count":2},{"shop":"b","total_amount":1,"count":1}]`}},
		"reordered.csv":  {"k,qty\na,1\nqty,k\n2,a\n", []string{`"by_k":[{"k":"a","count":2,"total_qty":3}]`}},
		"two_rows.csv":   {"day,n\n3/15/2026,1\nN/A,2\n", []string{`day: {type: date or null, format: "%m/%d/%Y"}`}},
		"invoices.csv":   {"Invoice,Amount\n1001,5\n1007,6\n", []string{`"totals":[{"total_amount":11,"count":2}]`}},
		"currencies.csv": {"k,amount\na,$1\nb,€2\n", []string{`"amount" is kept as text: the column has two currencies`}},
		"money.ndjson":   {`{"amount":"$1,200.50"} {"amount":"N/A"}`, []string{`"amount" is kept as text: "$1,200.50"`}},
		"page.json":      {`{"next":"https://example.com/things?page=2&size=100","results":[{"qty":1},{"qty":2}]}`, []string{"path: results", `"total_qty":3`}},
		"joined.csv":     {"k,qty\na,1\nk,qty\na,2\n", []string{"qty: int", `"by_k":[{"k":"a","count":2,"total_qty":3}]`}},
		"day.csv": {"Date,Day,count\n2026-01-05,Mon,1\n2026-01-12,Mon,2\n",
			[]string{`{"day_start":"2026-01-05","Day":"Mon","count":1,"total_count":1}`}},
		"unsorted.csv": {"at,n\n2026-01-05 10:00,1\n2026-09-30 08:00,2\n2026-01-05 10:01,4\n",
			[]string{`"by_month":[{"month":"2026-01-01T00:00:00Z","count":2,"total_n":5}`}},
		"long.csv": {fmt.Sprintf("k,%sA,%sB\nx,1,10\nx,2,20\n", long, long), []string{":3,", ":30,", "notes: []"}},
		"売上.csv": {"注文番号,日付,地域," + japanese + "\n1,2026年3月1日,東京,100\n2,2026年3月1日,東京,250\n",
			[]string{"name: events", `{"day":"2026-03-01","地域":"東京","total_消費税込みの消費税込みの消費税込みの消":350,"count":2}`}},
		"german.csv": {"Bericht;;\nDatum;Land;Betrag\n01.02.2026;DE;1.250,50\n02.02.2026;DE;2.500\n",
			[]string{`decimal_mark: ","`, `{"Land":"DE","total_betrag":3750.50,"count":2}`, `"day":"2026-02-01"`}},
		"either.csv":  {"k;amount\na;2.500\n", []string{"amount: text", `"amount" is kept as text: "2.500"`, "decimal_mark"}},
		"grouped.csv": {"k,amount,qty\na,1.5,\"1,200\"\n", []string{`decimal_mark: "."`, `"total_qty":1200`}},
		"serial.csv":  {"Order Date,n\n46096,1\n", []string{`"Order Date" is kept as text: 46096 looks like a spreadsheet's number for a day`}},
		"case.csv":    {"B,b\n4,x\n", []string{`{"b":"x","count":1,"total_b":4}`}},
		"days.csv":    {"on,n\n03/04/2026,1\n", []string{"on: text", `whether the day or the month is first in "03/04/2026"`}},
		"settled.csv": {"paid on,sent on\n03/04/2026,13/04/2026\n", []string{`"day":"2026-04-03"`, "notes: []"}},
		"typo.csv":    {"k,amount\na,1\na,2\nb,1O\n", []string{"amount: text", `"amount" is kept as text: "1O" is not`}},
		"signs.csv":   {"k,amount\na,$1\na,€2\n", []string{`"amount" is kept as text`}},
		"odd.csv": {",a,a,_key,select,\"x\"\"y\",null\n1,2,3,k,5,6,z\n",
			[]string{"Column 1 is left out, since it has no name", `Column 3 is left out, since another is named "a"`, "key: {type: text, path: _key}", `{"null":"z","count":1,"total_select":5,"total_x_y":6}`}},
		"codes.csv": {"zip,year,lat,serial,unit price,qty\n01234,2025,1.5,900001,2.5,3\n01234,2026,2.5,900007,2.5,4\n01234,2026,2.5,900004,1,4\n",
			[]string{`{"zip":"01234","count":3,"total_qty":11}`}},
		"export":  {"sku\tunits\n7\t\\N\n7\t2\n", []string{"sku: text units: int or null", `"total_units":2`}},
		"one.csv": {"n\n1\n5\n", []string{`"totals":[{"count":2,"total_n":6}]`}},
		"trail.json": {`{"Records": [{"time": 1767225600000, "who": {"a.b": "x"}, "cost": "1.5", "tags": [1]}, {"time": 1767225660000, "who": {"a.b": "x"}, "cost": 2}]}`,
			[]string{"path: Records", "format: unix_ms", "tags: json or null", `{"who_a.b":"x","total_cost":3.5,"count":2}`, `"minute":"2026-01-01T00:01:00Z"`}},
		"lists.ndjson": {`{"id": 1, "items": [{"name": "a long one"}]}` + "\n" + `{"id": 2, "items": []}`, []string{"id: int items: json"}},
		"poem":         {"Well then, she said to him\nand so on, and on\n", []string{`{"word":"and","count":2}`}},
		"access.log.1": {`192.0.2.1 - - [04/Mar/2026:23:30:00 -0100] "GET /a HTTP/1.1" 200 12 "-" "curl, 8"` + "\n" +
			`::1 - ann [04/Mar/2026:23:40:00 -0100] "GET /a HTTP/1.1" 304 -`,
			[]string{`{"hour":"2026-03-05T00:00:00Z","count":2,"total_bytes":12}`, `{"status":"304","count":1,"total_bytes":null}`}},
		"app.log": {"2026-01-01 10:00:00,123 up\n2026-01-01 10:00:01,456 up\n", []string{`{"word":"up","count":2}`}},
	} {
		t.Run(name, func(t *testing.T) {
			wantAll(t, outcomeOf(t, draft.File{Name: name, Start: []byte(test.text)}), test.want...)
		})
	}
}

func zipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return packed.String()
}

func TestASampleMayEndAnywhere(t *testing.T) {
	var rows, objects []string
	for i := range 3000 {
		at := time.Date(2026, 1, 1, 0, 7*i, 0, 0, time.UTC).Format(time.RFC3339)
		rows = append(rows, fmt.Sprintf("\"é\n%d\",%d.5,%s", i%3, i, at))
		objects = append(objects, fmt.Sprintf(`{"kind": "é%d", "amount": %d.5, "at": %q}`, i%3, i, at))
	}
	for name, text := range map[string]string{
		"csv": "kind,amount,at\n" + strings.Join(rows, "\n"), "gzip": zipped("kind,amount,at\n" + strings.Join(rows, "\n")),
		"ndjson": strings.Join(objects, "\n"), "array": "[" + strings.Join(objects, ",") + "]",
		"envelope": `{"page": 1, "data": {"rows": [` + strings.Join(objects, ",") + "]}}",
	} {
		t.Run(name, func(t *testing.T) {
			for end := 2000; end < 2070; end += 3 {
				got := outcomeOf(t, draft.File{Start: []byte(text[:end]), Size: int64(len(text))})
				// The sample has a few hours, and the file two weeks.
				wantAll(t, got, "amount: decimal or null at: timestamp or null", "by_day_and_kind:")
				if strings.Contains(got, "cannot be read") {
					t.Fatalf("cut at %d: %s", end, got)
				}
			}
		})
	}
}

func TestAMalformedTupleIsReportedAndSpoilsNoType(t *testing.T) {
	for name, text := range map[string]string{"a.jsonl": "# a comment\n{\"n\": 1}\n", "a.csv": "k,n\na,1\nb,x,y\nc,2\n"} {
		drafted, err := draft.New(t.Context(), draft.File{Name: name, Start: []byte(text)})
		if err != nil {
			t.Fatal(err)
		}
		wantAll(t, fmt.Sprint(drafted.Topology, drafted.Notes), "n: int\n", "1 of the sample's tuples cannot be read")
	}
}

func TestAColumnMayBeNamedLikeAWordOfSQLOrOfTheDraft(t *testing.T) {
	for word := range strings.FieldsSeq(`Order GROUP end by values over filter in is like between exists interval date timestamp text current_date
		current_timestamp localtimestamp Array all not Null true cast events count sum day total_amount row partition at double _batch_id on y ~`) {
		got := outcomeOf(t, draft.File{Start: []byte(word + ",amount,since\nx,1,2026-01-01\nx,2,2026-01-01\n")})
		wantAll(t, got, `:"x","total_amount`, `:3,"count`)
	}
}

func TestACharsetIsAskedForAndThenUsed(t *testing.T) {
	file := draft.File{Start: []byte("k,n\ncaf\xe9,1\n")}
	_, err := draft.New(t.Context(), file)
	if refused, ok := errors.AsType[*draft.Error](err); !ok || !refused.NeedsCharset || !strings.HasPrefix(refused.Cause, "line 2 ") {
		t.Fatalf("got %v, want to be asked for the charset of line 2", err)
	}
	file.Charset = "windows-1252"
	wantAll(t, outcomeOf(t, file), `"k":"café"`)
}

func TestAFileWithNoDraftIsToldWhy(t *testing.T) {
	for text, want := range map[string]string{
		"PK\x03\x04\x14\x00": "save the sheet as CSV", "\xd0\xcf\x11\xe0\xa1": "save the sheet as CSV", "PAR1\x15": "Parquet",
		"": "no tuple", "a,b\n": "a row under it", "[]": "no tuple", `{"a": 1,}`: "malformed JSON", "a,a\n1,2\n": "Rename one",
		zipped(orders)[:40]: "unexpected EOF",
	} {
		if _, err := draft.New(t.Context(), draft.File{Name: "x.csv", Start: []byte(text)}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func FuzzADraftIsValid(f *testing.F) {
	for _, seed := range []string{orders, "a;b\n1,5;x\n", `{"r": [{"a": {"b": 1}, "A_b": "1/2/2026"}]}`, "\"a\nb\",Day,at\n1,x,2026-01-01\n"} {
		f.Add([]byte(seed), false)
	}
	f.Fuzz(func(t *testing.T, text []byte, isCut bool) {
		file := draft.File{Name: "x.csv", Start: text}
		if isCut {
			file.Size = int64(2 * len(text))
		}
		if _, err := draft.New(t.Context(), file); err != nil && strings.HasPrefix(err.Error(), "the draft is invalid") {
			t.Fatal(err)
		}
	})
}
