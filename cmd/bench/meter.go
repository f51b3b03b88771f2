package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/jackc/pgx/v5"
)

const meterTopology = `
sources:
  in:
    key: [id]
    version: revision
    fields: {id: int, revision: int, ts: timestamp, customer: text, product: text, quantity: int}
  prices:
    key: [product]
    fields: {product: text, price: decimal}
views:
  totals: |
    select customer, date_trunc('month', ts) as in_month, count(*) as n, sum(quantity * price) as amount
    from "in" join prices using (product) group by 1, 2`

const (
	meterEvents    = 3_000_000 // at scale 1
	meterPerPush   = 1000
	meterCustomers = 10_000
	meterProducts  = 100
	meterClients   = 4
)

// usagePushes span three months. One tuple in a hundred corrects any earlier event, and may change all of its fields.
func usagePushes(tuples int) []push {
	const span = 90 * 24 * time.Hour
	r, start := rand.New(rand.NewPCG(42, 4)), time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	var in input
	events := 0
	for i := range tuples {
		id, revision, count := events, 0, 1
		if i%100 == 99 {
			id, revision, count = r.IntN(events), i, 0
		}
		events += count
		at := start.Add(span / time.Duration(tuples) * time.Duration(id))
		in.lines = append(in.lines, fmt.Appendf(nil, `{"id":%d,"revision":%d,"ts":%q,"customer":"customer-%05d","product":"product-%03d","quantity":%d}`+"\n",
			id, revision, at.Format("2006-01-02T15:04:05.000Z"), r.IntN(meterCustomers), r.IntN(meterProducts), 1+r.IntN(5000)))
		in.counts = append(in.counts, count)
	}
	return in.pushes(meterPerPush)
}

func pricesPush() push {
	var body []byte
	for product := range meterProducts {
		body = fmt.Appendf(body, `%s{"product":"product-%03d","price":0.%04d}`, []string{"[", ","}[min(product, 1)], product, 1+product*37)
	}
	return push{body: append(body, ']'), contentType: "application/json"}
}

// measureMeter gives the same events to a hand-made service and to tine, and demands the same totals of both.
func measureMeter(ctx context.Context, b *bench) (report string, err error) {
	pushes := usagePushes(max(int(meterEvents*b.scale), meterPerPush))
	l := load{pushes: pushes, n: len(pushes), clients: meterClients}
	err = b.withMeterService(ctx, func(service *meterService) error {
		clients, err := service.bestClients(ctx, l)
		if err != nil {
			return err
		}
		baseline, err := b.medianRun(func() (result, error) { return service.run(ctx, load{pushes: pushes, n: l.n, clients: clients}) })
		if err != nil {
			return err
		}
		tine, err := b.medianRun(func() (result, error) { return b.meterOnTine(ctx, l) })
		report = fmt.Sprintf("%s; the baseline had %d clients", tine.beside(baseline), clients)
		return err
	})
	return report, err
}

func (b *bench) meterOnTine(ctx context.Context, l load) (r result, err error) {
	err = b.withServer(ctx, func(s *server) error {
		j, err := s.post(ctx, meterTopology)
		if err != nil {
			return err
		}
		j.batches++
		if _, err := call(ctx, http.MethodPost, j.url+"/sources/prices"+waitForCommit, pricesPush()); err != nil {
			return err
		}
		if err := b.checkpoint(ctx); err != nil {
			return err
		}
		if r, err = b.measureRun(ctx, s, j, func() (int64, error) { return j.feed(ctx, l) }); err != nil {
			return err
		}
		if err := j.checkCounts(ctx); err != nil {
			return err
		}
		return b.withConnection(ctx, func(conn *pgx.Conn) error {
			return checkSameRows(ctx, conn, j.schema()+".totals", "SELECT * FROM bench_meter.totals WHERE n > 0")
		})
	})
	r.tuplesPerSecond *= meterPerPush
	return r, err
}
