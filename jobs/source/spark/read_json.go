package spark

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/jobs/source/spark/sparksql"
)

// Spark's own JSON reader respells numbers, and takes lines that are not JSON. So one regular expression checks a
// line and captures its fields. Groups repeat possessively, which needs no stack; Java runs a greedy class faster.
const (
	jsonSpace  = `[ \t]*`
	jsonString = `"(?:[^"\\\x00-\x1F]++|\\["\\/bfnrt]|\\u\p{XDigit}{4})*+"`
	// jsonText is a string that Postgres can store.
	jsonText = `"[^"\\\x00-\x1F]*(?:\\(?:["\\/bfnrt]|u(?i:(?!0000|d[89a-f])\p{XDigit}{4}|d[89ab]\p{XDigit}{2}(?-i:\\u)d[c-f]\p{XDigit}{2}))[^"\\\x00-\x1F]*)*+"`
	jsonBare = `-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?|true|false|null`
	// jsonScalar is what a field can take.
	jsonScalar = `(?>` + jsonText + `|` + jsonBare + `)`
	// deepest bounds the nesting that Spark takes.
	deepest = 16
)

// jsonNested matches an object or array by its brackets alone, so its syntax remains to be checked.
func jsonNested(depth int) string {
	if depth <= 0 {
		return `(?!)`
	}
	return `[\[{](?:[^\[\]{}"]++|"(?:[^"\\]++|\\.)*+"|` + jsonNested(depth-1) + `)*+[\]}]`
}

func (r *reading) jsonCells(l layout) []cell {
	r.lines(l)
	var paths [][]codec.PathStep
	for _, field := range r.source.Fields {
		paths = append(paths, pathOf(field))
	}
	object, usual := "line", []cell(nil)
	if l.form != nil {
		usual = r.usualCells(l.form)
		object = "IF(" + r.usual + ", NULL, line)"
	}
	tokens := r.members(object, paths, nil)
	if usual != nil {
		// Of a usual line, only the length is still in doubt.
		r.validIf = []string{r.validIf[0], fmt.Sprintf("(%s OR %s)", r.usual, strings.Join(r.validIf[1:], " AND "))}
	}
	cells := make([]cell, len(tokens))
	for i, field := range r.source.Fields {
		value := unquoted(tokens[i])
		if field.Type.IsArray {
			value = fmt.Sprintf("IF(startswith(%s, '['), transform(regexp_extract_all(%[1]s, %s, 0), x -> %s), NULL)", tokens[i], sparksql.Text(jsonScalar), unquoted("x"))
			r.require(tokens[i], `|null|\[`+jsonItems(jsonScalar, `\]`))
		} else if len(paths[i]) > 1 || slices.ContainsFunc(paths, func(p []codec.PathStep) bool { return len(p) > 1 && p[0] == paths[i][0] }) {
			r.require(tokens[i], `|`+jsonScalar)
		}
		c := cell{missing: tokens[i] + " IN ('', 'null')"}
		if usual != nil && usual[i].typed {
			c.usual = usual[i].sql
		} else if usual != nil {
			value, c.missing = fmt.Sprintf("IF(%s, %s, %s)", r.usual, usual[i].sql, value), ""
		}
		c.sql = r.column(field.Name, "%s", value)
		cells[i] = c
	}
	return cells
}

func pathOf(field codec.Field) []codec.PathStep {
	if len(field.Path) == 0 {
		return []codec.PathStep{{Key: field.Name}}
	}
	return field.Path
}

func (r *reading) require(text, pattern string) {
	r.validIf = append(r.validIf, "rlike("+text+", "+whole(pattern)+")")
}

// unquoted returns the text of a JSON scalar, which is null if that is absent or null.
func unquoted(token string) string {
	return fmt.Sprintf(`CASE WHEN %s IN ('', 'null') THEN NULL WHEN contains(%[1]s, '\\') `+
		`THEN get_json_object(concat('[', %[1]s, ']'), '$[0]') `+
		`WHEN startswith(%[1]s, '"') THEN substr(%[1]s, 2, length(%[1]s) - 2) ELSE %[1]s END`, token)
}

func jsonItems(item, closer string) string {
	return jsonSpace + `(?:` + item + jsonSpace + `(?:,` + jsonSpace + `(?!` + closer + `)|(?=` + closer + `)))*+` + closer
}

// members returns the JSON text that each field's path leads to from an object, which is empty where there is none.
// The object stands at the path above, and only the fields whose paths go through that get any.
func (r *reading) members(object string, paths [][]codec.PathStep, above []codec.PathStep) []string {
	depth := len(above)
	var steps []codec.PathStep
	for _, path := range paths {
		if len(path) > depth && slices.Equal(path[:depth], above) && !slices.Contains(steps, path[depth]) {
			steps = append(steps, path[depth])
		}
	}
	found, tokens := r.children(object, paths, above, steps), make([]string, len(paths))
	for _, step := range steps {
		here := append(slices.Clone(above), step)
		below := r.members(found[step], paths, here)
		for i, path := range paths {
			tokens[i] = cmp.Or(tokens[i], below[i])
			if slices.Equal(path, here) {
				tokens[i] = found[step]
			}
		}
	}
	return tokens
}

