package plan

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tine-stream/tine/engine/agg"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/layout"
	"github.com/tine-stream/tine/engine/topology"
)

// declaredState is a state that some step names.
type declaredState struct {
	// State is nil if that step cannot write it.
	*State
	writerPath string
	// inferred has the fields as readers see them, and is nil until the writer has been checked. A type in it never
	// becomes unknown again. Otherwise inference might not end: a known type reveals a mistake, which makes the type
	// unknown, which hides the mistake.
	inferred column.Schema
	readers  []*stream
	// zoneFlips counts the times that a field has changed between a local timestamp and an instant.
	zoneFlips int
}

// maxZoneFlips ends inference for a field that is computed from itself by "at time zone". That turns an instant into a
// local timestamp and back, so its type would never settle.
const maxZoneFlips = 16

// declareWriters finds the one step, or keyed source, that writes each state and each output.
func (b *builder) declareWriters() {
	for _, source := range b.doc.Sources {
		if source.Value.Key != nil {
			b.declareState(source.Name, source.Name.At.Path)
		}
	}
	outputPaths := map[string]string{}
	for _, stream := range b.doc.Streams {
		for _, step := range stream.Value.Steps {
			declared := declarationOf(step.Body)
			b.declareState(declared.WritesState, step.At.Path)
			b.declareOutput(declared.WritesOutput, outputPaths)
		}
	}
	b.declareViews(outputPaths)
	for _, stream := range b.doc.Streams {
		b.declareRefusedStates(stream.Value.Steps)
	}
	for _, query := range b.doc.Queries {
		for _, stream := range query.Value.Streams {
			b.declareRefusedStates(stream.Value.Steps)
		}
		b.declareRefusedStates(query.Value.Answer.Steps)
	}
}

func (b *builder) declareState(name topology.Name, path string) {
	switch first := b.states[name.Text]; {
	case first != nil && strings.HasPrefix(first.writerPath, "sources."):
		b.Report(name.At, "the source %q has a key, so its rows are the state of that name; give this state another name", name.Text)
	case first != nil:
		b.Report(name.At, "the state %q is written by %s already; to feed it from several streams, merge them first", name.Text, first.writerPath)
	case name.Text != "":
		state := &State{Name: name.Text, Index: len(b.plan.States)}
		b.plan.States, b.plan.states[name.Text] = append(b.plan.States, state), state
		b.states[name.Text] = &declaredState{State: state, writerPath: path}
	}
}

func (b *builder) declareOutput(name topology.Name, paths map[string]string) {
	if first, taken := paths[name.Text]; taken {
		b.Report(name.At, "the output %q is written by %s already; to feed it from several streams, merge them first", name.Text, first)
	} else if name.Text != "" {
		output := &Output{Name: name.Text}
		b.plan.Outputs, b.plan.outputs[name.Text] = append(b.plan.Outputs, output), output
		paths[name.Text] = name.At.Path
	}
}

// declareRefusedStates notes the states of steps that will be refused, so that reading one is not reported as a second
// mistake.
func (b *builder) declareRefusedStates(steps []topology.Step) {
	for _, step := range steps {
		name := declarationOf(step.Body).WritesState.Text
		if unknown, ok := step.Body.(*topology.UnknownStep); ok {
			name = unknown.State
		}
		if name != "" && b.states[name] == nil {
			b.states[name] = &declaredState{}
		}
	}
}

// WriteState makes the tuples that leave a step the rows of the state that it has declared. Their first keyCount fields
// are the key. If aggregation is not nil, the rows keep its accumulators too. It returns nil after a mistake.
func (c *Checker) WriteState(name topology.Name, rows Tuples, keyCount int, aggregation *agg.Aggregation) *State {
	state := c.states[name.Text]
	if c.RefuseInQuery() || state == nil || state.writerPath != c.At.Path || rows.Unknown {
		return nil
	}
	fields := rows.Node.Schema
	var hidden column.Schema
	if aggregation != nil {
		hidden = aggregation.Hidden
	}
	state.Columns, state.KeyCount, state.ValueCount = slices.Concat(fields, hidden), keyCount, len(fields)-keyCount
	state.Writer, state.PartitionedBy = rows.Node, keyCount
	state.Aggregation, state.Role = aggregation, layout.Rows
	rows.Node.hasState, rows.Node.isSink = true, true
	c.checkWidth(state.State)
	if state.updateTypes(fields) {
		markStale(state.readers)
	}
	return state.State
}

// checkWidth refuses a state with more columns than a table can have. It leaves room for the column that a ttl adds.
func (b *builder) checkWidth(state *State) {
	if most := column.MaxStateColumns - 1; width(state) > most {
		b.Report(state.Writer.at, "the state %q needs %d columns with its accumulators; the most is %d", state.Name, width(state), most)
	}
}

// width counts the columns of a state that take room. The overflow columns of accumulators do not, since they are null
// unless a total outgrows its type.
func width(state *State) int {
	if state.Aggregation == nil {
		return len(state.Columns)
	}
	return len(state.Columns) - state.Aggregation.AppendedColumns()
}

