package jobs

import (
	"strings"
	"testing"

	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/tine-stream/tine/jobs/catalog"
)

// gauge adds up a metric over these servers.
func gauge(t *testing.T, name string, nodes ...server) (sum float64) {
	for _, n := range nodes {
		scopes, err := n.Metrics.Produce(t.Context())
		check(t, err)
		for _, metric := range scopes[0].Metrics {
			if data, ok := metric.Data.(metricdata.Gauge[float64]); ok && metric.Name == name {
				sum += data.DataPoints[0].Value
			}
		}
	}
	return sum
}

func TestJobThatCannotCommitSaysSo(t *testing.T) {
	for name, test := range map[string]struct{ obstruct, clear, cause string }{
		"refused": {`ALTER TABLE tine.commits ADD CONSTRAINT never CHECK (false) NOT VALID`, `ALTER TABLE tine.commits DROP CONSTRAINT never`, `"never"`},
		"blocked": {`BEGIN; LOCK tine.commits`, `ROLLBACK`, "waiting for a lock"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			owner := startWith(t, totals)
			peer := owner.peer()
			owner.send(pushOf(`{"key":"a","n":1}`, waiting))
			session := owner.session(test.obstruct)
			batchID := peer.push(`{"key":"a","n":2}`)
			for _, n := range []server{owner, peer} {
				eventually(t, "the job is stalled", func() bool { return n.status().Status == catalog.StatusStalled })
				listed, err := n.Catalog.List(t.Context())
				check(t, err)
				if job := listed[0].Job; job.Status != catalog.StatusStalled || !strings.Contains(job.Error, test.cause) {
					t.Errorf("the job is listed as %s, with the error %q", job.Status, job.Error)
				}
			}
			want(t, gauge(t, "tine.job.stalled", owner, peer), 1)
			want(t, gauge(t, "tine.job.failed", owner, peer), 0)

			_, err := session.Exec(t.Context(), test.clear)
			check(t, err)
			want(t, peer.totals(batchID), `{"key":"a","total":3}`)
			for _, n := range []server{owner, peer} {
				want(t, n.status().Status, catalog.StatusRunning)
				want(t, n.status().Error, "")
			}
		})
	}
}
