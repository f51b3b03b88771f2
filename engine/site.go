package engine

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/plan"
)

const (
	// maxHeldBytes bounds what one step keeps until its batch finishes, well within what a vector's spans can address.
	maxHeldBytes = 2 << 30
	// A dead letter has only the start of a tuple that is larger than any that can be pushed by default, as a string.
	maxDeadTupleBytes = 2 << 20
	deadTupleStart    = 64 << 10
	maxErrorBytes     = 1000
)

// step is one node's work in one partition. For each batch it gets start, its tuples, then finish.
// An error from any of them ends the batch and the engine.
type step interface {
	start() error
	// receive takes tuples of one of the node's inputs. There is at least one, and they are valid until it returns.
	receive(input int, rows column.Rows) error
	// finish comes after every step that feeds this one has finished. It can still emit.
	finish() error
}

// inlet takes tuples for a step.
type inlet func(column.Rows) error

// site is a step's place in a partition: where its tuples come from, and where they and its dead letters go.
// Steps embed it, and so need not define start or finish.
type site struct {
	partition *partition
	flow      *flow
	node      *plan.Node
	step      step
	readers   []inlet
	// phase is the phase of a batch in which the step finishes.
	phase int

	counts      StepCounts
	deadLetters feed
}

func newStep(s *site) step {
	switch op := s.node.Op.(type) {
	case *plan.Spout:
		return &spoutStep{site: s, source: op.Source}
	case *plan.Filter:
		return &filterStep{s, op.Condition.NewEvaluator()}
	case *plan.Map:
		return newMapStep(s, op)
	case *plan.Explode:
		return newExplodeStep(s, op)
	case *plan.Call:
		return newCallStep(s, op)
	case *plan.Peek:
		return &peekStep{site: s, label: op.Label}
	case *plan.Emit:
		return &outputStep{s, op.Output, feed{schema: s.node.Schema}}
	case *plan.Aggregate:
		return newAggregateStep(s, op)
	case *plan.Top:
		return newTopStep(s, op)
	case *plan.Persist:
		return newPersistStep(s, op)
	case *plan.StateQuery:
		return newStateQueryStep(s, op)
	case *plan.Merge:
		return newMergeStep(s)
	case *plan.Join:
		return newJoinStep(s, op)
	case *plan.Dedupe:
		return newDedupeStep(s, op)
	case *plan.Window:
		return newWindowStep(s, op)
	default:
		return passStep{s}
	}
}

func (*site) start() error { return nil }

func (*site) finish() error { return nil }

func (s *site) context() *expr.Context { return &s.partition.context }

func (s *site) vectorSize() int { return s.flow.options.VectorSize }

func (s *site) inputSchema() column.Schema { return s.node.Inputs[0].From.Schema }

// liveOutput says which of the fields that leave are read by any later step.
func (s *site) liveOutput() []bool { return s.flow.live.output[s.node.ID] }

// inlet gives the step fewer tuples at a time for as long as their values are too large to compute together.
func (s *site) inlet(input int) inlet {
	const retryEvery = 16
	most, fitted := s.vectorSize(), 0
	return func(rows column.Rows) error {
		caller := s.partition.running
		s.partition.running = s
		s.counts.In += int64(len(rows.Sel))
		for rest := rows.Sel; len(rest) > 0; {
			rows.Sel = rest[:min(most, len(rest))]
			switch err := s.step.receive(input, rows); {
			case err == nil:
				rest = rest[len(rows.Sel):]
				if fitted++; fitted%retryEvery == 0 {
					most = min(2*most, s.vectorSize())
				}
			case errors.Is(err, expr.ErrVectorFull):
				most = (len(rows.Sel) + 1) / 2
			default:
				return err
			}
		}
		s.partition.running = caller
		return nil
	}
}

// emit passes tuples down the call chain, to each reader in turn.
func (s *site) emit(rows column.Rows) error {
	if len(rows.Sel) == 0 {
		return nil
	}
	s.counts.Out += int64(len(rows.Sel))
	for _, reader := range s.readers {
		if err := reader(rows); err != nil {
			return err
		}
	}
	return nil
}

// reject makes dead letters of the step's input at the failed rows. If they were too many at once, it makes none
// and returns expr.ErrVectorFull, which the step must return before it has done anything with them.
func (s *site) reject(code string, rows column.Rows, failures []expr.Failure) error {
	if anyTooMany(failures) {
		return cmp.Or(s.flow.batch.ctx.Err(), expr.ErrVectorFull)
	}
	for _, failure := range failures {
		if err := s.deadLetter(code, s.inputSchema(), rows.Cols, failure); err != nil {
			return err
		}
	}
	return nil
}

func anyTooMany(failures []expr.Failure) bool {
	return slices.ContainsFunc(failures, func(f expr.Failure) bool { return errors.Is(f.Err, expr.ErrVectorFull) })
}

func (s *site) deadLetter(code string, schema column.Schema, cols []*column.Vector, failure expr.Failure) error {
	// A full vector is no one tuple's fault, and which tuples share one must not change a result.
	if s.flow.strict || errors.Is(failure.Err, expr.ErrVectorFull) {
		return s.fail(failure.Err.Error())
	}
	if coded, ok := errors.AsType[*codedError](failure.Err); ok {
		code = coded.code
	}
	s.counts.Failed++
	s.flow.anyChunks.Store(true)
	tuple := codec.AppendTuple(nil, schema, cols, int(failure.Row))
	if len(tuple) > maxDeadTupleBytes {
		tuple = codec.AppendString(nil, bytes.ToValidUTF8(tuple[:deadTupleStart], nil))
	}
	s.deadLetters.addDeadLetter(DeadLetter{s.node.Path, code, storable(failure.Err.Error()), tuple})
	return s.hold(s.deadLetters.bytes)
}

// codedError is a tuple's failure that brings its own code.
type codedError struct{ code, message string }

func (e *codedError) Error() string { return e.message }

func (s *site) fail(cause string) error {
	return &StepError{s.flow.batch.ID, s.node.Path, storable(cause)}
}

// storable makes any message, such as an operator's, into short text that Postgres takes.
func storable(message string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(message[:min(len(message), maxErrorBytes)], "\uFFFD"), "\x00", "\uFFFD")
}

// fanOut accounts for n tuples that the batch makes of itself. Long batches notice cancellation here.
func (s *site) fanOut(n int) error {
	if most := s.flow.options.MaxFanOut; s.flow.batch.fanOut.Add(int64(n)) > most {
		return s.fail(fmt.Sprintf("the batch makes more than the limit of %d tuples of itself", most))
	}
	return s.flow.batch.ctx.Err()
}

// hold checks the bytes that the step keeps until the batch finishes.
func (s *site) hold(size int) error {
	if most := s.flow.options.MaxHeldBytes; size > most {
		return s.fail(fmt.Sprintf("the step holds more than the limit of %d MiB at once", most>>20))
	}
	return nil
}
