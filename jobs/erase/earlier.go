package erase

import (
	"context"
	"errors"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/jobs/joberr"
)

// earlierFields are the carriers of earlier versions of a topology, whose tuples may still be in the log and the outputs.
// Both maps go by the name of a source or an output.
type earlierFields struct {
	ofSources, ofOutputs map[string][]string
	types                []column.Type
}

// traceEarlierVersions passes over a version that this server cannot plan. The field's own name is looked for in any case.
func (t *Target) traceEarlierVersions(ctx context.Context) error {
	t.earlier = earlierFields{ofSources: map[string][]string{}, ofOutputs: map[string][]string{}}
	for version := 1; version < t.job.Version; version++ {
		p, err := t.job.PlanOfVersion(ctx, version)
		if errors.Is(err, joberr.ErrConflict) {
			continue
		}
		if err != nil {
			return err
		}
		t.earlier.add(p, p.Trace(t.Field))
	}
	return nil
}

func (f *earlierFields) add(p *plan.Plan, trace *plan.Trace) {
	for _, source := range p.Sources {
		f.ofSources[source.Name] = append(f.ofSources[source.Name], trace.NamesIn(source.Node)...)
	}
	for _, output := range p.Outputs {
		f.ofOutputs[output.Name] = append(f.ofOutputs[output.Name], trace.NamesIn(output.Writer)...)
	}
	f.types = append(f.types, carrierTypes(p, trace)...)
}

func carrierTypes(p *plan.Plan, trace *plan.Trace) (types []column.Type) {
	for _, node := range p.Streams.Nodes {
		for _, field := range trace.In(node) {
			types = append(types, node.Schema[field].Type)
		}
	}
	return types
}
