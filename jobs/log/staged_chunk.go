package log

import (
	"fmt"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/store"
)

// A staged chunk has groups, under the name of their totals. Or it has one row that counts the failing rows of a view,
// under the name that failingName gives.

var failingSchema = column.Schema{{Name: "failing", Type: column.Int.Type()}}

func failingName(view *plan.View) string { return view.Path() + ", failing rows" }

// totalsName is the node's path. All nodes of a view have the same, so its totals are numbered.
func totalsName(p *plan.Plan, totals *plan.Node) string {
	if totals.View == nil {
		return totals.Path
	}
	number := 1
	for _, node := range p.Streams.Nodes[:totals.ID] {
		if node.View == totals.View && node.Traits.Kind == plan.UpdatesTotals {
			number++
		}
	}
	return fmt.Sprintf("%s, totals %d", totals.Path, number)
}

// EncodePartials returns the chunk that stages some partial results of a plan.
func EncodePartials(p *plan.Plan, partials engine.PartialGroups) store.StagedPartials {
	step := partials.Step
	if partials.Failing == 0 {
		schema := step.Traits.Aggregation.PartialSchema()[:len(partials.Table.Cols)] // An earlier format lacks the last columns.
		return store.StagedPartials{Step: totalsName(p, step), Data: codec.AppendChunk(nil, schema, partials.Table)}
	}
	count := column.NewTable(failingSchema)
	count.Cols[0].AppendInt(partials.Failing)
	count.Len = 1
	return store.StagedPartials{Step: failingName(step.View), Data: codec.AppendChunk(nil, failingSchema, count)}
}

// decodePartials is false of a chunk that does not fit the plan.
func decodePartials(p *plan.Plan, stored store.StagedPartials) (engine.PartialGroups, bool) {
	_, table, err := codec.DecodeChunk(stored.Data)
	if err != nil {
		return engine.PartialGroups{}, false
	}
	for _, view := range p.Views {
		if failingName(view) == stored.Step && len(table.Cols) == 1 && len(table.Cols[0].Ints) == 1 {
			return engine.PartialGroups{Step: view.State.Writer, Failing: table.Cols[0].Ints[0]}, table.Cols[0].Ints[0] > 0
		}
	}
	for _, node := range p.Streams.Nodes {
		if node.Traits.Kind == plan.UpdatesTotals && totalsName(p, node) == stored.Step {
			return engine.PartialGroups{Step: node, Table: table}, node.Traits.Aggregation.UpgradePartials(table)
		}
	}
	return engine.PartialGroups{}, false
}
