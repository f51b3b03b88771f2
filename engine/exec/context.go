package exec

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/spill"
)

const (
	// maxHeldBytes bounds what one step keeps until its batch finishes, well within what a vector's spans can address.
	maxHeldBytes = 2 << 30
	// A tuple above maxDeadTupleBytes, which is more than can be pushed by default, is too large for a dead letter. The
	// letter has only its start, as a string.
	maxDeadTupleBytes = 2 << 20
	// DeadTuplePrefixBytes is how much of such a tuple is kept.
	DeadTuplePrefixBytes = 64 << 10
	maxErrorBytes        = 1000
)

// Context is what an operator knows of the engine: where it stands in the plan, the present batch, its state, and where
// its tuples and dead letters go. Operators embed it, and so need define Start and Finish only if they have work for them.
type Context struct {
	Node      *plan.Node
	Partition *Partition
	// Operator gets the tuples that come to the step, and Readers get those that it emits. The engine sets both.
	Operator Operator
	Readers  []Receiver
	Counts   StepCounts

	runtime             *Runtime
	DeadLetters, Output Feed
	// held is what the step last gave to Hold in a job, which holder reports.
	held        int
	holder      spill.Holder
	heldInQuery Holding
}

// NewContext returns the context of a node's operator in one partition.
func NewContext(runtime *Runtime, node *plan.Node, partition *Partition) *Context {
	return &Context{
		Node: node, Partition: partition, runtime: runtime, holder: runtime.Memory.NewHolder(),
		DeadLetters: Feed{Schema: DeadLetterSchema}, Output: Feed{Schema: node.Schema},
	}
}

// Batch returns the batch that is running, or nil between batches.
func (c *Context) Batch() *Batch { return c.runtime.Batch }

// Ctx returns a context that lives as long as the batch.
func (c *Context) Ctx() context.Context { return c.runtime.Ctx }

// Options returns the engine's settings.
func (c *Context) Options() *Options { return &c.runtime.Options }

// State returns a state as all partitions share it.
func (c *Context) State(definition *plan.State) *State { return c.runtime.StateOf(definition) }

// KeyedState returns this partition's rows of a state that the step writes.
func (c *Context) KeyedState(definition *plan.State) *KeyedState {
	return c.State(definition).Partitions[c.Partition.Index]
}

// LiveInput says which fields of an input anything reads. The vectors of the others may be nil.
func (c *Context) LiveInput(input int) []bool { return c.runtime.Live.Input[c.Node.ID][input] }

// Clock returns the clock that all of the step's partitions share. The first call makes it.
func (c *Context) Clock(newClock func() Clock) Clock {
	for _, known := range c.runtime.Clocks {
		if known.Node == c.Node {
			return known.Clock
		}
	}
	made := newClock()
	c.runtime.Clocks = append(c.runtime.Clocks, NodeClock{made, c.Node})
	return made
}

// AppendOutput adds tuples, which have the fields that leave the step, to the output of this name.
func (c *Context) AppendOutput(name string, rows column.Rows) error {
	c.runtime.AnyChunks.Store(true)
	c.Output.name = name
	c.Output.add(rows)
	return c.Output.makeRoom(c)
}

// Start does nothing.
func (*Context) Start() error { return nil }

// Finish does nothing.
func (*Context) Finish() error { return nil }

// ExprContext returns what expressions can ask about the batch and the partition.
func (c *Context) ExprContext() *expr.Context { return &c.Partition.Expr }

// VectorSize is the most tuples to emit in one call.
func (c *Context) VectorSize() int { return c.runtime.Options.VectorSize }

// InputSchema has the fields of the step's first input.
func (c *Context) InputSchema() column.Schema { return c.Node.Inputs[0].From.Schema }

// LiveOutput says which of the fields that leave are read by any later step.
func (c *Context) LiveOutput() []bool { return c.runtime.Live.Output[c.Node.ID] }

// NewReceiver returns the receiver by which the engine feeds one of the operator's inputs. It counts the tuples, and
// gives the operator fewer at a time for as long as their values are too large to compute together.
func (c *Context) NewReceiver(input int) Receiver {
	if c.runtime.Options.Backfill.Skips(c.Node) {
		return func(column.Rows) error { return nil }
	}
	const retryEvery = 16
	most, fitted := c.VectorSize(), 0
	return func(rows column.Rows) error {
		caller := c.Partition.Running
		c.Partition.Running = c
		c.Counts.In += int64(len(rows.Sel))
		for rest := rows.Sel; len(rest) > 0; {
			rows.Sel = rest[:min(most, len(rest))]
			switch err := c.Operator.Receive(input, rows); {
			case err == nil:
				rest = rest[len(rows.Sel):]
				fitted++
				if fitted%retryEvery == 0 {
					most = min(2*most, c.VectorSize())
				}
			case errors.Is(err, expr.ErrVectorFull):
				most = (len(rows.Sel) + 1) / 2
			default:
				return err
			}
		}
		c.Partition.Running = caller
		return nil
	}
}

