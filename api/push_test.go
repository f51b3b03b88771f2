package api_test

import (
	"bufio"
	"bytes"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/tine-stream/tine/api"
	"github.com/tine-stream/tine/api/wire"
	"github.com/tine-stream/tine/jobs"
)

const pairs = "/v1/topologies/ratios/sources/pairs"

func TestAPushIsAcknowledged(t *testing.T) {
	c := newClient(t, ratios)
	c.post(pairs, `{"a": 6, "b": 2, "bb": 1}`).equals(202, `{"batch_id": 1, "accepted": 1, "rejected": 0, "ignored_fields": ["bb"]}`)
	c.post(pairs, "").equals(202, `{"batch_id": 2, "accepted": 0, "rejected": 0, "ignored_fields": []}`)
	c.post(pairs+"?wait=true", `[{"a": 1, "b": 0}, {"a": 1, "b": 1}]`).
		equals(200, `{"batch_id": 3, "accepted": 2, "rejected": 0, "ignored_fields": [], "dead_letters": 1}`)
	c.post(pairs+"?wait=false", "[]").is(202)
}

func TestEachContentTypeIsRead(t *testing.T) {
	c := newClient(t, ratios)
	const objects = `{"note": "a"}` + "\n" + `{"note": "é"}`
	for contentType, body := range map[string]string{
		"":                                  objects,
		"application/json":                  `[{"note": "a"}, {"note": "é"}]`,
		"application/x-ndjson":              objects,
		"application/vnd.api+json":          objects,
		"application/x-www-form-urlencoded": objects,
		"text/csv":                          "id,note\r\n1,a\r\n2,é\r\n",
		"text/tab-separated-values":         "id\tnote\n1\ta\n2\té\n",
		"text/plain":                        "a\n\né\n",
		"text/plain; charset=iso-8859-1":    "a\n\xe9",
	} {
		receipt := decode[wire.Receipt](c.post("/v1/topologies/ratios/sources/notes?return=noted", body, "Content-Type: "+contentType).is(200))
		if got := receipt.Outputs["noted"]; len(got) != 2 || !bytes.HasPrefix(got[1], []byte(`{"note":"é"`)) {
			t.Errorf("%q: got %s", contentType, got)
		}
	}
	c.post(pairs, "<a/>", "Content-Type: application/xml").isProblem(415, "application/xml")
}

func TestSeveralSourcesShareABatch(t *testing.T) {
	c := newClient(t, ratios)
	const sources = "/v1/topologies/ratios/sources"
	c.post(sources+"?return=out&return=noted", `{"pairs": [{"a": 6, "b": 2}], "notes": [{"note": "x"}]}`).
		has("batch_id", "1").has("accepted", "2").has("outputs", `{"noted": [{"note": "x", "batch": 1}], "out": [{"q": 3}]}`)
	c.post(sources, `{"piars": []}`).isProblem(422, "piars", `"pairs"`)
	fault := c.post(sources, `{"notes": [{"note": "x"}], "pairs": [{"a": 1}]}`).isProblem(422, `"b"`).Errors[0]
	if !strings.HasPrefix(fault.Message, "pairs: ") {
		t.Errorf("%+v does not name the source", fault)
	}
	c.post(sources, "a,b\n1,2", "Content-Type: text/csv").isProblem(422, "JSON")
	c.get("/v1/topologies/ratios/job").has("accepted_batch_id", "1")
}

func TestBatchSizeCutsAPush(t *testing.T) {
	c := newClient(t, ratios+"batch_size: 2\n")
	c.post("/v1/topologies/ratios/sources/notes?return=noted", "a\nb\nc", "Content-Type: text/plain").has("batch_id", "2").
		has("outputs", `{"noted": [{"note": "a", "batch": 1}, {"note": "b", "batch": 1}, {"note": "c", "batch": 2}]}`)
}

