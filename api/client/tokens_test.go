package client_test

import (
	"testing"

	"github.com/tine-stream/tine/api/client"
	"github.com/tine-stream/tine/api/wire"
)

func TestATenantPollsItsRows(t *testing.T) {
	ctx, admin := t.Context(), withMeter("polled", request{"acme", 1}, request{"globex", 2})
	made := must(admin.CreateToken(ctx, wire.TokenRequest{
		Scopes: []string{"read", "push"}, Where: wire.FieldValues{"customer": "acme"}, States: []string{"usage"}, ExpiresIn: "1h",
	}))
	defer admin.RevokeToken(ctx, made.ID) //nolint:errcheck // Other tests of this server list its tokens.
	acme := must(client.New(server().URL, client.Options{Token: made.Token}))
	if access := must(acme.Access(ctx)); !access.Limited || len(access.Scopes) != 2 {
		t.Errorf("got %+v, want the token's two scopes, and that it is limited", access)
	}
	etag := ""
	poll := func(after int64) *wire.StatePage {
		page, next, err := acme.PollState(ctx, "polled", "usage", client.StateOptions{Freshness: client.Freshness{After: after}}, etag)
		if err != nil {
			t.Fatal(err)
		}
		etag = next
		return page
	}
	want(t, "the first page", poll(0).Rows, `[{"customer":"acme","requests":1,"bytes":1}]`)
	for range 2 {
		if page := poll(0); page != nil {
			t.Errorf("got %s, though nothing has changed", page.Rows)
		}
	}
	receipt := must(acme.PushSources(ctx, "polled", map[string][]any{"requests": {request{"acme", 4}}}, client.PushOptions{}))
	want(t, "the page after a push", poll(receipt.BatchID).Rows, `[{"customer":"acme","requests":2,"bytes":5}]`)
}