// Emit passes tuples down the call chain, to each reader in turn.
func (c *Context) Emit(rows column.Rows) error {
	if len(rows.Sel) == 0 {
		return nil
	}
	c.Counts.Out += int64(len(rows.Sel))
	return PassToEach(c.Readers, rows)
}

// Reject makes dead letters of the step's input at the failed rows. If they were too many at once, it makes none
// and returns expr.ErrVectorFull, which the step must return before it has done anything with them.
func (c *Context) Reject(code string, rows column.Rows, failures []expr.Failure) error {
	if AnyVectorFull(failures) {
		return cmp.Or(c.runtime.Ctx.Err(), expr.ErrVectorFull)
	}
	for _, failure := range failures {
		if err := c.RejectRow(code, c.InputSchema(), rows.Cols, failure); err != nil {
			return err
		}
	}
	return nil
}

// AnyVectorFull reports whether some tuple failed only because too many large values were computed at once.
func AnyVectorFull(failures []expr.Failure) bool {
	return slices.ContainsFunc(failures, func(f expr.Failure) bool { return errors.Is(f.Err, expr.ErrVectorFull) })
}

// RejectRow makes a dead letter of one row of cols, which have this schema. In a query it fails instead.
func (c *Context) RejectRow(code string, schema column.Schema, cols []*column.Vector, failure expr.Failure) error {
	// A full vector is not caused by any one tuple, and which tuples share one must not change a result.
	if c.runtime.Query != nil || errors.Is(failure.Err, expr.ErrVectorFull) {
		return c.Fail(failure.Err.Error())
	}
	if coded, ok := errors.AsType[*CodedError](failure.Err); ok {
		code = coded.Code
	}
	c.Counts.Failed++
	if c.Node.View != nil {
		c.AddProgress(c.Node.View, plan.Failing, 1)
	}
	c.runtime.AnyChunks.Store(true)
	tuple := codec.AppendTuple(nil, schema, cols, int(failure.Row))
	if len(tuple) > maxDeadTupleBytes {
		tuple = codec.AppendString(nil, bytes.ToValidUTF8(tuple[:DeadTuplePrefixBytes], nil))
	}
	c.DeadLetters.AddDeadLetter(c.runtime.Batch.NewDeadLetter(c.Node.Path, code, failure.Err.Error(), tuple))
	return c.DeadLetters.makeRoom(c)
}

// CodedError is a tuple's failure that brings its own code.
type CodedError struct{ Code, Message string }

func (e *CodedError) Error() string { return e.Message }

// Fail returns the error that stops the job at this step and batch.
func (c *Context) Fail(cause string) error {
	return &StepError{BatchID: c.runtime.Batch.ID, Step: c.Node.Path, Cause: storable(cause)}
}

// storable makes any message, such as an operator's, into short text that Postgres takes.
func storable(message string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(message[:min(len(message), maxErrorBytes)], "\uFFFD"), "\x00", "\uFFFD")
}

// Hold charges the bytes that the step keeps until it finishes and cannot spill, and fails the step if they are too many.
func (c *Context) Hold(size int) error {
	if err := c.CheckHeld(size); err != nil {
		return err
	}
	if c.runtime.Query != nil {
		return c.runtime.Query.Hold(&c.heldInQuery, size)
	}
	if !c.runtime.Memory.CanSpill() {
		return nil
	}
	return c.CheckHeld(c.setHeld(size))
}

// setHeld returns what all of the job's steps then hold together.
func (c *Context) setHeld(size int) int {
	c.holder.Set(size)
	total := c.runtime.Memory.held.Add(int64(size - c.held))
	c.held = size
	return int(total)
}

// Release ends what the step has given to Hold in a job, once it has finished.
func (c *Context) Release() {
	if c.held > 0 {
		c.setHeld(0)
	}
}

// CheckHeld fails the step if this is more than it may keep.
func (c *Context) CheckHeld(size int) error {
	most := c.runtime.Options.MaxHeldBytes
	if size <= most {
		return nil
	}
	cause := fmt.Sprintf("the step holds more than the limit of %d MiB at once", most>>20)
	return &StepError{BatchID: c.runtime.Batch.ID, Step: c.Node.Path, Cause: cause, HeldTooMuch: true}
}

// RowsPerVector returns how many rows of this size in bytes to work on at once, which is at most VectorSize.
func (c *Context) RowsPerVector(rowBytes int) int {
	return min(c.runtime.Memory.vectorRows(rowBytes), c.VectorSize())
}

// ExpiryTime is the time as of which the step sees rows as expired.
func (c *Context) ExpiryTime() int64 { return max(c.runtime.Batch.Now, c.runtime.Options.ReaderTime) }
