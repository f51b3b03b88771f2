package codec

import (
	"fmt"
	"testing"
)

func TestChangedSettingsAffectOnlySomeValues(t *testing.T) {
	fields := fieldsOf(t, "n int?")
	values := mustDecode(t, NewDecoder("in", fields), `{"n":1} {"n":-999} {}`, Options{}).Tables[0].Cols[0]
	records, items := []PathStep{{Key: "Records"}}, []PathStep{{Key: "Items"}}
	for _, c := range []struct {
		old, next Settings
		want      string
	}{
		{Settings{}, Settings{DecimalMark: Comma, Path: records, Nulls: []string{"N/A"}}, ""},
		{Settings{DecimalMark: Point}, Settings{DecimalMark: Comma}, "decimal_mark:0 decimal_mark:1 "},
		{Settings{Nulls: []string{"-"}}, Settings{Nulls: []string{"-", "-999"}}, "nulls:1 "},
		{Settings{Nulls: []string{"-999"}}, Settings{}, "nulls:2 "},
		{Settings{Path: records}, Settings{Path: items}, "path of the source:0 path of the source:1 path of the source:2 "},
	} {
		got := ""
		for _, change := range c.next.ChangesSince(c.old, &fields[0]) {
			for row := range values.Len() {
				if change.Affects(values, row) {
					got += fmt.Sprintf("%s:%d ", change.Setting, row)
				}
			}
		}
		if got != c.want {
			t.Errorf("from %v to %v: got %q, want %q", c.old, c.next, got, c.want)
		}
	}
}
