package plan

import (
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/topology"
)

func (f *flowBuilder) addJoin(s *stream, inputs []*Node) tuples {
	sides := s.doc.Join
	keys, schema, ok := f.joinKeys(sides, inputs)
	if !ok {
		return f.addLost(s.name.At)
	}
	key := slices.Clone(schema)
	op, edges := &Join{}, make([]Edge, len(sides))
	for i, input := range inputs {
		op.Optional = append(op.Optional, sides[i].Optional)
		edges[i] = Edge{From: f.widen(s.name.At, input, keys[i], key), Grouping: ByFields, Key: keys[i]}
		schema = append(schema, column.Pick(input.Schema, positionsExcept(input.Schema, keys[i]))...)
	}
	named := f.nameJoinFields(s, schema)
	return tuples{f.addNode(s.name.At, op, schema, edges...), !named}
}

// joinKeys returns the positions of each side's key, and the fields that hold the keys of all sides.
func (f *flowBuilder) joinKeys(sides []topology.JoinSide, inputs []*Node) (keys [][]int, shared column.Schema, ok bool) {
	ok = true
	for i, side := range sides {
		if f.isExhausted() {
			return nil, nil, false
		}
		key, fields := f.pickFrom(tuples{node: inputs[i]}, side.Key)
		keys, ok = append(keys, key), ok && !slices.Contains(key, -1)
		switch {
		case i == 0:
			shared = fields
		case len(fields) != len(shared):
			ok = false
			f.faults.Add(side.From.At, "the keys of a join must be equally long, but %q has %s and %q has %s",
				sides[0].From.Text, listFields(shared), side.From.Text, listFields(fields))
		default:
			f.agree(shared, fields, sides[0].From, side.From)
		}
	}
	return keys, shared, ok
}

// nameJoinFields renames a join's fields if the stream says so, and reports whether each has a name of its own.
func (f *flowBuilder) nameJoinFields(s *stream, schema column.Schema) bool {
	names := s.doc.Fields
	if names != nil && len(names) != len(schema) {
		f.faults.Add(s.name.At, "fields has %d name(s), and the join gives %d: the key, then each side's others: %s",
			len(names), len(schema), listFields(schema))
		return false
	}
	seen := make(map[string]bool, len(schema))
	for i := range schema {
		if names != nil {
			schema[i].Name = names[i].Text
		}
		switch name := schema[i].Name; {
		case !seen[name]:
			seen[name] = true
		case names != nil:
			f.faults.Add(names[i].At, "the field %q is named twice", name)
			return false
		case s.isAnswer:
			f.faults.Add(s.name.At, "the join gives two fields named %q; rename one with a map step in its stream, "+
				"or move the join into streams and rename them all with fields, in this order: %s", name, listFields(schema))
			return false
		default:
			f.faults.Add(s.name.At, "the join gives two fields named %q; rename them all with fields, in this order: %s", name, listFields(schema))
			return false
		}
	}
	return true
}
