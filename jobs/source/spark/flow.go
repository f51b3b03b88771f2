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

func newFlow(p *plan.Plan, source *plan.Source) (*flow, *load.RefusalError) {
	f := &flow{chain: chain{last: "tuples"}, at: "place", first: "true", places: decoded, failurePoints: map[int]failurePoint{}, waiting: map[*plan.Node][]stream{}}
	readers := map[*plan.Node]int{}
	for _, node := range p.Streams.Nodes {
		for _, edge := range node.Inputs {
			readers[edge.From]++
		}
	}
	f.paths = []string{source.Node.Path}
	f.branch(source.Node, stream{decoded, fieldColumns(source.Fields)}, readers[source.Node])
	for _, node := range p.Streams.Nodes {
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
		f.paths = slices.Compact(append(f.paths, node.Path))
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
	for _, edge := range node.Inputs {
		waiting := f.waiting[edge.From]
		switch {
		case len(waiting) == 0:
			continue
		case edge.Grouping == plan.Custom, edge.Grouping == plan.Broadcast && node.Stage.Parallelism > 1:
			return nil, fmt.Errorf("%s can repeat tuples, and Spark has other partitions", edge.Grouping)
		}
		inputs, f.waiting[edge.From] = append(inputs, waiting[0]), waiting[1:]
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
	f.at = f.explode("place", fmt.Sprintf("IF(%s = %d, array(%s), array(%[1]s))", f.at, out.place, strings.Join(places, ", ")))
}

// explode repeats each row for the elements of an array, or once if it has none, and returns their column.
func (f *flow) explode(hint, array string) string {
	index, element := f.name("index"), f.name(hint)
	f.pending = append(f.pending, fmt.Sprintf("posexplode_outer(%s) AS (%s, %s)", array, index, element))
	f.table("repeated")
	f.first += fmt.Sprintf(" AND coalesce(%s, 0) = 0", index)
	return element
}

func (f *flow) step(node *plan.Node, inputs []stream) (stream, error) {
	s := &step{flow: f, node: node, in: inputs[0]}
	switch op := node.Op.(type) {
	case *plan.Pass:
		return s.in, nil
	case *steps.Filter:
		return stream{s.move(s.value(op.Condition)), s.in.columns}, s.err
	case *steps.Map:
		columns := column.Pick(s.in.columns, op.Keep)
		for _, computed := range op.Computed {
			columns = append(columns, s.compute(node.Schema[len(columns)].Name, "true", computed))
		}
		return stream{s.move("true"), columns}, s.err
	case *steps.Explode:
		array := s.compute("array", "true", op.Array)
		f.table(node.Path)
		place := s.move("cardinality(" + array + ") > 0")
		f.table(node.Path)
		element := f.explode(node.Schema[len(node.Schema)-1].Name, fmt.Sprintf("IF(%s = %d, %s, NULL)", f.at, place, array))
		return stream{place, append(slices.Clone(s.in.columns), element)}, s.err
	case *steps.Merge:
		return f.merge(node, inputs), nil
	case *steps.Aggregate:
		return stream{}, cmp.Or(s.aggregate(op), s.err)
	case *steps.KeyedSource:
		return stream{}, errors.New("a source with a key applies its tuples in order, which only tine can do")
	default:
		return stream{}, errors.New(stepName(op) + " runs only in tine, so it must come after a persistent_aggregate")
	}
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
