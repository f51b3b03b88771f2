package box

import (
	"testing"
	"time"

	"github.com/tine-stream/tine/engine/column"
)

func TestADateIsTheDayThatItsTimeShows(t *testing.T) {
	dates := column.NewVector(column.Date.Type())
	if err := Append(dates, time.Date(1969, 6, 1, 23, 30, 0, 0, time.FixedZone("", -7*3600))); err != nil {
		t.Fatal(err)
	}
	if got, want := value(dates, 0), time.Date(1969, 6, 1, 0, 0, 0, 0, time.UTC); got != want {
		t.Errorf("got %v, want %v", got, want)
	}
	for _, invalid := range []any{"1969-06-01", time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC)} {
		if err := Append(dates, invalid); err == nil || dates.Len() != 1 {
			t.Errorf("%v is taken as a date", invalid)
		}
	}
}
