package plan

import (
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/topology"
)

// NamedField is a field that a step makes, with the place where it is named.
type NamedField = topology.Named[column.Type]

// AppendFields returns a copy of the schema with more fields. It reports a name that the schema has already.
func (f *FlowBuilder) AppendFields(schema column.Schema, added []NamedField) column.Schema {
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
			f.Report(field.Name.At, "the tuple has a field %q already; choose another name", name)
			out[i].Type = column.Type{}
			continue
		}
		taken[name], out = len(out), append(out, column.Field{Name: name, Type: field.Value})
	}
	return out
}

// Pick returns the positions and types of these fields of the input. It reports a name that is unknown or given twice,
// whose position is then -1.
func (c *Checker) Pick(names []topology.Name) ([]int, column.Schema) {
	return c.PickFrom(c.In, names)
}

// Find is Pick where one field may be named several times.
func (c *Checker) Find(names []topology.Name) ([]int, column.Schema) {
	return c.findFields(c.In, names)
}

// PickFrom is Pick among the fields of any tuples.
func (f *FlowBuilder) PickFrom(in Tuples, names []topology.Name) ([]int, column.Schema) {
	positions, fields := f.findFields(in, names)
	seen := make(map[int]bool, len(names))
	for i, position := range positions {
		if position >= 0 && seen[position] {
			f.Report(names[i].At, "the field %q is named twice", names[i].Text)
			positions[i] = -1
		}
		seen[position] = true
	}
	return positions, fields
}

// findFields looks names up. One that is not found has the position -1, and an unknown type.
func (f *FlowBuilder) findFields(in Tuples, names []topology.Name) ([]int, column.Schema) {
	positions, fields := make([]int, len(names)), make(column.Schema, len(names))
	finder := f.NewFinder(in.Node.Schema)
	for i, name := range names {
		positions[i], fields[i].Name = -1, name.Text
		if in.Unknown || name.Text == "" {
			continue
		}
		if position := finder.Find(name.Text); position >= 0 {
			positions[i], fields[i] = position, in.Node.Schema[position]
		} else {
			f.Report(name.At, "unknown field %q%s", name.Text, f.hint(name.Text, in.Node.Schema.Names))
		}
	}
	return positions, fields
}

// Finder finds fields as column.Schema.Find does, but quickly for many names.
type Finder struct {
	schema column.Schema
	exact  map[string]int
}

// NewFinder indexes the fields of a schema.
func (b *builder) NewFinder(schema column.Schema) Finder {
	b.effort += len(schema)
	exact := make(map[string]int, len(schema))
	for i, field := range schema {
		exact[field.Name] = i
	}
	return Finder{schema, exact}
}

// Find returns the position of a field, or -1.
func (f Finder) Find(name string) int {
	if position, ok := f.exact[name]; ok {
		return position
	}
	return f.schema.Find(name)
}

// IsUnknown reports whether a type could not be worked out, because of a mistake that has been reported or a state
// whose type is not known yet. A check should accept it.
func IsUnknown(t column.Type) bool { return t.Kind == column.Unknown }

// PositionsExcept returns the positions in a schema that are not among these.
func PositionsExcept(schema column.Schema, excluded []int) []int {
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

// CommonType is column.Common, in which an unknown type agrees with any.
func CommonType(a, b column.Type) (column.Type, bool) {
	if IsUnknown(a) || IsUnknown(b) {
		return column.Type{}, true
	}
	return column.Common(a, b)
}
