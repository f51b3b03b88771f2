package spark

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/steps"
	"github.com/tine-stream/tine/engine/views"
	"github.com/tine-stream/tine/jobs/load"
)

// A place is a number in a column of each row, which says where in the plan the row has got to. A step acts only on the
// rows at its input's place, and gives them another. These three places belong to no step.
const (
	// sentBack has the lines that are not plainly valid, which tine's own decoder must look at.
	sentBack = iota
	// dropped has the tuples that were filtered out, or that an explode made nothing of.
	dropped
	// decoded has the source's tuples. The places of the steps are numbered from here on.
	decoded
)

// stream is the rows that are at one place, and the columns that hold their fields.
type stream struct {
	place   int
	columns []string
}

// failurePoint is a place for the tuples on which a step failed or, if beyond is set, for which Spark cannot compute the
// step's exact answer.
type failurePoint struct {
	step   *plan.Node
	input  []string
	beyond bool
}

// flow is the steps of a query.
type flow struct {
	chain
	paths []string
	// at names the column that has each row's place after the steps so far. first is a condition that is true of exactly
	// one row for each line, however many copies branches and explodes have made of it.
	at, first     string
	places        int
	failurePoints map[int]failurePoint
	targets       []*target
	// waiting has what leaves a node for each of the readers that have not taken theirs.
	waiting map[*plan.Node][]stream
}

func newFlow(in load.Input) (*flow, *load.RefusalError) {
	source, nodes := in.Source, slices.DeleteFunc(slices.Clone(in.Plan.Streams.Nodes), in.Backfill.Skips)
	f := &flow{chain: chain{last: "tuples"}, at: "place", first: "true", places: decoded, failurePoints: map[int]failurePoint{}, waiting: map[*plan.Node][]stream{}}
	readers := map[*plan.Node]int{}
	for _, node := range nodes {
		for _, edge := range node.Inputs {
			readers[edge.From]++
		}
	}
	f.paths = []string{source.Node.Path}
	f.branch(source.Node, stream{decoded, fieldColumns(source.Fields)}, readers[source.Node])
	for _, node := range nodes {
		inputs, err := f.take(node)
		if err == nil && len(inputs) == 0 {
			continue
		}
		var out stream
		if err == nil {
			out, err = f.step(node, inputs)
		}
		if err != nil {
			return nil, refuse(node, err)
		}
		f.table(node.Path)
		if !slices.Contains(f.paths, node.Path) {
			f.paths = append(f.paths, node.Path)
		}
		if _, isTarget := node.Op.(*steps.Aggregate); !isTarget {
			f.branch(node, out, readers[node])
		}
	}
	f.add("ended", fmt.Sprintf("*, %s AS end_place, %s AS is_first", f.at, f.first))
	return f, nil
}

func (f *flow) newPlace() int {
	f.places++
	return f.places
}

// take returns those of a node's inputs that the source reaches.
func (f *flow) take(node *plan.Node) (inputs []stream, err error) {
	for i, edge := range node.Inputs {
		waiting := f.waiting[edge.From]
		switch {
		case len(waiting) == 0:
			continue
		case edge.Grouping == plan.Custom, edge.Grouping == plan.Broadcast && node.Stage.Parallelism > 1:
			return nil, fmt.Errorf("%s can repeat tuples, and Spark has other partitions", edge.Grouping)
		}
		in := waiting[0]
		if union, ok := node.Op.(*views.Union); ok {
			if in.columns, err = unionColumns(union, i, in.columns); err != nil {
				return nil, err
			}
		}
		inputs, f.waiting[edge.From] = append(inputs, in), waiting[1:]
	}
	return inputs, nil
}

// branch gives each reader of a node its own copy of the rows.
func (f *flow) branch(node *plan.Node, out stream, readers int) {
	if readers < 2 {
		f.waiting[node] = []stream{out}
		return
	}
	var places []string
	for range readers {
		f.waiting[node] = append(f.waiting[node], stream{f.newPlace(), out.columns})
		places = append(places, fmt.Sprint(f.places))
	}
	_, f.at = f.explode("place", fmt.Sprintf("IF(%s = %d, array(%s), array(%[1]s))", f.at, out.place, strings.Join(places, ", ")))
}

// explode repeats each row for the elements of an array, or once if it has none, and returns the columns of their
// positions, from 0, and of their values.
func (f *flow) explode(hint, array string) (index, element string) {
	index, element = f.name("index"), f.name(hint)
	f.pending = append(f.pending, fmt.Sprintf("posexplode_outer(%s) AS (%s, %s)", array, index, element))
	f.table("repeated")
	f.first += fmt.Sprintf(" AND coalesce(%s, 0) = 0", index)
	return index, element
}

func (f *flow) step(node *plan.Node, inputs []stream) (stream, error) {
	s := &step{flow: f, node: node, in: inputs[0]}
	switch op := node.Op.(type) {
	case *plan.Pass:
		return s.in, nil
	case *steps.Filter:
		return s.filter(op.Condition)
	case *views.Filter:
		return s.filter(op.Condition)
	case *steps.Map:
		return s.extend(column.Pick(s.in.columns, op.Keep), op.Computed)
	case *views.Extend:
		return s.extend(slices.Clone(s.in.columns), op.Computed)
	case *steps.Explode:
		out, _ := s.unnest(op.Array)
		return out, s.err
	case *views.Unnest:
		out, index := s.unnest(op.Array)
		out.columns = append(out.columns, f.column("ordinality", "CAST(%s AS BIGINT) + 1", index))
		return out, s.err
	case *steps.Merge, *views.Union:
		return f.merge(node, inputs), nil
	case *steps.Aggregate:
		return stream{}, cmp.Or(s.aggregate(op), s.err)
	case *steps.KeyedSource:
		return stream{}, errors.New("a source with a key applies its tuples in order, which only tine can do")
	}
	if node.IsForViews() {
		return stream{}, whyOnlyInTine(node.Op)
	}
	return stream{}, errors.New(stepName(node.Op) + " runs only in tine, so it must come after a persistent_aggregate")
}

func (f *flow) merge(node *plan.Node, inputs []stream) stream {
	pick := func(hint string, of func(stream) any, otherwise string) string {
		var cases strings.Builder
		for _, in := range inputs {
			fmt.Fprintf(&cases, " WHEN %d THEN %v", in.place, of(in))
		}
		return f.column(hint, "CASE %s%s ELSE %s END", f.at, &cases, otherwise)
	}
	out := stream{place: f.newPlace()}
	for i, field := range node.Schema {
		out.columns = append(out.columns, pick(field.Name, func(in stream) any { return in.columns[i] }, "NULL"))
	}
	f.at = pick("place", func(stream) any { return out.place }, f.at)
	return out
}

func stepName(op plan.Op) string {
	switch op.(type) {
	case *steps.Output:
		return "output"
	case *steps.Persist:
		return "partition_persist"
	case *steps.StateQuery:
		return "state_query"
	default:
		return strings.ToLower(strings.TrimPrefix(fmt.Sprintf("%T", op), "*steps."))
	}
}
