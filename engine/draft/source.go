package draft

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/topology"
)

// source is what a draft declares for reading the file.
type source struct {
	*sample
	fields   []*field
	settings codec.Settings
	// dayOrder is "%m/%d" or "%d/%m", once a column has shown which the file has.
	dayOrder string
	// leftOut has a note for each column that has no field.
	leftOut []string
}

// field is a column, and how it is to be read.
type field struct {
	name, path string
	// words is the name as the patterns of names.go take it.
	words string
	reading
	nullable bool
	// distinct has each value that is not blank once, as it is in the file, and counts has how often.
	distinct []string
	counts   map[string]int
	// filled counts the tuples that have such a value.
	filled int
	// read has the distinct values as the decoder read them, unless they are text or JSON.
	read *column.Vector
	// note says why the column is not of the type that it looks like.
	note string
}

// infer declares a source by the first few of the sample's tuples.
func (s *sample) infer(ctx context.Context, few int) (*source, error) {
	src := &source{sample: s}
	src.nameFields(few)
	if len(src.fields) == 0 {
		return nil, &Error{Cause: "no column can have a field. " + src.leftOut[0]}
	}
	src.findDecimalMark()
	for _, f := range src.fields {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		src.chooseType(f, few)
	}
	src.settleDayAndMonth(few)
	return src, nil
}

// nameFields gives each column that can be told from the others a field. That has the column's own name if a field can, and else a path.
func (s *source) nameFields(few int) {
	names, uses := namer{}, map[string]int{}
	for _, c := range s.columns {
		uses[strings.Join(c.keys, "\x00")]++
	}
	for position, c := range s.columns {
		title := strings.Join(c.keys, "_")
		f := &field{words: words(title), counts: map[string]int{}}
		for _, value := range c.values[:min(len(c.values), few)] {
			f.add(value)
		}
		path, hasPath := spellPath(c.keys)
		var faults topology.Diagnostics
		topology.CheckFieldName(topology.Name{Text: title}, &faults)
		switch {
		case title == "" && f.filled == 0:
		case title == "":
			s.leftOut = append(s.leftOut, fmt.Sprintf("Column %d is left out, since it has no name.", position+1))
		case uses[strings.Join(c.keys, "\x00")] > 1:
			s.leftOut = append(s.leftOut, fmt.Sprintf("Column %d is left out, since another is named %q too. Rename one of them.", position+1, title))
		case len(c.keys) == 1 && len(faults) == 0 && title == printable(title):
			f.name, names[fold(title)] = title, true
		case hasPath:
			f.path = path
		default:
			s.leftOut = append(s.leftOut, fmt.Sprintf("%q is left out, since neither a field's name nor a path can spell it. Rename it.", title))
		}
		if f.name != "" || f.path != "" {
			s.fields = append(s.fields, f)
		}
		if f.path != "" {
			f.name = strings.TrimLeft(printable(title), "_ ")
		}
	}
	for _, f := range s.fields {
		if f.path != "" {
			f.name = names.take(cmp.Or(f.name, "field"))
		}
	}
}

func (f *field) add(value string) {
	if strings.TrimSpace(value) == "" {
		return
	}
	if f.counts[value] == 0 {
		f.distinct = append(f.distinct, value)
	}
	f.counts[value]++
	f.filled++
}

// loosen makes the fields that refused a tuple take anything, and reports whether that changed any. What one column cannot show,
// such as a conflict between two, shows only when the whole sample is read.
func (s *source) loosen(rejected []codec.Invalid) (changed bool) {
	for _, invalid := range rejected {
		at := slices.IndexFunc(s.fields, func(f *field) bool { return f.name == invalid.Field })
		if at < 0 {
			continue
		}
		switch f := s.fields[at]; {
		case f.read != nil:
			f.keepAsText(fmt.Sprintf("on line %d, %s", invalid.Line, invalid.Cause))
			changed = true
		case !f.nullable:
			f.nullable, changed = true, true
		}
	}
	return changed
}

func (f *field) keepAsText(why string) {
	f.reading, f.read, f.note = reading{kind: column.Text}, nil, fmt.Sprintf("%q is kept as text: %s.", f.name, why)
}

func (s *source) notes() []string {
	notes := slices.Clone(s.leftOut)
	for _, f := range s.fields {
		if f.note != "" {
			notes = append(notes, f.note)
		}
	}
	for _, null := range s.settings.Nulls {
		var names []string
		for _, f := range s.fields {
			if slices.ContainsFunc(f.distinct, func(value string) bool { return s.textOf(value) == null }) {
				names = append(names, strconv.Quote(f.name))
			}
		}
		notes = append(notes, fmt.Sprintf("%q is read as a missing value, in %s.", null, strings.Join(names, ", ")))
	}
	return notes
}

// textOf returns a cell, or a JSON value with no quotes around it, without surrounding spaces.
func (s *sample) textOf(value string) string {
	if !s.isTable() {
		value = strings.Trim(value, `"`)
	}
	return strings.TrimSpace(value)
}
