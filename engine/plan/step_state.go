package plan

import (
	"slices"
	"strings"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/topology"
)

func (s *step) partitionPersist(body *topology.PartitionPersist) tuples {
	positions, fields := s.pick(slices.Concat(body.Key, body.Values))
	keyCount := len(body.Key)
	op := &Persist{Key: positions[:keyCount:keyCount], Values: positions[keyCount:]}
	if body.DeleteIf.Syntax != nil {
		op.DeleteIf = s.condition("delete_if", body.DeleteIf)
	}
	out := s.emit(op, fields, gather(op.Key, Global))
	if op.State = s.write(body.State, out, keyCount, nil); op.State != nil {
		s.keep(op.State, body.Storage)
	}
	return out
}

func (s *step) stateQuery(body *topology.StateQuery) tuples {
	op := &StateQuery{Scan: body.Scan}
	var keyFields column.Schema
	op.Key, keyFields = s.findFields(s.in, body.Key) // one field can stand for several of the state's key
	fields := make([]namedField, len(body.Values))
	for i, value := range body.Values {
		fields[i].Name = value.Name
	}
	state := s.stateToRead(body.State)
	if state == nil {
		return s.extend(op, fields)
	}
	op.State = state.State
	if !body.Scan && !s.Incomplete {
		s.checkLookup(state, body.Key, keyFields)
	}
	finder := s.newFinder(state.inferred)
	for i, value := range body.Values {
		name := value.Value
		if position := finder.find(name.Text); position >= 0 {
			op.Values, fields[i].Value = append(op.Values, position), state.inferred[position].Type
		} else if name.Text != "" {
			s.faults.Add(name.At, "the state %q has no field %q%s", state.Name, name.Text, s.hint(name.Text, state.inferred.Names))
		}
	}
	return s.extend(op, fields)
}

func (s *step) checkLookup(state *declaredState, names []topology.Name, key column.Schema) {
	want := state.inferred[:state.KeyCount]
	if len(key) != len(want) {
		s.faults.Add(s.At, "the key has %d field(s), and the state %q is keyed by %d: [%s]",
			len(key), state.Name, len(want), strings.Join(want.Names(), ", "))
		return
	}
	for i, field := range key {
		if _, agree := common(field.Type, want[i].Type); !agree {
			s.faults.Add(names[i].At, "the key's field %q is %s, but %q in the state %q is %s",
				field.Name, field.Type, want[i].Name, state.Name, want[i].Type)
		}
	}
}
