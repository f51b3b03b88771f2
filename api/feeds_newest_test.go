package api_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tine-stream/tine/api/wire"
)

func TestNewestFirstIsTheFeedReversed(t *testing.T) {
	c := newClient(t, ratios)
	c.get(quotients+"?order=newest").has("items", "[]")
	// Every third tuple fails, and the large batch has several chunks.
	for batch, size := range []int{3, 20000, 1, 40} {
		var body strings.Builder
		for i := range size {
			fmt.Fprintf(&body, `{"a": %d, "b": %d}`, 100000*batch+i, min(i%3, 1))
		}
		c.post(pairs+"?wait=true&on_error=skip", body.String()+`{"a": 1}`).is(200)
	}
	for _, feed := range []string{quotients + "?", deadLetters + "?", deadLetters + "?code=invalid&"} {
		want := decode[wire.OutputPage](c.get(feed + "limit=100000")).Items
		slices.Reverse(want)
		var got []wire.OutputItem
		for cursor, limit := "", 1; ; limit *= 3 {
			page := c.get(fmt.Sprintf("%sorder=newest&limit=%d&%s", feed, min(limit, 2500), cursor))
			items := decode[wire.OutputPage](page).Items
			if len(items) == 0 {
				break
			}
			got, cursor = append(got, items...), after(page)
		}
		if len(want) < 4 || !slices.EqualFunc(got, want, func(a, b wire.OutputItem) bool { return a.BatchID == b.BatchID && slices.Equal(a.Tuple, b.Tuple) }) {
			t.Errorf("%s has %d items newest first, which are not its %d in reverse", feed, len(got), len(want))
		}
	}
}

func TestNewestFirstRefusesWhatOnlyGoesForwards(t *testing.T) {
	c := newClient(t, ratios)
	c.get(quotients+"?order=latest").isProblem(400, "newest")
	c.get(quotients+"?order=newest&from_batch=1").isProblem(400, "from_batch")
	c.get(quotients+"?order=newest", "Accept: text/event-stream").isProblem(400, "live events")
	c.get(quotients+"?order=newest&"+after(c.get(quotients))).isProblem(400, "cursor")
	c.get(quotients+"?"+after(c.get(quotients+"?order=newest"))).isProblem(400, "cursor")
}
