package main

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"
)

// growthRows is the smaller of the two sizes at which a cost is timed. The other is ten times that.
const growthRows = 50_000

// timedRequest is how long one kind of request takes.
type timedRequest struct {
	name string
	took time.Duration
}

// costsAt times some requests with so many rows stored.
type costsAt func(ctx context.Context, b *bench, rows int) ([]timedRequest, error)

func growthMeasurements() []measurement {
	all := []measurement{
		{"growth-pages", costsAt(pageCosts).measure},
		{"growth-where", costsAt(whereCosts).measure},
		{"growth-history", costsAt(historyCosts).measure},
		{"growth-delete", measureDeletion},
	}
	for _, c := range correctedViews {
		all = append(all, measurement{"growth-" + c.name, costsAt(c.costs).measure})
	}
	return all
}

func (costs costsAt) measure(ctx context.Context, b *bench) (string, error) {
	rows := max(int(growthRows*b.scale), 1000)
	small, err := costs(ctx, b, rows)
	if err != nil {
		return "", err
	}
	large, err := costs(ctx, b, 10*rows)
	if err != nil {
		return "", err
	}
	var report strings.Builder
	fmt.Fprintf(&report, "with %d and %d stored", rows, 10*rows)
	for i, c := range small {
		fmt.Fprintf(&report, "\n  %-56s %9v %9v  ratio %.2f", c.name, c.took, large[i].took, float64(large[i].took)/float64(c.took))
	}
	return report.String(), nil
}

// fill pushes the tuples from 0 to n-1 to a source, and returns once they are committed.
func (j *job) fill(ctx context.Context, source string, n int, tuple func(i int) string) error {
	return j.pushAll(ctx, source, bodiesOf(n, tuple))
}

func bodiesOf(n int, tuple func(i int) string) (bodies [][]byte) {
	const perPush = 10_000
	for start := 0; start < n; start += perPush {
		var body []byte
		for i := start; i < min(start+perPush, n); i++ {
			body = append(append(body, tuple(i)...), '\n')
		}
		bodies = append(bodies, body)
	}
	return bodies
}

const untilCommitted = "wait=true&timeout=5m"

func (j *job) pushAll(ctx context.Context, source string, bodies [][]byte) (err error) {
	for i := 0; i < len(bodies) && err == nil; i++ {
		target := j.url + "/sources/" + source
		if i == len(bodies)-1 {
			target += "?" + untilCommitted
		}
		_, err = call(ctx, http.MethodPost, target, push{body: bodies[i]})
	}
	return err
}

// withJob runs a server that has one topology.
func (b *bench) withJob(ctx context.Context, topology string, use func(*job) error) error {
	return b.withServer(ctx, func(s *server) error {
		j, err := s.post(ctx, topology)
		if err != nil {
			return err
		}
		return use(j)
	})
}

// measureDeletion compares the rate at which one request deletes rows with the rate at which they were written.
func measureDeletion(ctx context.Context, b *bench) (string, error) {
	const source = "\nsources: {in: {key: [id], fields: {id: int, tier: int, amount: int}}}"
	rows := int(2_500_000 * b.scale)
	bodies := bodiesOf(rows, func(i int) string { return fmt.Sprintf(`{"id":%d,"tier":%d,"amount":%d}`, i, i%5, i%1000) })
	report := fmt.Appendf(nil, "%d rows", rows)
	for _, c := range [][2]string{{"a keyed source", ""}, {"under a view", "\nviews: {totals: {sql: 'select tier, sum(amount) from \"in\" group by tier'}}"}} {
		var took timings
		err := b.withJob(ctx, source+c[1], func(j *job) error {
			started := time.Now()
			err := j.pushAll(ctx, "in", bodies)
			took = append(took, time.Since(started))
			return cmp.Or(err, took.time(ctx, http.MethodDelete, j.source()+"?where=amount>=0&"+untilCommitted, push{}), wantRows(ctx, j.url+"/states/in", 0))
		})
		if err != nil {
			return "", err
		}
		written, deleted := float64(rows)/took[0].Seconds(), float64(rows)/took[1].Seconds()
		report = fmt.Appendf(report, "\n  %-16s written at %.0f rows/s, deleted at %.0f  ratio %.2f", c[0], written, deleted, deleted/written)
	}
	return string(report), nil
}

// wantRows checks the size of a page, so that a quick wrong answer is not taken for a result.
func wantRows(ctx context.Context, target string, want int) error {
	var page struct{ Rows []struct{} }
	if err := get(ctx, target, &page); err != nil || len(page.Rows) == want {
		return err
	}
	return fmt.Errorf("%s has %d rows, want %d", target, len(page.Rows), want)
}
