package client_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tine-stream/tine/api/client"
	"github.com/tine-stream/tine/api/wire"
)

func collect[T any](items iter.Seq2[T, error]) (all []T) {
	for item, err := range items {
		all = append(all, must(item, err))
	}
	return all
}

func wantStatus(t *testing.T, what string, err error, status int) {
	t.Helper()
	if client.StatusOf(err) != status {
		t.Errorf("%s: got %v, want a %d", what, err, status)
	}
}

func TestTopologiesAndJobs(t *testing.T) {
	ctx, c := t.Context(), withMeter("life", request{"a", 1})
	stored := must(c.Get(ctx, "life"))
	smaller := []byte(strings.Replace(meter, "requests: count(*), ", "", 1))
	for status, options := range map[int]client.ApplyOptions{
		http.StatusConflict: {IfMatch: stored.ETag}, http.StatusPreconditionFailed: {Discard: true, CreateOnly: true},
	} {
		_, err := c.Apply(ctx, "life", smaller, options)
		wantStatus(t, "update", err, status)
	}
	update := must(c.Apply(ctx, "life", smaller, client.ApplyOptions{Discard: true, IfMatch: stored.ETag, Timeout: time.Second}))
	want(t, "dropped", update.Dropped[0].Path, "states.usage.requests")
	_, err := c.Apply(ctx, "life", smaller, client.ApplyOptions{IfMatch: stored.ETag})
	wantStatus(t, "an old ETag", err, http.StatusPreconditionFailed)

	want(t, "paused", must(c.Pause(ctx, "life")).Status, "paused")
	receipt := must(c.Push(ctx, "life", "requests", nil, client.PushOptions{}))
	want(t, "awaited while paused", must(c.Await(ctx, "life", receipt.BatchID)).Status, "paused")
	must(c.Resume(ctx, "life"))
	want(t, "committed", fmt.Sprint(must(c.Await(ctx, "life", receipt.BatchID)).CommittedBatchID, must(c.Commits(ctx, "life", 1))[0].LastBatchID), "2 2")
	_, err = c.Skip(ctx, "life", 3)
	wantStatus(t, "skip", err, http.StatusConflict)

	want(t, "plan", must(c.Plan(ctx, "life")).Stages[0].Steps[0], "sources.requests")
	want(t, "drawing", must(c.DrawPlan(ctx, "life", "dot"))[:7], "digraph")
	want(t, "schema", must(c.Schema(ctx, "life")).States[0].Key[0].Name, "customer")
	want(t, "draft", must(c.Draft(ctx, []byte("k,n\n\xe9,1\nb"), client.DraftOptions{Name: "a.csv", Charset: "latin1", Size: 99})).Sample, "k,n\né,1")
	want(t, "dry run", must(c.DryRun(ctx, fmt.Appendf(nil, `{topology: %s, batches: [push: {requests: [[a, 2]]}]}`, stored.Definition))).States["usage"],
		`[{"customer":"a","requests":1,"bytes":2}]`)
	if err := errors.Join(c.Ready(ctx), c.Delete(ctx, "life")); err != nil || !json.Valid(must(c.JSONSchema(ctx))) {
		t.Fatal(err)
	}
	_, err = c.Job(ctx, "life/../feed")
	wantStatus(t, "a name that is a path", err, http.StatusNotFound)
}

func TestReadsTakeEveryOption(t *testing.T) {
	ctx, c := t.Context(), withMeter("reads", request{"a", 9007199254740993}, request{"b", 2}, request{"c", 3})
	for rows, options := range map[string]client.StateOptions{
		`[{"requests":3,"bytes":9007199254740998}]`:                {Rollup: []string{}},
		`[{"customer":"a","requests":1,"bytes":9007199254740993}]`: {AsOf: new(int64(1))},
		`[{"customer":"c","requests":1,"bytes":3} {"customer":"b","requests":1,"bytes":2}]`: {
			Filter: client.Filter{Where: "bytes < 9"}, OrderBy: []string{"-customer"}, Limit: 1,
		},
	} {
		want(t, "rows", collect(c.Rows(ctx, "reads", "usage", options)), rows)
	}
	_, err := c.DeleteSourceRows(ctx, "reads", "requests", client.Filter{Where: "true"}, client.DeleteRowsOptions{})
	wantStatus(t, "deleting from a source with no key", err, http.StatusConflict)
	deletion := must(c.DeleteRows(ctx, "reads", "usage", client.Filter{Equal: url.Values{"customer": {"a", "b"}}}, client.WriteOptions{}))
	export := must(c.Export(ctx, "reads", "usage", client.CSV, client.StateOptions{Freshness: client.Freshness{After: deletion.BatchID}}))
	defer export.Close()
	want(t, "export", fmt.Sprint(export.BatchID, " ", string(must(io.ReadAll(export)))), "4 customer,requests,bytes\nc,1,3\n")
	want(t, "query", must(c.Query(ctx, "reads", "bill", url.Values{"customer": {"c"}}, client.Freshness{})).Rows, `[{"customer":"c","bytes":3}]`)
	want(t, "feed", fmt.Sprint(len(collect(c.Output(ctx, "reads", "seen", client.FeedOptions{FromBatch: 2, Limit: 1})))), "2")
	want(t, "feed from next", fmt.Sprint(len(collect(c.Output(ctx, "reads", "seen", client.FeedOptions{FromBatch: client.FromNext})))), "0")
}

