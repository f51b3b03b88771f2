// Package spark is the connector that has Apache Spark read a load's files. Spark runs the source's steps up to each
// first persistent_aggregate, and its views up to their first totals, and the connector appends the partial results. It
// gives the same answer as tine, or refuses.
//
// One query reads the files once, for all branches. Each row carries its place in the plan, and no row is dropped:
// the query groups them by the place where they end, so that what failed is counted beside the accumulators.
//
// Spark takes only the lines that are plainly valid. It sends the others back, and the real decoder checks them:
// one that is invalid is rejected, and one that is valid fails the load.
package spark

import (
	"cmp"
	"fmt"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/jobs/load"
)

// refuse names a step that Spark cannot run with the same answer.
func refuse(step *plan.Node, cause error) *load.RefusalError {
	return &load.RefusalError{Engine: title, Step: step.Path, Cause: cause.Error()}
}

// Query is what Spark runs for one source and format.
type Query struct {
	// Steps has the paths of the steps that run there.
	Steps []string

	source  *plan.Source
	format  load.Format
	options codec.Options
	flow    *flow
}

// SQL returns the query for people to read. A run fits its start to the columns that the files turn out to have.
func (q *Query) SQL() string { return q.with(q.supposedLayout()) + q.flow.totals() }

// with returns the WITH clause, whose last table has each row at the place where it ends.
func (q *Query) with(l layout) string {
	return "WITH " + q.read(l).String() + ",\n" + q.flow.String() + "\n"
}

// Translate returns a source's query, or why there is none. It needs no cluster. It does not look at the files.
func Translate(in load.Input) (*Query, *load.RefusalError) {
	source, format, options := in.Source, in.Format, in.Limits
	for _, field := range source.Fields {
		if err := checkField(field, format); err != nil {
			return nil, refuse(source.Node, fmt.Errorf("field %q: %w", field.Name, err))
		}
	}
	if err := checkSettings(source.Settings, format); err != nil {
		return nil, refuse(source.Node, err)
	}
	f, refusal := newFlow(in)
	if refusal != nil {
		return nil, refusal
	}
	limits := codec.Options{
		MaxTupleBytes: cmp.Or(options.MaxTupleBytes, codec.DefaultMaxTupleBytes), MaxDepth: cmp.Or(options.MaxDepth, codec.DefaultMaxDepth),
	}
	return &Query{Steps: f.paths, source: source, format: format, options: limits, flow: f}, nil
}
