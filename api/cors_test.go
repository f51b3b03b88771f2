package api_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tine-stream/tine/api"
	"github.com/tine-stream/tine/jobs"
)

const (
	appOrigin   = "https://app.example.test"
	fromApp     = "Origin: " + appOrigin
	allowOrigin = "Access-Control-Allow-Origin"
	wcCounts    = "/v1/topologies/wc/states/counts"
)

func (c client) preflight(path, origin string) answer {
	c.Helper()
	return c.as("").send(http.MethodOptions, path, "", origin, "Access-Control-Request-Method: GET", "Access-Control-Request-Headers: authorization,if-none-match")
}

func TestAPageOnAListedOriginCanReadAnswersAndErrors(t *testing.T) {
	c := newClientWith(t, jobs.Config{}, api.Config{Token: adminToken, CORSOrigins: []string{"http://localhost:3000", appOrigin}}, wordcount)
	c.preflight(wcCounts, fromApp).is(204).hasHeader(allowOrigin, appOrigin).hasHeader("Access-Control-Allow-Headers", "authorization,if-none-match")
	page := c.get(wcCounts, fromApp).is(200)
	for _, a := range []answer{
		page, c.get(wcCounts, fromApp, "If-None-Match: "+page.header.Get("ETag")).is(304),
		c.as("wrong").get(wcCounts, fromApp).is(401), c.get("/v1/unknown", fromApp).is(404), c.send(http.MethodOptions, wcCounts, "", fromApp).is(405),
	} {
		a.hasHeader(allowOrigin, appOrigin).hasHeader("Access-Control-Allow-Credentials", "").hasHeader("Vary", "Origin")
		if exposed := a.header.Get("Access-Control-Expose-Headers"); slices.ContainsFunc([]string{"ETag", "Retry-After"}, func(name string) bool { return !strings.Contains(exposed, name) }) {
			t.Errorf("%v\nexposes %s", a, exposed)
		}
	}
	if vary := c.get(wcCounts).hasHeader(allowOrigin, "").header.Values("Vary"); !slices.Equal(vary, []string{"Origin", "Accept"}) {
		t.Errorf("Vary is %q", vary)
	}
	for _, other := range []string{fromApp + ".evil.test", fromApp + ":444", "Origin: http://app.example.test", "Origin: null"} {
		c.preflight(wcCounts, other).hasHeader(allowOrigin, "").isProblem(403, "--cors-origin")
		c.get(wcCounts, other).hasHeader(allowOrigin, "")
	}
}

func TestNoOriginIsAllowedByDefault(t *testing.T) {
	c := clientOf(t, api.New(nil, api.Config{Token: adminToken})).as(adminToken)
	c.preflight("/healthz", fromApp).lacks("Access-Control")
	c.get("/healthz", fromApp).lacks("Access-Control")
	everyone := []string{api.AnyOrigin}
	clientOf(t, api.New(nil, api.Config{Token: adminToken, CORSOrigins: everyone})).preflight("/healthz", fromApp).is(204).hasHeader(allowOrigin, appOrigin)
	clientOf(t, api.New(nil, api.Config{CORSOrigins: everyone})).get("/healthz", fromApp).lacks("Access-Control").isProblem(403)
}

func TestWithNoTokenAListedOriginOnlyReadsAndPushes(t *testing.T) {
	c := newClientWith(t, jobs.Config{}, api.Config{CORSOrigins: []string{appOrigin}}, wordcount)
	c.preflight(wcCounts, fromApp).is(204)
	c.post("/v1/topologies/wc/sources/sentences", `{"sentence": "a"}`, fromApp).is(202)
	c.get(wcCounts, fromApp).is(200).hasHeader(allowOrigin, appOrigin)
	c.delete("/v1/topologies/wc", fromApp).hasHeader(allowOrigin, appOrigin).isProblem(403, "only read and push")
	c.get(wcCounts, fromApp, "Host: app.example.test").isProblem(403, "Host")
	c.get(wcCounts, "Origin: https://other.test").isProblem(403, "--cors-origin")
	c.delete("/v1/topologies/wc", "Origin: "+c.server.URL).is(204)
}
