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
		invalid := a.Incomplete || IsUnknown(a.Type)
		for _, arg := range a.Args {
			definition.Args = append(definition.Args, column.Field{Name: arg.Name.Text, Type: arg.Value})
			invalid = invalid || IsUnknown(arg.Value)
		}
		for _, e := range expressions {
			invalid = invalid || e.Invalid
		}
		if invalid {
			b.library.Define(name, agg.Definition{}) // Its name is known, so that its uses are not reported too.
			continue
		}
		for _, diagnostic := range b.library.Define(name, definition) {
			if e := expressions[diagnostic.Key]; e.Syntax != nil {
				b.Report(e.At, "%q: %s", diagnostic.Key, e.Explain(diagnostic.Err))
			} else {
				b.Report(doc.Name.At, "%v", diagnostic.Err)
			}
		}
	}
}
