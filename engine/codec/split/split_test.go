package split_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/codec/split"
	"github.com/tine-stream/tine/engine/column"
)

var pair = []codec.Field{
	{Field: column.Field{Name: "k", Type: column.Type{Kind: column.Text}}},
	{Field: column.Field{Name: "n", Type: column.Type{Kind: column.Int}}},
}

// A shape is one way to write a stream. Its records, some of them bad, are drawn at random.
type shape struct {
	format                codec.Format
	fields                []codec.Field
	start, between, close string
	records               []string
}

// decoder reads the shapes that start with the key "in" as envelopes.
func (s shape) decoder() *codec.Decoder {
	var settings codec.Settings
	if strings.Contains(s.start, `"in"`) {
		settings.Path = []codec.PathStep{{Key: "in"}, {Key: "rows"}}
	}
	return settings.NewDecoder("s", s.fields)
}

var shapes = map[string]shape{
	"ndjson": {codec.JSON, pair, "", "\n", "", []string{
		`{"k":"a","n":1}`, `{"k":"}{","n":2}`, `  {"k":"b","n":3} `, `{"k":"c","n":1.5}`, `{"k":"d"`, `{"k":`, `[INFO] up`, `7`, ``,
		`[{"k":"e","n":5}]`, `{"k":"f","n":6} junk`, `{"k":"g","n":7,"x":{"y":1}`, `{"k":"open`,
	}},
	"pretty": {codec.JSON, pair, "", "\n", "\n", []string{
		"{\n  \"k\": \"a\",\n  \"n\": 1\n}", "\ufeff{\n  \"k\": \"m\",\n  \"n\": 4\n}",
		"{\n  \"x\": [\n{},\n{}\n],\n  \"k\": \"b\", \"n\": 2\n}", "{\n  \"k\": \"c\"\n  \"x\": {\n  },\n  \"n\": 3\n}",
	}},
	"run together": {codec.JSON, pair, "", "", "", []string{`{"k":"a","n":1}`, `{"k":"\"}{","n":2} `, `{"k":"b"}`}},
	"array": {codec.JSON, pair, ` [ {"k":"first","n":0},`, ",", " ]\n", []string{
		`{"k":"a,","n":1}`, "\n {\"k\":\"},{\",\n\"n\":2}\n", `{"k":"]","n":"x"}`, `12`, `[{"k":"b"},{}]`,
	}},
	"csv": {codec.CSV, pair, "Report, \"March\n\nk;\"x\ny\";n\n", "\n", "\n", []string{
		`a;;1`, "\"b\nc\";;2", "\"\"\"\n\";\";\";3", `5" nail;;4`, `d;;x`, `e`, `;;`, ``, `"f"g;;5`, ` "h" ;;6`, `"open;;7`,
	}},
	"envelopes": {codec.JSON, pair, `{"n": 12, "x": [{"in": "]"}, 1.5e3], "in": {"rows": [`, ",", "], \"more\": true}}\n", []string{
		`{"k":"a","n":1}`, "\n{\"k\":\"]}\",\n\"n\":2}\n", `{"k":"b"}`, `345`, "{\"k\":\"c\",\"n\":3}]}}\n{\"in\":[{\"rows\":null}]} {\"in\":{\"rows\":[7",
	}},
	"report": {codec.CSV, pair, "k;n\nfirst;4,0\n", "\n", "\n", []string{
		"a;10", "b;2.500", "c;11\nd;12\nTotal;23", "Total;14", ";14", "\ufeffk;n", "N;K\n5;e", "f;7 €", `\N;1`,
	}},
	"tsv":       {codec.TSV, pair, "k\tn\n", "\n", "\n", []string{"a\t1", "\"b\t2", "\"c\" d\t3", "5\"\t4", "\"e\nf\"\t5"}},
	"plain csv": {codec.TSV, pair, "k\tn\n", "\n", "", []string{"a\t1", "b,c\t2", "", "d"}},
	"lines":     {codec.Lines, pair[:1], "", "\n", "", []string{"a", " ", "", "\ufeffb", `"c`, "\xff"}},
}

func (s shape) draw(r *rand.Rand) string {
	records := []string{s.records[0]}
	for range r.IntN(12) {
		records = append(records, s.records[r.IntN(len(s.records))])
	}
	text := []string{"", codec.ByteOrderMark}[r.IntN(2)] + s.start + strings.Join(records, s.between) + s.close
	return strings.ReplaceAll(text, "\n", []string{"\n", "\r\n", "\r"}[r.IntN(3)])
}

