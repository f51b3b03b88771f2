package engine

import (
	"cmp"
	"encoding/binary"
	"math/big"
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/plan"
)

// Tuples take their turns in a loop in the order in which they were pushed. Repartitions and merges change that order,
// in a way that depends on how the tuples were cut into batches. So on its way to a loop, and only there, each tuple
// carries its position in column.Rows.Order.
//
// A position is a list of marks. The first is from the node where the tuple began: a source, or a step such as aggregate
// that makes new tuples from many. Another is added wherever one tuple can become several: by a step such as explode,
// or where streams branch. Each mark is the id of that node or branch, and a number that rises with each tuple.
// So the elements that explode makes of the second tuple of a push all sort after those of the first, and before the third.
const (
	markIDBytes = 4
	markBytes   = markIDBytes + 8
	// partitionShift puts the partition above the count in a mark's number. A source is dealt to its partitions in
	// consecutive runs, so this is the order of the push.
	partitionShift = 48
)

// link is one of the edges that leave a node. A task has its readers in the order of its node's links.
type link struct {
	// id is different from that of every node and every other link.
	id    int
	to    *plan.Node
	input int
}

// linkGraph has the edges of a flow by the node that they leave too, and says where in it tuples carry their positions.
type linkGraph struct {
	// out is by node, and in by node and then input.
	out, in [][]link
	// hasPositions says, by node, whether the tuples that leave it have positions.
	hasPositions []bool
}

func newLinkGraph(p *plan.Flow) *linkGraph {
	r := &linkGraph{out: make([][]link, len(p.Nodes)), in: make([][]link, len(p.Nodes)), hasPositions: make([]bool, len(p.Nodes))}
	id := len(p.Nodes)
	for _, node := range p.Nodes {
		for input, edge := range node.Inputs {
			l := link{id, node, input}
			r.out[edge.From.ID], r.in[node.ID] = append(r.out[edge.From.ID], l), append(r.in[node.ID], l)
			id++
		}
	}
	for _, node := range slices.Backward(p.Nodes) {
		r.hasPositions[node.ID] = slices.ContainsFunc(r.out[node.ID], r.carriesPositions)
	}
	return r
}

func (l link) from() *plan.Node { return l.to.Inputs[l.input].From }

func (l link) entersLoop() bool { return l.to.Loop != nil && l.from().Loop != l.to.Loop }

func (l link) isInLoop() bool { return l.to.Loop != nil && l.from().Loop == l.to.Loop }

func (r *linkGraph) carriesPositions(l link) bool {
	return l.entersLoop() || r.hasPositions[l.to.ID] && !beginsTuples(l.to)
}

// beginsTuples reports whether the tuples that leave a node get new positions. In a loop, partition_persist passes each
// tuple on as it comes, with the position that it has.
func beginsTuples(node *plan.Node) bool {
	return node.MakesNewTuples() && (node.Traits.Kind != plan.ReplacesRows || node.Loop == nil)
}

// markBranches makes each of a task's readers take positions only if it needs them, with a mark for its branch.
func (r *linkGraph) markBranches(t *task) {
	links, branches := r.out[t.Node.ID], 0
	for _, l := range links {
		if r.carriesPositions(l) {
			branches++
		}
	}
	for i, l := range links {
		switch reader := t.Readers[i]; {
		case !r.carriesPositions(l):
			t.Readers[i] = func(rows column.Rows) error {
				rows.Order = nil
				return reader(rows)
			}
		case branches > 1:
			t.Readers[i] = newMarker(l.id, true, new(uint64), reader)
		}
	}
}

