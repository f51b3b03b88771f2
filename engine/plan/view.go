package plan

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/tine-stream/tine/engine/agg"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/layout"
	"github.com/tine-stream/tine/engine/topology"
)

// View is a SELECT whose rows are a state.
//
// Its nodes run in every batch, in one partition, after the streams have finished and their states have taken the batch.
// The rows that they pass each other are changes: a row that can be withdrawn has a weight as its last field, which is
// how many copies of it are added, or removed if it is negative.
type View struct {
	Name string
	// State has its rows, and Progress has one row with the fields below.
	State, Progress *State
	// Output is the feed of its changes, or nil.
	Output *Output
	Inputs []*ViewInput
	// Upstream has the views that it is built on, directly or not.
	Upstream []*View
	// Operators describes its plan, and Fingerprint changes with all on which the meaning of its tables depends.
	Operators   []OperatorDescription
	Fingerprint string
	// Order is how its rows are read if nothing else is asked for. It has positions in its state.
	Order []column.Order
	// Intervals has the positions, among its columns, of those whose text stands for an interval.
	Intervals []int
	// Widths has the sql.Output.Width of each column.
	Widths []int
	// Rollup, unless nil, merges rows of its state that hold no accumulators, by aggregating their values.
	Rollup *agg.Aggregation
	// Grows says that no row is ever withdrawn, and HasSeeds that it has rows before any input, as a count has.
	Grows, HasSeeds bool
	// IsKeyedByPlace says that its key is a ranking's partition and place. See Options.Recorded.
	IsKeyedByPlace bool
	// Origins returns what a shown field of its state is computed from, unless the view's own aggregates make it. A field of
	// a state is given as that position at the state's writer.
	Origins func(position int) (origins []Origin, isAggregated bool)

	doc *topology.View
	at  topology.Position
}

// The fields of a view's Progress.
const (
	// Failing counts the rows that the view's own expressions fail on.
	Failing = iota
	// Numbered counts the rows of a view that has no key and only grows, which are stored by their numbers.
	Numbered
	// Seeded is 1 once a view that HasSeeds has been given them.
	Seeded
)

// InputKind says how the changes of something that a view reads reach it.
type InputKind string

// The kinds are part of fingerprints: never rename one.
const (
	// Events are the tuples of a stream, or of a source with no key.
	Events InputKind = "events"
	// SourceRows and ViewRows come as changes.
	SourceRows InputKind = "keyed source"
	ViewRows   InputKind = "view"
	// StepRows come as the rows that a batch has written or removed, without those that they replace.
	StepRows InputKind = "state"
)

// ViewInput is something that a view reads.
type ViewInput struct {
	Name string
	Kind InputKind
	// Node gives the Events. Any other kind has a State.
	Node  *Node
	State *State
	// Fields names those that the view reads.
	Fields []string
}

// Path names the view in the document.
func (v *View) Path() string { return v.at.Path }

// Visible returns the fields that users see, in their order, with the positions that they have among the state's.
func (s *State) Visible() (column.Schema, []int) {
	if s.Shown == nil {
		return s.Fields(), PositionsExcept(s.Fields(), nil)
	}
	return column.Pick(s.Columns, s.Shown), s.Shown
}

// IsView reports whether the state has the rows of a view.
func (s *State) IsView() bool { return s.View != nil && s.View.State == s }

// declareViews gives each view its state and its output.
func (b *builder) declareViews(outputPaths map[string]string) {
	for i, doc := range b.doc.Views {
		if first := b.states[doc.Name.Text]; first != nil {
			b.Report(doc.Name.At, "a view is read as the state of its name, and %q is the state of %s; give one of them another name", doc.Name.Text, first.writerPath)
			continue
		}
		b.declareState(doc.Name, doc.Name.At.Path)
		b.declareOutput(doc.Value.Output, outputPaths)
		if state := b.plan.states[doc.Name.Text]; state != nil {
			state.View = &View{Name: doc.Name.Text, State: state, Output: b.plan.outputs[doc.Value.Output.Text], doc: &b.doc.Views[i].Value, at: doc.Name.At}
			b.views = append(b.views, state.View)
		}
	}
}

// viewStatus says how far a FlowBuilder has come with a view.
type viewStatus int

const (
	viewWaits viewStatus = iota
	viewUnderWay
	viewPlanned
	viewFailed
)

// addViews plans each view, after those that it reads.
func (f *FlowBuilder) addViews() {
	f.viewStatus, f.changes = map[*View]viewStatus{}, map[*State]*Node{}
	for _, v := range f.views {
		f.addView(v)
	}
}

