package steps

import (
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/topology"
)

// These steps only say how tuples move, which is a property of the edge into their node. The node itself does nothing.

const maxPartitions = 256

// repartitionStep moves tuples without looking at them.
type repartitionStep struct{ Grouping string }

func (s *repartitionStep) Form() topology.Form {
	return topology.OneOf(&s.Grouping, "shuffle", "broadcast", "global", "batch_global", "identity")
}

func (s *repartitionStep) Check(c *plan.Checker) plan.Tuples {
	return c.PassOn(&plan.Pass{}, plan.Edge{Grouping: plan.Grouping(s.Grouping)})
}

// partitionByStep moves tuples by a hash of some fields.
type partitionByStep struct{ Fields []topology.Name }

func (s *partitionByStep) Form() topology.Form {
	return topology.References(&s.Fields).AtLeast(1, "one field")
}

func (s *partitionByStep) Check(c *plan.Checker) plan.Tuples {
	key, _ := c.Pick(s.Fields)
	return c.PassOn(&plan.Pass{}, plan.Edge{Grouping: plan.ByFields, Key: key})
}

// partitionStep moves tuples to where an expression says.
type partitionStep struct{ Target topology.Expression }

func (s *partitionStep) Form() topology.Form { return topology.Expr(&s.Target) }

func (s *partitionStep) Check(c *plan.Checker) plan.Tuples {
	target := c.Compile("partition", s.Target)
	if t := target.Type(); t.Kind != column.Int && !plan.IsUnknown(t) {
		c.Report(s.Target.At, "partition needs an int or an int array, not %s; partition_by hashes fields of any type", t)
	}
	return c.PassOn(&plan.Pass{}, plan.Edge{Grouping: plan.Custom, Partitioner: target})
}

// parallelismHintStep asks for a number of partitions.
type parallelismHintStep struct{ Partitions int }

func (s *parallelismHintStep) Form() topology.Form {
	return topology.Count(&s.Partitions, maxPartitions)
}

func (s *parallelismHintStep) Check(c *plan.Checker) plan.Tuples {
	out := c.PassOn(&plan.Pass{}, plan.Edge{})
	out.Node.ParallelismHint = s.Partitions
	return out
}
