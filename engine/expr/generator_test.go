package expr

import (
	_ "embed"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tine-stream/tine/engine/column"
)

//go:embed testdata/templates.txt
var templateFile string

// pool is a kind of value. Each has two fields in the generated table, and gives literals too.
type pool struct {
	name, typ string
	// values are the interesting ones, and random makes others.
	values []string
	random func(*rand.Rand) string
}

var scalarTypes = []string{"int", "float", "decimal", "text", "bool", "timestamp", "date", "json"}

var pools = []pool{
	{"int", "int", strings.Fields("0 1 -1 2 3 7 -7 10 100 2147483648 9007199254740993 9223372036854775807 -9223372036854775808"),
		func(r *rand.Rand) string { return strconv.FormatInt(int64(r.Uint64())>>r.IntN(64), 10) }},
	{"float", "float", strings.Fields("0 -0 1 -1 0.5 1.5 2.5 -2.5 0.1 100 1000 1e15 1e23 1e-5 1.0000001 709.7 1e308 -1e308 5e-324 9223372036854775808"),
		func(r *rand.Rand) string { return fmt.Sprint(r.NormFloat64() * math.Pow10(r.IntN(16)-5)) }},
	{"decimal", "decimal", strings.Fields("0 0.00 1 1.0 -1 1.50 2.5 -2.5 0.001 10 99.99 1e7 1.0000000000000000001 1e-30 9223372036854775807.5 " +
		strings.Repeat("9", 38)), randomDecimal},
	{"text", "text", []string{"", " ", "a", "abc", "NULL", "ÀÉ ß ǅ İı ſ Σς Ⱥ", "naïve 東京 🙂", "The Quick@[`{ Brown FOX jumps over the lazy dog, and then over it once more", `a"b\c'd`, "\t{x}\n\x01"},
		joining(12, "a", "b", "ab", "A", " ", ",", "é", "É", "東", "%", "_")},
	{"bool", "bool", []string{"true", "false"}, nil},
	{"timestamp", "timestamp", []string{"0001-01-01", "9999-12-31 23:59:59.999999", "1969-12-31 23:59:59.5", "1970-01-01", "2000-12-31", "1900-02-28",
		"2024-02-29 12:00:00", "2026-01-31", "2021-01-03", "2026-03-08 07:00:00", "2026-11-01 05:30:00", "2026-11-01 06:30:00", "2018-11-04 12:00:00",
		"2018-02-18 02:30:00", "2026-10-25 01:15:00", "2011-12-30 11:00:00", "2026-04-04 14:45:00", "1883-11-18 18:00:00"}, randomTimestamp},
	{"date", "date", strings.Fields("0001-01-01 9999-12-31 1969-12-31 1970-01-01 2000-12-31 1900-02-28 2024-02-29 2026-01-31 2021-01-03 2026-03-08 2018-11-04"),
		func(r *rand.Rand) string { return randomTimestamp(r)[:len(time.DateOnly)] }},
	{"json", "json", []string{`null`, `true`, `1.50`, `1.5`, `-7`, `"a"`, `"q\"\\\n\u0001é"`, `[]`, `{}`, `[1, "x,]", null, [2, {"a": 3}]]`,
		`{"a": 2.5, "b": null}`, `{"a": [5, 6], "bb": {"a": "}"}, "": false, "q\"": 1e3}`, `{"0": "zero", "a": {"0": true}}`}, nil},
	{"small", "int", strings.Fields("0 1 -1 2"), func(r *rand.Rand) string { return strconv.Itoa(r.IntN(26) - 8) }},
	{"factor", "float", strings.Fields("0 1 -1 2 0.5 1.5 -0.3 7 33.3333"), nil},
	{"numeral", "text", []string{"1", " 42 ", "+7", "-0", "1.5", ".5", "5.", "1e3", "1E-2", "1e999", "1e-999", "", "x", "1 2", "--1", "9223372036854775808"}, nil},
	{"truth", "text", []string{"t", "TRUE", " yes ", "on", "o", "of", "0", "1", "2", "", "fals", "nope"}, nil},
	{"separator", "text", []string{"", " ", ",", "a", "ab", "aa", "é", ", "}, nil},
	{"like", "text", []string{"%", "", "a%", "%a", "%b%", "_", `\%%`, `%\_%`, `a\`}, joining(5, "%", "%", "_", "a", "b", "É", " ")},
	// The two engines agree on these expressions, for text of one line whose letters outside ASCII have no case.
	{"line", "text", []string{"", strings.Repeat("the quick  brown→fox ", 4), "a1,b22;c333"}, joining(10, "a", "b", "A", " ", ",", "1", "→")},
	{"regexp", "text", []string{"", "a", ", ", " +", `\s+`, `\s*`, `\W+`, `[,;]`, `[^a-z]+`, `b*`, `^a`, `a$`, `^`, `$`, `.`, `(a)(b)?`, `([a-z])(\d+)`, `a|b`, `→`, `(`, `[z-a]`}, nil},
	{"flags", "text", []string{"", "i", "g", "gi", "ic", "s", "n", "z"}, nil},
	{"replacement", "text", []string{"", "X", `<\&>`, `\2\1`, `\\`, `\x\`, `$1`, `\0`, `\9`}, nil},
	{"arrayText", "text", []string{"{}", " { } ", "{1,2}", `{ 1 , "2" }`, "{null,NULL}", `{"null"}`, `{a b,\,, c\ }`, `{""}`, "{,}", "{1,}", "{1", "1", `{"a}`, "{1}x"}, nil},
	// So few scalars and keys that one of these often contains another.
	{"nested", "json", []string{`1`, `"a"`, `[]`, `{}`}, func(r *rand.Rand) string { return randomJSON(r, 2) }},
	{"key", "text", []string{"a", "b", "bb", "", "0", "1", "-1", `q"`, "3"}, nil},
	{"unit", "text", strings.Fields("microseconds milliseconds second minute hour day DAY days week month quarter year decade century millennium dow eon"), nil},
	{"part", "text", strings.Fields("microseconds ms second minute hour day week month quarter year decade century millennium dow isodow doy isoyear epoch julian timezone eon"), nil},
	{"zone", "text", strings.Fields("UTC America/New_York america/new_york America/Sao_Paulo America/Havana Europe/London Europe/Berlin Asia/Kathmandu " +
		"Australia/Lord_Howe Pacific/Apia PST CET UTC+5 -05:30 Mars/Olympus"), nil},
	{"intervalText", "text", []string{"0", "90", "1 day", "-1 day", "24 hours", "1 month", "1 year 2 mons", "1.5 months", "1.5 years", "0.1 weeks", "15 minutes", "5m", "1h 30m",
		"1.5 days", "-1 day +2 hours", "1 day 02:30", "3 04:05:06.7", "-00:00:01.25", "2 weeks ago", "@ 1 min", "7 us", "500 ms", "2 centuries", "P1Y2M3DT4H5M6.5S", "PT36H",
		"", "soon", "1 day 1 day", "1 fortnight"}, nil},
}

func joining(most int, parts ...string) func(*rand.Rand) string {
	return func(r *rand.Rand) (text string) {
		for range r.IntN(most + 1) {
			text += pick(r, parts)
		}
		return text
	}
}

func randomJSON(r *rand.Rand, depth int) string {
	if depth == 0 || r.IntN(4) == 0 {
		return pick(r, []string{`1`, `1.0`, `10`, `"a"`, `"1"`, `null`})
	}
	isObject, parts := r.IntN(2) == 0, make([]string, r.IntN(4))
	for i := range parts {
		parts[i] = randomJSON(r, depth-1)
		if isObject {
			parts[i] = pick(r, []string{`"a": `, `"b": `, `"aa": `}) + parts[i]
		}
	}
	if isObject {
		return "{" + strings.Join(parts, ", ") + "}"
	}
	return "[" + strings.Join(parts, ", ") + "]"
}

func randomDecimal(r *rand.Rand) string {
	return fmt.Sprintf("%de-%d", int64(r.Uint64())>>r.IntN(64), r.IntN(8))
}

func randomTimestamp(r *rand.Rand) string {
	const years = 366 * perDay
	return time.UnixMicro(r.Int64N(150*years) - 70*years).UTC().Format("2006-01-02 15:04:05.999999")
}

func pick[T any](r *rand.Rand, items []T) T { return items[r.IntN(len(items))] }

func (p pool) draw(r *rand.Rand) string {
	if p.random != nil && r.IntN(2) == 0 {
		return p.random(r)
	}
	return pick(r, p.values)
}

// allPools adds a pool of arrays for each scalar type.
func allPools() map[string]pool {
	all := map[string]pool{}
	for i, p := range pools {
		if all[p.name] = p; i >= len(scalarTypes) {
			continue
		}
		all[p.name+"[]"] = pool{p.name + "[]", p.typ + "[]", []string{"{}"}, func(r *rand.Rand) string {
			elements := []string{"NULL"}[:r.IntN(2)]
			for range 1 + r.IntN(4) {
				elements = append(elements, `"`+strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(p.draw(r))+`"`)
			}
			r.Shuffle(len(elements), func(i, j int) { elements[i], elements[j] = elements[j], elements[i] })
			return "{" + strings.Join(elements, ",") + "}"
		}}
	}
	return all
}

type template struct {
	typ, text string
	isInexact bool
}

var (
	typeVariable = regexp.MustCompile(`\b[TONM]\b`)
	hole         = regexp.MustCompile(`<(=?)([a-zA-Z]+(?:\[\])?)>`)
	postgresOnly = regexp.MustCompile(`«(.*?)»`)
	castType     = regexp.MustCompile(`(::|as |^|, )(int|timestamp|json)\b`)
)

func readTemplates() (templates []template) {
	for line := range strings.Lines(templateFile) {
		if typ, text, ok := strings.Cut(strings.TrimSpace(line), " "); ok && typ != "#" {
			templates = append(templates, template{strings.TrimPrefix(typ, "~"), text, typ[0] == '~'})
		}
	}
	return templates
}

// sample is one expression, as each side spells it.
type sample struct {
	typ, ours, theirs string
	parts             []*sample
	isInexact         bool
	// isUnsure is set if parentheses were left out, so that precedence may have made it ill-typed.
	isUnsure bool
}

type generator struct {
	*rand.Rand
	pools     map[string]pool
	templates []template
}

// instantiate chooses types for a template's variables.
func (g *generator) instantiate(t template) template {
	chosen := map[string]string{
		"T": pick(g.Rand, scalarTypes), "O": pick(g.Rand, scalarTypes[:7]), "N": pick(g.Rand, scalarTypes[:3]), "M": pick(g.Rand, scalarTypes[:3]),
	}
	choose := func(variable string) string { return chosen[variable] }
	return template{typeVariable.ReplaceAllStringFunc(t.typ, choose), typeVariable.ReplaceAllStringFunc(t.text, choose), t.isInexact}
}

func postgresTypes(text string) string {
	return castType.ReplaceAllStringFunc(text, strings.NewReplacer("int", "int8", "timestamp", "timestamptz", "json", "jsonb").Replace)
}

// expand fills a template's holes with expressions of at most this depth.
func (g *generator) expand(t template, depth int) *sample {
	s := &sample{typ: t.typ, isInexact: t.isInexact}
	for _, h := range hole.FindAllStringSubmatch(t.text, -1) {
		part := g.leaf(h[2])
		if h[1] == "" && g.IntN(3) < depth {
			part = g.compound(h[2], depth-1, !postgresOnly.MatchString(t.text))
		}
		s.parts, s.isUnsure = append(s.parts, part), s.isUnsure || part.isUnsure
	}
	fill := func(text string, spell func(*sample) string) string {
		at := -1
		return hole.ReplaceAllStringFunc(text, func(string) string { at++; return spell(s.parts[at]) })
	}
	s.ours = fill(postgresOnly.ReplaceAllString(t.text, ""), func(part *sample) string { return part.ours })
	s.theirs = fill(postgresOnly.ReplaceAllString(postgresTypes(t.text), "$1"), func(part *sample) string { return part.theirs })
	return s
}

// compound gives an expression of this type in parentheses, which it may leave out to test precedence.
func (g *generator) compound(typ string, depth int, mayBeBare bool) *sample {
	for range 200 {
		t := pick(g.Rand, g.templates)
		if t.isInexact || t.typ != typ && !typeVariable.MatchString(t.typ) {
			continue
		}
		if t = g.instantiate(t); t.typ == typ {
			s := g.expand(t, depth)
			if mayBeBare && g.IntN(8) == 0 && !postgresOnly.MatchString(t.text) {
				s.isUnsure = true
			} else {
				s.ours, s.theirs = "("+s.ours+")", "("+s.theirs+")"
			}
			return s
		}
	}
	return g.leaf(typ)
}

// leaf gives a field or a literal. For PostgreSQL a literal is a subquery, or its planner would compute constants
// that no tuple reaches, and drop operands beside them.
func (g *generator) leaf(name string) *sample {
	if name == "interval" {
		text := "interval " + enclose(pick(g.Rand, g.pools["intervalText"].values[:25]), "'")
		return &sample{typ: name, ours: text, theirs: "(select " + text + ")"}
	}
	if name == "localTime" {
		// It is a part of its own so that passesLimits sees it: a zone can carry it past the year 9999.
		return g.expand(template{typ: "timestamp", text: "(<timestamp>::timestamptz at time zone <zone>)"}, 1)
	}
	p := g.pools[name]
	if g.IntN(3) > 0 {
		field := enclose(fieldName(name, g.IntN(2)), `"`)
		return &sample{typ: p.typ, ours: field, theirs: field}
	}
	text := enclose(p.draw(g.Rand), "'")
	if g.IntN(20) == 0 {
		text = "null"
	}
	return &sample{typ: p.typ, ours: "(" + text + "::" + p.typ + ")", theirs: fmt.Sprintf("((select %s::%s)::%[2]s)", text, postgresTypes(p.typ))}
}

func fieldName(pool string, n int) string { return pool + strconv.Itoa(n) }

// tuples makes two fields of each pool, of which the first has no nulls, and the query that gives PostgreSQL the same.
func (g *generator) tuples(t *testing.T) (schema column.Schema, table *column.Table, query string) {
	table = &column.Table{Len: 24}
	query = fmt.Sprintf("select generate_series(0, %d) as id", table.Len-1)
	for _, name := range slices.Sorted(maps.Keys(g.pools)) {
		for n := range 2 {
			p := g.pools[name]
			typ, _ := column.ParseType(p.typ)
			vector, cells := column.NewVector(typ), make([]string, table.Len)
			for row := range cells {
				if cells[row] = enclose(p.draw(g.Rand), "'"); n == 1 && g.IntN(6) == 0 {
					cells[row] = "null"
				}
				vector.Append(mustCompile(t, cells[row]+"::"+p.typ, nil).value, 0)
			}
			schema, table.Cols = append(schema, column.Field{Name: fieldName(name, n), Type: typ}), append(table.Cols, vector)
			query += fmt.Sprintf(`, unnest(array[%s]::text[])::%s as "%s"`, strings.Join(cells, ","), postgresTypes(p.typ), fieldName(name, n))
		}
	}
	return schema, table, query
}
