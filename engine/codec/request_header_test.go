package codec

import (
	"net/http"
	"strings"
	"testing"
)

func withHeaders(format Format, pairs ...string) Options {
	header := http.Header{}
	for i := 0; i < len(pairs); i += 2 {
		header.Add(pairs[i], pairs[i+1])
	}
	return Options{Format: format, Header: header}
}

func TestFieldsFromHeaders(t *testing.T) {
	const fields, event = "n int header=x-count, a text", "id text header=ce-id, a int?"
	runBodyCases(t, JSON, []bodyCase{
		{name: "each tuple has it", fields: fields, body: `{"a": "x"} {"a": "y"}`, options: withHeaders(JSON, "X-COUNT", "7"), rows: `7,"x"; 7,"y"`},
		{name: "the body cannot give it", fields: fields, body: `{"n": 1, "a": "x"}`, options: withHeaders(JSON, "x-count", "7"), rows: `7,"x"`, ignored: "n"},
		{name: "nor stand in for it", fields: fields, body: `{"n": 1, "a": "x"}`, options: withHeaders(JSON), refused: `field "n": is required, but the request has no header X-Count`},
		{name: "without a request it is in the tuple", fields: fields, body: `{"n": 1, "a": "x"}`, rows: `1,"x"`},
		{name: "CSV", fields: fields, body: "n,a\n1,x\n", options: withHeaders(CSV, "x-count", "7"), rows: `7,"x"`, ignored: "n"},
		{name: "CSV without it", fields: "h text header=h, a text", body: "a\nx\n", options: withHeaders(CSV), refused: "no header H"},
		{name: "lines", fields: fields, body: "x\ny", options: withHeaders(Lines, "x-count", "7"), rows: `7,"x"; 7,"y"`},
		{
			name: "an invalid one", fields: "n int header=n default=1, a text", body: `{"a": "x"}`, options: withHeaders(JSON, "n", "many"),
			rejected: []string{`line 1, field "n": in the header N, "many" <- {"a": "x"}`},
		},
		{name: "missing or empty", fields: "n int header=n default=1, m text? header=m", body: `{}`, options: withHeaders(JSON, "m", ""), rows: `1,null`},
		{name: "repeated", fields: "h text header=h", body: `{}`, options: withHeaders(JSON, "h", "a%20", "h", `"b"`), rows: `"a%20, \"b\""`},
		{name: "a format", fields: "at timestamp header=at format=unix", body: `{}`, options: withHeaders(JSON, "at", "60"), rows: `"1970-01-01T00:01:00Z"`},
		{name: "too long", fields: "h text header=h", body: `{}`, options: withHeaders(JSON, "h", strings.Repeat("x", longestHeader+1)), refused: "past the limit"},
		{name: "an empty body", fields: fields, options: withHeaders(JSON, "x-count", "7")},

		{name: "CloudEvents' escapes", fields: event, body: `{}`, options: withHeaders(JSON, "ce-id", "Euro%20%e2%82%AC+%2541"), rows: `"Euro €+%41",null`},
		{name: "CloudEvents' quotes", fields: event, body: `{}`, options: withHeaders(JSON, "ce-id", `"a \"b\" %22"`), rows: `"a \"b\" \"",null`},
		{name: "an overlong encoding", fields: event, body: `{}`, options: withHeaders(JSON, "ce-id", "%C0%A0"), refused: "not valid UTF-8"},
		{name: "a bare percent sign", fields: event, body: `{}`, options: withHeaders(JSON, "ce-id", "5%"), refused: "%25"},
		{name: "an event with no data", fields: event, options: withHeaders(Lines, "ce-id", "1"), rows: `"1",null`},
	})
}

func TestAHeadersNameIsSpelledAsInARequest(t *testing.T) {
	for _, text := range []string{"X-GitHub-Event", "CE-ID", "ce_id", "a--b.c-1d", "-a-"} {
		if name, err := ParseHeaderName(text); err != nil || name != http.CanonicalHeaderKey(text) {
			t.Errorf("%s: got %q, %v", text, name, err)
		}
	}
}

func TestAHeaderIsNotKeptForTheNextPush(t *testing.T) {
	d := NewDecoder("in", fieldsOf(t, "h int? header=h, a int"))
	for _, c := range []struct{ header, rows string }{{"1", "1,5"}, {"x", ""}, {"", "null,5"}, {"2", "2,5"}} {
		options := withHeaders(JSON, "h", c.header)
		options.SkipInvalid = true
		decoded, err := DecodeSources([]*Decoder{d}, []byte(`{"in": [{"a": 5}]}`), options)
		if err != nil {
			t.Fatal(err)
		}
		if rows := rowsOf(t, decoded.Tables[0]); rows != c.rows {
			t.Errorf("with the header %q: rows = %s, want %s", c.header, rows, c.rows)
		}
		decoded.Release()
	}
}
