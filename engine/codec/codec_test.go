package codec

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/tine-stream/tine/engine/column"
)

// fieldsOf reads a list such as "id int, tags text[]?, at timestamp path=a.b format=unix zone=UTC default=5",
// where ? means "or null" and ~ in a format is a space.
func fieldsOf(t testing.TB, list string) []Field {
	t.Helper()
	var fields []Field
	for entry := range strings.SplitSeq(list, ", ") {
		words := strings.Fields(entry)
		spelling, nullable := strings.CutSuffix(words[1], "?")
		typ, ok := column.ParseType(spelling)
		if !ok {
			t.Fatalf("no type %q", spelling)
		}
		field := Field{Field: column.Field{Name: words[0], Type: typ}, Nullable: nullable}
		for _, word := range words[2:] {
			var err error
			switch key, value, _ := strings.Cut(word, "="); key {
			case "path":
				field.Path, err = ParsePath(value)
			case "header":
				field.Header, err = ParseHeaderName(value)
			case "format":
				field.Format, err = ParseTimeFormat(strings.ReplaceAll(value, "~", " "))
			case "zone":
				field.Zone, err = LoadZone(value)
			case "default":
				fallback := column.NewVector(typ)
				err = ParseJSONValue(field, []byte(value), fallback)
				field.Default = fallback
			}
			if err != nil {
				t.Fatal(err)
			}
		}
		fields = append(fields, field)
	}
	return fields
}

func mustDecode(t testing.TB, d *Decoder, body string, options Options) *Decoded {
	t.Helper()
	decoded, err := d.Decode([]byte(body), options)
	if err != nil {
		t.Fatal(err)
	}
	return decoded
}

// rowsOf prints a table as `1,"a"; 2,"b"`.
func rowsOf(t testing.TB, table *column.Table) string {
	t.Helper()
	rows := make([]string, table.Len)
	for i, col := range table.Cols {
		if col.Len() != table.Len || len(col.Nulls) != 0 && len(col.Nulls) != table.Len {
			t.Fatalf("column %d has %d rows and %d null marks in a table of %d", i, col.Len(), len(col.Nulls), table.Len)
		}
		for row := range rows {
			rows[row] += "," + string(AppendValue(nil, col, row))
		}
	}
	for row := range rows {
		rows[row] = strings.TrimPrefix(rows[row], ",")
	}
	return strings.Join(rows, "; ")
}

// bodyCase is a push and its result.
type bodyCase struct {
	name, fields, body string
	options            Options
	settings           Settings
	rows, ignored      string
	// notes has the start of each note, with bars between them.
	notes string
	// rejected has, for each invalid tuple, the start of its message and then, after " <- ", its raw text.
	rejected []string
	// refused is a part of the error's text.
	refused string
}

// runBodyCases decodes each body twice, as the second time its shapes are known and its table is reused.
func runBodyCases(t *testing.T, format Format, cases []bodyCase) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			d := c.settings.NewDecoder("in", fieldsOf(t, cmp.Or(c.fields, "a int, b text")))
			c.options.Format, c.options.SkipInvalid = cmp.Or(c.options.Format, format), c.options.SkipInvalid || c.rejected != nil
			for range 2 {
				body := []byte(c.body)
				decoded, err := d.Decode(body, c.options)
				clear(body)
				if c.refused != "" || err != nil {
					wantRefusal(t, err, c.refused)
					continue
				}
				c.check(t, decoded)
				decoded.Release()
			}
		})
	}
}

func (c *bodyCase) check(t *testing.T, decoded *Decoded) {
	t.Helper()
	if rows := rowsOf(t, decoded.Tables[0]); rows != c.rows {
		t.Errorf("rows = %s, want %s", rows, c.rows)
	}
	if ignored := strings.Join(decoded.Ignored, ","); ignored != c.ignored {
		t.Errorf("ignored = %q, want %q", ignored, c.ignored)
	}
	if notes := strings.FieldsFunc(c.notes, func(c rune) bool { return c == '|' }); !slices.EqualFunc(decoded.Notes, notes, strings.HasPrefix) {
		t.Errorf("notes = %q, want %q", decoded.Notes, notes)
	}
	if len(decoded.Rejected) != len(c.rejected) {
		t.Fatalf("rejected %+v, want %q", decoded.Rejected, c.rejected)
	}
	for i, got := range decoded.Rejected {
		if message, raw, _ := strings.Cut(c.rejected[i], " <- "); !strings.HasPrefix(got.Message(), message) || string(got.Raw) != raw {
			t.Errorf("rejected %q <- %q, want %q", got.Message(), got.Raw, c.rejected[i])
		}
	}
}

func wantRefusal(t *testing.T, err error, part string) {
	t.Helper()
	if _, ok := errors.AsType[*InvalidError](err); !ok || part == "" || !strings.Contains(err.Error(), part) {
		t.Errorf("error = %v, want an InvalidError with %q", err, part)
	}
}
