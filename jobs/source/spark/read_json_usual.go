package spark

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/jobs/load"
	"github.com/tine-stream/tine/jobs/source/spark/sparksql"
)

// The lines that one program writes are nearly all alike. A usual line has the keys, order and spaces of a sample,
// and no escape or nesting. A far simpler pattern than the general one checks it, and a field is
// cut out of it only if a step reads that.
const (
	// Java reads bytes that are not UTF-8 as U+FFFD. It is fastest at a greedy class whose first range takes most characters.
	usualString = `"[\]-\x{D7FF}#-\[ !\x{E000}-\x{FFFC}\x{10000}-\x{10FFFF}]*"`
	// usualInt has no leading zero and at most 18 digits. Looking around is faster than alternatives and a counted loop.
	usualInt   = `-?(?!0\d)\d+(?<!\d{19})`
	usualFloat = usualInt + `(?:\.\d+)?(?:[eE][-+]?\d\d?)?`
	// longestSample keeps the pattern short.
	longestSample = 4096
)

// A key has no character that can stand between two strings, so its label is found nowhere else in a line.
var sampleMember = regexp.MustCompile(`^(\{ *| *, *)("([\w@$.-]+)" *: *)("[^"\\]*"|[\w.+-]+)`)

// member is one of a sample's. Its label is its key, with the quotes and all up to the value.
type member struct {
	before, label, key string
	quoted             bool
	// next is the character after the value.
	next string
	// following, which only the first half of the members have, is all from the value to the next one.
	following string
}

// form is what usual lines have in common.
type form struct {
	members []member
	end     string
}

// findForm takes the form of the first of a few lines that has one. They come from one file, the largest, since Spark
// would start a task for each part of all of them.
func (r *run) findForm(ctx context.Context, files []load.File) error {
	largest := slices.MaxFunc(files, func(a, b load.File) int { return cmp.Compare(a.Size, b.Size) })
	if err := r.session.DefineView(ctx, "sample", exactly("text", []load.File{largest})); err != nil {
		return err
	}
	sql := fmt.Sprintf("SELECT substr(binary(value), 1, %d) FROM sample LIMIT 10", longestSample)
	return r.session.Query(ctx, sql, func(batch arrow.Record) error {
		for row := 0; row < int(batch.NumRows()) && r.layout.form == nil; row++ {
			r.layout.form = formOf(string(bytesAt(batch.Column(0), row)), r.layout.partitions.optional(r.source.Fields))
		}
		return nil
	})
}

// formOf returns nil unless a line is a flat object in which each field is a key of its own, or is plainly absent.
func formOf(sample string, fields []codec.Field) *form {
	f, spellings := &form{end: sample}, map[string]string{}
	for found := sampleMember.FindStringSubmatch(f.end); found != nil; found = sampleMember.FindStringSubmatch(f.end) {
		f.end = f.end[len(found[0]):]
		m := member{before: found[1], label: found[2], key: found[3], quoted: found[4][0] == '"', next: f.end[:min(1, len(f.end))]}
		if spellings[codec.FoldName(m.key)] != "" || strings.Contains(m.before, "{") != (len(f.members) == 0) {
			return nil
		}
		spellings[codec.FoldName(m.key)], f.members = m.key, append(f.members, m)
	}
	taken, hasField := map[string]bool{}, false
	for _, field := range fields {
		path := pathOf(field)
		key, spelled := path[0].Key, spellings[codec.FoldName(path[0].Key)]
		if len(path) > 1 || field.Type.IsArray || taken[key] || spelled != key && (spelled != "" || !mayBeMissing(field)) {
			return nil
		}
		taken[key], hasField = true, hasField || spelled != ""
	}
	if !hasField || strings.Trim(f.end, " ") != "}" {
		return nil
	}
	for i := range len(f.members) / 2 {
		f.members[i].following = f.members[i+1].before + f.members[i+1].label
	}
	return f
}

// usualCells tells the usual lines from the others, and returns each field's cell on those.
func (r *reading) usualCells(f *form) []cell {
	cells, pattern := slices.Repeat([]cell{{sql: "string(NULL)"}}, len(r.source.Fields)), ""
	for _, m := range f.members {
		value := `(?>` + usualString + `|` + jsonBare + `)`
		if i := slices.IndexFunc(r.source.Fields, func(field codec.Field) bool { return pathOf(field)[0].Key == m.key }); i >= 0 {
			value, cells[i] = m.read(r.source.Fields[i])
		}
		pattern += literalPattern(m.before+m.label) + value
	}
	r.usual = r.column("usual", "rlike(line, %s)", whole(pattern+literalPattern(f.end)))
	r.table("recognised")
	return cells
}

// read returns the pattern of a field's value, and its cell. That is typed if the pattern has shown it to be valid.
func (m member) read(field codec.Field) (pattern string, c cell) {
	c.sql = m.cut()
	switch {
	case m.quoted:
		pattern, c.typed = usualString, field.Type.Is(column.Text)
	case field.Type.Is(column.Int):
		pattern, c = usualInt, cell{sql: "try_cast(" + c.sql + " AS BIGINT)", typed: true}
	case field.Type.Is(column.Float):
		pattern, c = usualFloat, cell{sql: "try_cast(" + c.sql + " AS DOUBLE)", typed: true}
	default:
		pattern = usualFloat + "|true|false"
	}
	if mayBeMissing(field) {
		pattern, c.sql = pattern+"|null", fmt.Sprintf("IF(contains(line, %s), NULL, %s)", sparksql.Text(m.label+"null"), c.sql)
	}
	if pattern != usualString && pattern != usualInt { // A group costs time, and these have no alternatives to enclose.
		pattern = "(?>" + pattern + ")"
	}
	return pattern, c
}

// cut returns the SQL for the member's value, without quotes. Spark searches slowly, so it starts at the nearer end.
func (m member) cut() string {
	quote := ""
	if m.quoted {
		quote = `"`
	}
	opening := m.label + quote
	if m.following != "" {
		return fmt.Sprintf("substring_index(substring_index(line, %s, 1), %s, -1)", sparksql.Text(quote+m.following), sparksql.Text(opening[len(opening)-1:]))
	}
	return fmt.Sprintf("substring_index(substring_index(line, %s, -1), %s, 1)", sparksql.Text(opening), sparksql.Text(cmp.Or(quote, m.next)))
}
