package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
)

const baselineTime = 8 * time.Second

// baseline is the service that a Postgres user writes by hand: decode a request, aggregate it in a map, upsert once.
// It keeps no log and a retry counts twice, so it does less than tine.
type baseline struct {
	url string
	db  *pgxpool.Pool
	// counted is what the state's counts should add up to.
	counted int64
}

type event struct {
	ID, TS                                     int64
	User                                       string `json:"user_id"`
	Country, Product, Status, Source, Sentence string
	Amount                                     float64
}

func byWord(e *event, add func(string, float64)) {
	for word := range strings.SplitSeq(e.Sentence, " ") {
		add(word, 0)
	}
}

func byProduct(e *event, add func(string, float64)) {
	if e.Status == "ok" {
		add(e.Country+"/"+e.Product, e.Amount)
	}
}

func byUser(e *event, add func(string, float64)) {
	if e.Status == "ok" {
		add(e.User, e.Amount)
	}
}

const baselineTable = `DROP TABLE IF EXISTS bench_baseline;
	CREATE TABLE bench_baseline (key text COLLATE "C" PRIMARY KEY, n bigint, total float8, largest float8) WITH (fillfactor = 70)`

const upsert = `INSERT INTO bench_baseline AS t SELECT * FROM unnest($1::text[], $2::bigint[], $3::float8[], $4::float8[])
	ON CONFLICT (key) DO UPDATE SET n = t.n + excluded.n, total = t.total + excluded.total, largest = greatest(t.largest, excluded.largest)`

// withBaseline serves the workload's baseline on an empty table while use runs.
func (b *bench) withBaseline(ctx context.Context, w workload, use func(*baseline) error) error {
	return b.serveByHand(ctx, baselineTable, "DROP TABLE bench_baseline", w.storeGroups, func(url string, db *pgxpool.Pool) error {
		return use(&baseline{url: url, db: db})
	})
}

// serveByHand makes a service's tables, and gives each request's body to store while use runs.
func (b *bench) serveByHand(ctx context.Context, createSQL, dropSQL string,
	store func(context.Context, *pgxpool.Pool, io.Reader) error, use func(url string, db *pgxpool.Pool) error,
) error {
	config, err := pgxpool.ParseConfig(b.databaseURL)
	if err != nil {
		return err
	}
	config.MaxConns, config.ConnConfig.RuntimeParams["timezone"] = 16, "UTC"
	db, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return err
	}
	defer db.Close()
	if _, err := db.Exec(ctx, createSQL); err != nil {
		return err
	}
	service := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if err := store(r.Context(), db, r.Body); err != nil {
			http.Error(rw, err.Error(), http.StatusInternalServerError)
		}
	}))
	defer service.Close()
	err = use(service.URL, db)
	_, dropErr := db.Exec(context.WithoutCancel(ctx), dropSQL)
	return errors.Join(err, dropErr)
}

func (w workload) storeGroups(ctx context.Context, db *pgxpool.Pool, body io.Reader) error {
	type sums struct {
		n              int64
		total, largest float64
	}
	groups := map[string]sums{}
	add := func(key string, amount float64) {
		g := groups[key]
		groups[key] = sums{g.n + 1, g.total + amount, max(g.largest, amount)}
	}
	for decoder := json.NewDecoder(body); ; {
		var e event
		if err := decoder.Decode(&e); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		w.group(&e, add)
	}
	keys := slices.Sorted(maps.Keys(groups)) // in any other order, concurrent requests deadlock
	var n []int64
	var total, largest []float64
	for _, key := range keys {
		g := groups[key]
		n, total, largest = append(n, g.n), append(total, g.total), append(largest, g.largest)
	}
	_, err := db.Exec(ctx, upsert, keys, n, total, largest)
	return err
}

// run returns the pushes that the baseline took a second, once it has checked the counts.
func (s *baseline) run(ctx context.Context, l load) (float64, error) {
	started := time.Now()
	sent, count, err := l.send(ctx, s.url)
	elapsed := time.Since(started)
	if err != nil {
		return 0, err
	}
	var got int64
	if err := s.db.QueryRow(ctx, "SELECT sum(n)::bigint FROM bench_baseline").Scan(&got); err != nil {
		return 0, err
	}
	s.counted += count
	return float64(sent) / elapsed.Seconds(), checkTotal("the baseline", got, s.counted)
}
