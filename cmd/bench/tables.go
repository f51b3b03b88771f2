package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
)

// The tables are pgbench's, in a database of their own on the same server as tine's.
const (
	appDatabase = "bench_app"
	// accountsScale gives 3 million accounts at scale 1.
	accountsScale   = 30
	pgbenchSeconds  = 30
	transactionRows = 5_000_000

	accountsSource = `
sources:
  pgbench_accounts: {postgres: {connection: app, table: pgbench_accounts}}`
	totalsSQL      = `select bid, count(*) as accounts, sum(abalance) as balance from pgbench_accounts group by bid`
	totalsTopology = accountsSource + `
views:
  totals: ` + totalsSQL
	balancesSQL      = `select * from (` + totalsSQL + `) totals join (select bid, bbalance as booked from pgbench_branches) branches using (bid)`
	balancesTopology = accountsSource + `
  pgbench_branches: {postgres: {connection: app, table: pgbench_branches}}
  probe: {postgres: {connection: app, table: probe}}
views:
  balances: ` + balancesSQL

	freshly = "?fresh=true&timeout=5m"
)

func tableMeasurements() []measurement {
	return []measurement{{"tables-copy", measureFirstCopy}, {"tables-lag", measureTableLag}, {"tables-transaction", measureLargeTransaction}}
}

// app is a user's database.
type app struct {
	*pgx.Conn
	url string
}

// withApp makes the database, with pgbench's tables at a scale, and drops it once use has returned.
func (b *bench) withApp(ctx context.Context, scale float64, use func(*app) error) error {
	address, err := url.Parse(b.databaseURL)
	if err != nil {
		return err
	}
	address.Path = "/" + appDatabase
	a := &app{url: address.String()}
	return b.withConnection(ctx, func(own *pgx.Conn) (err error) {
		if _, err := own.Exec(ctx, "CREATE DATABASE "+appDatabase); err != nil {
			return err
		}
		defer func() {
			_, dropErr := own.Exec(context.WithoutCancel(ctx), "DROP DATABASE "+appDatabase+" WITH (FORCE)")
			err = cmp.Or(err, dropErr)
		}()
		if _, err := a.pgbench(ctx, "--initialize", "--quiet", "--scale", strconv.Itoa(max(int(scale), 1))); err != nil {
			return err
		}
		if a.Conn, err = pgx.Connect(ctx, a.url); err != nil {
			return err
		}
		defer a.Close(ctx)
		return use(a)
	})
}

func (a *app) pgbench(ctx context.Context, arguments ...string) (string, error) {
	output, err := exec.CommandContext(ctx, "pgbench", append(arguments, a.url)...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("pgbench: %w: %s", err, output)
	}
	return string(output), nil
}

// timed returns how long a statement takes.
func (a *app) timed(ctx context.Context, statement string) (time.Duration, error) {
	started := time.Now()
	_, err := a.Exec(ctx, statement)
	return time.Since(started), err
}

// follow posts a topology on a new server, and calls use once the state has its copy, with how long that took.
func (b *bench) follow(ctx context.Context, a *app, topology, state string, use func(*server, *job, time.Duration) error, flags ...string) error {
	return b.withServer(ctx, func(s *server) error {
		if err := b.checkpoint(ctx); err != nil {
			return err
		}
		started := time.Now()
		j, err := s.post(ctx, topology)
		if err != nil {
			return err
		}
		if _, err := call(ctx, http.MethodGet, j.url+"/states/"+state+freshly, push{}); err != nil {
			return err
		}
		return use(s, j, time.Since(started))
	}, append(flags, "--connection", "app="+a.url)...)
}

// checkView demands that a view has the rows of a query of the user's database.
func (a *app) checkView(ctx context.Context, j *job, view, query string) error {
	var page struct{ Rows any }
	if err := get(ctx, j.url+"/states/"+view+freshly, &page); err != nil {
		return err
	}
	var isSame bool
	err := a.QueryRow(ctx, `SELECT jsonb_agg(r) @> $1 AND jsonb_agg(r) <@ $1 FROM (`+query+`) r`, page.Rows).Scan(&isSame)
	if err == nil && !isSame {
		return fmt.Errorf("the view %s differs from its SELECT", view)
	}
	return err
}

// measureFirstCopy takes turns between a COPY of the accounts into a table with the same key, and a job with a view of them.
func measureFirstCopy(ctx context.Context, b *bench) (report string, err error) {
	err = b.withApp(ctx, accountsScale*b.scale, func(a *app) error {
		var plain, first timings
		peak := 0
		for range b.runs {
			took, err := b.copyPlainly(ctx, a)
			if err != nil {
				return err
			}
			plain = append(plain, took)
			err = b.follow(ctx, a, totalsTopology, "totals", func(s *server, j *job, took time.Duration) (err error) {
				first = append(first, took)
				peak, err = s.peakMiB()
				return cmp.Or(err, a.checkView(ctx, j, "totals", totalsSQL))
			})
			if err != nil {
				return err
			}
		}
		report = fmt.Sprintf("the first copy took %.1f s, peak %d MiB; a plain COPY %.1f s, ratio %.1f",
			first.percentile(50).Seconds(), peak, plain.percentile(50).Seconds(), first.percentile(50).Seconds()/plain.percentile(50).Seconds())
		return nil
	})
	return report, err
}

