package plan

import (
	"errors"
	"slices"
)

// AwaitPartitions returns the sources that read a topic and whose tuples come to the step, which is to wait for their slowest
// partitions. It does not look past a node that waits for them itself.
func (c *Checker) AwaitPartitions(waitsItself func(*Node) bool) (names []string) {
	if !slices.ContainsFunc(c.plan.Sources, func(s *Source) bool { return s.Kafka != nil }) {
		return nil
	}
	seen := map[*Node]bool{}
	for pending := []*Node{c.In.Node}; len(pending) > 0; pending = pending[1:] {
		node := pending[0]
		if node == nil || seen[node] || waitsItself(node) {
			continue
		}
		seen[node] = true
		for _, edge := range node.Inputs {
			pending = append(pending, edge.From)
		}
		at := slices.IndexFunc(c.plan.Sources, func(s *Source) bool { return s.Node == node && s.Kafka != nil })
		if at >= 0 {
			c.plan.Sources[at].IsAwaited, names = true, append(names, c.plan.Sources[at].Name)
		}
	}
	c.CountEffort(len(seen))
	return names
}

// refuseJoinedTopics finds the sources that read a topic and would lose every tuple at a join, since a connector's batch has
// no other source.
func (b *builder) refuseJoinedTopics() {
	for _, source := range b.plan.Sources {
		if source.Kafka == nil {
			continue
		}
		if unmatched, ok := errors.AsType[*UnmatchedError](b.plan.CheckPushAlone(source)); ok {
			b.Report(source.Kafka.Connection.At, "the records for %q would reach no state or output: the join at %s pairs tuples within one batch, "+
				"and a batch from Kafka has no other source; join the sources in a view, or store one side with partition_persist and look it up with state_query",
				source.Name, unmatched.Join)
		}
	}
}
