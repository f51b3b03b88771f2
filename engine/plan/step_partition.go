package plan

import (
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/topology"
)

func (s *step) partitionBy(body *topology.PartitionBy) tuples {
	key, _ := s.pick(body.Fields)
	return s.passOn(&Pass{}, Edge{Grouping: ByFields, Key: key})
}

func (s *step) partition(body *topology.Partition) tuples {
	target := s.compile("partition", body.Target)
	if t := target.Type(); t.Kind != column.Int && !isUnknown(t) {
		s.faults.Add(body.Target.At, "partition needs an int or an int array, not %s; partition_by hashes fields of any type", t)
	}
	return s.passOn(&Pass{}, Edge{Grouping: Custom, Partitioner: target})
}

func (s *step) parallelismHint(body *topology.ParallelismHint) tuples {
	out := s.passOn(&Pass{}, Edge{})
	out.node.hint = body.Partitions
	return out
}

// gather returns the repartition that a step implies: by its key, or whole if it has none.
func gather(key []int, whole Grouping) Edge {
	if len(key) == 0 {
		return Edge{Grouping: whole}
	}
	return Edge{Grouping: ByFields, Key: key}
}
