package draft

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
)

var (
	plainScalar = regexp.MustCompile(`^[\pL_][\pL\d_.]*$`)
	yamlWord    = regexp.MustCompile(`^(?i:null|true|false)$`)
	extensions  = regexp.MustCompile(`(?i)(\.\w+)?(\.gz|\.zst)?$`)
)

// scalar writes text for YAML, inside brackets too. Go's escapes are all YAML's.
func scalar(text string) string {
	if plainScalar.MatchString(text) && !yamlWord.MatchString(text) {
		return text
	}
	return strconv.Quote(text)
}

// document writes the topology.
func (s *source) document() string {
	var b strings.Builder
	fmt.Fprintf(&b, "name: %s\n\nsources:\n  events:\n", scalar(cmp.Or(slug(extensions.ReplaceAllString(path.Base(s.name), "")), "events")))
	if envelope, _ := spellPath(s.envelope); envelope != "" {
		fmt.Fprintf(&b, "    path: %s\n", scalar(envelope))
	}
	if s.settings.DecimalMark != 0 {
		fmt.Fprintf(&b, "    decimal_mark: %q\n", s.settings.DecimalMark)
	}
	if len(s.settings.Nulls) > 0 {
		nulls := make([]string, len(s.settings.Nulls))
		for i, null := range s.settings.Nulls {
			nulls[i] = strconv.Quote(null)
		}
		fmt.Fprintf(&b, "    nulls: [%s]\n", strings.Join(nulls, ", "))
	}
	// Only the user knows whether two tuples with one id are the same row, so the key is no more than offered.
	if at := slices.IndexFunc(s.fields, func(f *field) bool {
		return idName.MatchString(f.words) && !f.nullable && f.kind != column.JSON && len(f.distinct) == f.filled
	}); at >= 0 {
		fmt.Fprintf(&b, "    # With a key, a tuple replaces the row that has it.\n    # key: [%s]\n", scalar(s.fields[at].name))
	}
	b.WriteString("    fields:\n")
	for _, f := range s.fields {
		fmt.Fprintf(&b, "      %s: %s\n", scalar(f.name), f.declaration())
	}
	return b.String() + "\nviews:\n" + strings.Join(s.views(), "\n")
}

func (f *field) declaration() string {
	declared, options := f.kind.String(), ""
	if f.nullable {
		declared += " or null"
	}
	if f.path != "" {
		options += ", path: " + scalar(f.path)
	}
	if f.format != "" {
		options += ", format: " + scalar(f.format)
	}
	if options == "" {
		return declared
	}
	return "{type: " + declared + options + "}"
}

// grouping is a column of a view's key.
type grouping struct {
	expression, name string
	// label is its part of the view's name.
	label string
}

// views writes the totals by a category, over time, and by both.
func (s *source) views() []string {
	if s.format == codec.Lines {
		return s.viewsOfLines()
	}
	columns, labels := namer{}, namer{}
	var keys []grouping
	if categories := s.best(s.categoryScore); len(categories) > 0 {
		name := categories[0].name
		columns[fold(name)] = true
		keys = append(keys, grouping{s.column(name), name, labels.take(cmp.Or(shorten(slug(name), 30), "category"))})
	}
	if times := s.best(s.timeScore); len(times) > 0 {
		unit, expression := s.grain(times[0]), s.column(times[0].name)
		switch {
		case times[0].kind == column.Timestamp:
			expression = fmt.Sprintf("date_trunc('%s', %s)", unit, expression)
		case unit != "day":
			expression = fmt.Sprintf("date_trunc('%s', %s)::date", unit, expression)
		}
		name := unit
		if columns[name] {
			name += "_start"
		}
		keys = append(keys, grouping{expression, columns.take(name), labels.take(name)})
	}
	values := s.values(columns)
	switch len(keys) {
	case 0:
		return []string{totals(values)}
	case 1:
		return []string{totals(values, keys[0])}
	default:
		return []string{totals(values, keys[0]), totals(values, keys[1]), totals(values, keys[1], keys[0])}
	}
}

// column spells a field's name for SQL, in which only quotes tell it from one that differs in case.
func (s *source) column(name string) string {
	if slices.ContainsFunc(s.fields, func(f *field) bool { return f.name != name && strings.EqualFold(f.name, name) }) {
		return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
	}
	return expr.SpellName(name)
}

// values writes the count and the two likeliest sums. Money comes before the count, since a chart starts with the first value.
func (s *source) values(columns namer) []string {
	measures, hasMoney := s.measures()
	var sums []string
	for _, f := range measures {
		name := columns.take("total_" + strings.TrimPrefix(f.words, "total_"))
		sums = append(sums, fmt.Sprintf("sum(%s) as %s", s.column(f.name), expr.SpellName(name)))
	}
	count := []string{"count(*) as " + columns.take("count")}
	if hasMoney {
		return append(sums, count...)
	}
	return append(count, sums...)
}

func totals(values []string, keys ...grouping) string {
	var columns, labels, positions []string
	for i, key := range keys {
		selected := key.expression
		if name := expr.SpellName(key.name); name != selected && `"`+name+`"` != selected {
			selected += " as " + name
		}
		columns, labels, positions = append(columns, selected), append(labels, key.label), append(positions, strconv.Itoa(i+1))
	}
	sql := "select " + strings.Join(append(columns, values...), ",\n  ") + "\nfrom events"
	if len(keys) == 0 {
		return view("totals", sql)
	}
	return view("by_"+strings.Join(labels, "_and_"), sql+"\ngroup by "+strings.Join(positions, ", "))
}

func view(name, sql string) string {
	return fmt.Sprintf("  %s:\n    sql: |\n      %s\n", name, strings.ReplaceAll(sql, "\n", "\n      "))
}
