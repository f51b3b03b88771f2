package main

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/jackc/pgx/v5"
)

// measureHalfRate finds the top rate of events, then runs it at half of that.
func measureHalfRate(ctx context.Context, b *bench) (string, error) {
	w := eventsWorkload
	l := w.load(b.scale)
	top, err := w.onTine(ctx, b, []load{l})
	if err != nil {
		return "", err
	}
	l.pace = time.Duration(2 * float64(w.perPush) / top.tuplesPerSecond * float64(time.Second))
	half, err := w.onTine(ctx, b, []load{l})
	return fmt.Sprintf("%v; the top rate is %.0f", half, top.tuplesPerSecond), err
}

// measureReads times lookups by key and /readyz in turn, while events runs at its top rate.
func measureReads(ctx context.Context, b *bench) (string, error) {
	l := eventsWorkload.load(3 * b.scale)
	var lookups, pings timings
	err := b.withServer(ctx, func(s *server) error {
		j, err := s.post(ctx, eventsWorkload.topology)
		if err != nil {
			return err
		}
		loaded := make(chan error, 1)
		go func() {
			_, err := j.run(ctx, l)
			loaded <- err
		}()
		for err == nil && len(loaded) == 0 {
			row := fmt.Sprintf("%s/states/totals?country=C%02d&product=product-%03d", j.url, rand.IntN(100), rand.IntN(100))
			err = cmp.Or(lookups.time(ctx, http.MethodGet, row, push{}), pings.time(ctx, http.MethodGet, s.url+"/readyz", push{}))
		}
		return cmp.Or(err, <-loaded)
	})
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("%d lookups under load: median %v, p99 %v; /readyz %v, %v",
		len(lookups), lookups.percentile(50), lookups.percentile(99), pings.percentile(50), pings.percentile(99)), nil
}

// measureIdleJobs compares a server with one job that has taken a tuple, and a server with 200.
func measureIdleJobs(ctx context.Context, b *bench) (string, error) {
	one, err := idleCost(ctx, b, 1)
	if err != nil {
		return "", err
	}
	many, err := idleCost(ctx, b, 200)
	return fmt.Sprintf("200 jobs: %s; one job: %s", many, one), err
}

func idleCost(ctx context.Context, b *bench, jobs int) (report string, err error) {
	// settle outlasts the time for which a pool keeps an unused connection.
	const settle, watch = 45 * time.Second, 10 * time.Second
	tuple := eventsAs(jsonEvent, 1, randomUser(1)).pushes(1)[0]
	err = b.withServer(ctx, func(s *server) error {
		for range jobs {
			j, err := s.post(ctx, eventsWorkload.topology)
			if err != nil {
				return err
			}
			if _, err := call(ctx, http.MethodPost, j.source()+"?wait=true", tuple); err != nil {
				return err
			}
		}
		time.Sleep(settle)
		before, beforeErr := s.processorTime()
		time.Sleep(watch)
		after, afterErr := s.processorTime()
		connections, err := b.ask(ctx, connectionsSQL)
		report = fmt.Sprintf("%.1f%% of a core, %d connections", 100*float64(after-before)/float64(watch), connections)
		return cmp.Or(beforeErr, afterErr, err)
	})
	return report, err
}

const (
	connectionsSQL = `SELECT count(*) FROM pg_stat_activity WHERE application_name LIKE 'tine %'`
	stateMiBSQL    = `SELECT max(pg_total_relation_size(oid)) >> 20 FROM pg_class WHERE relkind = 'r' AND relname LIKE 'job%state%'`
)

// ask returns the number that a query selects.
func (b *bench) ask(ctx context.Context, sql string) (n int, err error) {
	err = b.withConnection(ctx, func(conn *pgx.Conn) error { return conn.QueryRow(ctx, sql).Scan(&n) })
	return n, err
}

func (b *bench) withConnection(ctx context.Context, use func(*pgx.Conn) error) error {
	conn, err := pgx.Connect(ctx, b.databaseURL)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	return use(conn)
}

// measureOversizedState fills a state with a row for each of many users, whose table is over ten times the server's
// memory. Then it measures events for users drawn evenly from all of them, so that nearly every one misses the cache.
func measureOversizedState(ctx context.Context, b *bench) (string, error) {
	const users, memory = 8_000_000, "128MiB"
	w := usersWorkload
	everyUser := eventsAs(jsonEvent, users, func(_ *rand.Rand, i int) int { return i }).pushes(w.perPush)
	anyUser := eventsAs(jsonEvent, distinctTuples, randomUser(users)).pushes(w.perPush)
	loads := []load{{pushes: everyUser, n: len(everyUser), clients: w.clients}, {pushes: anyUser, n: len(anyUser), clients: w.clients}}
	baseline, err := w.onBaseline(ctx, b, loads)
	if err != nil {
		return "", err
	}
	tine, err := w.onTine(ctx, b, loads, "--memory", memory)
	return fmt.Sprintf("%s; --memory %s, state %d MiB", tine.beside(baseline), memory, tine.stateMiB), err
}
