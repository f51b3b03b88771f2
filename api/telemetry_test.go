package api_test

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tine-stream/tine/api"
	"github.com/tine-stream/tine/jobs"
)

// series has a sum of samples for each name with its labels.
type series map[string]float64

func scrape(nodes ...client) series {
	sums := series{}
	for _, c := range nodes {
		for line := range strings.Lines(c.get("/metrics").is(200).body) {
			if name, value, _ := strings.Cut(strings.TrimSpace(line), " "); strings.HasPrefix(name, "tine_") {
				sums[name] += must(strconv.ParseFloat(value, 64))(c.T)
			}
		}
	}
	return sums
}

func (s series) of(topology, name string) (value float64, found bool) {
	value, found = s[fmt.Sprintf("tine_%s{topology=%q}", name, topology)]
	return value, found
}

func (s series) differences(topology string, want series) (found []string) {
	for name, value := range want {
		if got, present := s.of(topology, name); !present || got != value {
			found = append(found, fmt.Sprintf("%s of %s is %v (found: %t), want %v", name, topology, got, present, value))
		}
	}
	return found
}

// awaitSeries scrapes until it gets what is wanted: Postgres can show a commit a moment before its owner has counted it.
func awaitSeries(t *testing.T, topology string, want series, nodes ...client) series {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		sums := scrape(nodes...)
		wrong := sums.differences(topology, want)
		if len(wrong) == 0 {
			return sums
		}
		if time.Now().After(deadline) {
			t.Fatal(strings.Join(wrong, "\n"))
		}
	}
}

func TestMetricsAddUpOverTheNodes(t *testing.T) {
	c := newClient(t, ratios)
	other := startNode(t, jobs.Config{DatabaseURL: c.databaseURL}, api.Config{})
	for _, node := range []client{c, other} {
		node.post(pairs+"?wait=true&on_error=skip", `{"a": 6, "b": 2} {"a": 1, "b": 0} {"a": "x", "b": 1}`).is(200)
		node.post(pairs+"?wait=true", `{"a": 1, "b": 1}`, "Idempotency-Key: once").is(200)
		node.post(pairs, `{"a": "x"}`).is(422)
	}
	c.post("/v1/topologies/ratios/job/pause", "").is(200)
	other.post(pairs, `{"a": 1, "b": 1} {"a": 2, "b": 1}`).is(202)

	sums := awaitSeries(t, "ratios", series{
		"tuples_accepted_total": 7, "tuples_rejected_total": 2, "tuples_committed_total": 5, "tuples_dead_total": 4,
		"pushes_refused_total": 2, "commit_duration_seconds_count": 3, "lag_tuples": 2, "job_paused": 1, "job_failed": 0,
	}, c, other)
	for _, name := range []string{"lag_seconds", "backlog_bytes", "commit_duration_seconds_sum"} {
		if got, _ := sums.of("ratios", name); got <= 0 {
			t.Errorf("%s is %v", name, got)
		}
	}

	c.post("/v1/topologies/ratios/job/resume", "").is(200)
	c.post(pairs+"?wait=true", "").is(200)
	awaitSeries(t, "ratios", series{"tuples_committed_total": 7, "lag_tuples": 0, "lag_seconds": 0, "backlog_bytes": 0, "job_paused": 0}, c, other)

	c.delete("/v1/topologies/ratios").is(204)
	c.eventually("the series to go", func() bool { return fmt.Sprint(scrape(c, other)) == "map[tine_postgres_up:2]" })
}

func TestMetricsShowAFailedJob(t *testing.T) {
	c := newClientWith(t, jobs.Config{MaxFanOut: 10}, api.Config{}, numbers)
	c.post(upTo, tooManyNumbers).is(202)
	awaitSeries(t, "numbers", series{"job_failed": 1, "lag_tuples": 2}, c)
}

func TestMetricsCountTheKeysThatWereReadFromPostgres(t *testing.T) {
	c := newClient(t, wordcount)
	const sentences, tooManyToLoad = "/v1/topologies/wc/sources/sentences?wait=true", 60_000
	var words strings.Builder
	for i := range tooManyToLoad {
		fmt.Fprintln(&words, i)
	}
	c.post(sentences, words.String(), "Content-Type: text/plain").is(200)
	c.send(http.MethodPut, "/v1/topologies/wc", wordcount+"retain: 1h\n").is(200) // A new version has empty caches.
	for range 3 {
		c.post(sentences, `{"sentence": "new words"}`).is(200)
	}
	awaitSeries(t, "wc", series{"cache_hits_total": tooManyToLoad + 4, "cache_misses_total": 2, "tuples_accepted_total": tooManyToLoad + 3}, c)
}

func TestMetricsGiveTheWatermarksDelay(t *testing.T) {
	c := newClient(t, `
name: w
sources:
  s: {fields: {at: timestamp}}
streams:
  x: {from: s, steps: [{window: {time: at, size: 1m, lateness: 24h, values: {n: count(*)}}}, {output: out}]}
`)
	if delay, found := scrape(c).of("w", "watermark_delay_seconds"); found {
		t.Errorf("the delay is %v before any tuple", delay)
	}
	c.post("/v1/topologies/w/sources/s?wait=true", `{"at": "2020-01-02"}`).is(200)
	c.eventually("a watermark", func() bool {
		_, found := scrape(c).of("w", "watermark_delay_seconds")
		return found
	})
	watermark := time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
	least := time.Since(watermark).Seconds()
	if delay, _ := scrape(c).of("w", "watermark_delay_seconds"); delay < least || delay > time.Since(watermark).Seconds() {
		t.Errorf("the delay is %v, want just over %v", delay, least)
	}
}

func TestABoundTokenSeesOnlyItsTopologysMetrics(t *testing.T) {
	c := newGuardedClient(t, wordcount, ratios)
	bound := c.as(c.newToken(`{"name": "n", "scopes": ["read"], "topology": "wc"}`).Token)
	all, own := c.get("/metrics").body, bound.get("/metrics").body
	for word, isOwn := range map[string]bool{`topology="wc"`: true, "ratios": false, "go_goroutines": false} {
		if !strings.Contains(all, word) || strings.Contains(own, word) != isOwn {
			t.Errorf("%s: the admin sees\n%s\nthe bound token sees\n%s", word, all, own)
		}
	}
}
