package jobs

import (
	"strings"
	"testing"

	"github.com/tine-stream/tine/jobs/catalog"
	"github.com/tine-stream/tine/jobs/filter"
	"github.com/tine-stream/tine/jobs/read"
)

func TestALocalKeyIsStoredAsAnyTimestampAndStaysLocalInReads(t *testing.T) {
	const document = `
name: t
sources: {in: {fields: {t: timestamp}}}
streams:
  totals:
    from: in
    steps:
      - each: {day: "date_trunc('day', t at time zone 'Asia/Tokyo')"}
      - group_by: [day]
      - persistent_aggregate: {state: totals, values: {n: count(*)}}
      - output: changes`
	n := startWith(t, document)
	want(t, n.totals(n.push(`{"t":"2026-01-01T20:00:00Z"}`)), `{"day":"2026-01-02T00:00:00Z","n":1}`)
	n.commitsUntil(1, "tine_t.totals WHERE pg_typeof(day) = 'timestamptz'::regtype")

	// A key that stops being local is stored alike, so the state is kept.
	for _, day := range []string{`'Asia/Tokyo')::timestamptz"`, `'Asia/Tokyo')"`} {
		n.update(strings.Replace(document, `'Asia/Tokyo')"`, day, 1), catalog.UpdateRequest{})
		n.push(`{"t":"2026-01-01T21:00:00Z"}`)
	}
	want(t, n.totals(n.push(`{"t":"2026-01-01T22:00:00Z"}`)), `{"day":"2026-01-02T00:00:00Z","n":4}`)

	filter := filter.Filter{Where: "day at time zone 'Asia/Tokyo' = '2026-01-01T15:00:00Z'", Equal: map[string][]string{"day": {"2026-01-02"}}}
	rows, err := n.Reads.ReadState(t.Context(), read.StateRequest{Topology: "t", State: "totals", Filter: filter, Limit: 10})
	check(t, err)
	want(t, len(lines(rows)), 1)
}