// outcome is the tuples of some bodies, the places of their invalid ones, and their notes.
type outcome struct{ tuples, invalid, notes []string }

// add returns the carry for the next piece, as it is after being stored.
func (o *outcome) add(t *testing.T, s shape, body []byte, options codec.Options) (carry codec.Carry) {
	t.Helper()
	options.Format, options.SkipInvalid = s.format, true
	decoded, err := s.decoder().Decode(body, options)
	if err != nil {
		t.Fatalf("%q: %v", body, err)
	}
	for row := range decoded.Tables[0].Len {
		o.tuples = append(o.tuples, string(codec.AppendTuple(nil, codec.Schema(s.fields), decoded.Tables[0].Cols, row)))
	}
	for _, invalid := range decoded.Rejected {
		o.invalid = append(o.invalid, fmt.Sprintf("%d %d %s %q", invalid.Line, invalid.Item, invalid.Field, bytes.TrimSpace(invalid.Raw)))
	}
	o.notes = append(o.notes, decoded.Notes...)
	stored, err := json.Marshal(decoded.Carry)
	if err := errors.Join(err, json.Unmarshal(stored, &carry)); err != nil {
		t.Fatal(err)
	}
	return carry
}

func cutAll(text io.Reader, options split.Options, size int) (pieces []split.Piece, err error) {
	for splitter := split.New(text, options); ; {
		piece, err := splitter.Peek(size)
		switch {
		case errors.Is(err, io.EOF):
			return pieces, nil
		case errors.Is(err, split.ErrIdle):
			continue
		case err != nil:
			return pieces, err
		}
		splitter.Advance(piece)
		piece.Text = bytes.Clone(piece.Text)
		pieces = append(pieces, piece)
	}
}

func (s shape) cut(t *testing.T, text io.Reader, from split.Place, size int) []split.Piece {
	t.Helper()
	pieces, err := cutAll(text, split.Options{Format: s.format, Decoder: s.decoder(), From: from}, size)
	if err != nil {
		t.Fatal(err)
	}
	return pieces
}

func (s shape) wantSameAsWhole(t *testing.T, text string, pieces []split.Piece) {
	t.Helper()
	var whole, pieced outcome
	whole.add(t, s, []byte(text), codec.Options{})
	options := codec.Options{IsPiece: true}
	for _, piece := range pieces {
		options.LineOffset, options.TupleOffset = piece.Offsets()
		options.Carry = pieced.add(t, s, piece.AppendBody(nil), options)
	}
	if !reflect.DeepEqual(pieced, whole) {
		t.Fatalf("%q in %d pieces:\n got %q\nwant %q", text, len(pieces), pieced, whole)
	}
}

func forEachDraw(t *testing.T, test func(t *testing.T, s shape, text string, r *rand.Rand)) {
	for name, s := range shapes {
		t.Run(name, func(t *testing.T) {
			r := rand.New(rand.NewPCG(1, 2))
			for range 300 {
				test(t, s, s.draw(r), r)
			}
		})
	}
}

func TestPiecesDecodeAsTheWholeDoes(t *testing.T) {
	forEachDraw(t, func(t *testing.T, s shape, text string, r *rand.Rand) {
		s.wantSameAsWhole(t, text, s.cut(t, strings.NewReader(text), split.Place{}, 1+r.IntN(60)))
	})
}

func TestCutsCanBeResumedAndRepeated(t *testing.T) {
	forEachDraw(t, func(t *testing.T, s shape, text string, r *rand.Rand) {
		size := 1 + r.IntN(60)
		pieces := s.cut(t, strings.NewReader(text), split.Place{}, size)
		from := pieces[0].End
		if rest := s.cut(t, strings.NewReader(text[from.Offset:]), from, size); len(rest)+len(pieces) > 1 && !reflect.DeepEqual(rest, pieces[1:]) {
			t.Fatalf("%q from %+v:\n got %+v\nwant %+v", text, from, rest, pieces[1:])
		}
		again := split.New(strings.NewReader(text), split.Options{Format: s.format, Decoder: s.decoder()})
		for _, want := range pieces {
			got, err := again.Peek(len(want.Text))
			if err != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("%q: asked for the length of %q, got %q, %v", text, want.Text, got.Text, err)
			}
			again.Advance(got)
		}
	})
}

// dripping idles after each of its texts.
type dripping struct{ texts []string }

func (d *dripping) Read(into []byte) (int, error) {
	if len(d.texts) == 0 {
		return 0, io.EOF
	}
	n := copy(into, d.texts[0])
	d.texts = d.texts[1:]
	return n, split.ErrIdle
}

