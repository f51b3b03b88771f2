package engine

import (
	"slices"
	"sync/atomic"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/plan"
)

// exchange carries one stream from a stage to a later one. Each sending partition has a bridge into it,
// and each receiving partition takes its tuples in the order of their senders.
//
// Tuples wait here until the later stage finishes, unless too many gather: then their sender runs the later stage on
// them at once, so that a large fan-out costs time and not memory.
type exchange struct {
	from, to *stage
	// The edge is this input of the node.
	node   *plan.Node
	input  int
	edge   plan.Edge
	schema column.Schema
	live   []bool
	// receivers has the reading step's receiver in each partition.
	receivers []exec.Receiver
	// queues is by sender, then receiver. One is nil until it is needed.
	queues [][]*exec.Buffer
	bytes  atomic.Int64
	// heldInQuery is what has been charged for them, in a query. In a job each queue charges for itself, and can spill.
	heldInQuery exec.Holding
	// senders are the tasks that the exchange has added to the earlier stage, and phase is when they finish.
	senders []*task
	phase   int
	// split, unless nil, is the part of the node's work that is done before tuples move, by splitTasks.
	split      *exec.Sender
	splitTasks []*task
	// direct says that tuples are delivered at once, and never queued.
	direct bool
}

func newExchange(f *flow, node *plan.Node, input int) {
	edge := node.Inputs[input]
	x := &exchange{
		from: f.stages[edge.From.Stage.ID], to: f.stages[node.Stage.ID],
		node: node, input: input, edge: edge, schema: edge.From.Schema, live: f.Live.Input[node.ID][input],
	}
	if op, ok := node.Op.(exec.SplitOp); ok {
		x.split = op.Sender(node)
	}
	if x.split != nil && x.split.Schema != nil {
		x.schema, x.edge.Key = x.split.Schema, x.split.Key
		x.live = slices.Repeat([]bool{true}, len(x.schema))
	}
	// With one partition on each side, tuples arrive in the same order without a queue.
	x.direct = len(x.from.partitions) == 1 && len(x.to.partitions) == 1
	x.to.inbound = append(x.to.inbound, x)
	for _, reader := range f.tasks[node.ID] {
		x.receivers = append(x.receivers, reader.NewReceiver(input))
	}
	for index, writer := range f.tasks[edge.From.ID] {
		x.queues = append(x.queues, make([]*exec.Buffer, len(x.receivers)))
		if x.split != nil {
			writer = x.addSender(writer, x.split.NewOperator)
			x.splitTasks = append(x.splitTasks, writer)
		}
		x.addSender(writer, func(c *exec.Context) exec.Operator { return newBridge(c, x, index) })
	}
}

// addSender adds an operator for the exchange's node to the earlier stage, where it reads what the writer emits.
func (x *exchange) addSender(writer *task, prepare func(*exec.Context) exec.Operator) *task {
	sender := writer.owner.addTask(x.node, prepare)
	x.senders = append(x.senders, sender)
	writer.Readers = append(writer.Readers, sender.NewReceiver(0))
	x.from.flow.senders[x.node.ID] = append(x.from.flow.senders[x.node.ID], sender)
	return sender
}

// send gives tuples of one partition to another.
func (x *exchange) send(sender, receiver int, rows column.Rows) error {
	if x.direct {
		return x.deliver(x.to.partitions[receiver], rows)
	}
	queue := &x.queues[sender][receiver]
	if *queue == nil {
		*queue = new(x.from.flow.Memory.NewBuffer(x.schema, x.live))
	}
	before := (*queue).Bytes
	err := (*queue).Add(rows)
	x.bytes.Add(int64((*queue).Bytes - before))
	return err
}

func (x *exchange) deliver(p *partition, rows column.Rows) (err error) {
	defer p.RecoverPanic(&err)
	return x.receivers[p.Index](rows)
}

// drainIfFull runs the later stage on the waiting tuples, if there are too many. Receivers must get tuples in the order
// of their senders, so it does this only once every lower sender has finished. Before the exchange's phase none has,
// since each may have more to send in that phase.
func (x *exchange) drainIfFull(sender int) error {
	most := min(int64(x.from.flow.Options.ExchangeBytes), x.from.flow.Memory.Ceiling()/8)
	if x.bytes.Load() <= most || x.phase > x.from.flow.phase || !x.from.awaitLowerPartitions(sender) {
		return x.chargeQuery()
	}
	return x.to.eachPartition(true, func(p *partition) (err error) {
		defer p.RecoverPanic(&err)
		return x.receive(p, sender+1)
	})
}

// receive gives a partition the tuples that the first so many senders have queued for it.
func (x *exchange) receive(p *partition, senders int) error {
	for _, queues := range x.queues[:senders] {
		if queue := queues[p.Index]; !queue.IsEmpty() {
			x.bytes.Add(-int64(queue.Bytes))
			if err := queue.Drain(x.to.flow.Options.VectorSize, x.receivers[p.Index]); err != nil {
				return err
			}
		}
	}
	return x.chargeQuery()
}

// chargeQuery charges a query for the tuples that wait. They have no other bound while their stage is being run early,
// since only its first partition may then pass them on.
func (x *exchange) chargeQuery() error {
	query := x.from.flow.Query
	if query == nil || x.direct {
		return nil
	}
	return query.Hold(&x.heldInQuery, int(x.bytes.Load()))
}

func (x *exchange) hasTuplesFor(receiver int) bool {
	return slices.ContainsFunc(x.queues, func(queues []*exec.Buffer) bool { return !queues[receiver].IsEmpty() })
}
