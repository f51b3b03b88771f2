package plan

import (
	"github.com/tine-stream/tine/engine/nearest"
	"github.com/tine-stream/tine/engine/topology"
)

// Sink carries a feed to a place outside.
type Sink struct {
	Name string
	topology.Sink
	// Output is nil for a sink of the dead letters.
	Output *Output
}

// Sink returns the sink of this name, or nil.
func (p *Plan) Sink(name string) *Sink {
	for _, sink := range p.Sinks {
		if sink.Name == name {
			return sink
		}
	}
	return nil
}

func (b *builder) planSink(doc topology.Named[topology.Sink]) {
	from := doc.Value.From
	sink := &Sink{Name: doc.Name.Text, Sink: doc.Value, Output: b.plan.outputs[from.Text]}
	b.plan.Sinks = append(b.plan.Sinks, sink)
	switch {
	case from.Text == topology.DeadLetters && sink.Output != nil:
		b.Report(from.At, "%s stands for the dead letters here, so give the output of that name another", from.Text)
	case from.Text == topology.DeadLetters, from.Text == "", sink.Output != nil:
	case b.states[from.Text] != nil:
		b.Report(from.At, "a sink delivers an output, and %q is a view or a state; give the view an output, or the stream an output step", from.Text)
	default:
		names := []string{topology.DeadLetters}
		for _, output := range b.plan.Outputs {
			names = append(names, output.Name)
		}
		b.Report(from.At, "there is no output %q%s", from.Text, nearest.Hint(from.Text, names))
	}
}