func TestIdlingAnywhereChangesNoTuple(t *testing.T) {
	forEachDraw(t, func(t *testing.T, s shape, text string, r *rand.Rand) {
		// What is sent at once cannot depend on what has yet to come.
		if at := r.IntN(len(text)); !strings.Contains(text[max(at-1, 0):], "junk") && !strings.Contains(text, `[{"k":"e"`) {
			s.wantSameAsWhole(t, text, s.cut(t, &dripping{[]string{text[:at], text[at:]}}, split.Place{}, 1000))
		}
	})
}

func TestAnIdleReaderGivesItsWholeTuples(t *testing.T) {
	for name, test := range map[string]struct{ text, want string }{
		"ndjson":       {"{\"k\":1}\n{\"k\":", `{"k":1}`},
		"run together": {`{"k":1}`, `{"k":1}`},
		"array":        {`[{"k":1},{"k"`, `[{"k":1}]`},
		"csv":          {"k,n\na,1\n\"b\n", "k,n\na,1"},
		"tsv":          {"k\tn\n\"a\t1\nb\t2\nc", "k\tn\n\"a\t1\nb\t2"},
		"lines":        {"a\r\nb", "a"},
	} {
		s := shapes[name]
		piece, err := split.New(&dripping{[]string{test.text}}, split.Options{Format: s.format, Decoder: s.decoder()}).Peek(1000)
		if got := string(piece.AppendBody(nil)); err != nil || got != test.want {
			t.Errorf("%s: got %q, %v, want %q", name, got, err, test.want)
		}
	}
}

func TestWhatCannotBeCutIsRefusedAtItsLine(t *testing.T) {
	for _, test := range []struct {
		format     codec.Format
		text, want string
	}{
		{codec.JSON, "[{},\n{},\n{x}]", "line 3, tuple 3: malformed JSON"},
		{codec.JSON, "[{},\n{},]", "line 2, tuple 3: malformed JSON"},
		{codec.JSON, "[{},\n{}", `line 2: malformed JSON: expected "," or "]" after a tuple`},
		{codec.JSON, "[{}]\n[{}]", "line 2: malformed JSON: expected the end of the body"},
		{codec.CSV, "title\nk,m\na,1\n", `line 2, field "n": no row is a header`},
		{codec.Lines, "a\n\n" + strings.Repeat("b", 17<<20), "line 3: no tuple ends within the next 16 MiB"},
	} {
		_, err := cutAll(strings.NewReader(test.text), split.Options{Format: test.format, Decoder: codec.NewDecoder("s", pair)}, 1)
		if _, invalid := errors.AsType[*codec.InvalidError](err); !invalid || !strings.HasPrefix(err.Error(), test.want) {
			t.Errorf("%.40q: got %v, want %s", test.text, err, test.want)
		}
	}
}

func TestTextUnpacksAndTranscodes(t *testing.T) {
	const want = "(é\r\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(want)
	var gzipped bytes.Buffer
	writer := gzip.NewWriter(&gzipped)
	if _, err := writer.Write([]byte(utf16)); errors.Join(err, writer.Close()) != nil {
		t.Fatal(err)
	}
	encoder, _ := zstd.NewWriter(nil)
	for stream, charset := range map[string]string{
		want: "", utf16: "latin1", "(\xe9\r\n": "windows-1252", gzipped.String(): "", string(encoder.EncodeAll([]byte(want), nil)): "",
	} {
		text, err := split.Text(iotest.OneByteReader(strings.NewReader(stream)), charset)
		if err != nil {
			t.Fatalf("%q: %v", stream, err)
		}
		if got, err := io.ReadAll(text); err != nil || string(got) != want {
			t.Errorf("%q: got %q, %v", stream, got, err)
		}
	}
}

func TestAnEnvelopeIsCutAtAnySize(t *testing.T) {
	s := shapes["envelopes"]
	other := `{"note":"` + strings.Repeat("x", 1000) + `"},`
	text := `{"others":[` + strings.Repeat(other, 20_000) + `0],"in":{"rows":[{"k":"a","n":1}]}}`
	pieces := s.cut(t, strings.NewReader(text), split.Place{}, 1<<20)
	if s.wantSameAsWhole(t, text, pieces); len(pieces) != 20 {
		t.Errorf("got %d pieces", len(pieces))
	}
	_, err := cutAll(strings.NewReader("{\"in\":\n{\"rows\":[{}"), split.Options{Decoder: s.decoder()}, 1)
	if err == nil || !strings.HasPrefix(err.Error(), "line 2: malformed JSON: it ends") {
		t.Errorf("an envelope that is cut short: %v", err)
	}
}
