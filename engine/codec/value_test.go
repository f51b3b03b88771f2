package codec

import (
	"strings"
	"testing"

	"github.com/tine-stream/tine/engine/column"
)

// TestValues wants the API's JSON for each value or, after "!", a part of the error.
func TestValues(t *testing.T) {
	for declaration, values := range map[string]map[string]string{
		"int": {
			`42`: `42`, `"42"`: `42`, `" +042 "`: `42`, `42.0`: `42`, `4.2e1`: `42`, `4200e-2`: `42`, `-0`: `0`, `0e99999999999`: `0`,
			`9007199254740993`: `9007199254740993`, `9223372036854775807`: `9223372036854775807`,
			`-9223372036854775808`: `-9223372036854775808`, `9223372036854775808`: `!64 bits`, `-9223372036854775809`: `!64 bits`,
			`18446744073709551617`: `!64 bits`, `1e999`: `!64 bits`, `42.5`: `!fraction`, `1e-999`: `!fraction`,
			`1.` + strings.Repeat("0", 50) + `1`: `!fraction`, `true`: `!not an int`, `""`: `!not an int`, `"0x10"`: `!not an int`,
			`"1_000"`: `!not an int`, `"1,000"`: `!thousands`, `[1]`: `!JSON array`, `null`: `!required`,
		},
		"float": {
			`1.5`: `1.5`, `"1.5"`: `1.5`, `".5"`: `0.5`, `-0.0`: `-0`, `1e21`: `1e+21`, `0.1234567890123456789`: `0.12345678901234568`,
			`9007199254740993`: `9007199254740992`, `"NaN"`: `!not a float`, `"Infinity"`: `!not a float`, `"0x1p2"`: `!not a float`,
			`1e999`: `!out of range`,
		},
		"decimal": {
			`1.50`: `1.50`, `"-1e2"`: `-100`, `12345678901234567890.123456789`: `12345678901234567890.123456789`,
			`"NaN"`: `!not a decimal`, `"Infinity"`: `!not a decimal`, `1e999`: `!out of range`,
		},
		"bool": {
			`true`: `true`, `"T"`: `true`, `"Yes"`: `true`, `1`: `true`, `"FALSE"`: `false`, `"no"`: `false`, `0`: `false`,
			`2`: `!not a bool`, `"maybe not"`: `!not a bool`,
		},
		"text": {
			`"a\né\ud83d\ude00\u0001\/"`: `"a\né😀\u0001/"`, `1.50`: `"1.50"`, `true`: `"true"`, `" a "`: `" a "`, `""`: `""`,
			`"\\u0000"`: `"\\u0000"`, `"a\u0000b"`: `!U+0000`, `"\ud800"`: `!lone surrogate`, `"\ude00\ud83d"`: `!lone surrogate`,
			"\"\xff\"": `!UTF-8`, "\"\\n\xff\"": `!UTF-8`, `{}`: `!JSON object`,
		},
		"json": {
			`{"id":9007199254740993,"a":[1e2]}`: `{"a": [100], "id": 9007199254740993}`, `"x"`: `"x"`,
			`{"\u0000":1}`: `!U+0000`, `["\ud800"]`: `!lone surrogate`, "[\"\xff\"]": `!UTF-8`,
			`[1e100000,1e100000,1e100000]`: `!out of range`,
		},
		"int[]":               {`[1, "2", null]`: `[1,2,null]`, `[ ]`: `[]`, `[1,2.5]`: `!element [1]`, `[[1]]`: `!JSON array`, `1`: `!expected int array`},
		"json[]":              {`[{"a":1},[2]]`: `[{"a": 1},[2]]`},
		"text?":               {`null`: `null`},
		`text default="free"`: {`null`: `"free"`, `""`: `""`},
		"timestamp": {
			`"2025-06-01T09:15:00.120Z"`: `"2025-06-01T09:15:00.12Z"`, `"2025-06-01 09:15+05:30"`: `"2025-06-01T03:45:00Z"`,
			`"2025-06-01t09:15:01.9999999z"`: `"2025-06-01T09:15:01.999999Z"`, `"2001/1/2 0:47"`: `"2001-01-02T00:47:00Z"`,
			`"2024-02-29"`: `"2024-02-29T00:00:00Z"`, `"2025-06-01 09:15:00 -0700"`: `"2025-06-01T16:15:00Z"`,
			`"2025-06-01 09:15:00 UTC"`: `"2025-06-01T09:15:00Z"`, `"2016-12-31T23:59:60Z"`: `"2017-01-01T00:00:00Z"`,
			`"2025-02-29"`: `!no such date`, `"2025-06-01 24:30"`: `!no such date`, `"0001-01-01T00:00+01"`: `!out of range`,
			`1735689600000`: `!looks like unix_ms`, `"03/04/2026"`: `!needs a format`, `"2025-06-01 09:15 EST"`: `!not a timestamp`,
			`"2025-06-01 9:15 PM"`: `!not a timestamp`, `{"ms": 5}`: `!JSON object`,
		},
		"timestamp zone=America/New_York": {
			`"2025-06-01"`: `"2025-06-01T04:00:00Z"`, `"2025-06-01 00:00Z"`: `"2025-06-01T00:00:00Z"`,
			`"2025-03-09 02:30"`: `"2025-03-09T07:30:00Z"`, `"2025-11-02 01:30"`: `"2025-11-02T06:30:00Z"`,
		},
		"timestamp format=unix": {
			`1735689600`: `"2025-01-01T00:00:00Z"`, `"1735689600.25"`: `"2025-01-01T00:00:00.25Z"`, `1.7356896e9`: `"2025-01-01T00:00:00Z"`,
			`-0.0000005`: `"1969-12-31T23:59:59.999999Z"`, `1735689600000`: `!out of range`, `"soon"`: `!takes a number`,
		},
		"timestamp format=unix_ms": {`1735689600001`: `"2025-01-01T00:00:00.001Z"`, `99999999999999999`: `!out of range`},
		"timestamp format=unix_us": {`1735689600000001`: `"2025-01-01T00:00:00.000001Z"`},
		"timestamp format=unix_ns": {`1735689600000001999`: `"2025-01-01T00:00:00.000001Z"`, `1999`: `"1970-01-01T00:00:00.000001Z"`},
		"timestamp format=%d/%m/%Y zone=Asia/Tokyo": {
			`"03/04/2026"`: `"2026-04-02T15:00:00Z"`, `"04/13/2026"`: `!no such date`, `"03/04/26"`: `!does not match`,
			`"03/04/2026 10:00"`: `!does not match`,
		},
		"timestamp format=%d/%b/%Y:%T~%z":        {`"10/Oct/2000:13:55:36 -0700"`: `"2000-10-10T20:55:36Z"`},
		"timestamp format=%A~%B~%e~%y~%-I:%M~%p": {`"Sun june  1 25 12:05 am"`: `"2025-06-01T00:05:00Z"`, `"Monday Dec 1 69 1:05 PM"`: `"1969-12-01T13:05:00Z"`},
		"timestamp format=%Y%m%d":                {`20250601`: `"2025-06-01T00:00:00Z"`},
		"timestamp format=%Y-%j~%R:%S.%f%%":      {`"2024-366 01:02:03.5%"`: `"2024-12-31T01:02:03.5Z"`, `"2025-366 01:02:03.5%"`: `!no such date`},
	} {
		d := NewDecoder("in", fieldsOf(t, "v "+declaration))
		for value, want := range values {
			for range 2 { // the second time by the fast path
				var got string
				if decoded, err := d.Decode([]byte(`{"v":`+value+`}`+strings.Repeat(" ", len(lookahead{}))), Options{}); err != nil {
					got = err.Error()
				} else {
					got = rowsOf(t, decoded.Tables[0])
				}
				cause, invalid := strings.CutPrefix(want, "!")
				if got != want && (!invalid || !strings.HasPrefix(got, `line 1, field "v": `) || !strings.Contains(got, cause)) {
					t.Errorf("%s as %s gives %s, want %s", value, declaration, got, want)
				}
			}
		}
	}
}

