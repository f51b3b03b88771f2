package plan

import (
	"strings"

	"github.com/tine-stream/tine/engine/agg"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/topology"
)

// defineAggregators adds the aggregators that the document defines to the library.
func (b *builder) defineAggregators() {
	for _, doc := range b.doc.Aggregators {
		// Expressions fold the name of a function to lower case.
		name, a := strings.ToLower(doc.Name.Text), doc.Value
		expressions := map[string]topology.Expression{
			"zero": a.Zero, "init": a.Init, "combine": a.Combine, "reduce": a.Reduce, "complete": a.Complete,
		}
		definition := agg.Definition{
			Type: a.Type, Zero: a.Zero.Syntax, Init: a.Init.Syntax, Combine: a.Combine.Syntax, Reduce: a.Reduce.Syntax, Complete: a.Complete.Syntax,
		}
		faulty := a.Incomplete || IsUnknown(a.Type)
		for _, arg := range a.Args {
			definition.Args = append(definition.Args, column.Field{Name: arg.Name.Text, Type: arg.Value})
			faulty = faulty || IsUnknown(arg.Value)
		}
		for _, e := range expressions {
			faulty = faulty || e.Faulty
		}
		if faulty {
			b.library.Define(name, agg.Definition{}) // known by name, so that its uses are no faults
			continue
		}
		for _, fault := range b.library.Define(name, definition) {
			if e := expressions[fault.Key]; e.Syntax != nil {
				b.Report(e.At, "%q: %s", fault.Key, e.Explain(fault.Err))
			} else {
				b.Report(doc.Name.At, "%v", fault.Err)
			}
		}
	}
}
