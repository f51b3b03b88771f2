package api_test

import (
	"bytes"
	"compress/gzip"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/tine-stream/tine/api"
	"github.com/tine-stream/tine/jobs"
	"github.com/tine-stream/tine/jobs/connector"
)

const (
	hooks = `
name: hooks
sources:
  stripe: {verify: {scheme: stripe, connection: hook}, fields: {n: int}}
  github: {verify: {scheme: github, connection: hook}, fields: {n: int, event: {type: text or null, header: X-GitHub-Event}}}
  standard: {verify: {scheme: standard, connection: hook}, fields: {n: int}}
  plain: {fields: {n: int, id: {type: text, header: ce-id}}}
views:
  total: select sum(n) as n from (select n from stripe union all select n from github union all select n from standard) every
streams:
  events: {from: github, steps: [{output: events}]}
  others: {from: plain, steps: [{output: others}]}
`
	hookSources = "/v1/topologies/hooks/sources/"
	hookSecret  = "whsec_c2VjcmV0IG9mIHRoZSBzZW5kZXI="
)

func nodeWithSecrets(t *testing.T) jobs.Config {
	node := jobs.Config{Connections: connector.Connections{}}
	node.Connections.Add(must(connector.NewConnection("hook", "secret:"+hookSecret))(t))
	node.Connections.Add(must(connector.NewConnection("words", "secret:not base64"))(t))
	return node
}

func hexSignature(text string) string {
	mac := hmac.New(sha256.New, []byte(hookSecret))
	mac.Write([]byte(text))
	return fmt.Sprintf("%x", mac.Sum(nil))
}

// signed returns the headers with which a scheme's sender would deliver a body. Stripe's id is in the body.
func (c client) signed(scheme, id, body string, at time.Time) []string {
	switch scheme {
	case "stripe":
		return []string{fmt.Sprintf("Stripe-Signature: t=%d,v1=%s", at.Unix(), hexSignature(fmt.Sprint(at.Unix(), ".", body)))}
	case "github":
		return []string{"X-Hub-Signature-256: sha256=" + hexSignature(body), "X-GitHub-Delivery: " + id}
	}
	signature := must(must(standardwebhooks.NewWebhook(hookSecret))(c.T).Sign(id, at, []byte(body)))(c.T)
	return []string{"webhook-id: " + id, fmt.Sprint("webhook-timestamp: ", at.Unix()), "webhook-signature: " + signature}
}

// deliver sends a signed body, with no token, to the source that is named as its scheme.
func (c client) deliver(scheme, query, id, body string, headers ...string) answer {
	c.Helper()
	return c.as("").post(hookSources+scheme+query, body, append(c.signed(scheme, id, body, time.Now()), headers...)...)
}

func (c client) hasTotal(n int) {
	c.Helper()
	c.get("/v1/topologies/hooks/states/total").has("rows", fmt.Sprintf(`[{"n": %d}]`, n))
}

func TestARedeliveryCountsOnceWhateverItsBody(t *testing.T) {
	node := nodeWithSecrets(t)
	c := newClientWith(t, node, api.Config{Token: adminToken})
	node.DatabaseURL = c.databaseURL
	other := startNode(t, node, api.Config{Token: adminToken})
	c.post("/v1/topologies", hooks).is(201)
	// The same id goes to each source, and is a client's key as well.
	c.post(hookSources+"github", `{"n": 100}`, "Idempotency-Key: a").is(202)
	for i, scheme := range []string{"stripe", "github", "standard"} {
		batch := fmt.Sprint(2 + 2*i)
		other.deliver(scheme, "?wait=true&timeout=1m", "a", `{"id": "a", "n": 1}`).has("batch_id", batch).hasHeader("Idempotent-Replayed", "")
		for _, again := range []string{`{"id": "a", "n": 1}`, `{"id": "a", "n": 50}`, `{"id": "a", "n": "invalid"}`} {
			c.deliver(scheme, "?wait=true", "a", again, "Idempotency-Key: "+again).has("batch_id", batch).hasHeader("Idempotent-Replayed", "true")
		}
		c.deliver(scheme, "", "b", `{"id": "b", "n": "invalid"}`).isProblem(422, `field "n"`)
		c.deliver(scheme, "?wait=true", "b", `{"id": "b", "n": 10}`, "Idempotency-Key: a").is(200).hasHeader("Idempotent-Replayed", "")
	}
	c.send(http.MethodPut, "/v1/topologies/hooks", hooks+"description: updated").is(200)
	body := `{"n": 1}`
	other.post(hookSources+"github", body, c.signed("github", "a", body, time.Now())...).is(202).hasHeader("Idempotent-Replayed", "true")
	c.hasTotal(133)
}

