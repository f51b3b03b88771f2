package steps

import (
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/topology"
)

// asEventsStep says that later steps are meant to count the versions of rows. It changes no tuple.
type asEventsStep struct{ AsEvents bool }

func (s *asEventsStep) Form() topology.Form { return topology.Boolean(&s.AsEvents) }

func (s *asEventsStep) Check(c *plan.Checker) plan.Tuples {
	out := c.PassOn(&plan.Pass{}, plan.Edge{})
	out.Node.AsEvents = s.AsEvents
	return out
}
