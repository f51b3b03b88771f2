package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/jackc/pgx/v5"
)

func lookupMeasurements() []measurement {
	return []measurement{{"lookups-sql", measureSQLLookups}, {"lookups-cost", measureLookupIndexes}}
}

// measureSQLLookups compares lookups in SQL at 100,000 rows and at a million. The target is a ratio of at most 2.
func measureSQLLookups(ctx context.Context, b *bench) (string, error) {
	doubled := *b
	doubled.scale *= 100_000 / growthRows
	return costsAt(sqlLookupCosts).measure(ctx, &doubled)
}

// sqlLookupCosts stores 100 hours for each customer, an hour after another as a meter would, and reads a day of one customer.
func sqlLookupCosts(ctx context.Context, b *bench, rows int) (costs []timedRequest, err error) {
	const hours, day, lookups = 100, 24, 1000
	const topology = `
sources: {in: {fields: {customer: text, hour: timestamp}}}
streams:
  usage: {from: in, steps: [{group_by: [customer, hour]}, {persistent_aggregate: {state: usage, history: 1d, values: {n: count(*)}}}]}`
	customers := rows / hours
	hour := func(i int) time.Time { return time.Date(2026, 1, 1, i, 0, 0, 0, time.UTC) }
	bodies := bodiesOf(customers*hours, func(i int) string {
		return fmt.Sprintf(`{"customer":"c%d","hour":%q}`, i%customers, hour(i/customers).Format(time.RFC3339))
	})
	err = b.withJob(ctx, topology, func(j *job) error {
		if err := j.pushAll(ctx, "in", bodies); err != nil {
			return err
		}
		return b.withConnection(ctx, func(conn *pgx.Conn) error {
			for _, from := range []string{"usage", fmt.Sprintf("usage_as_of(%d)", len(bodies))} {
				var took timings
				sql := "SELECT sum(n) FROM " + j.schema() + "." + from + " WHERE customer = $1 AND hour >= $2 AND hour < $3"
				for range lookups {
					sum, first, started := 0, rand.IntN(hours-day), time.Now()
					if err := conn.QueryRow(ctx, sql, fmt.Sprint("c", rand.IntN(customers)), hour(first), hour(first+day)).Scan(&sum); err != nil {
						return err
					}
					if took = append(took, time.Since(started)); sum != day {
						return fmt.Errorf("%s has %d hours in a day", from, sum)
					}
				}
				costs = append(costs, timedRequest{"a customer's day from " + from[:min(len(from), len("usage_as_of"))], took.percentile(50)})
			}
			return nil
		})
	})
	return costs, err
}

// measureLookupIndexes runs users without the indexes for SQL lookups and with them, in turn. The target is a ratio of at least 0.9.
func measureLookupIndexes(ctx context.Context, b *bench) (string, error) {
	l := usersWorkload.load(b.scale)
	runs := map[bool][]result{}
	for i := range 2 * max(b.runs, 3) {
		isIndexed := i%2 == 1
		err := b.withServer(ctx, func(s *server) error {
			j, err := s.post(ctx, usersWorkload.topology)
			if err == nil && !isIndexed {
				err = b.dropLookupIndexes(ctx)
			}
			if err != nil {
				return err
			}
			r, err := b.measureRun(ctx, s, j, func() (int64, error) { return j.feed(ctx, l) })
			r.tuplesPerSecond *= float64(usersWorkload.perPush)
			runs[isIndexed] = append(runs[isIndexed], r)
			return errors.Join(err, j.checkCounts(ctx))
		})
		if err != nil {
			return "", err
		}
	}
	without, with := medianOf(runs[false]), medianOf(runs[true])
	return fmt.Sprintf("users, ratio %.2f\n  without the indexes %v\n  with them           %v", with.tuplesPerSecond/without.tuplesPerSecond, without, with), nil
}

func (b *bench) dropLookupIndexes(ctx context.Context) error {
	return b.withConnection(ctx, func(conn *pgx.Conn) error {
		var indexes string // If there are none, the null fails the scan.
		err := conn.QueryRow(ctx, `
			SELECT string_agg(oid::regclass::text, ', ') FROM pg_class
			WHERE relnamespace = 'tine'::regnamespace AND relkind = 'i' AND relname ~ '_(lookup|long_keys)$'`).Scan(&indexes)
		if err == nil {
			_, err = conn.Exec(ctx, "DROP INDEX IF EXISTS "+indexes)
		}
		return err
	})
}
