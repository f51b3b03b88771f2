package engine

import (
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/exec"
)

// spoutOperator emits this partition's share of a source's tuples, which is a consecutive run of the push. It has no
// input, so it emits in Finish.
type spoutOperator struct {
	*exec.Context
	source int
}

func (*spoutOperator) Receive(int, column.Rows) error { return nil }

func (s *spoutOperator) Finish() error {
	sources := s.Batch().Sources
	if s.source >= len(sources) || sources[s.source] == nil {
		return nil
	}
	if exec.AreChanges(sources[s.source], s.Node.Schema) {
		s.countChanges(sources[s.source])
		return nil // The keyed source reads them itself.
	}
	table, index, count := sources[s.source], s.Partition.Index, s.Node.Stage.Parallelism
	runStart := func(index int) int { return index*(table.Len/count) + min(index, table.Len%count) }
	s.Counts.In += int64(runStart(index+1) - runStart(index))
	return exec.EmitTable(table, runStart(index), runStart(index+1), s.VectorSize(), s.Emit)
}

func (s *spoutOperator) countChanges(last *column.Table) {
	if s.Partition.Index > 0 {
		return
	}
	count := int64(last.Len)
	if about := s.Batch().Tables[s.source]; about != nil {
		count += about.StagedRows
	}
	s.Counts.In, s.Counts.Out = s.Counts.In+count, s.Counts.Out+count
}
