package log

import (
	"fmt"
	"slices"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
)

// SourceChunk reads a logged chunk with the fields that its source has now, as upgrade.go does, but decodes only the
// columns that are asked for. Positions are those of the present fields.
type SourceChunk struct {
	Len int

	logged     column.Schema
	fields     []codec.Field
	chunk      *codec.Chunk
	areChanges bool
	// decoded goes by the position in the chunk, and upgraded by that among fields.
	decoded, upgraded []*column.Vector
}

// OpenSourceChunk takes a SourceEntry's chunk, or one that it has staged.
func OpenSourceChunk(data []byte, areChanges bool, fields []codec.Field) (*SourceChunk, error) {
	chunk, err := codec.OpenChunk(data)
	if err != nil {
		return nil, err
	}
	return &SourceChunk{
		Len: chunk.Len, logged: newLoggedTuples("", chunk.Schema, nil, areChanges).schema, fields: fields, chunk: chunk, areChanges: areChanges,
		decoded: make([]*column.Vector, len(chunk.Schema)), upgraded: make([]*column.Vector, len(fields)),
	}, nil
}

// DecodedSize returns about how many bytes the columns of these fields take.
func (c *SourceChunk) DecodedSize(positions []int) (size int) {
	const madeRowSize = 24 // for a column that is made from a default, or by widening
	for _, position := range positions {
		field := &c.fields[position]
		from := c.logged.Find(field.Name)
		if from >= 0 {
			size += c.chunk.DecodedSize(from)
		}
		if from < 0 || c.logged[from].Type != field.Type {
			size += madeRowSize * c.Len
		}
	}
	return size
}

// LoggedFields returns the source's fields as they were when the chunk was written.
func (c *SourceChunk) LoggedFields() column.Schema { return c.logged }

// LoggedColumn returns a column as it was written, by its position among those.
func (c *SourceChunk) LoggedColumn(position int) (_ *column.Vector, err error) {
	if c.decoded[position] == nil {
		c.decoded[position], err = c.chunk.Column(position)
	}
	return c.decoded[position], err
}

// Column returns a field's values. Those of a type that does not fit in the field's present one keep their own type.
func (c *SourceChunk) Column(position int) (*column.Vector, error) {
	if c.upgraded[position] != nil {
		return c.upgraded[position], nil
	}
	field := &c.fields[position]
	values := column.NewVector(field.Type)
	switch from := c.logged.Find(field.Name); {
	case from >= 0:
		logged, err := c.LoggedColumn(from)
		if err != nil {
			return nil, err
		}
		values = logged.As(field.Type)
		if logged.Type.FitsIn(field.Type) {
			values = withDefault(values, c.defaultOf(field))
		}
	case field.Default != nil:
		values.View(field.Default, make([]int32, c.Len))
	default:
		values.AppendNulls(c.Len)
	}
	c.upgraded[position] = values
	return values, nil
}

// defaultOf returns what stands in for a logged null. In a change, null may mean that the value is left out.
func (c *SourceChunk) defaultOf(field *codec.Field) *column.Vector {
	if c.areChanges {
		return nil
	}
	return field.Default
}

// Bounds returns those of what Column would return, if they are known and have the field's present type.
func (c *SourceChunk) Bounds(position int) (codec.Bounds, bool) {
	field := &c.fields[position]
	from := c.logged.Find(field.Name)
	if from < 0 || !c.logged[from].Type.FitsIn(field.Type) {
		return codec.Bounds{}, false
	}
	bounds, known := c.chunk.Bounds(from)
	if !known || bounds.HasNulls && c.defaultOf(field) != nil {
		return codec.Bounds{}, false
	}
	bounds.Values = bounds.Values.As(field.Type)
	return bounds, true
}

// Changes returns the columns of exec.ChangeFields, or nil if the chunk has plain tuples.
func (c *SourceChunk) Changes() (cols []*column.Vector, err error) {
	if !c.areChanges {
		return nil, nil
	}
	if !slices.Equal(c.chunk.Schema[len(c.logged):], exec.ChangeFields) {
		return nil, fmt.Errorf("%w: it lacks the fields of changes", codec.ErrCorrupt)
	}
	for position := len(c.logged); position < len(c.decoded) && err == nil; position++ {
		_, err = c.LoggedColumn(position)
	}
	return c.decoded[len(c.logged):], err
}
