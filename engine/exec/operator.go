// Package exec is the contract between the engine and its operators. An Operator does the work of one step in one
// partition, and its Context gives it everything else:
//
//   - the batch, and the way to later steps (Emit) and to the dead letters (Reject);
//   - KeyedState, its rows by key, which outlast batches and need not fit in memory;
//   - OrderedState, seeks among those rows in the order of their keys;
//   - Timers, the rows that are due at some time, and a Clock, by which it asks for ticks;
//   - memory: a Buffer and a GroupMemory, which spill, and Hold for what cannot.
//
// Runtime, State, Memory and Feed are the other side of the contract, which package engine drives.
package exec

import (
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/plan"
)

// Operator does the work of one step in one partition. It is made once, when the engine starts, and for each batch that
// reaches its step it gets one call of Start, any number of calls of Receive, and one call of Finish.
//
// The engine promises that:
//   - one goroutine at a time calls the operators of a partition, although other partitions run beside it;
//   - every operator of the batch has started before any receives a tuple;
//   - the tuples of one input come in an order that depends on the plan and the batch alone.
//
// An operator promises that:
//   - its results do not depend on where one vector ends and the next begins, and it reads no clock and does no I/O;
//   - it reads only the fields that its op's Reads has marked, since the vectors of the others may be nil;
//   - if it passes tuples on as they come, it passes on their column.Rows.Order too, by which loops sort them;
//   - whatever must outlast a batch is in its state, since the engine may be dropped and made again between any two;
//   - what it keeps of a batch is in a Buffer, is in groups that a GroupMemory can spill, or is reported to Context.Hold;
//   - it calls MakeRoom on the state that it writes whenever it holds no slots;
//   - it reports tuples that it multiplies to Context.CountFanOut.
//
// A tuple that cannot be processed goes to Context.Reject, and the batch goes on. An error from any method, or a panic,
// ends the batch: nothing of it is committed, and the engine is dropped.
//
// In a loop, where tuples take turns, an operator that holds tuples back gets Start and Finish for each round.
type Operator interface {
	// Start begins a batch.
	Start() error
	// Receive takes tuples from one of the step's inputs. At least one row is selected. The vectors belong to the
	// caller: the operator must not change them, and must copy what it needs after it returns. If it returns
	// expr.ErrVectorFull, it must have done nothing with the tuples, and it gets them again in smaller parts.
	Receive(input int, rows column.Rows) error
	// Finish ends the batch, after every step that feeds this one has finished. It can still emit.
	Finish() error
}

// Receiver takes a vector of tuples, which is valid until it returns.
type Receiver func(column.Rows) error

// Op is a plan's op that the engine can run. Every op must be one, except plan.Spout and plan.Pass.
type Op interface {
	plan.Op
	// NewOperator returns the operator for one partition. It is called before any batch, and must not fail.
	NewOperator(*Context) Operator
}

// SplitOp is an Op that does a part of its work in the partitions that send it tuples, before those move.
type SplitOp interface {
	// Sender describes that part, or returns nil if the node has none.
	Sender(node *plan.Node) *Sender
}

// Sender is the part of a SplitOp that runs before tuples move.
type Sender struct {
	NewOperator func(*Context) Operator
	// Schema, unless nil, has the fields of what the sender emits in place of its input, and Key has the positions of
	// those that choose the partition.
	Schema column.Schema
	Key    []int
	// HoldsTuples says that it emits in Finish.
	HoldsTuples bool
}

// PassOn returns an operator that emits what it receives.
func PassOn(c *Context) Operator { return passOperator{c} }

type passOperator struct{ *Context }

func (o passOperator) Receive(_ int, rows column.Rows) error { return o.Emit(rows) }