// copyPlainly pipes one COPY into another.
func (b *bench) copyPlainly(ctx context.Context, a *app) (took time.Duration, err error) {
	err = b.withConnection(ctx, func(own *pgx.Conn) error {
		if _, err := own.Exec(ctx, `CREATE TABLE bench_copy (aid int PRIMARY KEY, bid int, abalance int, filler char(84))`); err != nil {
			return err
		}
		if err := b.checkpoint(ctx); err != nil {
			return err
		}
		started, read := time.Now(), make(chan error, 1)
		from, to := io.Pipe()
		go func() {
			buffered := bufio.NewWriterSize(to, 64<<10)
			_, err := a.PgConn().CopyTo(ctx, buffered, `COPY pgbench_accounts TO STDOUT`)
			read <- to.CloseWithError(cmp.Or(err, buffered.Flush()))
		}()
		_, err := own.PgConn().CopyFrom(ctx, from, `COPY bench_copy FROM STDIN`)
		took = time.Since(started)
		err = errors.Join(err, from.Close(), <-read)
		_, dropErr := own.Exec(ctx, `DROP TABLE bench_copy`)
		return cmp.Or(err, dropErr)
	})
	return took, err
}

var pgbenchRate = regexp.MustCompile(`tps = (\d+)`)

// measureTableLag times how long a commit takes to show in a plain read, while pgbench runs as fast as it can.
func measureTableLag(ctx context.Context, b *bench) (report string, err error) {
	load := []string{"--no-vacuum", "--protocol", "prepared", "--client", "8", "--jobs", "2", "--time", strconv.Itoa(max(int(pgbenchSeconds*b.scale), 2))}
	err = b.withApp(ctx, accountsScale*b.scale, func(a *app) error {
		if _, err := a.Exec(ctx, `CREATE TABLE probe (id int PRIMARY KEY, n int); INSERT INTO probe VALUES (1, 0); CREATE MATERIALIZED VIEW refreshed AS `+balancesSQL); err != nil {
			return err
		}
		alone, err := a.pgbench(ctx, load...)
		if err != nil {
			return err
		}
		refresh, err := a.timed(ctx, `REFRESH MATERIALIZED VIEW refreshed`)
		if err != nil {
			return err
		}
		return b.follow(ctx, a, balancesTopology, "balances", func(_ *server, j *job, _ time.Duration) error {
			var followed string
			ended := make(chan error, 1)
			go func() {
				var err error
				followed, err = a.pgbench(ctx, load...)
				ended <- err
			}()
			lags, err := a.probe(ctx, j, ended)
			if err = cmp.Or(err, <-ended); err != nil {
				return err
			}
			report = fmt.Sprintf("at %s (%s without tine), a commit showed after %v, and at most %v; REFRESH MATERIALIZED VIEW took %v when idle",
				pgbenchRate.FindString(followed), pgbenchRate.FindString(alone), lags.percentile(50).Round(time.Millisecond),
				slices.Max(lags).Round(time.Millisecond), refresh.Round(time.Millisecond))
			return a.checkView(ctx, j, "balances", balancesSQL)
		})
	})
	return report, err
}

// probe changes a row again and again, until ended has an outcome, and times each change until a read has it. The job's states are
// committed together, so the view is no older than that row.
func (a *app) probe(ctx context.Context, j *job, ended chan error) (lags timings, err error) {
	for n := 1; len(ended) == 0; n++ {
		if _, err := a.Exec(ctx, `UPDATE probe SET n = $1`, n); err != nil {
			return nil, err
		}
		started := time.Now()
		for page := (struct{ Rows []struct{ N int } }{}); len(page.Rows) == 0 || page.Rows[0].N != n; {
			time.Sleep(10 * time.Millisecond)
			if err := get(ctx, j.url+"/states/probe", &page); err != nil {
				return nil, err
			}
		}
		lags = append(lags, time.Since(started))
	}
	return lags, nil
}

// measureLargeTransaction inserts many rows in one transaction, and demands that a view has none of them or all.
func measureLargeTransaction(ctx context.Context, b *bench) (report string, err error) {
	const before = 100_000
	rows := int(transactionRows * b.scale)
	err = b.withApp(ctx, 1, func(a *app) error {
		return b.follow(ctx, a, totalsTopology, "totals", func(s *server, j *job, _ time.Duration) error {
			inserting, err := a.timed(ctx, fmt.Sprintf(`INSERT INTO pgbench_accounts SELECT %d + i, 1, i %% 100, md5(i::text) FROM generate_series(1, %d) i`, before, rows))
			started := time.Now()
			for seen := before; err == nil && seen == before; time.Sleep(50 * time.Millisecond) {
				var page struct{ Rows [1]struct{ Accounts int } }
				err = get(ctx, j.url+"/states/totals", &page)
				if seen = page.Rows[0].Accounts; err == nil && seen != before {
					err = checkTotal("the view", int64(seen), int64(before+rows))
				}
			}
			if err != nil {
				return err
			}
			peak, err := s.peakMiB()
			report = fmt.Sprintf("%d rows, inserted in %.1f s, showed whole %.1f s after their commit, peak %d MiB", rows, inserting.Seconds(), time.Since(started).Seconds(), peak)
			return cmp.Or(err, a.checkView(ctx, j, "totals", totalsSQL))
		}, "--memory", "256MiB")
	})
	return report, err
}
