package main

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
)

// meterService is the meter that a Postgres user writes by hand. It does less than tine: a new price would not reach
// the events that it has already summed.
type meterService struct {
	url string
	db  *pgxpool.Pool
}

// A corrected event keeps its former fields, since RETURNING cannot give the old row.
const meterTables = `CREATE SCHEMA bench_meter;
	CREATE TABLE bench_meter.prices (product text COLLATE "C" PRIMARY KEY, price numeric);
	CREATE TABLE bench_meter.events (id bigint PRIMARY KEY, revision bigint, ts timestamptz, quantity bigint, customer text COLLATE "C", product text COLLATE "C",
		old_ts timestamptz, old_quantity bigint, old_customer text COLLATE "C", old_product text COLLATE "C");
	CREATE TABLE bench_meter.totals (customer text COLLATE "C", in_month timestamptz, n bigint, amount numeric, PRIMARY KEY (customer, in_month))
		WITH (fillfactor = 50)`

// meterUpsert applies a request in one round trip. It locks events and then totals, each in order, so that requests do not deadlock.
const meterUpsert = `
	WITH applied AS (
		INSERT INTO bench_meter.events AS e (id, revision, ts, quantity, customer, product)
		SELECT unnest($1::bigint[]), unnest($2::bigint[]), unnest($3::timestamptz[]), unnest($4::bigint[]), unnest($5::text[]), unnest($6::text[])
		ON CONFLICT (id) DO UPDATE
		SET revision = excluded.revision, ts = excluded.ts, quantity = excluded.quantity, customer = excluded.customer, product = excluded.product,
			old_ts = e.ts, old_quantity = e.quantity, old_customer = e.customer, old_product = e.product
		WHERE excluded.revision >= e.revision
		RETURNING *),
	changes AS (
		SELECT 1 AS n, ts, quantity, customer, product FROM applied
		UNION ALL SELECT -1, old_ts, -old_quantity, old_customer, old_product FROM applied WHERE old_ts IS NOT NULL)
	INSERT INTO bench_meter.totals AS t
	SELECT customer, date_trunc('month', ts), sum(n), sum(quantity * price) FROM changes JOIN bench_meter.prices USING (product) GROUP BY 1, 2 ORDER BY 1, 2
	ON CONFLICT (customer, in_month) DO UPDATE SET n = t.n + excluded.n, amount = t.amount + excluded.amount`

func (b *bench) withMeterService(ctx context.Context, use func(*meterService) error) error {
	return b.serveByHand(ctx, meterTables, "DROP SCHEMA bench_meter CASCADE", storeUsage, func(url string, db *pgxpool.Pool) error {
		_, err := db.Exec(ctx, "INSERT INTO bench_meter.prices SELECT * FROM json_populate_recordset(null::bench_meter.prices, $1)", pricesPush().body)
		if err != nil {
			return err
		}
		return use(&meterService{url, db})
	})
}

func storeUsage(ctx context.Context, db *pgxpool.Pool, body io.Reader) error {
	type usage struct {
		ID, Revision, Quantity int64
		TS                     time.Time
		Customer, Product      string
	}
	var events []usage
	for decoder := json.NewDecoder(body); decoder.More(); {
		events = append(events, usage{})
		if err := decoder.Decode(&events[len(events)-1]); err != nil {
			return err
		}
	}
	// One statement cannot upsert a row twice, so each id keeps only its last revision.
	slices.SortFunc(events, func(a, b usage) int { return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(b.Revision, a.Revision)) })
	var ids, revisions, quantities []int64
	var times []time.Time
	var customers, products []string
	for _, e := range slices.CompactFunc(events, func(a, b usage) bool { return a.ID == b.ID }) {
		ids, revisions, quantities = append(ids, e.ID), append(revisions, e.Revision), append(quantities, e.Quantity)
		times, customers, products = append(times, e.TS), append(customers, e.Customer), append(products, e.Product)
	}
	_, err := db.Exec(ctx, meterUpsert, ids, revisions, times, quantities, customers, products)
	return err
}

// bestClients returns the number of clients with which the service takes the first tenth of a load fastest.
func (s *meterService) bestClients(ctx context.Context, l load) (best int, err error) {
	l.n = max(l.n/10, 1)
	bestRate := 0.0
	for _, l.clients = range []int{2, 3, 4, 8} {
		r, err := s.run(ctx, l)
		if err != nil {
			return 0, err
		}
		if r.tuplesPerSecond > bestRate {
			best, bestRate = l.clients, r.tuplesPerSecond
		}
	}
	return best, nil
}

// run starts from no events, and leaves its totals for tine's to be compared with.
func (s *meterService) run(ctx context.Context, l load) (result, error) {
	if _, err := s.db.Exec(ctx, "TRUNCATE bench_meter.events, bench_meter.totals; ANALYZE bench_meter.prices"); err != nil {
		return result{}, err
	}
	started := time.Now()
	sent, _, err := l.send(ctx, s.url)
	return result{tuplesPerSecond: float64(sent*meterPerPush) / time.Since(started).Seconds()}, err
}
