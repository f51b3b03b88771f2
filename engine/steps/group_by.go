package steps

import (
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/topology"
)

// groupByStep gives the next step its key.
type groupByStep struct{ Fields []topology.Name }

func (s *groupByStep) Form() topology.Form {
	return topology.References(&s.Fields).AtLeast(1, "one field")
}

func (s *groupByStep) Check(c *plan.Checker) plan.Tuples {
	return c.GroupNextStep(s.Fields)
}
