package engine

import (
	"errors"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/plan"
)

var errNullPartition = errors.New("the partition is null")

// bridge takes a stream out of a partition, and chooses where each tuple goes.
type bridge struct {
	*exec.Context
	exchange *exchange
	sender   int
	// routes has the current vector's rows for each receiver.
	routes []column.Selection
	// shuffled counts the batch's tuples so far. A shuffle sends them to the partitions in rotation.
	shuffled    int
	keys        exec.KeyEncoder
	partitioner *expr.Evaluator
	failures    exec.Failures
}

func newBridge(c *exec.Context, x *exchange, sender int) *bridge {
	b := &bridge{Context: c, exchange: x, sender: sender, routes: make([]column.Selection, len(x.receivers)), keys: exec.NewKeyEncoder(x.edge.Key)}
	if x.edge.Partitioner != nil {
		b.partitioner = x.edge.Partitioner.NewEvaluator()
	}
	return b
}

func (b *bridge) Start() error {
	b.shuffled = 0
	return nil
}

func (b *bridge) Receive(_ int, rows column.Rows) error {
	for receiver := range b.routes {
		b.routes[receiver] = b.routes[receiver][:0]
	}
	b.failures = b.failures[:0]
	b.route(rows)
	if err := b.Reject(CodeExpression, rows, b.failures.InRowOrder()); err != nil {
		return err
	}
	for receiver, sel := range b.routes {
		if len(sel) == 0 {
			continue
		}
		rows.Sel = sel
		b.Counts.Out += int64(len(sel))
		if err := b.exchange.send(b.sender, receiver, rows); err != nil {
			return err
		}
	}
	return b.exchange.drainIfFull(b.sender)
}

func (b *bridge) route(rows column.Rows) {
	n := len(b.routes)
	switch grouping := b.exchange.edge.Grouping; {
	case grouping == plan.Custom:
		b.routeByExpression(rows)
	case n == 1 || grouping == plan.Global:
		b.add(0, rows.Sel...)
	case grouping == plan.BatchGlobal:
		b.add(int(int64(b.Batch().ID)%int64(n)), rows.Sel...)
	case grouping == plan.Identity:
		b.add(b.sender, rows.Sel...)
	case grouping == plan.Broadcast:
		for receiver := range n {
			b.add(receiver, rows.Sel...)
		}
	case grouping == plan.Shuffle:
		for i, row := range rows.Sel {
			b.add((b.sender+b.shuffled+i)%n, row)
		}
		b.shuffled += len(rows.Sel)
	default:
		keys := b.keys.Encode(rows)
		for i, row := range rows.Sel {
			b.add(exec.PartitionOf(keys.Text(i), n), row)
		}
	}
}

func (b *bridge) add(receiver int, rows ...int32) {
	b.routes[receiver] = append(b.routes[receiver], rows...)
}

func (b *bridge) routeByExpression(rows column.Rows) {
	named, ok, failures := b.partitioner.Eval(b.ExprContext(), rows)
	b.failures = append(b.failures, failures...)
	for _, row := range ok {
		targets, found := namedPartitions(named, int(row))
		if !found {
			b.failures = append(b.failures, expr.Failure{Row: row, Err: errNullPartition})
		}
		for _, target := range targets {
			n := int64(len(b.routes))
			receiver := int((target%n + n) % n)
			if sent := b.routes[receiver]; len(sent) == 0 || sent[len(sent)-1] != row {
				b.add(receiver, row)
			}
		}
	}
}

// namedPartitions returns the partitions that an int or an int array names in this row. It reports false if any is
// null.
func namedPartitions(named *column.Vector, row int) ([]int64, bool) {
	if named.IsNull(row) {
		return nil, false
	}
	if !named.Type.IsArray {
		return named.Ints[row : row+1], true
	}
	span := named.Spans[row]
	for elem := span.Start; elem < span.End; elem++ {
		if named.Elems.IsNull(int(elem)) {
			return nil, false
		}
	}
	return named.Elems.Ints[span.Start:span.End], true
}
