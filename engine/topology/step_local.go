package topology

import (
	"encoding/json"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/operator"
)

// Filter keeps the tuples for which Condition is true.
type Filter struct{ Condition Expression }

func (f *Filter) form() form { return expression(&f.Condition) }

// Each appends fields.
type Each struct{ Fields []Named[Expression] }

func (e *Each) form() form { return expressions(&e.Fields) }

// Explode appends each element of an array in turn. It has one field unless it is incomplete.
type Explode struct{ Fields []Named[Expression] }

func (e *Explode) form() form {
	return expressions(&e.Fields).with(schema{"maxProperties": 1}).then(func(r *reader, v *value) {
		if len(e.Fields) > 1 {
			r.gap(v, "explode takes one array; write a step for each")
		}
	})
}

// Map replaces all fields.
type Map struct{ Fields []Named[Expression] }

func (m *Map) form() form { return expressions(&m.Fields) }

// Project keeps some fields.
type Project struct{ Fields []Name }

func (p *Project) form() form { return references(&p.Fields) }

// Drop removes some fields.
type Drop struct{ Fields []Name }

func (d *Drop) form() form { return references(&d.Fields) }

// Call runs a filter or function written in Go.
type Call struct {
	Function Name
	Input    []Name
	Output   []Named[column.Type]
	Config   operator.Config
}

func (c *Call) form() form {
	return object(
		required("function", "The name under which it is registered.", reference(&c.Function)),
		optional("input", "The fields that it sees.", references(&c.Input)),
		optional("output", "The fields that a function appends, and their types.", mapOf(&c.Output, fieldName, valueType)),
		optional("config", "Settings for it.", form{read: c.readConfig, schema: func() schema { return schema{"type": "object"} }}),
	)
}

func (c *Call) readConfig(r *reader, v *value) {
	if !r.expect(v.kind == mapKind, v, "a map") {
		return
	}
	if err := json.Unmarshal(r.json(v), &c.Config); err != nil {
		r.gap(v, "the config cannot be read: %v", err)
	}
}

// Peek logs tuples.
type Peek struct{ Label string }

func (p *Peek) form() form { return freeText(&p.Label) }

// Output appends tuples to a feed.
type Output struct{ Name Name }

func (o *Output) form() form { return identifier(&o.Name) }
