package plan

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tine-stream/tine/engine/agg"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/layout"
	"github.com/tine-stream/tine/engine/topology"
)

// ViewChecker is what Registry.View is given to plan a view: what the view can read, and the plan to add its nodes and
// tables to. The view counts as planned once Finish has been called.
type ViewChecker struct {
	*FlowBuilder
	View *View
	Doc  *topology.View

	// reported says that the view reads something that has a mistake of its own.
	reported bool
	nodes    int
	tables   []*State
}

// tableEffort makes maxEffort bound the tables of a topology's views, all of which one transaction must lock.
const tableEffort = 2500

// Library returns the aggregators that the view can call.
func (c *ViewChecker) Library() *agg.Library { return c.library }

// Fail reports an error in the view's statement, unless it merely follows from a mistake elsewhere.
func (c *ViewChecker) Fail(err error) {
	if !c.reported {
		at, message := c.Doc.SQL.Explain(err)
		c.Report(at, "%s", message)
	}
}

// Add adds a node that reads these others.
func (c *ViewChecker) Add(op Op, schema column.Schema, inputs ...*Node) *Node {
	node := c.addForViews(c.View.at, op, schema, inputs)
	node.View = c.View
	if c.nodes == 0 {
		node.paths = []string{node.Path}
	}
	c.nodes++
	return node
}

func (f *FlowBuilder) addForViews(at topology.Position, op Op, schema column.Schema, inputs []*Node) *Node {
	edges := make([]Edge, len(inputs))
	for i, input := range inputs {
		edges[i].From = input
		if !input.IsForViews() {
			edges[i].Grouping = Global
		}
	}
	f.effort += len(schema)
	return f.AddHiddenNode(at, op, schema, edges...)
}

// ChangesOf returns the node that gives all views the changes of a state. The first call makes it of what describe returns.
func (c *ViewChecker) ChangesOf(state *State, describe func() (op Op, schema column.Schema, inputs []*Node)) *Node {
	if c.changes[state] == nil {
		op, schema, inputs := describe()
		c.changes[state] = c.addForViews(state.Writer.at, op, schema, inputs)
		c.changes[state].ChangesOf = state
	}
	return c.changes[state]
}

// AddTable adds a table that one of the view's nodes keeps for itself. An update keeps or replaces all of them together.
func (c *ViewChecker) AddTable(writer *Node, name string, state *State) *State {
	state.View, state.Role = c.View, layout.Companion
	c.tables = append(c.tables, state)
	c.effort += tableEffort
	if name != progressName {
		name = strconv.Itoa(len(c.tables)) + " " + name
	}
	return c.AddState(writer, name, state)
}

const progressName = "progress"

// WriteRows makes the view's state of a description that has its columns, its key and what is shown.
func (c *ViewChecker) WriteRows(writer *Node, described State) *State {
	state := c.View.State
	described.Name, described.Index, described.View = state.Name, state.Index, c.View
	described.Writer, described.PartitionedBy, described.Role = writer, described.KeyCount, layout.ViewRows
	*state = described
	writer.hasState, writer.isSink = true, true
	c.tables = append(c.tables, state)
	c.effort += tableEffort
	c.checkWidth(state)
	c.applyStorage(state, Tuples{Node: &Node{Schema: state.Fields()}}, c.Doc.Storage)
	if declared := c.states[state.Name]; declared.updateTypes(state.Fields()) {
		markStale(declared.readers)
	}
	return state
}

// WriteOutput makes the tuples that leave a node those of the view's output.
func (c *ViewChecker) WriteOutput(writer *Node) { c.View.Output.Writer, writer.isSink = writer, true }

// Finish completes the view, whose logical plan has this canonical text.
func (c *ViewChecker) Finish(canonical string) {
	columns := column.Schema{Failing: {Name: "failing"}, Numbered: {Name: "numbered"}, Seeded: {Name: "seeded"}}
	for i := range columns {
		columns[i].Type = column.Int.Type()
	}
	c.View.Progress = c.AddTable(c.View.State.Writer, progressName, &State{Columns: columns, ValueCount: len(columns), Resident: true})
	c.View.Fingerprint = c.fingerprint(canonical)
}

// errReported ends the planning of a view that reads something with a mistake of its own.
var errReported = errors.New("an input has a mistake")

// Input returns what a name in the view stands for. Its error is worded for the view's author.
func (c *ViewChecker) Input(name string) (*ViewInput, error) {
	if at := slices.IndexFunc(c.View.Inputs, func(input *ViewInput) bool { return input.Name == name }); at >= 0 {
		return c.View.Inputs[at], nil
	}
	input, err := c.findInput(name)
	if err != nil {
		c.reported = errors.Is(err, errReported)
		return nil, err
	}
	c.View.Inputs = append(c.View.Inputs, input)
	return input, nil
}

func (c *ViewChecker) findInput(name string) (*ViewInput, error) {
	var flowing *stream
	if at := slices.IndexFunc(c.streams, func(s *stream) bool { return s.name.Text == name }); at >= 0 {
		flowing = c.streams[at]
	}
	declared := c.states[name]
	switch {
	case flowing == nil && declared == nil:
		return nil, c.unknownInput(name)
	case flowing != nil && declared != nil && declared.writerPath != flowing.name.At.Path:
		return nil, fmt.Errorf("%q could mean %s or the rows that %s keeps; give one of them another name", name, flowing.name.At.Path, declared.writerPath)
	case declared == nil:
		if flowing.output.Unknown || hasUnknownType(flowing.output.Node.Schema) {
			return nil, errReported
		}
		return &ViewInput{Name: name, Kind: Events, Node: flowing.output.Node}, nil
	case declared.State != nil && declared.View != nil:
		return c.viewInput(declared.View)
	case declared.State == nil || declared.Writer == nil || hasUnknownType(declared.Fields()):
		return nil, errReported
	case flowing != nil:
		return &ViewInput{Name: name, Kind: SourceRows, State: declared.State}, nil
	default:
		return &ViewInput{Name: name, Kind: StepRows, State: declared.State}, nil
	}
}

func hasUnknownType(schema column.Schema) bool {
	return slices.ContainsFunc(schema, func(field column.Field) bool { return IsUnknown(field.Type) })
}

func (c *ViewChecker) unknownInput(name string) error {
	if c.hasUnreadSteps() {
		return errReported
	}
	hint := c.hint(name, func() []string {
		names := namesOf(c.states)()
		for _, s := range c.streams {
			names = append(names, s.name.Text)
		}
		return slices.Compact(slices.Sorted(slices.Values(names)))
	})
	return fmt.Errorf("there is no source, stream, state or view %q%s", name, hint)
}

func (c *ViewChecker) viewInput(v *View) (*ViewInput, error) {
	switch c.addView(v) {
	case viewUnderWay:
		cycle := append(slices.Clone(c.viewPath[slices.Index(c.viewPath, v.Name):]), v.Name)
		return nil, fmt.Errorf("views cannot form a cycle: %s", strings.Join(cycle, " reads "))
	case viewFailed:
		return nil, errReported
	}
	for _, upstream := range append(slices.Clip(v.Upstream), v) {
		if !slices.Contains(c.View.Upstream, upstream) {
			c.View.Upstream = append(c.View.Upstream, upstream)
		}
	}
	return &ViewInput{Name: v.Name, Kind: ViewRows, State: v.State}, nil
}

// Source returns the source of this name, or nil.
func (c *ViewChecker) Source(name string) *Source { return c.plan.sources[name] }
