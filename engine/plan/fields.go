package plan

import (
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/topology"
)

// namedField is a field that a step makes, with the place where it is named.
type namedField = topology.Named[column.Type]

// appendFields returns a new schema, and refuses a name that is in it already.
func (f *flowBuilder) appendFields(schema column.Schema, added []namedField) column.Schema {
	taken := make(map[string]int, len(added))
	for _, field := range added {
		taken[field.Name.Text] = -1
	}
	out := append(make(column.Schema, 0, len(schema)+len(added)), schema...)
	for i, field := range schema {
		if _, wanted := taken[field.Name]; wanted {
			taken[field.Name] = i
		}
	}
	for _, field := range added {
		name := field.Name.Text
		if i := taken[name]; i >= 0 && name != "" {
			f.faults.Add(field.Name.At, "the tuple has a field %q already; choose another name", name)
			out[i].Type = column.Type{}
			continue
		}
		taken[name], out = len(out), append(out, column.Field{Name: name, Type: field.Value})
	}
	return out
}

// pick finds fields of the input.
func (s *step) pick(names []topology.Name) ([]int, column.Schema) {
	return s.pickFrom(s.in, names)
}

// pickFrom is findFields where no field may be named twice.
func (f *flowBuilder) pickFrom(in tuples, names []topology.Name) ([]int, column.Schema) {
	positions, fields := f.findFields(in, names)
	seen := make(map[int]bool, len(names))
	for i, position := range positions {
		if position >= 0 && seen[position] {
			f.faults.Add(names[i].At, "the field %q is named twice", names[i].Text)
			positions[i] = -1
		}
		seen[position] = true
	}
	return positions, fields
}

// findFields looks names up. One that is not found has the position -1, and an unknown type.
func (f *flowBuilder) findFields(in tuples, names []topology.Name) ([]int, column.Schema) {
	positions, fields := make([]int, len(names)), make(column.Schema, len(names))
	finder := f.newFinder(in.node.Schema)
	for i, name := range names {
		positions[i], fields[i].Name = -1, name.Text
		if in.lost || name.Text == "" {
			continue
		}
		if position := finder.find(name.Text); position >= 0 {
			positions[i], fields[i] = position, in.node.Schema[position]
		} else {
			f.faults.Add(name.At, "unknown field %q%s", name.Text, f.hint(name.Text, in.node.Schema.Names))
		}
	}
	return positions, fields
}

// finder is Schema.Find for many names.
type finder struct {
	schema column.Schema
	exact  map[string]int
}

func (b *builder) newFinder(schema column.Schema) finder {
	b.effort += len(schema)
	exact := make(map[string]int, len(schema))
	for i, field := range schema {
		exact[field.Name] = i
	}
	return finder{schema, exact}
}

func (f finder) find(name string) int {
	if position, ok := f.exact[name]; ok {
		return position
	}
	return f.schema.Find(name)
}

func isUnknown(t column.Type) bool { return t.Kind == column.Unknown }

// positionsExcept returns the positions in a schema that are not among these.
func positionsExcept(schema column.Schema, excluded []int) []int {
	isExcluded := make(map[int]bool, len(excluded))
	for _, position := range excluded {
		isExcluded[position] = true
	}
	positions := make([]int, 0, len(schema))
	for position := range schema {
		if !isExcluded[position] {
			positions = append(positions, position)
		}
	}
	return positions
}

// common is column.Common, in which an unknown type agrees with any.
func common(a, b column.Type) (column.Type, bool) {
	if isUnknown(a) || isUnknown(b) {
		return column.Type{}, true
	}
	return column.Common(a, b)
}
