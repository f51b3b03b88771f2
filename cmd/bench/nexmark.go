package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/tine-stream/tine/cmd/bench/nexmark"
)

const (
	nexmarkEvents  = 3_000_000 // at scale 1
	nexmarkPerPush = 1000
	// With several clients, events come somewhat out of order.
	nexmarkClients = 4
)

// wideResults are the queries that spend most of their time in writing rows, so the floor of that is measured too.
var wideResults = []string{"q9", "q18", "q19", "q20"}

// nexmarkSitting is what the timed queries share.
type nexmarkSitting struct {
	withFlink bool
	pushes    []push
	// rates are tine's, of the queries that have run.
	rates map[string]float64
}

func nexmarkMeasurements() []measurement {
	all := []measurement{{"nexmark-check", checkNexmark}}
	for _, query := range nexmark.Timed {
		all = append(all, measurement{"nexmark-" + query, func(ctx context.Context, b *bench) (string, error) { return b.measureQuery(ctx, query) }})
	}
	return all
}

func nexmarkPushes(events int) (pushes []push) {
	lines, held := make([][][]byte, len(nexmark.Sources)), 0
	for source, line := range nexmark.Events(events) {
		lines[source] = append(lines[source], line)
		if held++; held == nexmarkPerPush {
			join := func(source int) []byte { return bytes.Join(lines[source], []byte(",")) }
			body := fmt.Appendf(nil, `{"person":[%s],"auction":[%s],"bid":[%s]}`, join(0), join(1), join(2))
			pushes, held = append(pushes, push{body: body, contentType: "application/json"}), 0
			clear(lines)
		}
	}
	return pushes
}

// feedNexmark returns the number of events once all are committed to state.
func (j *job) feedNexmark(ctx context.Context, pushes []push) (int64, error) {
	sent, _, err := load{pushes: pushes, n: len(pushes), clients: nexmarkClients}.send(ctx, j.url+"/sources")
	if err != nil {
		return 0, err
	}
	j.sourceName = "bid"
	return sent * nexmarkPerPush, j.settle(ctx, waitForCommit)
}

// measureQuery times a job that has one view, and every field of every source.
func (b *bench) measureQuery(ctx context.Context, query string) (string, error) {
	suite, err := nexmark.Load()
	if err != nil {
		return "", err
	}
	if b.nexmark.pushes == nil {
		b.nexmark.pushes, b.nexmark.rates = nexmarkPushes(max(int(nexmarkEvents*b.scale), nexmarkPerPush)), map[string]float64{}
	}
	r, err := b.medianRun(func() (r result, err error) {
		err = b.withServer(ctx, func(s *server) error {
			j, err := s.post(ctx, suite.Topology(query))
			if err == nil {
				err = b.checkpoint(ctx)
			}
			if err == nil {
				r, err = b.measureRun(ctx, s, j, func() (int64, error) { return j.feedNexmark(ctx, b.nexmark.pushes) })
			}
			if err == nil {
				err = j.checkNoDeadLetters(ctx)
			}
			if err == nil && slices.Contains(wideResults, query) {
				r.floor, err = b.timeCopy(ctx, j.schema()+"."+query)
			}
			return err
		})
		return r, err
	})
	b.nexmark.rates[query] = r.tuplesPerSecond
	if r.floor == 0 {
		return r.String(), err
	}
	took := float64(len(b.nexmark.pushes)*nexmarkPerPush) / r.tuplesPerSecond
	return fmt.Sprintf("%v; of its %.1f s, a COPY of the final rows would take %.2f s", r, took, r.floor.Seconds()), err
}

// checkpoint keeps the writes of one run out of the time of the next.
func (b *bench) checkpoint(ctx context.Context) error {
	return b.withConnection(ctx, func(conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, "CHECKPOINT")
		return err
	})
}

// timeCopy is the least that Postgres needs to store a relation's rows: one binary COPY into a table whose primary key is a rising number.
func (b *bench) timeCopy(ctx context.Context, relation string) (took time.Duration, err error) {
	err = b.withConnection(ctx, func(conn *pgx.Conn) error {
		numbered := "SELECT row_number() OVER () AS number, * FROM " + relation
		var rows bytes.Buffer
		if _, err := conn.PgConn().CopyTo(ctx, &rows, "COPY ("+numbered+") TO STDOUT (FORMAT binary)"); err != nil {
			return err
		}
		if _, err := conn.Exec(ctx, "CREATE TABLE bench_floor AS "+numbered+" WITH NO DATA; ALTER TABLE bench_floor ADD PRIMARY KEY (number)"); err != nil {
			return err
		}
		started := time.Now()
		_, err := conn.PgConn().CopyFrom(ctx, &rows, "COPY bench_floor FROM STDIN (FORMAT binary)")
		took = time.Since(started)
		_, dropErr := conn.Exec(ctx, "DROP TABLE bench_floor")
		return errors.Join(err, dropErr)
	})
	return took, err
}
