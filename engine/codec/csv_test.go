package codec

import (
	"encoding/csv"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/tine-stream/tine/engine/column"
)

func TestCSVForms(t *testing.T) {
	runBodyCases(t, CSV, []bodyCase{
		{name: "empty", body: "\r\n,,\r\n"},
		{name: "header only", body: "a,b"},
		{name: "commas", body: "a,b\n1,x\n2,y", rows: both},
		{name: "mark and quoted header", body: "\ufeff\"a\",\"b\"\r\n\"1\",\"x\"\r\n2,y\r\n", rows: both},
		{name: "tabs", body: " B \tA\tc,d\nx\t1\t\ny\t2\t\n", options: Options{Format: TSV}, rows: both, ignored: "c,d"},
		{name: "a space after each separator", body: "a, b\n1, x\n2,y\n", rows: both},
		{name: "spaces that belong to the text", body: "a,b\n1, x \n", rows: `1," x "`},
		{name: "bars", body: "a|b|\n1|x|\n2|y|\n", rows: both},
		{name: "CR alone", body: "a,b\r1,x\r2,y\r", rows: both},
		{name: "UTF-16", body: "\xfe\xff\x00b\x00\n\x00\xe9", fields: "b text", rows: `"é"`},
		{name: "title and empty rows", body: "sep=;\n\"Report\" on a;\n;\n\na;b\n1;x\n;\n  \n\"\";\"\"\n2;y\n", rows: both},
		{name: "title with no required field", fields: "a int?", body: "Report\na\n1\n", rows: "1"},
		{name: "most columns win", fields: "a int", body: "a;x,a;y\n1;2,3;4\n", rows: "1", ignored: "x,a,y"},
		{name: "exact header wins", body: "A,a,b\n9,1,x\n", rows: `1,"x"`, ignored: "A"},
		{name: "quotes", body: "a,b\n1,\"x,\"\"y\"\"\r\nz\"\n2, \"y\" \n3,5\" pipe\n", rows: `1,"x,\"y\"\r\nz"; 2,"y"; 3,"5\" pipe"`},
		{name: "path does not apply", fields: "a int path=m.x", body: "a\n1\n", rows: "1"},
		{name: "JSON cells", fields: "a int[], j json", body: "a,j\n\"[1,2]\",\"{\"\"k\"\":1}\"\n", rows: `[1,2],{"k": 1}`},
		{
			name: "empty cells", fields: `n int, a text, b text?, c int?, d text default="z", e int?`,
			body: "n,a,b,c,d\n1,,, ,\n", rows: `1,"",null,null,"z",null`,
		},
		{name: "one empty cell", fields: "b text", body: "b\n\"\"\n\nx\n", rows: `""; "x"`},
		{
			name: "decimal commas", fields: "f float, d decimal, i int, s text",
			body: "f;d;i;s\n1,5;-0,250;3,0;1,5\n1,5e3;2.5;4;x\n", rows: `1.5,-0.250,3,"1,5"; 1500,2.5,4,"x"`,
		},
		{name: "points with semicolons", fields: "f float, s text", body: "f;s\n1.234;1,5\n2.5;x\n", rows: `1.234,"1,5"; 2.5,"x"`},
	})
}

