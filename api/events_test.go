package api_test

import (
	"bufio"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tine-stream/tine/api"
	"github.com/tine-stream/tine/jobs"
)

// eventStream reads server-sent events as a browser does.
type eventStream struct {
	*testing.T
	lines  *bufio.Scanner
	lastID string
}

func (c client) listen(path string, headers ...string) *eventStream {
	request := c.request(http.MethodGet, path, nil, append(headers, "Accept: text/event-stream")...)
	response := must(c.server.Client().Do(request))(c.T) //nolint:bodyclose // The clean-up closes it.
	c.Cleanup(func() { response.Body.Close() })
	if response.StatusCode != http.StatusOK || response.Header.Get("Content-Type") != "text/event-stream" {
		c.Fatalf("%s: %s, %s", path, response.Status, response.Header.Get("Content-Type"))
	}
	c.checkAgainstReference(request, answer{t: c.T, request: path, status: response.StatusCode, header: response.Header})
	return &eventStream{T: c.T, lines: bufio.NewScanner(response.Body)}
}

// until returns the value of the next line that has this field.
func (s *eventStream) until(field string) string {
	s.Helper()
	for s.lines.Scan() {
		name, value, _ := strings.Cut(s.lines.Text(), ": ")
		if name == "id" {
			s.lastID = value
		}
		if name == field {
			return value
		}
	}
	s.Fatalf("the stream ended before a line of %s: %v", field, s.lines.Err())
	return ""
}

func (s *eventStream) wantQuotient(batchID, q int) {
	s.Helper()
	if got, want := s.until("data"), fmt.Sprintf(`{"batch_id":%d,"tuple":{"q":%d}}`, batchID, q); got != want {
		s.Fatalf("got the event %s, want %s", got, want)
	}
}

func TestEventsResumeOnAnotherNodeWithNothingMissedOrRepeated(t *testing.T) {
	c := newClient(t, ratios)
	c.post(pairs, `{"a": 1, "b": 1} {"a": 2, "b": 1} {"a": 3, "b": 1}`).is(202)
	first := c.listen(quotients + "?limit=2")
	first.wantQuotient(1, 1)

	other := startNode(t, jobs.Config{DatabaseURL: c.databaseURL}, api.Config{})
	second := other.listen(quotients+"?from_batch=1", "Last-Event-ID: "+first.lastID)
	c.post(pairs, `{"a": 4, "b": 1}`).is(202)
	for _, stream := range []*eventStream{first, second} {
		stream.wantQuotient(1, 2)
		stream.wantQuotient(1, 3)
		stream.wantQuotient(2, 4)
	}
	c.get(quotients, "Accept: text/event-stream", "Last-Event-ID: forged").isProblem(400, "cursor")
}

func TestStreamFromNextHasAnIDBeforeItsFirstEvent(t *testing.T) {
	c := newClient(t, ratios)
	c.post(pairs+"?wait=true", `{"a": 1, "b": 1}`).is(200)
	start := c.listen(quotients + "?from_batch=next").until("id")
	c.post(pairs+"?wait=true", `{"a": 2, "b": 1}`).is(200)
	c.listen(quotients+"?from_batch=next", "Last-Event-ID: "+start).wantQuotient(2, 2)
}

func TestStalledListenerHoldsUpNoOne(t *testing.T) {
	c := newClient(t, ratios)
	c.listen("/v1/topologies/ratios/outputs/noted")
	for range 30 {
		c.post("/v1/topologies/ratios/sources/notes?wait=true", `{"note": "`+strings.Repeat("x", 900_000)+`"}`).is(200)
	}
	letters := c.listen("/v1/topologies/ratios/dead-letters")
	c.post(pairs, `{"a": 1, "b": 0}`).is(202)
	if letter := letters.until("data"); !strings.Contains(letter, "division by zero") {
		t.Fatalf("got %s", letter)
	}
	c.delete("/v1/topologies/ratios").is(204)
	if kind, problem := letters.until("event"), letters.until("data"); kind != "error" || !strings.Contains(problem, `"status":404`) {
		t.Fatalf("the stream ended with %s %s", kind, problem)
	}
}
