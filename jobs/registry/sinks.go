package registry

import (
	"slices"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/store"
)

// StoredSink returns what the store knows a sink by.
func StoredSink(sink *plan.Sink) store.Sink {
	if sink.Output == nil {
		return store.Sink{Name: sink.Name, Feed: engine.DeadLetterFeed}
	}
	return store.Sink{Name: sink.Name, Feed: sink.Output.Name}
}

// StoredSinks returns the StoredSink of each of a plan's sinks.
func StoredSinks(p *plan.Plan) (sinks []store.Sink) {
	for _, sink := range p.Sinks {
		sinks = append(sinks, StoredSink(sink))
	}
	return sinks
}

// LosesSinksTo reports whether another version lacks one of this one's sinks, or gives it another feed. If this one
// cannot be planned, that may be so.
func (j *Job) LosesSinksTo(next *plan.Plan) bool {
	kept := StoredSinks(next)
	return j.Plan == nil || slices.ContainsFunc(StoredSinks(j.Plan), func(s store.Sink) bool { return !slices.Contains(kept, s) })
}
