package plan

import (
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/topology"
)

func (s *step) compute(docs []topology.Named[topology.Expression]) ([]*expr.Expr, []namedField) {
	computed, fields := make([]*expr.Expr, len(docs)), make([]namedField, len(docs))
	for i, doc := range docs {
		computed[i] = s.compile(doc.Name.Text, doc.Value)
		fields[i] = namedField{Name: doc.Name, Value: computed[i].Type()}
	}
	return computed, fields
}

func (s *step) each(body *topology.Each) tuples {
	computed, fields := s.compute(body.Fields)
	return s.extend(&Map{Keep: positionsExcept(s.input(), nil), Computed: computed}, fields)
}

func (s *step) replaceFields(body *topology.Map) tuples {
	computed, fields := s.compute(body.Fields)
	return s.emit(&Map{Computed: computed}, s.appendFields(nil, fields), Edge{})
}

func (s *step) explode(body *topology.Explode) tuples {
	op := &Explode{}
	arrays, fields := s.compute(body.Fields)
	for i, array := range arrays {
		t := array.Type()
		op.Array, fields[i].Value = array, t.Element()
		if !t.IsArray && !isUnknown(t) {
			s.faults.Add(body.Fields[i].Value.At, "explode needs an array, not %s%s", t, arrayHints[t.Kind])
			fields[i].Value = column.Type{}
		}
	}
	return s.extend(op, fields)
}

var arrayHints = map[column.Kind]string{
	column.Text: "; string_to_array(x, ' ') splits text",
	column.JSON: "; jsonb_array_elements(x) makes one of a JSON array",
}

func (s *step) project(body *topology.Project) tuples {
	keep, fields := s.pick(body.Fields)
	return s.emit(&Map{Keep: keep}, fields, Edge{})
}

func (s *step) drop(body *topology.Drop) tuples {
	dropped, _ := s.pick(body.Fields)
	keep := positionsExcept(s.input(), dropped)
	out := s.emit(&Map{Keep: keep}, column.Pick(s.input(), keep), Edge{})
	out.lost = out.lost || s.in.lost
	return out
}

func (s *step) output(body *topology.Output) tuples {
	out := s.passOn(&Emit{Output: body.Name.Text}, Edge{})
	if output := s.plan.outputs[body.Name.Text]; !s.refuseInQuery() && output != nil {
		output.Writer = out.node
	}
	return out
}

// refuseInQuery reports whether a step that writes stands in a query.
func (s *step) refuseInQuery() bool {
	if s.isQuery {
		s.faults.Add(s.At, "a query only reads, and %s writes; move it to a stream", s.Kind)
	}
	return s.isQuery
}