// ApplyStorage applies a writer's ttl, history and index.
func (c *Checker) ApplyStorage(state *State, storage topology.Storage) {
	c.applyStorage(state, Tuples{Node: state.Writer}, storage)
}

func (f *FlowBuilder) applyStorage(state *State, rows Tuples, storage topology.Storage) {
	positions, fields := f.PickFrom(rows, storage.Index)
	for i, field := range fields {
		if !field.Type.HasOrder() {
			f.Report(storage.Index[i].At, "the field %q is %s, which has no order", field.Name, field.Type)
		} else if field.Type.IsArray {
			f.Report(storage.Index[i].At, "the field %q is an array, which cannot be indexed", field.Name)
		}
	}
	state.History, state.Indexed = storage.History, positions
	state.expireAfter(storage.TTL)
}

// shareHistoriesWithSets keeps the members of each count(distinct) for as long as the rows that count them, so that those can be rolled up.
func (p *Plan) shareHistoriesWithSets() {
	for _, state := range p.States {
		for _, members := range state.Sets {
			members.History = state.History
		}
	}
}

func (s *State) expireAfter(ttl time.Duration) {
	s.TTL = ttl
	if ttl > 0 {
		s.Columns = append(slices.Clip(s.Columns), column.Field{Name: "expires", Type: column.Timestamp.Type()})
	}
}

// AddInternalState adds a table that the step keeps for itself, and that users cannot read. The name tells it from the
// step's others. Unless the state has a Role, an update keeps its rows only if the step is written exactly as before, in
// the same stream. In a query it refuses the step, and returns nil.
func (c *Checker) AddInternalState(writer *Node, name string, state *State) *State {
	if c.RefuseInQuery() {
		return nil
	}
	if state.Role == "" {
		state.Role, state.Settings = layout.Role(name), fmt.Sprintf("%s %s %s", c.StreamPath(), c.Kind, c.JSON)
	}
	return c.AddState(writer, name, state)
}

// AddState is AddInternalState for a node that is no step of the document. The state must have its Role and Settings.
func (f *FlowBuilder) AddState(writer *Node, name string, state *State) *State {
	state.Name, state.Index, state.Writer, state.Internal = writer.Path+" "+name, len(f.plan.States), writer, true
	writer.hasState = true
	f.checkWidth(state)
	state.expireAfter(state.TTL)
	if !f.isTrial {
		f.plan.States = append(f.plan.States, state)
	}
	return state
}

// updateTypes takes the types that were not known yet, and reports whether there were any.
func (d *declaredState) updateTypes(fields column.Schema) bool {
	if len(d.inferred) != len(fields) {
		first := d.inferred == nil
		d.inferred = slices.Clone(fields)
		return first
	}
	learned, flipped := false, false
	for i, field := range fields {
		switch known := &d.inferred[i].Type; {
		case IsUnknown(field.Type), field.Type == *known:
		case field.Type.Stored() != known.Stored():
			*known, learned = field.Type, true
		case d.zoneFlips < maxZoneFlips:
			*known, flipped = field.Type, true
		}
	}
	if flipped {
		d.zoneFlips++
	}
	return learned || flipped
}

// StateToRead returns the state that the step has declared that it reads, and its fields as far as their types are
// known so far. It returns nil if the state is unknown, or its writer has not been checked yet.
func (c *Checker) StateToRead(name topology.Name) (*State, column.Schema) {
	state := c.states[name.Text]
	if state == nil && name.Text != "" && !c.hasUnreadSteps() {
		hint := c.hint(name.Text, namesOf(c.states))
		if c.plan.sources[name.Text] != nil {
			hint = "; give the source of that name a key, and it keeps its rows as a state"
		}
		c.Report(name.At, "unknown state %q: no step writes it%s", name.Text, hint)
	}
	if state == nil || state.inferred == nil {
		return nil, nil
	}
	return state.State, state.inferred
}

// hasUnreadSteps reports whether a mistake has hidden some stream's steps.
func (b *builder) hasUnreadSteps() bool {
	if len(b.doc.Streams) == 0 {
		return b.doc.Incomplete
	}
	return slices.ContainsFunc(b.doc.Streams, func(s topology.Named[topology.Stream]) bool {
		return s.Value.Incomplete && s.Value.Steps == nil
	})
}

// RefuseInQuery is for a step that writes. If the step is in a query, it reports that as a mistake and returns true.
func (c *Checker) RefuseInQuery() bool {
	if c.isQuery {
		c.Report(c.At, "a query only reads, and %s writes; move it to a stream", c.Kind)
	}
	return c.isQuery
}

// WriteOutput makes the tuples that leave a step those of the output that it has declared.
func (c *Checker) WriteOutput(name topology.Name, rows Tuples) {
	if output := c.plan.outputs[name.Text]; !c.RefuseInQuery() && output != nil {
		output.Writer, rows.Node.isSink = rows.Node, true
	}
}
