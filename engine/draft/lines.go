package draft

import (
	"regexp"

	"github.com/tine-stream/tine/engine/codec"
)

var (
	line = regexp.MustCompile(`[^\r\n]*\S[^\r\n]*`)
	// accessLine matches the Common Log Format, with which the lines of Apache and nginx start.
	accessLine = regexp.MustCompile(`^\S+ \S+ \S+ \[\d\d/\w{3}/\d{4}:\d\d:\d\d:\d\d [-+]\d{4}\] ".*" \d{3} `)
)

func (s *sample) readLines() {
	s.format, s.columns = codec.Lines, []*sampled{{keys: []string{"line"}}}
	for _, found := range line.FindAllIndex(s.wholeLines(), mostTuples) {
		s.ends = append(s.ends, found[1])
	}
	if !accessLine.Match(s.text) {
		s.notes = append(s.notes, "The file is neither JSON nor a table with a header, so each line is one text, whose words are counted.")
	}
}

func (s *sample) viewsOfLines() []string {
	if !accessLine.Match(s.text) {
		return []string{view("by_word", "select word,\n  count(*) as count\n"+
			"from events, unnest(regexp_split_to_array(lower(line), '[^\\pL]+')) as word\nwhere word <> ''\ngroup by 1")}
	}
	values := []string{"count(*) as count", `sum(substring(line from '" \d{3} (\d+)')::bigint) as total_bytes`}
	return []string{
		totals(values, grouping{`substring(line from '" (\d{3}) ')`, "status", "status"}),
		totals(values, grouping{`date_trunc('hour', to_timestamp(substring(line from '\[(.*?)\]'), 'DD/Mon/YYYY:HH24:MI:SS TZHTZM'))`, "hour", "hour"}),
	}
}
