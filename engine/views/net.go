package views

import (
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/spill"
)

// netChanges adds up the weights of identical rows, however many there are. It works on pairs of an encoded row and a
// weight, and spills them if they do not fit in memory.
type netChanges struct {
	c       *exec.Context
	memory  exec.GroupMemory
	rows    column.KeySet
	weights []int64
	// pending has the pairs that are yet to be folded, and saved those on their way out.
	pending, saved *column.Table
	ids, opened    []int32
}

var pairSchema = column.Schema{{Type: column.Bytes.Type()}, weightField}

func newNetChanges(c *exec.Context) *netChanges {
	return &netChanges{c: c, memory: c.NewGroupMemory(), pending: column.NewTable(pairSchema), saved: column.NewTable(pairSchema)}
}

func appendPair(pairs *column.Table, row []byte, weight int64) {
	pairs.Cols[0].AppendText(row)
	pairs.Cols[1].AppendInt(weight)
	pairs.Len++
}

func isFull(pairs *column.Table) bool {
	return pairs.Len >= exec.DefaultVectorSize || pairs.Size() >= emitBytes
}

func (n *netChanges) add(row []byte, weight int64) error {
	appendPair(n.pending, row, weight)
	if isFull(n.pending) {
		return n.foldPending()
	}
	return nil
}

func (n *netChanges) foldPending() error {
	defer n.pending.Reset()
	if n.pending.Len == 0 {
		return nil
	}
	if n.memory.IsSpilled() {
		return n.memory.Add(n.pending.Rows())
	}
	_, _ = n.Fold(n.pending.Rows())
	tooLarge, err := n.memory.TooLarge(n.Size())
	if !tooLarge {
		return err
	}
	key := []int{0}
	return n.memory.Spill(spill.Grouping{Groups: n, Len: len(n.weights), TupleKey: key, SavedKey: key, VectorSize: n.c.VectorSize()})
}

// drain gives visit the pairs whose weights are not 0, a vector at a time, in the order in which their rows first came.
func (n *netChanges) drain(visit exec.Receiver) error {
	defer n.Clear()
	if err := n.foldPending(); err != nil {
		return err
	}
	return n.memory.Finish(func([]int64) error {
		return n.forEachVector(false, func(pairs column.Rows, _ []int32) error { return visit(pairs) })
	})
}

func (n *netChanges) forEachVector(withZeros bool, visit func(pairs column.Rows, ids []int32) error) error {
	for next := 0; next < len(n.weights); {
		n.saved.Reset()
		n.ids = n.ids[:0]
		for ; next < len(n.weights) && !isFull(n.saved); next++ {
			if withZeros || n.weights[next] != 0 {
				appendPair(n.saved, n.rows.Key(int32(next)), n.weights[next])
				n.ids = append(n.ids, int32(next))
			}
		}
		if n.saved.Len == 0 {
			break
		}
		if err := visit(n.saved.Rows(), n.ids); err != nil {
			return err
		}
	}
	return nil
}

// Size and the next four methods make it a spill.Groups.
func (n *netChanges) Size() int { return n.rows.Size() + 8*len(n.weights) }

func (n *netChanges) Clear() {
	if n.memory.IsWorthFreeing(n.Size()) {
		n.rows, n.weights = column.KeySet{}, nil
	}
	n.rows.Reset()
	n.weights = n.weights[:0]
}

func (n *netChanges) Fold(pairs column.Rows) ([]int32, error) {
	n.opened = n.opened[:0]
	for _, row := range pairs.Sel {
		id, isNew := n.rows.Add(pairs.Cols[0].Text(int(row)))
		if isNew {
			n.weights, n.opened = append(n.weights, 0), append(n.opened, row)
		}
		n.weights[id] += pairs.Cols[1].Ints[row]
	}
	return n.opened, nil
}

func (n *netChanges) Restore(pairs column.Rows) ([]int32, error) { return n.Fold(pairs) }

func (n *netChanges) Save(yield func(rows column.Rows, groups []int32) error) error {
	return n.forEachVector(true, yield)
}
