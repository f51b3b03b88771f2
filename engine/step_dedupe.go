package engine

import (
	"errors"
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/plan"
)

var errNullKey = errors.New("every field of the dedupe key is null, so the tuple cannot be told from a repeat")

// dedupeStep passes on a tuple if its key has no row, and gives the key one that expires.
type dedupeStep struct {
	*site
	seen *cache
	keys keyEncoder
	kept column.Selection

	keyed    column.Selection
	failures []expr.Failure
}

func newDedupeStep(s *site, op *plan.Dedupe) *dedupeStep {
	return &dedupeStep{site: s, seen: s.flow.stateOf(op.Seen).shards[s.partition.index], keys: newKeyEncoder(op.Key)}
}

func (s *dedupeStep) receive(_ int, rows column.Rows) error {
	batch := &s.flow.batch
	rows.Sel = s.withKeys(rows)
	if err := s.reject(CodeInvalid, rows, s.failures); err != nil || len(rows.Sel) == 0 {
		return err
	}
	slots, err := s.seen.find(batch.ctx, s.keys.encode(rows))
	if err != nil {
		return err
	}
	s.kept = s.kept[:0]
	for i, row := range rows.Sel {
		id := slots[i]
		if !s.seen.slots[id].exists {
			s.seen.setRow(id, s.keys.fields, int(row))
		} else if !s.seen.hasExpired(id, batch.Now) {
			continue
		}
		s.seen.markChanged(id, batch.Batch, true)
		s.kept = append(s.kept, row)
	}
	rows.Sel = s.kept
	return s.emit(rows)
}

// withKeys returns the tuples that have a value in some field of the key, and lists the others as failures.
func (s *dedupeStep) withKeys(rows column.Rows) column.Selection {
	s.keyed, s.failures = s.keyed[:0], s.failures[:0]
	for _, field := range s.keys.positions {
		if col := rows.Cols[field]; len(col.Nulls) == 0 && !col.Type.Is(column.JSON) {
			return rows.Sel
		}
	}
	for _, row := range rows.Sel {
		if slices.ContainsFunc(s.keys.positions, func(field int) bool { return hasValue(rows.Cols[field], int(row)) }) {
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

// countDuplicates returns how many tuples the dedupe steps took in and neither passed on nor made dead letters of.
func (f *flow) countDuplicates(counts []StepCounts) (duplicates int64) {
	for _, node := range f.plan.Nodes {
		if _, ok := node.Op.(*plan.Dedupe); ok {
			duplicates += counts[node.ID].In - counts[node.ID].Out - counts[node.ID].Failed
		}
	}
	return duplicates
}
