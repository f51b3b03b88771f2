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
	// passesOrder says that the tuples go on to another loop, which needs their positions too.
	passesOrder bool

	tuples *column.Table
	// order has the position of each tuple.
	order *column.Vector
	keys  []gateKey
	// round has the rows whose turn it is.
	round []int32
	view  *view
}

// gateKey is one of the keys that a gate's tuples will use in the loop.
type gateKey struct {
	state   *plan.State
	encoder exec.KeyEncoder
	// ids has the number that claims gives each tuple's key.
	claims *keyClaims
	ids    []int32
}

func newGate(s *task, entry *plan.Entry, to exec.Receiver, passesOrder bool) *gate {
	schema, live := s.Node.Inputs[entry.Input].From.Schema, s.LiveInput(entry.Input)
	g := &gate{
		task: s, entry: entry, to: to, passesOrder: passesOrder,
		tuples: exec.NewLiveTable(schema, live), order: column.NewVector(column.Bytes.Type()), view: newView(schema, live),
	}
	for _, use := range entry.Keys {
		g.keys = append(g.keys, gateKey{state: use.State, encoder: exec.NewKeyEncoder(use.Fields)})
	}
	return g
}

func (g *gate) add(rows column.Rows) error {
	g.tuples.Append(rows)
	g.order.AppendRows(rows.Order, rows.Sel)
	return g.Hold(g.tuples.Size() + g.order.Size())
}

// release passes on the rows whose turn it is.
func (g *gate) release() (err error) {
	g.Partition.Running = g.Context
	defer g.Partition.RecoverPanic(&err)
	all := column.Rows{Cols: g.tuples.Cols}
	if g.passesOrder {
		all.Order = g.order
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
	g.order.Reset()
}

// view makes short vectors of a few rows of long ones. A selection would not do, since what a step spends on a vector
// grows with its length.
type view struct {
	cols  []*column.Vector
	order *column.Vector
}

func newView(schema column.Schema, live []bool) *view {
	return &view{exec.NewLiveTable(schema, live).Cols, column.NewVector(column.Bytes.Type())}
}

// of returns these rows, in this order. They are valid until the next call.
func (v *view) of(from column.Rows, rows []int32) column.Rows {
	exec.ViewRows(v.cols, from.Cols, rows)
	viewed := column.Rows{Cols: v.cols, Len: len(rows), Sel: column.All(len(rows))}
	if from.Order != nil {
		v.order.View(from.Order, rows)
		viewed.Order = v.order
	}
	return viewed
}
