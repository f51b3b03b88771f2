package client_test

import (
	"slices"
	"testing"

	"github.com/tine-stream/tine/api/client"
	"github.com/tine-stream/tine/api/wire"
)

const quotients = `
sources: {pairs: {key: [a], fields: {a: int, b: int}}}
views: {quotients: "select a / b as q, a from pairs"}
queries: {all: {steps: [{state_query: {state: quotients, scan: true, values: {q: q}}}]}}
`

func TestEveryReadOfAViewGivesItsFailingRows(t *testing.T) {
	ctx, c := t.Context(), must(client.New(server().URL, client.Options{Token: token}))
	_ = c.Delete(ctx, "shares") // It is there if the tests are repeated.
	must(c.Apply(ctx, "shares", []byte(quotients), client.ApplyOptions{}))
	pairs := map[string][]any{"pairs": {map[string]int{"a": 6, "b": 2}, map[string]int{"a": 1, "b": 0}}}
	must(c.PushSources(ctx, "shares", pairs, client.PushOptions{WriteOptions: client.WriteOptions{Wait: true}}))

	var iterated int64
	for row, err := range c.Rows(ctx, "shares", "quotients", client.StateOptions{OnFailing: func(rows int64) { iterated = rows }}) {
		want(t, "the row", must(row, err), `{"q":3,"a":6}`)
	}
	export := must(c.Export(ctx, "shares", "quotients", client.CSV, client.StateOptions{}))
	defer export.Close()
	for read, failing := range map[string]int64{
		"Rows": iterated, "Export": export.Failing,
		"StatePage": must(c.StatePage(ctx, "shares", "quotients", client.StateOptions{})).Failing,
		"Query":     must(c.Query(ctx, "shares", "all", nil, client.Freshness{})).Failing,
	} {
		if failing != 1 {
			t.Errorf("%s gives %d failing rows, want 1", read, failing)
		}
	}

	views := must(c.Plan(ctx, "shares")).Views
	if len(views) != 1 || !slices.ContainsFunc(views[0].Operators, func(o wire.ViewOperator) bool { return o.Stores != "" }) {
		t.Errorf("the plan has the views %+v", views)
	}
}