func TestInvalidCSV(t *testing.T) {
	runBodyCases(t, CSV, []bodyCase{
		{name: "no header", body: "Report\na,bb\n1,x\n", options: Options{SkipInvalid: true}, refused: `line 2, field "b": no row is a header`},
		{name: "no field named", fields: "a int?", body: "1\n2\n", refused: `lacks "a"`},
		{name: "UTF-16 with no mark", body: "a\x00,\x00b\x00", refused: "charset"},
		{name: "gzip with no encoding", body: "\x1f\x8b\x08\x00", refused: "Content-Encoding: gzip"},
		{name: "workbook", body: "PK\x03\x04\x14\x00", refused: "workbook"},
		{name: "repeated header", body: "a,b,a\n1,x,2\n", refused: `field "a": the header has two columns`},
		{name: "empty required cell", body: "a,b\r,x\r", refused: `line 2, field "a": is required`},
		{name: "grouped int", body: "a;b\n1.000;x\n", refused: "ambiguous"},
		{name: "long row", body: "a,b\n1,xxxx\n", options: Options{MaxTupleBytes: 5}, refused: "past the limit of 5"},
		{
			name: "bad rows", body: "a,b\n3\n3,\"open\n1,x\n3,\"two\nlines\",z\n3,\xe9\n3,\x00\n3,\"never\n2,y\n", rows: both,
			rejected: []string{
				"line 2: malformed row: split at ',' it has 1 cells, but the header has 2 <- 3",
				`line 3: malformed row: text follows <- 3,"open`,
				"line 5: malformed row: split at ',' it has 3 cells <- 3,\"two\nlines\",z",
				"line 7, field \"b\": the text is not valid UTF-8 <- 3,\ufffd",
				"line 8, field \"b\": the text contains U+0000 <- 3,\ufffd",
				`line 9: malformed row: a quoted cell is never closed <- 3,"never`,
			},
		},
	})
}

func TestLines(t *testing.T) {
	runBodyCases(t, Lines, []bodyCase{
		{name: "text", fields: "line text", body: "\ufeffone, \"two\"\r\n\r\n three\n", rows: `"one, \"two\""; " three"`},
		{name: "ints", fields: "n int", body: "1\n \nx\n2", rows: "1; 2", rejected: []string{`line 3, field "n": "x" is not an int <- x`}},
		{name: "long line", fields: "line text", body: "long", options: Options{MaxTupleBytes: 3}, refused: "past the limit of 3"},
		{name: "empty", body: "\n"},
		{name: "two fields", body: "x", refused: "this source has 2 fields"},
	})
}

func TestCSVRoundTrip(t *testing.T) {
	r, fields := rand.New(rand.NewPCG(1, 4)), fieldsOf(t, "a text, b text, c text")
	d := NewDecoder("in", fields)
	for range 500 {
		var body strings.Builder
		w, want := csv.NewWriter(&body), column.NewTable(Schema(fields))
		w.Comma = pick(r, ',', ';', '\t', '|')
		records := [][]string{{"a", "b", "c"}}
		for want.Len = 0; want.Len < 5; want.Len++ {
			record := []string{"", "x", ""}
			for i := range record {
				for range r.IntN(4) {
					record[i] += pick(r, "some words", "é", ",", ";", "\t", "|", `"`, " ", "\n", "\r\n")
				}
				want.Cols[i].AppendText([]byte(record[i]))
			}
			records = append(records, record)
		}
		if err := w.WriteAll(records); err != nil {
			t.Fatal(err)
		}
		if got := rowsOf(t, mustDecode(t, d, body.String(), Options{Format: CSV}).Tables[0]); got != rowsOf(t, want) {
			t.Fatalf("%q gives %s, want %s", &body, got, rowsOf(t, want))
		}
	}
}

// FuzzCSV wants storable values, and the same result from a decoder that has read the body before.
func FuzzCSV(f *testing.F) {
	f.Add("i,f,s\n1,2.5,\"a\"\"b\"\n")
	f.Add("title\r\n\r\nD;T;U;b\r\n1,5;2025/01/02;1.000;yes\r\n1.234;;;\r\n")
	f.Add("j\ta|x\n{}\t\"[1]\n\"open")
	fields := fieldsOf(f, everyKind)
	f.Fuzz(func(t *testing.T, body string) {
		d, options := NewDecoder("in", fields), Options{Format: CSV, SkipInvalid: true}
		if want, got := outcome(t, d, body, options), outcome(t, d, body, options); got != want {
			t.Fatalf("first\n%s\nthen\n%s", want, got)
		}
	})
}
