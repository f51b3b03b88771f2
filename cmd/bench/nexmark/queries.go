package nexmark

import (
	_ "embed" // for views.yaml
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"
)

// Timed are the queries whose rates are measured. q3 and q8 read no bids, so Flink would never open 92% of the events.
var Timed = []string{"q2", "q4", "q5", "q7", "q9", "q15", "q16", "q17", "q18", "q19", "q20"}

//go:embed views.yaml
var document string

// Suite is the sources and every query.
type Suite struct {
	Sources map[string]struct{ Fields map[string]string }
	Views   map[string]string
}

// Load parses the suite.
func Load() (s Suite, err error) {
	err = yaml.Unmarshal([]byte(document), &s)
	return s, err
}

// Topology is a topology but for its name, with every source and these queries as views.
func (s Suite) Topology(queries ...string) string {
	lines := []string{document[strings.Index(document, "\nsources:"):strings.Index(document, "\nviews:")], "views:"}
	for _, name := range queries {
		lines = append(lines, fmt.Sprintf("  %s: %q", name, s.Views[name]))
	}
	return strings.Join(lines, "\n")
}

// Columns is the list in a CREATE TABLE for a source, given a dialect's name for each of tine's types.
func (s Suite) Columns(source string, types map[string]string) string {
	var columns []string
	fields := s.Sources[source].Fields
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		columns = append(columns, name+" "+types[fields[name]])
	}
	return strings.Join(columns, ", ")
}

// flinkIdioms replace queries where Flink has no such syntax, or has a faster idiom. Its windows are emitted once, at their close.
var flinkIdioms = map[string]string{
	"q5": `select window_start, auction, bids from (
		select *, row_number() over (partition by window_start, window_end order by bids desc) as place from (
			select window_start, window_end, auction, count(*) as bids
			from table(hop(table bid, descriptor(ts), interval '2' second, interval '10' second))
			group by window_start, window_end, auction))
		where place = 1`,
	"q7": `select auction, bidder, price, ts, extra from (
		select *, row_number() over (partition by window_start, window_end order by price desc) as place
		from table(tumble(table bid, descriptor(ts), interval '10' second)))
		where place = 1`,
	"q18": `select bidder, auction, price, channel, url, ts, extra
		from (select *, row_number() over (partition by bidder, auction order by ts desc) as place from bid) where place = 1`,
}

// flinkGroups spell out each "group by 1, 2", which Flink does not have.
var flinkGroups = map[string]string{"q15": "floor(ts to day)", "q16": "channel, floor(ts to day)", "q17": "auction, floor(ts to day)"}

var (
	dateTrunc       = regexp.MustCompile(`date_trunc\('(\w+)', ts\)`)
	groupByPosition = regexp.MustCompile(`group by 1(, 2)?`)
)

// FlinkScript defines a table on each source's folder in a folder, and ends with the query in Flink's dialect.
func (s Suite) FlinkScript(query, folder string) string {
	var tables strings.Builder
	for _, source := range Sources {
		fmt.Fprintf(&tables, "create table %s (%s, watermark for ts as ts - interval '4' second) with ('connector'='filesystem', 'format'='json', 'path'='file://%s/%[1]s');\n",
			source, s.Columns(source, map[string]string{"int": "bigint", "text": "string", "timestamp": "timestamp(3)"}), folder)
	}
	if idiom, ok := flinkIdioms[query]; ok {
		return tables.String() + idiom
	}
	return tables.String() + groupByPosition.ReplaceAllString(dateTrunc.ReplaceAllString(s.Views[query], "floor(ts to $1)"), "group by "+flinkGroups[query])
}
