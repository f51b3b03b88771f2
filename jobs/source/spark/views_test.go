//go:build spark

package spark_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/tine-stream/tine/jobs/load"
)

// growingViews has each operator that Spark runs for a view, a failure in each, and views that tine computes from the totals.
// The states that are compared include those in which the views count their failing rows.
const growingViews = `
sources:
  events: {fields: {k: text, n: int, d: decimal or null}}
  other: {fields: {k: text, n: int}}
streams:
  small: {from: events, steps: [{filter: n < 4}]}
  counted: {from: small, steps: [{group_by: [n]}, {persistent_aggregate: {state: counts, values: {c: count(*)}}}]}
views:
  plain: select k, count(*) as c, sum(d) as ds, avg(n) as mean, sum(60 / (n - 2)) as shares from events where 10 / n > 1 group by k
  computed: select upper(k) as key, 12 / (n - 3) as part, max(d) as most from events group by 1, 2 having count(*) > 1
  total: select count(*) as c, sum(n) filter (where n > 100) as nothing from small
  empty: select count(*) as c, max(n) as most from events where n > 100
  words: select w, i, count(*) as c from events, unnest(string_to_array(k, ' ')) with ordinality as u(w, i) group by w, i
  series: select i, count(*) as c from events, generate_series(1, 6 / (n - 1)) as i group by i
  united: select k, sum(n) as ns from (select n, k from events union all select n, k from other union all select -1, k from small) u group by k
  joined: |
    with a as (select k, count(*) as c from events group by k), b as (select k, min(n) as least from small group by k)
    select k, c, least from a join b using (k)
  on_view: select k, c from plain order by c desc, k limit 2
  on_state: select sum(c) as c from counts
`

func TestViewsThatOnlyGrow(t *testing.T) {
	r, files := rand.New(rand.NewPCG(1, 2)), map[string]string{}
	for _, name := range []string{"a.ndjson", "b.ndjson"} {
		var lines strings.Builder
		for range 300 {
			fmt.Fprintf(&lines, `{"k":%q,"n":%d,"d":%s}`+"\n", pick(r, "a", "A", "a b", "b a c", ""), r.IntN(8), pick(r, "1.25", "-3.50", "null"))
		}
		files[name] = lines.String()
	}
	wantSame(t, growingViews, load.NDJSON, files)
}