func TestAnInvalidTupleRefusesThePushUnlessSkipped(t *testing.T) {
	c := newClient(t, ratios)
	const body = `{"a": 6, "b": 2}` + "\n" + `{"a": 42.5, "b": 1}`
	faults := c.post(pairs, body).isProblem(422, "line 2", "42.5").Errors
	if len(faults) != 1 || faults[0].Line != 2 || faults[0].Path != "a" || !strings.Contains(faults[0].Message, "42.5") {
		t.Errorf("got %+v", faults)
	}
	c.post(pairs+"?on_error=skip&wait=true", body).
		equals(200, `{"batch_id": 1, "accepted": 1, "rejected": 1, "ignored_fields": [], "dead_letters": 1}`)

	letters := decode[wire.DeadLetterPage](c.get("/v1/topologies/ratios/dead-letters")).Items
	if len(letters) != 1 || letters[0].Code != "invalid" || letters[0].Step != "sources.pairs" ||
		string(letters[0].Tuple) != `"{\"a\": 42.5, \"b\": 1}"` {
		t.Errorf("got %+v", letters)
	}
}

func TestOneBadLineAmongAThousandIsSkippedOnceHoweverOftenItIsSent(t *testing.T) {
	c := newClient(t, ratios)
	const good, bad = `{"a": 6, "b": 2}` + "\n", `{"a": 6, "b": `
	body := strings.Repeat(good, 500) + bad + "\n" + strings.Repeat(good, 499)
	for _, replayed := range []string{"", "true"} {
		c.post(pairs+"?on_error=skip&wait=true", body, "Idempotency-Key: k").hasHeader("Idempotent-Replayed", replayed).
			equals(200, `{"batch_id": 1, "accepted": 999, "rejected": 1, "ignored_fields": [], "dead_letters": 1}`)
	}
	letters := decode[wire.DeadLetterPage](c.get(deadLetters)).Items
	if len(letters) != 1 || !strings.HasPrefix(string(letters[0].Tuple), `"{\"a\": 6, \"b\":`) || !strings.Contains(letters[0].Error, "line 501") {
		t.Errorf("got %+v", letters)
	}
	if items := decode[wire.OutputPage](c.get(quotients)).Items; len(items) != 999 {
		t.Errorf("%d tuples counted", len(items))
	}
}

func TestNoValueIsMisread(t *testing.T) {
	c := newClient(t, `
name: values
sources:
  s:
    fields: {x: float or null, d: decimal or null, t: text or null, j: json or null, at: timestamp or null,
      unix: {type: timestamp or null, format: unix}}
streams:
  x: {from: s, steps: [{output: out}]}
`)
	const push = "/v1/topologies/values/sources/s?return=out"
	for _, test := range []struct{ field, value, word string }{
		{"x", `"NaN"`, ""}, {"x", `1e999`, ""}, {"d", `"Infinity"`, ""},
		{"t", `"a\u0000b"`, ""}, {"j", `["a\u0000b"]`, ""}, {"t", `"\ud800"`, ""}, {"j", `"\ud800"`, ""},
		{"at", `1735689600000`, "unix_ms"}, {"unix", `1735689600000`, "range"}, {"at", `{"ms": 5}`, ""},
	} {
		if fault := c.post(push, `{"`+test.field+`": `+test.value+`}`).isProblem(422, test.word).Errors[0]; fault.Path != test.field {
			t.Errorf("%s: got %+v", test.value, fault)
		}
	}
	const want = `{"out": [{"x": null, "d": null, "t": null, "j": {"id": 9007199254740993}, "at": "2025-06-01T03:45:00Z", "unix": null}]}`
	c.post(push, `{"j": {"id": 9007199254740993}, "at": "2025-06-01 09:15+05:30"}`).has("batch_id", "1").has("outputs", want)
	c.post(push, "\ufeff"+`"at","j"`+"\r\n"+`2025-06-01 09:15+05:30,"{""id"": 9007199254740993}"`, "Content-Type: text/csv").has("outputs", want)
}

func TestReturnGivesWhatThisPushAdded(t *testing.T) {
	c := newClient(t, wordcount)
	const push = "/v1/topologies/wc/sources/sentences?return=changed"
	c.post(push, `{"sentence": "a b"}`).has("outputs", `{"changed": [{"word": "a", "count": 1}, {"word": "b", "count": 1}]}`)
	c.post(push, `{"sentence": "a"}`).has("outputs", `{"changed": [{"word": "a", "count": 2}]}`)
	c.post(push, `[]`).has("outputs", `{"changed": []}`)
	c.post(push+"s", `{"sentence": "a"}`).isProblem(400, `"changed"`)
	c.get("/v1/topologies/wc/job").has("accepted_batch_id", "3")
}

