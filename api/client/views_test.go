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

const totalWithFeed = `
sources: {orders: {key: [id], fields: {id: int, amount: int}}}
views: {total: {output: changes, sql: select sum(amount) from orders}}
`

func TestDeletionReturnsTheChangesOfAView(t *testing.T) {
	ctx, c := t.Context(), must(client.New(server().URL, client.Options{Token: token}))
	_ = c.Delete(ctx, "voided") // It is there if the tests are repeated.
	must(c.Apply(ctx, "voided", []byte(totalWithFeed), client.ApplyOptions{}))
	must(c.Push(ctx, "voided", "orders", []byte(`[{"id": 1, "amount": 3}, {"id": 2, "amount": 4}]`), client.PushOptions{}))

	receipt := must(c.DeleteSourceRows(ctx, "voided", "orders", client.Filter{Where: "id = 1"}, client.DeleteRowsOptions{Return: []string{"changes"}}))
	changes := receipt.Outputs["changes"]
	if len(changes) != 2 {
		t.Fatalf("the deletion returns %s, want two changes", changes)
	}
	want(t, "the first change", changes[0], `{"sum":7,"_change":"delete"}`)
	want(t, "the second change", changes[1], `{"sum":4,"_change":"insert"}`)
}