func TestASignatureAllowsItsPushAndTellsAStrangerNothing(t *testing.T) {
	c := newClientWith(t, nodeWithSecrets(t), api.Config{Token: adminToken}, hooks)
	const body = `{"n": 1}`
	stranger, headers := c.as(""), c.signed("standard", "a", body, time.Now())
	refusal := stranger.post(hookSources+"standard", body+" ", headers...).is(401).body
	for _, path := range []string{hookSources + "github", hookSources + "plain", hookSources + "standar", "/v1/topologies/hook/sources/standard", "/v1/topologies/%00/sources/%00"} {
		stranger.post(path, body, headers...).equals(401, refusal)
		stranger.post(path+"?return=x&unknown=1", body, append(headers, `If-Match: "x"`, "Content-Type: image/png")...).equals(401, refusal)
		stranger.post(path, body).isProblem(401, "Bearer")
	}
	stranger.post(strings.TrimSuffix(hookSources, "/"), body, headers...).isProblem(401, "Bearer")
	stranger.delete(hookSources+"standard", headers...).isProblem(401, "Bearer")
	stranger.post(hookSources+"standard", body, c.signed("standard", "a", body, time.Now().Add(-time.Hour))...).isProblem(401, "clock")
	c.deliver("github", "?return=events", "a", body).isProblem(403, "return")
	c.deliver("github", "?watermark=2030-01-01", "a", body).isProblem(403, "watermark")

	// A token is enough, whatever the signature, and a proxy's credentials do no harm.
	c.post(hookSources+"github?return=events", body, "X-Hub-Signature-256: wrong").has("outputs", `{"events": [{"n": 1, "event": null}]}`)
	c.deliver("standard", "?wait=true", "a", body, "Authorization: Basic eDp5").is(200)
	c.hasTotal(2)
}

func TestWithoutATokenASourceThatVerifiesTakesOnlySignedPushesAndFromAnyHost(t *testing.T) {
	c := newClientWith(t, nodeWithSecrets(t), api.Config{}, hooks)
	const body = `{"n": 1}`
	tunnel, headers := []string{"Host: hooks.example.com", "Origin: https://example.com"}, c.signed("github", "a", body, time.Now())
	c.post(hookSources+"github", body).isProblem(401, "X-Hub-Signature-256")
	c.post(hookSources+"github?watermark=2030-01-01", "").is(401)
	c.post(hookSources+"github", body+" ", headers...).is(401)
	c.post(strings.TrimSuffix(hookSources, "/"), `{"github": [{"n": 1}]}`, headers...).isProblem(401, "its own URL")
	c.deliver("github", "?return=events", "a", body).is(403)
	c.post(hookSources+"plain", body, append(headers, "ce-id: 1")...).is(202)

	c.deliver("github", "?wait=true", "a", body, tunnel...).is(200)
	c.post(hookSources+"github", body, tunnel...).isProblem(403, "not local")
	c.post(hookSources+"plain", body, slices.Concat(headers, tunnel, []string{"ce-id: 1"})...).isProblem(401, "no source at this address")
	for _, path := range []string{"/v1/topologies/hooks/job/pause", hookSources + "github/loads", "/v1/topologies/hooks/sources"} {
		c.post(path, body, append(headers, tunnel...)...).isProblem(403, "not local")
	}
	c.delete(hookSources+"github", append(headers, tunnel...)...).isProblem(403, "not local")
	c.hasTotal(1)
}