func TestAWaitThatTimesOutIsStillAccepted(t *testing.T) {
	c, open := newGatedClient(t, jobs.Config{})
	const push = "/v1/topologies/gated/sources/s?return=out"
	c.post(push+"&timeout=1ms", `{"n": 7}`, "Idempotency-Key: k").
		equals(202, `{"batch_id": 1, "accepted": 1, "rejected": 0, "ignored_fields": []}`)
	open()
	c.post(push, `{"n": 7}`, "Idempotency-Key: k").has("outputs", `{"out": [{"n": 7}]}`)
}

func TestARepeatedKeyStoresNothing(t *testing.T) {
	c := newClient(t, ratios, wordcount)
	const body, key = `[{"a": 6, "b": 2}, {"a": 1, "b": 0}]`, "Idempotency-Key: k"
	const first = `{"batch_id": 1, "accepted": 2, "rejected": 0, "ignored_fields": []}`
	c.post(pairs, body, key).equals(202, first).hasHeader("Idempotent-Replayed", "")
	c.post(pairs, body, key).equals(202, first).hasHeader("Idempotent-Replayed", "true")
	c.post(pairs+"?return=out", gzipped(body), key, "Content-Encoding: gzip").hasHeader("Idempotent-Replayed", "true").
		has("batch_id", "1").has("dead_letters", "1").has("outputs", `{"out": [{"q": 3}]}`)

	c.post(pairs, body+" ", key).isProblem(422, "Idempotency-Key")
	c.post(pairs+"?on_error=skip", body, key).isProblem(422, "Idempotency-Key")
	c.post(pairs, "[]", "Idempotency-Key: empty").is(202)
	c.post("/v1/topologies/ratios/sources/notes", "[]", "Idempotency-Key: empty").isProblem(422, "Idempotency-Key")
	c.get("/v1/topologies/ratios/job").has("accepted_batch_id", "2")

	c.post("/v1/topologies/wc/sources/sentences", "[]", key).is(202).hasHeader("Idempotent-Replayed", "")
}

func TestAKeyIsAnyTextButNone(t *testing.T) {
	c := newClient(t, ratios)
	for _, key := range []string{`'; --`, "caf\xe9", strings.Repeat("k", 10_000)} {
		c.post(pairs, "[]", "Idempotency-Key: "+key).is(202).hasHeader("Idempotent-Replayed", "")
		c.post(pairs, "[]", "Idempotency-Key: "+key).is(202).hasHeader("Idempotent-Replayed", "true")
	}
	c.post(pairs, "[]", "Idempotency-Key: ").isProblem(400, "Idempotency-Key")
	c.post(pairs, "[]", "Idempotency-Key: a", "Idempotency-Key: b").isProblem(400, "Idempotency-Key")
}

func TestAPushRefusesBadParameters(t *testing.T) {
	c := newClient(t, ratios)
	for query, word := range map[string]string{
		"wiat=true":            `"wait"`,
		"wait=soon":            "soon",
		"wait=true&wait=false": "more than once",
		"timeout=5":            "10s",
		"timeout=-1s":          "-1s",
		"on_error=ignore":      "skip",
		"watermark=yesterday":  "watermark",
		"wait=%zz":             "query string",
	} {
		c.post(pairs+"?"+query, "[]").isProblem(400, word)
	}
	c.get("/v1/topologies/ratios/job").has("accepted_batch_id", "0")
}

func gzipped(text string) string {
	var packed strings.Builder
	writer := gzip.NewWriter(&packed)
	_, _ = io.WriteString(writer, text)
	_ = writer.Close()
	return packed.String()
}

func zstandard(text string) string { return string(zstd.EncodeTo(nil, []byte(text))) }

