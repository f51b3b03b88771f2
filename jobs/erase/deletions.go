package erase

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tine-stream/tine/engine/erasure"
	"github.com/tine-stream/tine/jobs/log"
)

// Deletion implements log.Censor. The rows that it named by the value are gone in any case.
func (c *censor) Deletion(d log.Deletion) (rest *log.Deletion, isChanged bool) {
	names := []string{c.Field}
	if state := c.job.Plan.State(d.State); state != nil {
		names = c.namesIn(state.Writer)
	}
	rest = &log.Deletion{State: d.State, Equal: maps.Clone(d.Equal), Where: c.withoutLiteral(d.Where, names)}
	for name, values := range d.Equal {
		if !erasure.HasName(names, name) {
			continue
		}
		others := slices.DeleteFunc(slices.Clone(values), func(value string) bool { return value == c.Value.Text() })
		if len(others) == 0 {
			return nil, true
		}
		rest.Equal[name], isChanged = others, isChanged || len(others) < len(values)
	}
	return rest, isChanged || rest.Where != d.Where
}

// withoutLiteral returns a condition in which the value, where it is compared with a field of these names, is one that no
// row has. Any other use of it stays, since the condition must go on choosing the same rows.
func (c *censor) withoutLiteral(where string, names []string) string {
	const literal = `'(?:[^']|'')*'|-?[0-9][0-9.]*`
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = regexp.QuoteMeta(name)
	}
	field := `"?\b(?i:` + strings.Join(quoted, "|") + `)\b"?`
	comparisons := regexp.MustCompile(field + `\s*(?:=|<>|!=)\s*(?:` + literal + `)|(?:` + literal + `)\s*(?:=|<>|!=)\s*` + field +
		`|` + field + `\s+(?i:(?:not\s+)?in)\s*\((?:\s*(?:` + literal + `)\s*,?)+\)`)
	// A digit in the field's name is no literal.
	literals := regexp.MustCompile(field + `|` + literal)
	return comparisons.ReplaceAllStringFunc(where, func(comparison string) string {
		return literals.ReplaceAllStringFunc(comparison, func(written string) string {
			switch {
			case written != c.Value.Text() && written != "'"+strings.ReplaceAll(c.Value.Text(), "'", "''")+"'", erasure.HasName(names, written):
				return written
			case written[0] != '\'':
				return leastInt
			case c.Value.IsNumber():
				return "'" + leastInt + "'"
			default:
				return "'" + erasure.Placeholder + "'"
			}
		})
	})
}

// leastInt takes the place of an erased number in a condition.
const leastInt = "-9223372036854775807"