func TestGitHubsFormsAndPingsAndCompressedBodies(t *testing.T) {
	c := newClientWith(t, nodeWithSecrets(t), api.Config{Token: adminToken}, hooks)
	c.deliver("github", "?wait=true", "ping", `{"zen": "Keep it simple."}`, "X-GitHub-Event: ping").has("rejected", "1")
	c.deliver("github", "", "form", "payload="+url.QueryEscape(`{"n": 1}`), "Content-Type: application/x-www-form-urlencoded", "X-GitHub-Event: push").is(202)
	c.deliver("github", "?on_error=skip", "skipped", `{}`).is(202)

	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	must(io.WriteString(packer, `{"n": 10}`))(t)
	packer.Close()
	c.as("").post(hookSources+"github", packed.String(), append(c.signed("github", "zip", `{"n": 10}`, time.Now()), "Content-Encoding: gzip")...).is(401)
	c.deliver("github", "?wait=true", "zip", packed.String(), "Content-Encoding: gzip").is(200)
	c.hasTotal(11)
}

func TestStrangersHoldNoMemoryThatOthersNeed(t *testing.T) {
	c := newClientWith(t, nodeWithSecrets(t), api.Config{Token: adminToken, Memory: 8 << 20, ClientTimeout: time.Hour}, hooks)
	// This body is larger than its pool and stalls. The write returns only once the server has read more than the sockets hold.
	from, to := io.Pipe()
	stalled, answered := c.as("").request(http.MethodPost, hookSources+"github", from, "X-Hub-Signature-256: wrong"), make(chan int)
	go func() {
		defer close(answered)
		if response, err := c.server.Client().Do(stalled); err == nil {
			response.Body.Close()
			answered <- response.StatusCode
		}
	}()
	must(to.Write(make([]byte, 24<<20)))(t)

	c.post(hookSources+"github", `{"n": 1}`+strings.Repeat(" ", 4<<20)).is(202)
	c.deliver("github", "?wait=true", "a", `{"n": 1}`).is(200)
	_, _ = to.Write(make([]byte, 2<<20)) // The refusal may come before all of it is sent.
	to.Close()
	if status := <-answered; status != http.StatusRequestEntityTooLarge {
		t.Errorf("the stranger got %d", status)
	}
}

func TestAHeaderOfAFieldIsPartOfAnIdempotentRequest(t *testing.T) {
	c := newClientWith(t, nodeWithSecrets(t), api.Config{}, hooks)
	const path, body = hookSources + "plain?return=others", `{"n": 1}`
	c.post(path, body, "Idempotency-Key: k", "ce-id: a%20b").has("outputs", `{"others": [{"n": 1, "id": "a b"}]}`)
	c.post(path, body, "Idempotency-Key: k", "ce-id: a%20b", "ce-time: later").hasHeader("Idempotent-Replayed", "true")
	c.post(path, body, "Idempotency-Key: k", "ce-id: c").isProblem(422, "different request")
}

func TestMistakesInVerifyAndHeaderAreNamed(t *testing.T) {
	c := newClientWith(t, nodeWithSecrets(t), api.Config{})
	for source, words := range map[string]string{
		`{verify: {scheme: standard, connection: words}, fields: {n: int}}`: "whsec_ and then base64",
		`{verify: {scheme: stripe, connection: nowhere}, fields: {n: int}}`: "--connection nowhere=secret:",
		`{verify: {scheme: slack, connection: hook}, fields: {n: int}}`:     "stripe",
		`{fields: {n: {type: text, header: authorization}}}`:                "credentials",
		`{fields: {n: {type: text, header: "a b"}}}`:                        "not the name of a header",
		`{fields: {n: {type: text, header: a, path: b}}}`:                   "one place",
	} {
		answer := c.post("/v1/topologies", "{name: t, sources: {s: "+source+"}, views: {v: select count(*) from s}}")
		if answer.isProblem(422, words); strings.Contains(answer.body, "not base64") {
			t.Errorf("%v\nhas the secret", answer)
		}
	}
	c.post("/v1/topologies", "{name: t, sources: {s: {fields: {n: int}}}, queries: {q: {fields: {a: {type: int, header: a}}, steps: [{filter: a > 0}]}}}").
		isProblem(422, "a query gets no pushes")
}