func TestParseValue(t *testing.T) {
	for _, c := range []struct{ field, text, want string }{
		{"v text", `"null"`, `"\"null\""`},
		{"v int", " 7 ", "7"},
		{"v text[]", ` ["a", 1] `, `["a","1"]`},
		{"v json", `{"b":1,"a":2}`, `{"a": 2, "b": 1}`},
		{"v int", "", ""},
		{"v int[]", `[1, "x"]`, ""},
		{"v json", `{} {}`, ""},
		{"v json", `1x`, ""},
	} {
		field := fieldsOf(t, c.field)[0]
		v := column.NewVector(field.Type)
		err := ParseValue(field, []byte(c.text), v)
		if got := rowsOf(t, &column.Table{Cols: []*column.Vector{v}, Len: v.Len()}); got != c.want || (err == nil) != (c.want != "") {
			t.Errorf("%q as %s gives %s, %v; want %s", c.text, c.field, got, err, c.want)
		}
	}
}

func TestDefaultMayIgnoreFormat(t *testing.T) {
	fields := fieldsOf(t, `a timestamp format=unix_ms default=1000, b timestamp format=unix_ms default="2025-01-01"`)
	got := AppendTuple(nil, Schema(fields), []*column.Vector{fields[0].Default, fields[1].Default}, 0)
	if want := `{"a":"1970-01-01T00:00:01Z","b":"2025-01-01T00:00:00Z"}`; string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestBadDeclarations(t *testing.T) {
	for _, path := range []string{"", "a.", ".a", "a..b", "[0]", "a[", "a[-1]", "a[x]", "a[0]b"} {
		if _, err := ParsePath(path); err == nil {
			t.Errorf("path %q is taken", path)
		}
	}
	for _, format := range []string{"unix_s", "yyyy-MM-dd", "%Y-%Q", "%Y%", "%H:%M", "%Y-%M-%d", "%F %H:%m", "%F %I:%M", "%F %H %p"} {
		if _, err := ParseTimeFormat(format); err == nil {
			t.Errorf("format %q is taken", format)
		}
	}
	for _, zone := range []string{"", "Local", "localtime", "Mars/Olympus", "Europe//Paris"} {
		if _, err := LoadZone(zone); err == nil {
			t.Errorf("zone %q is taken", zone)
		}
	}
}
