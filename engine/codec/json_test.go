package codec

import (
	"errors"
	"strings"
	"testing"
)

const (
	first  = `{"a":1,"b":"x"}`
	second = `{"a":2,"b":"y"}`
	both   = `1,"x"; 2,"y"`
)

func TestJSONForms(t *testing.T) {
	runBodyCases(t, JSON, []bodyCase{
		{name: "empty", body: " \n"},
		{name: "empty array", body: "[ ]\n"},
		{name: "array", body: "[" + first + " , " + second + "]", rows: both},
		{name: "concatenated", body: first + second, rows: both},
		{name: "from Windows", body: "\ufeff" + first + "\r\n\r\n" + second + "\r\n", rows: both},
		{name: "two files with marks", body: "\ufeff" + first + "\n\ufeff" + second, rows: both},
		{name: "pretty", body: "{\n  \"a\": 1,\n  \"b\": \"x\"\n}\n{\n  \"b\": \"y\",\n  \"a\": 2\n}\n", rows: both},
		{name: "UTF-16", body: "\xff\xfe{\x00}\x00", fields: "a int?", rows: "null"},
		{name: "charset", body: "{\"a\":1,\"b\":\"\xe9\"}", options: Options{Charset: "ISO-8859-1"}, rows: `1,"é"`},
		{name: "mark beats charset", body: "\ufeff" + `{"a":1,"b":"é"}`, options: Options{Charset: "latin1"}, rows: `1,"é"`},
		{name: "unknown charset", body: first, options: Options{Charset: "klingon"}, refused: `unknown charset "klingon"`},
	})
}

func TestJSONKeys(t *testing.T) {
	runBodyCases(t, JSON, []bodyCase{
		{name: "loose", body: `{" A ":1,"\u0062":"x"}`, rows: `1,"x"`},
		{name: "exact wins", body: `{"A":9,"a":1,"b":"x","B":"z"}`, rows: `1,"x"`, ignored: "A,B"},
		{name: "last holds", body: second + `{"a":"bad","b":"x","a":1}` + `{"a":2,"b":"z","b":"y"}`, rows: `2,"y"; ` + both},
		{name: "fields alike but for case", fields: "ab int?, AB int?", body: `{"AB ":1,"aB":2}`, rows: "null,1", ignored: "aB"},
		{name: "ignored", body: `{"c":{"a":[5]},"a":1,"d\u0000":"\ud800","b":"x"}`, rows: `1,"x"`, ignored: "c,d\ufffd"},
		{name: "misspelt", body: `{"a":1,"bb":"x"}`, refused: `line 1, field "b": is required, but is missing or null; no field took "bb"`},
		{
			name: "paths", fields: `who text path=actor.name, at int? path=times[1], dot int default=7 path=["a.b"].c`,
			body: `{"Actor":{"id":1,"NAME":"ann"},"times":[1,2,3],"a.b":{"c":4}} {"actor":{"name":"bo"},"times":[1],"a.b":null,"who":0}`,
			rows: `"ann",2,4; "bo",null,7`, ignored: "who",
		},
		{name: "a repeated parent", fields: "x int? path=m.x", body: `{"m":{"x":1}} {"m":{"x":1},"m":{}}`, rows: "1; null"},
		{
			name: "a value taken twice", fields: "m json, x int? path=m.x, y text? path=m.x",
			body: `{"m":5} {"m":{"x":1}}`, rows: `5,null,null; {"x": 1},1,"1"`,
		},
	})
}

func TestInvalidJSON(t *testing.T) {
	skip := Options{SkipInvalid: true}
	runBodyCases(t, JSON, []bodyCase{
		{name: "CSV with no content type", body: "a,b\n1,x\n", refused: "Content-Type: text/csv"},
		{name: "NaN as Python writes it", body: "{\"a\": NaN}\n{}", refused: `at "NaN}"`},
		{name: "bad value", body: first + "\n\n" + `{"a":"one","b":"x"}`, refused: `line 3, field "a": "one" is not an int`},
		{name: "place in an array", body: "[" + first + ",\n5]", refused: "line 2, tuple 2: a tuple must be a JSON object"},
		{name: "broken array", body: "[" + first + ",\n{\"a\":\n}]", options: skip, refused: "line 3, tuple 2: malformed JSON"},
		{name: "open array", body: "[" + first, options: skip, refused: "found the end of the body"},
		{name: "trailing comma", body: "[" + first + ",]", refused: "malformed JSON"},
		{name: "after the array", body: "[" + first + "] x", refused: "expected the end of the body"},
		{name: "many faults", body: strings.Repeat("{}\n", 1000), refused: "and more tuples are invalid"},
		{
			name: "bad lines", rows: both,
			body: "[INFO] up\n" + first + "\n{\"a\":3,\"b\":\"z\"\n{\"a\":\n" + second + "\r\n\x00\xff\r\n[1]\n" + first + " oops\n{\"a\":3,\"b\":{}}",
			rejected: []string{
				"line 1: malformed JSON: invalid character 'I' <- [INFO] up",
				`line 3: malformed JSON: it ends <- {"a":3,"b":"z"`,
				`line 4: malformed JSON: it ends <- {"a":`,
				"line 6: malformed JSON <- \ufffd\ufffd",
				"line 7: a tuple must be a JSON object <- [1]",
				"line 8: malformed JSON <- " + first + " oops",
				`line 9, field "b": expected text <- {"a":3,"b":{}}`,
			},
		},
		{
			name: "pretty and run together", body: "{\n \"a\":1,\"b\":\"x\"\n}{\n \"a\":\n}\n" + second, rows: both,
			rejected: []string{"line 3: malformed JSON <- {\n \"a\":\n}"},
		},
		{
			name: "nothing inside a broken record is a tuple", rows: `2,"y"`,
			body:     "{\n  \"a\": ?,\n  \"c\":\n  " + first + "\n}\n" + second,
			rejected: []string{"line 1: malformed JSON: invalid character '?' looking for beginning of value, at \"?,\", on line 2 <- {\n  \"a\": ?,\n  \"c\":\n  " + first + "\n}"},
		},
	})
}

