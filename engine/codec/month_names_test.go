package codec

import (
	"strings"
	"testing"
)

func TestAMonthsNameNeedsNoFormat(t *testing.T) {
	fields := fieldsOf(t, "at timestamp zone=Europe/Paris")
	for text, want := range map[string]string{
		"15 Mar 2026":                   "2026-03-14T23:00:00Z",
		" 5-MAR-2026 10:30":             "2026-03-05T09:30:00Z",
		"March 5, 2026 1:05 PM":         "2026-03-05T12:05:00Z",
		"Sun, 15 Mar 2026 10:00:00 GMT": "2026-03-15T10:00:00Z",
		"04/Mar/2026:23:30:00 -0100":    "2026-03-05T00:30:00Z",
		"31 Feb 2026":                   "no such date",
		"15-Mar-26":                     "give the field a format",
		"Mar 2026":                      "give the field a format",
		"Mar 12026":                     "give the field a format",
	} {
		var got string
		if decoded, err := NewDecoder("in", fields).Decode([]byte(`{"at":"`+text+`"}`), Options{}); err != nil {
			got = err.Error()
		} else {
			got = string(AppendTuple(nil, Schema(fields), decoded.Tables[0].Cols, 0))
		}
		if !strings.Contains(got, want) {
			t.Errorf("%q gives %s, want %s", text, got, want)
		}
	}
	if date, err := new(TimeFormat).parseDate([]byte("15 March 2026 23:00:00 -0700")); string(AppendDate(nil, date)) != "2026-03-15" {
		t.Errorf("the date is %s, %v", AppendDate(nil, date), err)
	}
}
