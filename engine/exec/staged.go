package exec

import (
	"context"
	"slices"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/plan"
)

// StagedRows are the changes that one partition of a state's writer has made in the present batch. Lookups see them only
// once the batch has finished.
type StagedRows struct {
	// Stored is applied before Removed, which has only keys. They are for a writer that stores no row after removing it.
	Stored, Removed Buffer

	// inOrder is for any other writer. It has the state's fields, and then whether the row exists.
	inOrder Buffer
	vector  *column.Table
	slots   []int32
}

func newStagedRows(definition *plan.State, m *Memory) StagedRows {
	fields := definition.Fields()
	flagged := append(slices.Clip(fields), column.Field{Type: column.Bool.Type()})
	live := slices.Repeat([]bool{true}, len(flagged))
	return StagedRows{
		Stored: m.NewBuffer(fields, live), Removed: m.NewBuffer(fields[:definition.KeyCount], live),
		inOrder: m.NewBuffer(flagged, live), vector: column.NewTable(flagged),
	}
}

// StageSlots stages the rows that these slots of a partition's KeyedState have now, or their removal. A later call
// overrides an earlier one. It does nothing if no stream looks the state up.
func (s *State) StageSlots(partition int, slots []int32) error {
	if s.Lookups == nil {
		return nil
	}
	cache, staged := s.Partitions[partition], &s.Staged[partition]
	last := len(staged.vector.Cols) - 1
	staged.vector.Reset()
	staged.slots = staged.slots[:0]
	// Rows are applied in runs of stored or of removed ones, so the two kinds are kept apart.
	for _, exists := range []bool{true, false} {
		for _, slot := range slots {
			if cache.Slots[slot].Exists == exists {
				staged.slots = append(staged.slots, slot)
				staged.vector.Cols[last].AppendBool(exists)
			}
		}
	}
	ViewRows(staged.vector.Cols[:last], cache.Rows.Cols, staged.slots)
	staged.vector.Len = len(slots)
	return staged.inOrder.Add(staged.vector.Rows())
}

// Publish lets lookups see a batch that has finished.
func (s *State) Publish(ctx context.Context, batch *Batch) error {
	if s.Lookups == nil {
		return nil
	}
	if s.LoopWrites != nil {
		return s.LoopWrites.publish(ctx, batch)
	}
	write := func(exists bool) Receiver {
		return func(rows column.Rows) error { return s.Lookups.write(ctx, rows, batch, exists, s.Partitions == nil) }
	}
	for i := range s.Staged {
		if err := s.Staged[i].drain(write(true), write(false)); err != nil {
			return err
		}
	}
	return nil
}

func (s *StagedRows) drain(stored, removed Receiver) error {
	if err := s.Stored.Drain(DefaultVectorSize, stored); err != nil {
		return err
	}
	if err := s.Removed.Drain(DefaultVectorSize, removed); err != nil {
		return err
	}
	return s.inOrder.Drain(DefaultVectorSize, func(rows column.Rows) error {
		flags := rows.Cols[len(rows.Cols)-1]
		for rest := rows.Sel; len(rest) > 0; rest = rest[len(rows.Sel):] {
			exists, to := flags.Bool(int(rest[0])), removed
			if exists {
				to = stored
			}
			rows.Sel = rest
			if end := slices.IndexFunc(rest, func(row int32) bool { return flags.Bool(int(row)) != exists }); end >= 0 {
				rows.Sel = rest[:end]
			}
			if err := to(rows); err != nil {
				return err
			}
		}
		return nil
	})
}