func (f *FlowBuilder) addView(v *View) viewStatus {
	if f.viewStatus[v] != viewWaits {
		return f.viewStatus[v]
	}
	f.viewStatus[v] = viewUnderWay
	*v = View{Name: v.Name, State: v.State, Output: v.Output, doc: v.doc, at: v.at}
	c := &ViewChecker{FlowBuilder: f, View: v, Doc: v.doc}
	f.viewPath = append(f.viewPath, v.Name)
	if v.doc.SQL.Parsed != nil && !f.IsExhausted() {
		f.registry.View(c)
	}
	f.viewPath = f.viewPath[:len(f.viewPath)-1]
	f.viewStatus[v] = viewFailed
	if v.Progress != nil {
		f.viewStatus[v] = viewPlanned
		if !f.isTrial {
			f.plan.Views = append(f.plan.Views, v)
		}
	}
	return f.viewStatus[v]
}

// finishViews keeps each view's count of failing rows for as long as the history of any view that reports it.
func (b *builder) finishViews() {
	for _, v := range b.plan.Views {
		for _, counted := range append(slices.Clip(v.Upstream), v) {
			counted.Progress.History = max(counted.Progress.History, v.State.History)
		}
		if slices.Contains(upstreamOf(v.inputNodes()), v.State.Writer) {
			b.Report(v.at, "views cannot form a cycle: %q reads something that a stream computes with a state_query of %[1]q", v.Name)
		}
	}
}

func (v *View) inputNodes() (nodes []*Node) {
	for _, input := range v.Inputs {
		if input.Kind == Events {
			nodes = append(nodes, input.Node)
		} else {
			nodes = append(nodes, input.State.Writer)
		}
	}
	return nodes
}

// upstreamOf returns some nodes and all that their results depend on, by way of lookups too.
func upstreamOf(starts []*Node) []*Node {
	reached := map[int]bool{}
	var all []*Node
	for pending := slices.Clone(starts); len(pending) > 0; {
		node := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if reached[node.ID] {
			continue
		}
		reached[node.ID], all = true, append(all, node)
		for _, edge := range node.Inputs {
			pending = append(pending, edge.From)
		}
		if lookup := node.Traits.Lookup; lookup != nil {
			pending = append(pending, lookup.State.Writer)
		}
		if node.ChangesOf != nil {
			pending = append(pending, node.ChangesOf.Writer)
		}
	}
	return all
}

// IsStoredWithoutKey reports whether Options.Recorded has the view's rows under a hidden key.
func (c *ViewChecker) IsStoredWithoutKey() bool {
	if c.recorded == nil {
		return false
	}
	t := c.recorded.Table(c.View.Name)
	return t != nil && t.Role == layout.ViewRows && t.KeyCount > 0 && t.Columns[0].Name == ""
}

// viewFormat numbers the way in which views keep what they store. It must rise whenever the tables that a logical plan has
// stored would be read as something else.
const viewFormat = 1

// fingerprint digests a view's logical plan, and all else that decides what its tables mean.
func (c *ViewChecker) fingerprint(canonical string) string {
	var text strings.Builder
	text.WriteString(canonical)
	for _, input := range c.View.Inputs {
		fmt.Fprintln(&text, input.Name, input.Kind)
		if input.Kind == StepRows {
			fmt.Fprintln(&text, input.State.TTL)
		}
	}
	for _, state := range c.tables {
		fmt.Fprintln(&text, state.Columns[:len(state.Columns)-state.Appended], state.KeyCount)
		if state.Aggregation == nil {
			continue
		}
		for _, a := range state.Aggregation.Accumulators() {
			fmt.Fprintln(&text, a, c.plan.aggregatorText(a.Aggregator))
		}
	}
	return fmt.Sprintf("format %d, plan %x", viewFormat, sha256.Sum256([]byte(text.String())))
}

// describeView completes the layout of one of a view's tables.
func describeView(t *layout.Table, state *State) {
	t.View, t.Step, t.Path, t.Shown = state.View.Name, state.View.Fingerprint, state.View.Path(), state.Shown
	if !state.IsView() {
		return
	}
	t.Progress = state.View.Progress.Name
	for _, input := range state.View.Inputs {
		if input.State != nil {
			t.Inputs = append(t.Inputs, layout.Input{State: input.Name, Fields: input.Fields})
		}
	}
}
