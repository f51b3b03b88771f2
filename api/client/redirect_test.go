package client_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tine-stream/tine/api/client"
)

// redirected returns a client whose requests are all sent on with this status, to the same path under /moved.
func redirected(t *testing.T, status int, options client.Options) *client.Client {
	return through(t, options, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if strings.HasPrefix(r.URL.Path, "/moved/") {
			http.StripPrefix("/moved", server).ServeHTTP(w, r)
		} else {
			http.Redirect(w, r, "/moved"+r.URL.RequestURI(), status)
		}
	})
}

func TestAWriteBehindARedirectIsDoneOrIsAnError(t *testing.T) {
	ctx, direct := t.Context(), withMeter("moved")
	writes := func(c *client.Client) []error {
		_, create := c.Create(ctx, []byte("name: moved"+meter))
		_, apply := c.Apply(ctx, "moved", []byte(meter), client.ApplyOptions{})
		_, push := c.PushSources(ctx, "moved", map[string][]any{"requests": {request{"a", 1}}}, client.PushOptions{})
		_, query := c.Query(ctx, "moved", "bill", map[string]string{"customer": "a"}, client.Freshness{})
		_, rows := c.DeleteRows(ctx, "moved", "usage", client.Filter{Where: "true"}, client.WriteOptions{})
		return []error{create, apply, push, query, rows, c.Delete(ctx, "moved")}
	}
	followsAll := &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return nil }}
	for _, status := range []int{http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther} {
		for _, options := range []client.Options{{}, {HTTPClient: followsAll}} {
			c := redirected(t, status, options)
			for i, err := range writes(c) {
				if client.StatusOf(err) != status || !strings.Contains(err.Error(), "/moved/v1/topologies") {
					t.Errorf("write %d behind a %d: got %v, want an error with the Location", i, status, err)
				}
			}
			want(t, "batches, read through the redirect", fmt.Sprint(must(c.Job(ctx, "moved")).AcceptedBatchID), "0")
		}
	}
	for i, err := range writes(redirected(t, http.StatusPermanentRedirect, client.Options{})) {
		if err != nil {
			t.Errorf("write %d behind a 308: %v", i, err)
		}
	}
	_, err := direct.Get(ctx, "moved")
	wantStatus(t, "get", err, http.StatusNotFound)
}

func TestASignInPageIsNoAnswer(t *testing.T) {
	c := through(t, client.Options{}, func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		if r.URL.Path == "/sign-in" {
			_, _ = io.WriteString(w, "<html>Who are you?</html>")
		} else {
			http.Redirect(w, r, "/sign-in", http.StatusTemporaryRedirect)
		}
	})
	_, export := c.Export(t.Context(), "t", "usage", "text/csv", client.StateOptions{})
	for i, err := range []error{export, c.Ready(t.Context()), c.Delete(t.Context(), "t")} {
		if err == nil || !strings.Contains(err.Error(), "/sign-in") {
			t.Errorf("call %d: got %v, want an error with the Location", i, err)
		}
	}
}

func TestATokenDoesNotFollowARedirectOutOfTLS(t *testing.T) {
	front := httptest.NewTLSServer(http.RedirectHandler(server().URL+"/v1/topologies", http.StatusTemporaryRedirect))
	defer front.Close()
	_, err := must(client.New(front.URL, client.Options{Token: token, HTTPClient: front.Client()})).List(t.Context())
	wantStatus(t, "list", err, http.StatusTemporaryRedirect)
}
