package steps

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/layout"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/topology"
)

// dedupeStep keeps the first tuple of each key for a time.
type dedupeStep struct {
	Key    []topology.Name
	Within time.Duration
}

func (s *dedupeStep) Form() topology.Form {
	return topology.Object(
		topology.Required("key", "The fields that make two tuples the same. A tuple in which all of them are null is a dead letter.", topology.References(&s.Key).AtLeast(1, "one field")),
		topology.Required("within", "How long after a key's first tuple its repeats are dropped.", topology.Duration(&s.Within)),
	)
}

func (s *dedupeStep) Check(c *plan.Checker) plan.Tuples {
	key, fields := c.Pick(s.Key)
	op := &Dedupe{Key: key}
	out := c.PassOn(op, plan.Gather(key, plan.Global))
	// See tailList for the first value, and store.OpenCommit.SetBack for the second.
	values := column.Schema{{Name: "tails of keys", Type: column.Bytes.Type()}, {Name: "swept through", Type: column.Timestamp.Type()}}
	op.Seen = c.AddInternalState(out.Node, "keys", &plan.State{
		Columns: slices.Concat(fields, values), KeyCount: len(key), ValueCount: len(values), Appended: len(values),
		PartitionedBy: len(key), TTL: s.Within,
		Role: layout.Dedupe, Settings: fmt.Sprint(c.StreamPath(), " ", s.Within),
		Packed: true, // Each update changes the indexed expiry, so room in the row's page would not help it.
	})
	return out
}

// Dedupe keeps the first tuple of each key, for the TTL of Seen.
type Dedupe struct {
	Key  []int
	Seen *plan.State
}

// Traits implements plan.Op.
func (op *Dedupe) Traits(*plan.Node) plan.Traits {
	return plan.Traits{MayDrop: true, DropsDuplicates: true, OwnRow: &plan.KeyUse{State: op.Seen, Fields: op.Key}}
}

// Reads implements plan.Op.
func (op *Dedupe) Reads(r *plan.Reads) {
	r.All() // A tuple without a key is a dead letter, which shows every field.
}

var errNullKey = errors.New("every field of the dedupe key is null, so the tuple cannot be told from a repeat")

// dedupeOperator passes on a tuple if its key is not remembered, and then remembers that for a time.
type dedupeOperator struct {
	*exec.Context
	op   *Dedupe
	seen *seenKeys
	kept column.Selection

	keyed    column.Selection
	failures []expr.Failure
}

// NewOperator implements exec.Op.
func (op *Dedupe) NewOperator(c *exec.Context) exec.Operator {
	return &dedupeOperator{Context: c, op: op, seen: newSeenKeys(c, c.State(op.Seen))}
}

func (s *dedupeOperator) Receive(_ int, rows column.Rows) error {
	rows.Sel = s.withKeys(rows)
	if err := s.Reject(exec.CodeInvalid, rows, s.failures); err != nil || len(rows.Sel) == 0 {
		return err
	}
	if err := s.seen.packOldRows(); err != nil {
		return err
	}
	keys, expiry := rows, s.Batch().Now+s.op.Seen.TTL.Microseconds()
	keys.Cols = column.Pick(rows.Cols, s.op.Key)
	isFresh, err := s.seen.add(keys, func(int32) int64 { return expiry })
	if err != nil {
		return err
	}
	s.kept = slices.DeleteFunc(append(s.kept[:0], rows.Sel...), func(row int32) bool { return !isFresh[row] })
	rows.Sel = s.kept
	return s.Emit(rows)
}

// withKeys returns the tuples that have a value in some field of the key, and lists the others as failures.
func (s *dedupeOperator) withKeys(rows column.Rows) column.Selection {
	s.keyed, s.failures = s.keyed[:0], s.failures[:0]
	for _, field := range s.op.Key {
		if col := rows.Cols[field]; len(col.Nulls) == 0 && !col.Type.Is(column.JSON) {
			return rows.Sel
		}
	}
	for _, row := range rows.Sel {
		if slices.ContainsFunc(s.op.Key, func(field int) bool { return hasValue(rows.Cols[field], int(row)) }) {
			s.keyed = append(s.keyed, row)
		} else {
			s.failures = append(s.failures, expr.Failure{Row: row, Err: errNullKey})
		}
	}
	return s.keyed
}

// hasValue is false of JSON's null too, which is what payload->'id' gives for {"id": null}.
func hasValue(col *column.Vector, row int) bool {
	return !col.IsNull(row) && (!col.Type.Is(column.JSON) || string(col.Text(row)) != "null")
}