func TestPushTakesEveryOption(t *testing.T) {
	ctx, c := t.Context(), withMeter("options")
	body := []byte("[{\"customer\": \"a\", \"bytes\": 1},\n{}]")
	options := client.PushOptions{
		WriteOptions: client.WriteOptions{IdempotencyKey: "k"}, SkipInvalid: true, Return: []string{"seen"},
		Watermark: time.Unix(1, 0), LineOffset: 100, TupleOffset: 10,
	}
	first, repeat := must(c.Push(ctx, "options", "requests", body, options)), must(c.Push(ctx, "options", "requests", body, options))
	want(t, "replayed, committed", fmt.Sprint(first.Replayed, repeat.Replayed, repeat.Committed()), "false true true")
	want(t, "outputs", repeat.Outputs["seen"], `[{"customer":"a","bytes":1}]`)
	want(t, "dead letter", collect(c.DeadLetters(ctx, "options", client.DeadLetterOptions{Code: "invalid"}))[0].Error[:18], "line 102, tuple 12")
	if _, err := c.Push(ctx, "options", "requests", nil, options); !errors.Is(err, client.ErrKeyReused) {
		t.Errorf("another body: got %v", err)
	}
}

func TestTokens(t *testing.T) {
	ctx, c := t.Context(), withMeter("guarded")
	created := must(c.CreateToken(ctx, wire.TokenRequest{Name: "reader", Scopes: []string{"read"}, Topology: new("guarded")}))
	reader := must(client.New(server().URL, client.Options{Token: created.Token}))
	want(t, "visible", must(reader.List(ctx))[0].Name, "guarded")
	want(t, "listed", must(c.Tokens(ctx))[0].Name, "reader")
	wantStatus(t, "delete", reader.Delete(ctx, "guarded"), http.StatusForbidden)
	if err := c.RevokeToken(ctx, created.ID); err != nil {
		t.Fatal(err)
	}
	_, err := reader.List(ctx)
	wantStatus(t, "revoked", err, http.StatusUnauthorized)
}

func TestOnlyWhatIsSafeIsRetried(t *testing.T) {
	withMeter("retried")
	var tries atomic.Int64
	c := through(t, client.Options{}, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if tries.Add(1) > 1 {
			server.ServeHTTP(w, r)
			return
		}
		server.ServeHTTP(httptest.NewRecorder(), r)
		http.Error(w, "the answer was lost", http.StatusBadGateway)
	})
	receipt := must(c.Push(t.Context(), "retried", "requests", []byte(`{"customer": "a", "bytes": 1}`), client.PushOptions{}))
	want(t, "batch, replayed, retried", fmt.Sprint(receipt.BatchID, receipt.Replayed, receipt.Retried), "1 true true")
	tries.Store(0)
	wantStatus(t, "delete", c.Delete(t.Context(), "retried"), http.StatusBadGateway)
}

func TestNoRetryComesBeforeRetryAfter(t *testing.T) {
	var tries atomic.Int64
	c := through(t, client.Options{}, func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.Header().Set("Retry-After", []string{"0", "3600"}[min(tries.Add(1)-1, 1)])
		w.WriteHeader(http.StatusTooManyRequests)
	})
	_, err := c.Pause(t.Context(), "busy")
	if refusal, ok := errors.AsType[*client.Error](err); !ok || refusal.RetryAfter != time.Hour || tries.Load() != 2 {
		t.Errorf("got %v after %d tries, want the second refusal, whose pause is past RetryFor", err, tries.Load())
	}
}
