package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/jackc/pgx/v5"

	"github.com/tine-stream/tine/jobs/source/spark/connect"
	"github.com/tine-stream/tine/jobs/source/spark/sparksql"
)

// measureSparkKeys loads users with 5 million keys on Spark, beside the same query written by hand and a COPY of its rows.
func measureSparkKeys(ctx context.Context, b *bench) (report string, err error) {
	if b.sparkURL == "" {
		return "not measured: give -spark-url", nil
	}
	users := int(6_250_000 * b.scale) // A fifth of them has no event that counts.
	pushes := eventsAs(jsonEvent, users, func(_ *rand.Rand, i int) int { return i }).pushes(usersWorkload.perPush)
	err = b.withFiles(ctx, load{pushes: pushes, n: len(pushes)}, func(s *server, folder string) error {
		const rounds = 3
		var sum sparkRound
		for round := range 1 + rounds {
			if round == 1 {
				sum = sparkRound{} // The first has warmed Spark's compilers for both.
			}
			if err := sum.add(ctx, b, s, folder); err != nil {
				return err
			}
		}
		peakMiB, err := s.peakMiB()
		report = fmt.Sprintf("%d keys in %.1f s, peak %d MiB; by hand, the query %.1f s and the COPY %.1f s, ratio %.2f", sum.keys,
			sum.load.Seconds()/rounds, peakMiB, sum.query.Seconds()/rounds, sum.write.Seconds()/rounds, float64(sum.load)/float64(sum.query+sum.write))
		return err
	})
	return report, err
}

type sparkRound struct {
	keys               int
	query, write, load time.Duration
}

func (r *sparkRound) add(ctx context.Context, b *bench, s *server, folder string) error {
	rows, query, err := b.queryByHand(ctx, folder)
	if err != nil {
		return err
	}
	write, err := b.copyByHand(ctx, rows)
	if err != nil {
		return err
	}
	j, took, err := s.load(ctx, usersWorkload, folder, "spark")
	if err != nil {
		return err
	}
	keys, err := b.ask(ctx, "SELECT count(*) FROM "+j.schema()+".totals")
	*r = sparkRound{keys, r.query + query, r.write + write, r.load + took}
	return errors.Join(err, s.deleteJobs(ctx), checkTotal("tine", int64(keys), int64(len(rows.users))))
}

type userTotals struct {
	users           []string
	counts          []int64
	totals, largest []float64
}

func (b *bench) queryByHand(ctx context.Context, folder string) (rows userTotals, took time.Duration, err error) {
	started := time.Now()
	server, err := connect.NewServer(b.sparkURL)
	if err != nil {
		return rows, 0, err
	}
	session, err := server.Open(ctx, nil)
	if err != nil {
		return rows, 0, err
	}
	defer session.Close()
	err = session.Query(ctx, `CREATE TEMPORARY VIEW events (user_id STRING, status STRING, amount DOUBLE) USING json OPTIONS (path `+sparksql.Text("file:"+folder)+`)`,
		func(arrow.Record) error { return nil })
	if err != nil {
		return rows, 0, err
	}
	err = session.Query(ctx, `SELECT user_id, count(*), sum(amount), max(amount) FROM events WHERE status = 'ok' GROUP BY user_id`, func(batch arrow.Record) error {
		for row := range int(batch.NumRows()) {
			rows.users = append(rows.users, strings.Clone(batch.Column(0).ValueStr(row)))
		}
		rows.counts = append(rows.counts, batch.Column(1).(*array.Int64).Int64Values()...)
		rows.totals = append(rows.totals, batch.Column(2).(*array.Float64).Float64Values()...)
		rows.largest = append(rows.largest, batch.Column(3).(*array.Float64).Float64Values()...)
		return nil
	})
	return rows, time.Since(started), err
}

// copyByHand writes the rows into a table that can be looked up and added to, as a state can.
func (b *bench) copyByHand(ctx context.Context, rows userTotals) (time.Duration, error) {
	conn, err := pgx.Connect(ctx, b.databaseURL)
	if err != nil {
		return 0, err
	}
	defer conn.Close(ctx)
	// A checkpoint on each side keeps the writes of one contestant out of the other's time.
	if _, err := conn.Exec(ctx, baselineTable+"; CHECKPOINT"); err != nil {
		return 0, err
	}
	started := time.Now()
	_, err = conn.CopyFrom(ctx, pgx.Identifier{"bench_baseline"}, []string{"key", "n", "total", "largest"}, pgx.CopyFromSlice(len(rows.users), func(i int) ([]any, error) {
		return []any{rows.users[i], rows.counts[i], rows.totals[i], rows.largest[i]}, nil
	}))
	took := time.Since(started)
	_, dropErr := conn.Exec(ctx, "DROP TABLE bench_baseline; CHECKPOINT")
	return took, errors.Join(err, dropErr)
}
