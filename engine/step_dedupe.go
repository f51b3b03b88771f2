package engine

import (
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/plan"
)

// dedupeStep passes on a tuple if its key has no row, and gives the key one that expires.
type dedupeStep struct {
	*site
	seen *cache
	keys keyEncoder
	kept column.Selection
}

func newDedupeStep(s *site, op *plan.Dedupe) *dedupeStep {
	return &dedupeStep{site: s, seen: s.flow.stateOf(op.Seen).shards[s.partition.index], keys: newKeyEncoder(op.Key)}
}

func (s *dedupeStep) receive(_ int, rows column.Rows) error {
	batch := &s.flow.batch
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

// countDuplicates returns how many tuples the dedupe steps took in and neither passed on nor made dead letters of.
func (f *flow) countDuplicates(counts []StepCounts) (duplicates int64) {
	for _, node := range f.plan.Nodes {
		if _, ok := node.Op.(*plan.Dedupe); ok {
			duplicates += counts[node.ID].In - counts[node.ID].Out - counts[node.ID].Failed
		}
	}
	return duplicates
}
