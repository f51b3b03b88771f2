package codec

import (
	"errors"
	"strings"
	"testing"

	"github.com/tine-stream/tine/engine/column"
)

func TestTheCallerChoosesTheAdvice(t *testing.T) {
	decoder := NewDecoder("", []Field{{Field: column.Field{Name: "a", Type: column.Text.Type()}}})
	own := Advice{ValueNotUTF8: "convert it", LooksLikeCSV: "call it CSV"}
	for body, want := range map[string][2]string{
		"{\"a\":\"\xfc\"}": {
			`line 1, field "a": the text is not valid UTF-8; for another encoding, name it in the content type, as in charset=windows-1252`,
			`line 1, field "a": the text is not valid UTF-8; convert it`,
		},
		"1,2": {"; if the body is CSV, send Content-Type: text/csv", "; call it CSV"},
	} {
		_, err := decoder.Decode([]byte(body), Options{})
		invalid, ok := errors.AsType[*InvalidError](err)
		if !ok {
			t.Fatalf("%q gives %v", body, err)
		}
		for i, got := range []string{invalid.Error(), invalid.Explain(own)} {
			if !strings.Contains(got, want[i]) {
				t.Errorf("%q gives %q, want %q", body, got, want[i])
			}
		}
	}
}