func TestJSONLimits(t *testing.T) {
	nested := func(depth int) string {
		return `{"a":1,"b":"[[[","c":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + "}\n"
	}
	runBodyCases(t, JSON, []bodyCase{
		{name: "at the depth", body: nested(100), rows: `1,"[[["`, ignored: "c"},
		{name: "past the depth", body: nested(2) + nested(101), refused: "line 2: JSON nesting is deeper than the limit of 100 levels"},
		{name: "far past the depth", body: nested(100_000), refused: "limit of 100 levels"},
		{name: "long tuple", body: first + "\n" + `{"a":1,"b":"xx"}`, options: Options{MaxTupleBytes: len(first)}, refused: "line 2: the tuple has 16 bytes"},
		{name: "nulls", fields: "a int?", body: strings.Repeat("{}", 500), options: Options{MaxDecodedBytes: 2000}, refused: "limit of 2000 bytes"},
		{name: "rejections", body: strings.Repeat("x\n", 500), options: Options{MaxDecodedBytes: 2000, SkipInvalid: true}, refused: "limit of 2000 bytes"},
	})
}

func TestAnErrorOfReserveEndsTheDecoding(t *testing.T) {
	errNoRoom, calls := errors.New("no room"), 0
	options := Options{SkipInvalid: true, Reserve: func(bytes int) error {
		if calls++; bytes > 8*sizeCheckEvery {
			return errNoRoom
		}
		return nil
	}}
	_, err := NewDecoder("in", fieldsOf(t, "a int")).Decode([]byte(strings.Repeat(`{"a":1}`, 10*sizeCheckEvery)), options)
	if !errors.Is(err, errNoRoom) || calls != 2 {
		t.Errorf("got %v after %d calls", err, calls)
	}
}

func TestDecodeSources(t *testing.T) {
	decoders := []*Decoder{NewDecoder("orders", fieldsOf(t, "a int, b text")), NewDecoder("clicks", fieldsOf(t, "n int"))}
	for body, want := range map[string]string{
		``: "- | -", ` {} `: "- | -", `[]`: "- | -", `{"clicks": [], "orders": null}`: "- | ",
		`{"Clicks": {"n": 5}, "orders": [` + first + "," + second + `]}`: both + " | 5",
		"{\"orders\": [],\n\"clicks\": [{\"n\": 5}, {}]}":                ` | 5 | clicks: line 2, tuple 2, field "n": is required, but is missing or null`,
	} {
		decoded, err := DecodeSources(decoders, []byte(body), Options{SkipInvalid: true})
		if err != nil {
			t.Fatalf("%s: %v", body, err)
		}
		parts := []string{"-", "-"}
		for i, table := range decoded.Tables {
			if table != nil {
				parts[i] = rowsOf(t, table)
			}
		}
		for _, invalid := range decoded.Rejected {
			parts = append(parts, invalid.Source+": "+invalid.Message())
		}
		if got := strings.Join(parts, " | "); got != want {
			t.Errorf("%s gives %s, want %s", body, got, want)
		}
		decoded.Release()
	}
	for body, want := range map[string]string{
		`{"order": []}`: `unknown source "order"; did you mean "orders"?`, `{"clicks": [], "clicks": []}`: "named twice",
		`[{"n": 1}]`: "expected an object", `{"clicks": 5}`: "expected an array", `{"clicks": [],}`: "a source's name",
		`{"clicks" []}`: `expected ":"`, `{"clicks": []`: `expected "," or "}"`, `{} {}`: "expected the end", `{"clicks": {"n"}}`: "malformed JSON",
	} {
		_, err := DecodeSources(decoders, []byte(body), Options{SkipInvalid: true})
		wantRefusal(t, err, want)
	}
	_, err := DecodeSources(decoders, []byte("n\n1"), Options{Format: CSV})
	wantRefusal(t, err, "must be JSON")
}

func TestFormatOf(t *testing.T) {
	for contentType, want := range map[string]Format{
		"": JSON, "application/cloudevents+json": JSON, "application/jsonl": JSON, "application/x-www-form-urlencoded": JSON,
		"Text/CSV; header=present": CSV, "text/tab-separated-values": TSV, "text/plain": Lines,
	} {
		if got, _, err := FormatOf(contentType); got != want || err != nil {
			t.Errorf("%q gives %v, %v; want %v", contentType, got, err, want)
		}
	}
	if _, charset, _ := FormatOf(`text/csv;charset="utf-16"`); charset != "utf-16" {
		t.Errorf("charset = %q", charset)
	}
	for _, contentType := range []string{"application/xml", "text/csv; charset"} {
		if _, _, err := FormatOf(contentType); err == nil {
			t.Errorf("%q is taken", contentType)
		}
	}
}