func TestBodiesAreDecompressedUpToTheLimit(t *testing.T) {
	const limit = 64 << 10
	c := newClientWith(t, jobs.Config{}, api.Config{MaxPushBytes: limit}, ratios)
	const tuple = `{"a": 6, "b": 2}`
	largest := tuple + strings.Repeat(" ", limit-len(tuple))
	for encoding, pack := range map[string]func(string) string{"gzip": gzipped, "zstd": zstandard} {
		header, packed := "Content-Encoding: "+encoding, pack(tuple)
		c.post(pairs+"?wait=true", pack(largest), header).has("accepted", "1")
		c.post(pairs, pack(largest+" "), header).isProblem(413, "64 KiB")
		c.post(pairs, tuple, header).isProblem(400, encoding)
		c.post(pairs, packed[:len(packed)-1], header).isProblem(400, encoding)
		c.post(pairs+"?wait=true", packed+packed, header).has("accepted", "2")
	}
	c.post(pairs, largest).is(202)
	c.post(pairs, largest+" ").isProblem(413, "64 KiB")
	c.post(pairs, tuple, "Content-Encoding: br").isProblem(415, "br", "zstd")
	c.get("/v1/topologies/ratios/job").has("accepted_batch_id", "5")
}

func TestALongBodyArrivesWholeWithOrWithoutItsLength(t *testing.T) {
	c := newClient(t, ratios)
	body := `{"a": 6, "b": 2}` + strings.Repeat(" ", 3<<20) + `{"a": 8, "b": 2}`
	for _, declaredLength := range []int{len(body), -1} {
		request := c.request(http.MethodPost, pairs+"?wait=true", strings.NewReader(body))
		request.ContentLength = int64(declaredLength)
		c.do(request).has("accepted", "2")
	}
}

func TestATooLargePushIsAnsweredBeforeItEnds(t *testing.T) {
	c := newClientWith(t, jobs.Config{}, api.Config{MaxPushBytes: 1024}, ratios)
	for _, declaredLength := range []int64{2048, 1 << 30, -1} {
		never, closer := io.Pipe()
		t.Cleanup(func() { closer.Close() })
		request := c.request(http.MethodPost, pairs, io.MultiReader(strings.NewReader(strings.Repeat(" ", 2000)), never))
		request.ContentLength = declaredLength
		c.do(request).isProblem(413, "1 KiB")
	}
}

func TestAClientThatSendsBeforeItReadsGetsItsRefusal(t *testing.T) {
	c := newClientWith(t, jobs.Config{}, api.Config{MaxPushBytes: 1024})
	connection := must(net.Dial("tcp", c.server.Listener.Addr().String()))(t)
	defer connection.Close()
	request := c.request(http.MethodPost, pairs, bytes.NewReader(make([]byte, 32<<20)))
	if err := request.Write(connection); err != nil {
		t.Fatal(err)
	}
	if status := must(bufio.NewReader(connection).ReadString('\n'))(t); !strings.Contains(status, "413") {
		t.Errorf("got %q", status)
	}
}

func TestATooLargeTupleNamesItsLimit(t *testing.T) {
	c := newClientWith(t, jobs.Config{MaxTupleBytes: 1000, MaxDepth: 10}, api.Config{}, ratios)
	c.post(notes, `{"note": "`+strings.Repeat("x", 1000)+`"}`).isProblem(422, "1000")
	c.post(notes, `{"note": "x", "deep": `+strings.Repeat("[", 11)+strings.Repeat("]", 11)+`}`).isProblem(422, "10")
}

func TestABacklogRefusesPushesUntilItDrains(t *testing.T) {
	c, open := newGatedClient(t, jobs.Config{MaxBacklog: 1})
	const push = "/v1/topologies/gated/sources/s"
	c.post(push, `{"n": 1}`).is(202)
	c.post(push, `{"n": 10}`).hasHeader("Retry-After", "1").isProblem(429, "unprocessed")
	c.post("/v1/topologies/gated/sources", `{"s": [{"n": 10}]}`).isProblem(429, "unprocessed")

	open()
	c.get("/v1/topologies/gated/states/total?after=1").is(200)
	c.post(push+"?wait=true", `{"n": 2}`).has("batch_id", "2")
	c.get("/v1/topologies/gated/states/total").has("rows", `[{"sum": 3}]`)
}
