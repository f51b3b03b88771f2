package plan

import (
	"slices"
	"time"

	"github.com/tine-stream/tine/engine/agg"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/topology"
)

// declaredState is a state that some step names.
type declaredState struct {
	// State is nil if that step cannot write it.
	*State
	writerPath string
	// inferred has the fields as readers see them. It is nil until the writer has been checked.
	// A type in it never becomes unknown again, or a fault that shows only once it is known would come and go for ever.
	inferred column.Schema
	readers  []*stream
	// flips counts the times that a field has changed between a local timestamp and an instant.
	flips int
}

// mostFlips ends inference for a field that is computed from itself by "at time zone", which would flip for ever.
const mostFlips = 16

// declareWriters finds the one step that writes each state and each output.
func (b *builder) declareWriters() {
	outputPaths := map[string]string{}
	for _, stream := range b.doc.Streams {
		for _, step := range stream.Value.Steps {
			switch body := step.Body.(type) {
			case topology.StateWriter:
				b.declareState(body.Writes(), step.At.Path)
			case *topology.Output:
				b.declareOutput(body.Name, outputPaths)
			}
		}
	}
	for _, stream := range b.doc.Streams {
		b.declareUnwritten(stream.Value.Steps)
	}
	for _, query := range b.doc.Queries {
		for _, stream := range query.Value.Streams {
			b.declareUnwritten(stream.Value.Steps)
		}
		b.declareUnwritten(query.Value.Answer.Steps)
	}
}

func (b *builder) declareState(name topology.Name, path string) {
	if first := b.states[name.Text]; first != nil {
		b.faults.Add(name.At, "the state %q is written by %s already; to feed it from several streams, merge them first", name.Text, first.writerPath)
	} else if name.Text != "" {
		state := &State{Name: name.Text, Index: len(b.plan.States)}
		b.plan.States, b.plan.states[name.Text] = append(b.plan.States, state), state
		b.states[name.Text] = &declaredState{State: state, writerPath: path}
	}
}

func (b *builder) declareOutput(name topology.Name, paths map[string]string) {
	if first, taken := paths[name.Text]; taken {
		b.faults.Add(name.At, "the output %q is written by %s already; to feed it from several streams, merge them first", name.Text, first)
	} else if name.Text != "" {
		output := &Output{Name: name.Text}
		b.plan.Outputs, b.plan.outputs[name.Text] = append(b.plan.Outputs, output), output
		paths[name.Text] = name.At.Path
	}
}

// declareUnwritten notes the states of steps that are refused, so that reading one is no further fault.
func (b *builder) declareUnwritten(steps []topology.Step) {
	for _, step := range steps {
		var name string
		switch body := step.Body.(type) {
		case topology.StateWriter:
			name = body.Writes().Text
		case *topology.Unread:
			name = body.State
		}
		if name != "" && b.states[name] == nil {
			b.states[name] = &declaredState{}
		}
	}
}

// write makes the tuples that leave a step the rows of its state.
func (s *step) write(name topology.Name, rows tuples, keyCount int, hidden column.Schema) *State {
	state := s.states[name.Text]
	if s.refuseInQuery() || state == nil || state.writerPath != s.At.Path || rows.lost {
		return nil
	}
	fields := rows.node.Schema
	state.Columns, state.KeyCount, state.ValueCount = slices.Concat(fields, hidden), keyCount, len(fields)-keyCount
	state.Writer, state.PartitionedBy = rows.node, keyCount
	s.checkWidth(state.State)
	if state.learn(fields) {
		markStale(state.readers)
	}
	return state.State
}

// checkWidth leaves room for the column that a ttl adds.
func (s *step) checkWidth(state *State) {
	if most := column.MaxStateColumns - 1; width(state) > most {
		s.faults.Add(s.At, "the state %q needs %d columns with its accumulators; the most is %d", state.Name, width(state), most)
	}
}

// width counts a state's columns, but for those appended to accumulators: they are null, and so take no room,
// unless a total outgrows its type.
func width(state *State) int {
	var aggregation *agg.Aggregation
	switch op := state.Writer.Op.(type) {
	case *Aggregate:
		aggregation = op.Aggregation
	case *Window:
		aggregation = op.Aggregation
	}
	// The same step writes the states of its sets and its progress, which have no accumulators.
	if aggregation == nil || len(aggregation.Hidden) == 0 || !slices.Contains(state.Columns, aggregation.Hidden[0]) {
		return len(state.Columns)
	}
	return len(state.Columns) - aggregation.AppendedColumns()
}

// keep applies a writer's ttl, history and index.
func (s *step) keep(state *State, storage topology.Storage) {
	positions, fields := s.pickFrom(tuples{node: state.Writer}, storage.Index)
	for i, field := range fields {
		if !field.Type.HasOrder() {
			s.faults.Add(storage.Index[i].At, "the field %q is %s, which has no order", field.Name, field.Type)
		} else if field.Type.IsArray {
			s.faults.Add(storage.Index[i].At, "the field %q is an array, which cannot be indexed", field.Name)
		}
	}
	state.History, state.Indexed = storage.History, positions
	state.expireAfter(storage.TTL)
}

func (s *State) expireAfter(ttl time.Duration) {
	if s.TTL = ttl; ttl > 0 {
		s.Columns = append(slices.Clip(s.Columns), column.Field{Name: "expires", Type: column.Timestamp.Type()})
	}
}

// addInternal adds a state that the step keeps for itself.
func (s *step) addInternal(writer *Node, role string, state *State) *State {
	state.Name, state.Index, state.Writer, state.Internal = s.At.Path+" "+role, len(s.plan.States), writer, true
	s.checkWidth(state)
	if !s.isTrial {
		s.plan.States = append(s.plan.States, state)
	}
	return state
}

// learn takes the types that were not known yet, and reports whether there were any.
func (d *declaredState) learn(fields column.Schema) bool {
	if len(d.inferred) != len(fields) {
		first := d.inferred == nil
		d.inferred = slices.Clone(fields)
		return first
	}
	learned, flipped := false, false
	for i, field := range fields {
		switch known := &d.inferred[i].Type; {
		case isUnknown(field.Type), field.Type == *known:
		case field.Type.Stored() != known.Stored():
			*known, learned = field.Type, true
		case d.flips < mostFlips:
			*known, flipped = field.Type, true
		}
	}
	if flipped {
		d.flips++
	}
	return learned || flipped
}

// stateToRead returns a state whose fields are known, or nil.
func (s *step) stateToRead(name topology.Name) *declaredState {
	state := s.states[name.Text]
	if state == nil && name.Text != "" && !s.mayLackSteps() {
		s.faults.Add(name.At, "unknown state %q: no step writes it%s", name.Text, s.hint(name.Text, keysOf(s.states)))
	}
	if state == nil || state.inferred == nil {
		return nil
	}
	return state
}

// mayLackSteps reports whether a fault has hidden some stream's steps.
func (b *builder) mayLackSteps() bool {
	if len(b.doc.Streams) == 0 {
		return b.doc.Incomplete
	}
	return slices.ContainsFunc(b.doc.Streams, func(s topology.Named[topology.Stream]) bool {
		return s.Value.Incomplete && s.Value.Steps == nil
	})
}
