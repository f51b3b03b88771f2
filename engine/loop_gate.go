package engine

import (
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/plan"
)

// gate keeps the tuples that come to one entry of a loop in one partition, until their turns.
type gate struct {
	*task
	entry *plan.Entry
	to    exec.Receiver
	// passesPositions says that the tuples go on to another loop, which needs their positions too.
	passesPositions bool

	tuples *column.Table
	// positions has the position of each tuple.
	positions *column.Vector
	keys      []gateKey
	// round has the rows whose turn it is.
	round []int32
	view  *rowView
}

// gateKey is one of the keys that a gate's tuples will use in the loop.
type gateKey struct {
	state   *plan.State
	encoder exec.KeyEncoder
	// ids has the number that usage gives each tuple's key.
	usage *keyUsage
	ids   []int32
}

func newGate(t *task, entry *plan.Entry, to exec.Receiver, passesOrder bool) *gate {
	schema, live := t.Node.Inputs[entry.Input].From.Schema, t.LiveInput(entry.Input)
	g := &gate{
		task: t, entry: entry, to: to, passesPositions: passesOrder,
		tuples: exec.NewLiveTable(schema, live), positions: column.NewVector(column.Bytes.Type()), view: newRowView(schema, live),
	}
	for _, use := range entry.Keys {
		g.keys = append(g.keys, gateKey{state: use.State, encoder: exec.NewKeyEncoder(use.Fields)})
	}
	return g
}

func (g *gate) add(rows column.Rows) error {
	g.tuples.Append(rows)
	g.positions.AppendRows(rows.Order, rows.Sel)
	return g.Hold(g.tuples.Size() + g.positions.Size())
}

// release passes on the rows whose turn it is.
func (g *gate) release() (err error) {
	g.Partition.Running = g.Context
	defer g.Partition.RecoverPanic(&err)
	all := column.Rows{Cols: g.tuples.Cols}
	if g.passesPositions {
		all.Order = g.positions
	}
	for rows := range slices.Chunk(g.round, g.VectorSize()) {
		if err := g.to(g.view.of(all, rows)); err != nil {
			return err
		}
	}
	g.round = g.round[:0]
	return nil
}

func (g *gate) reset() {
	g.tuples.Reset()
	g.positions.Reset()
}

// rowView makes short vectors of a few rows of long ones. A selection would not do, since a step's cost grows with the
// length of a vector, however few of its rows are selected.
type rowView struct {
	cols  []*column.Vector
	order *column.Vector
}

func newRowView(schema column.Schema, live []bool) *rowView {
	return &rowView{exec.NewLiveTable(schema, live).Cols, column.NewVector(column.Bytes.Type())}
}

// of returns these rows, in this order. They are valid until the next call.
func (v *rowView) of(from column.Rows, rows []int32) column.Rows {
	exec.ViewRows(v.cols, from.Cols, rows)
	viewed := column.Rows{Cols: v.cols, Len: len(rows), Sel: column.All(len(rows))}
	if from.Order != nil {
		v.order.View(from.Order, rows)
		viewed.Order = v.order
	}
	return viewed
}