// children takes one level of a value apart. Of a repeated key the last holds, as does a repeated group's capture.
func (r *reading) children(value string, paths [][]codec.PathStep, above, steps []codec.PathStep) map[codec.PathStep]string {
	nested := jsonNested(min(deepest, r.options.MaxDepth) - 1)
	anything := `(?>` + jsonString + `|` + jsonBare + `|` + nested + `)`
	found := map[codec.PathStep]string{}
	var keys, members []string
	for _, step := range steps {
		if step.Key == "" {
			pattern := fmt.Sprintf(`\A\[%s(?:%s%[1]s,%[1]s){%[3]d}+(%[2]s)`, jsonSpace, anything, step.Index)
			found[step] = r.column("element", "regexp_extract(%s, %s)", value, sparksql.Text(pattern))
			continue
		}
		taken := anything
		if len(above) == 0 && r.takesScalar(paths, step) {
			taken = jsonScalar
		}
		keys, members = append(keys, step.Key), append(members, `"`+keyPattern(step.Key)+`"`+jsonSpace+`:`+jsonSpace+`(`+taken+`)`)
	}
	r.table("elements")
	if len(keys) == 0 && len(above) > 0 {
		return found
	}
	members = append(members, otherKeyPattern(keys)+jsonSpace+`:`+jsonSpace+anything)
	// The last group says that some value is nested.
	member := `(?>` + strings.Join(members, "|") + `)(?:(?<=[\]}])(?=(.)))?+`
	matched, groups := r.capture(value, `\{`+jsonItems(member, `\}`)+jsonSpace, len(keys)+1)
	for i, key := range keys {
		found[codec.PathStep{Key: key}] = r.column(key, "coalesce(%s, '')", groups[i])
	}
	r.table("members")
	if len(above) == 0 && len(keys) > 0 && !slices.ContainsFunc(r.source.Fields, func(f codec.Field) bool { return f.Header != "" }) {
		// An object that has keys must have one of a field.
		r.validIf = append(r.validIf, fmt.Sprintf(`(concat(%s) != '' OR NOT contains(line, '"'))`, strings.Join(groups[:len(keys)], ", ")))
	}
	if len(above) == 0 {
		r.validIf = append(r.validIf, matched, fmt.Sprintf("(%s = '' OR try_parse_json(line) IS NOT NULL)", groups[len(keys)]))
	} else {
		r.validIf = append(r.validIf, fmt.Sprintf("(%s OR NOT startswith(%s, '{'))", matched, value))
	}
	return found
}

// takesScalar reports whether no field wants more than a scalar of one of the tuple's own keys.
func (r *reading) takesScalar(paths [][]codec.PathStep, key codec.PathStep) bool {
	for i, path := range paths {
		if path[0] == key && (len(path) > 1 || r.source.Fields[i].Type.IsArray) {
			return false
		}
	}
	return true
}

// keyPattern matches the usual ways to write a key between its quotes.
func keyPattern(key string) string {
	var pattern strings.Builder
	for _, c := range key {
		switch plain := literalPattern(string(c)); {
		case c == '"' || c == '\\':
			pattern.WriteString(`\\` + plain)
		case c == '/':
			pattern.WriteString(`\\?/`)
		case c < ' ':
			pattern.WriteString(escapePattern(c))
		case c > unicode.MaxASCII:
			pattern.WriteString(`(?:` + plain + `|` + escapePattern(c) + `)`)
		default:
			pattern.WriteString(plain)
		}
	}
	return pattern.String()
}

func escapePattern(c rune) (pattern string) {
	for _, unit := range utf16.AppendRune(nil, c) {
		pattern += fmt.Sprintf(`\\u(?i:%04x)`, unit)
	}
	return pattern
}

// otherKeyPattern matches a key that cannot stand for one of these, even with other case or separators: a simple one
// that is none of them, or one with a character that they lack in any case.
func otherKeyPattern(keys []string) string {
	names, kin := []string{`(?!)`}, []string{`[\p{Z}\x85\u0130\u0131\u017F\u212A]`, `\\u(?i:00[0-8a]|1680|20[025]|3000|013[01]|017f|212a|d[c-f])`}
	for _, key := range keys {
		names = append(names, loosePattern(key))
		for _, c := range key {
			for variant := unicode.SimpleFold(c); c > unicode.MaxASCII; variant = unicode.SimpleFold(variant) {
				kin = append(kin, literalPattern(string(variant)), escapePattern(variant))
				if variant == c {
					break
				}
			}
		}
	}
	simple := `"(?! *+(?i:` + strings.Join(names, "|") + `) *+")[ !#-\[\]-~]*+"`
	foreign := `(?="(?:[^"\\]|\\.){0,64}?(?!` + strings.Join(kin, "|") + `)(?:[^\x00-\x7F]|\\u))` + jsonString
	return `(?>` + simple + `|` + foreign + `)`
}

// loosePattern matches a name with any separators in it, and so all ASCII that the decoder takes for it but for case.
func loosePattern(name string) string {
	var letters []string
	for _, c := range codec.FoldName(name) {
		letters = append(letters, literalPattern(string(c)))
	}
	return strings.Join(letters, `[ _.-]*`)
}

// literalPattern matches a text as it is.
func literalPattern(text string) string {
	var pattern strings.Builder
	for _, c := range text {
		if c == '_' || unicode.IsLetter(c) || unicode.IsDigit(c) {
			pattern.WriteRune(c)
		} else {
			fmt.Fprintf(&pattern, `\x{%X}`, c)
		}
	}
	return pattern.String()
}