// markTuples gives the tuples that leave a node's tasks a mark, if they begin there or may be several made from one.
func markTuples(node *plan.Node, tasks []*task) {
	if !beginsTuples(node) && !node.Multiplies() {
		return
	}
	turns := new(uint64)
	for index, t := range tasks {
		next := new(uint64(index) << partitionShift)
		if node.Loop != nil && beginsTuples(node) {
			// A loop runs on one goroutine, and its results are in the order of their turns, whatever their partitions.
			next = turns
		}
		readers := t.Readers
		passOn := func(rows column.Rows) error { return exec.PassToEach(readers, rows) }
		t.Readers = []exec.Receiver{newMarker(node.ID, node.Multiplies(), next, passOn)}
	}
}

// newMarker returns a receiver that adds a mark to each tuple's position or, unless it extends, starts a new position.
func newMarker(id int, extends bool, next *uint64, to exec.Receiver) exec.Receiver {
	marked := column.NewVector(column.Bytes.Type())
	return func(rows column.Rows) error {
		marked.Prepare(rows.Len)
		for _, row := range rows.Sel {
			start := len(marked.Data)
			if extends {
				marked.Data = append(marked.Data, rows.Order.Text(int(row))...)
			}
			marked.Data = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(marked.Data, uint32(id)), *next)
			marked.Spans[row] = column.Span{Start: uint32(start), End: uint32(len(marked.Data))}
			*next++
		}
		rows.Order = marked
		return to(rows)
	}
}

// divergingLinks returns the ids of the links that lead to fewer of a loop's entries than the node that they leave does.
func (r *linkGraph) divergingLinks(loop *plan.Loop) map[int]bool {
	// reached has a bit for each entry, by the id of a node or a link.
	reached, diverging := map[int]*big.Int{}, map[int]bool{}
	for i, entry := range loop.Entries {
		reached[r.in[entry.Node.ID][entry.Input].id] = new(big.Int).Lsh(big.NewInt(1), uint(i))
	}
	for node, links := range slices.Backward(r.out) {
		reached[node] = new(big.Int)
		for _, l := range links {
			if reached[l.id] == nil {
				reached[l.id] = reached[l.to.ID]
			}
			reached[node].Or(reached[node], reached[l.id])
		}
		for _, l := range links {
			diverging[l.id] = reached[l.id].Cmp(reached[node]) != 0
		}
	}
	return diverging
}

// positionBefore returns the position that a tuple had before the first of these links that it went down.
func positionBefore(links map[int]bool, position []byte) []byte {
	for at := 0; at < len(position); at += markBytes {
		if links[int(binary.BigEndian.Uint32(position[at:]))] {
			return position[:at]
		}
	}
	return position
}

// ranks orders the nodes and links upstream of a loop's writers, by their ids. Where two tuples came by different ways,
// the one whose stream a merge lists first takes its turn first.
type ranks map[int]int

func (r *linkGraph) rank(loop *plan.Loop) ranks {
	ranked := ranks{}
	var visit func(node *plan.Node)
	visit = func(node *plan.Node) {
		if _, visited := ranked[node.ID]; visited {
			return
		}
		ranked[node.ID] = len(ranked)
		for _, l := range r.in[node.ID] {
			if node.Loop == loop || r.carriesPositions(l) {
				ranked[l.id] = len(ranked)
				visit(l.from())
			}
		}
	}
	for _, node := range loop.Nodes {
		if node.Traits.Kind == plan.ReplacesRows {
			visit(node)
		}
	}
	return ranked
}

// compare orders two positions, and reports whether they are of one tuple that went down two branches.
func (r ranks) compare(a, b []byte) (order int, copies bool) {
	for at := 0; at < min(len(a), len(b)); at += markBytes {
		if idA, idB := binary.BigEndian.Uint32(a[at:]), binary.BigEndian.Uint32(b[at:]); idA != idB {
			return cmp.Compare(r[int(idA)], r[int(idB)]), at > 0
		}
		order = cmp.Compare(binary.BigEndian.Uint64(a[at+markIDBytes:]), binary.BigEndian.Uint64(b[at+markIDBytes:]))
		if order != 0 {
			return order, false
		}
	}
	return 0, false
}
