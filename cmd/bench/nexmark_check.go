package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/tine-stream/tine/cmd/bench/nexmark"
)

// checkedEvents span 15 seconds, which is more than the longest window.
const checkedEvents = 150_000

// checkNexmark runs every query in one job, and compares each view with Postgres's own answer to its SELECT.
func checkNexmark(ctx context.Context, b *bench) (string, error) {
	suite, err := nexmark.Load()
	if err != nil {
		return "", err
	}
	queries, pushes := slices.Sorted(maps.Keys(suite.Views)), nexmarkPushes(checkedEvents)
	err = b.withServer(ctx, func(s *server) error {
		j, err := s.post(ctx, suite.Topology(queries...))
		if err != nil {
			return err
		}
		if _, err := j.feedNexmark(ctx, pushes); err != nil {
			return err
		}
		return b.withConnection(ctx, func(conn *pgx.Conn) error {
			if err := fillTemporaryTables(ctx, conn, suite, pushes); err != nil {
				return err
			}
			var failures []error
			for _, query := range queries {
				failures = append(failures, checkSameRows(ctx, conn, j.schema()+"."+query, suite.Views[query]))
			}
			return errors.Join(failures...)
		})
	})
	return fmt.Sprintf("%d views equal PostgreSQL's answers on %d events", len(queries), checkedEvents), err
}

func fillTemporaryTables(ctx context.Context, conn *pgx.Conn, suite nexmark.Suite, pushes []push) error {
	batch := &pgx.Batch{}
	for _, source := range nexmark.Sources {
		columns := suite.Columns(source, map[string]string{"int": "bigint", "text": `text COLLATE "C"`, "timestamp": "timestamptz"})
		if _, err := conn.Exec(ctx, fmt.Sprintf("SET timezone = 'UTC'; CREATE TEMPORARY TABLE %s (%s)", source, columns)); err != nil {
			return err
		}
		for _, p := range pushes {
			batch.Queue(fmt.Sprintf("INSERT INTO %s SELECT * FROM json_populate_recordset(null::%[1]s, $1::json -> '%[1]s')", source), p.body)
		}
		batch.Queue("ANALYZE " + source)
	}
	return conn.SendBatch(ctx, batch).Close()
}

// checkSameRows fails unless a query has some rows, and a view has the same rows as often.
func checkSameRows(ctx context.Context, conn *pgx.Conn, view, query string) error {
	var expected int
	var extra, missing string
	err := conn.QueryRow(ctx, `WITH got AS (SELECT to_jsonb(whole) - '_batch_id' AS row FROM `+view+` whole), want AS (SELECT to_jsonb(whole) AS row FROM (`+query+`) whole)
		SELECT (SELECT count(*) FROM want),
			coalesce((TABLE got EXCEPT ALL TABLE want LIMIT 1)::text, ''), coalesce((TABLE want EXCEPT ALL TABLE got LIMIT 1)::text, '')`).Scan(&expected, &extra, &missing)
	switch {
	case err != nil:
		return fmt.Errorf("%s: %w", view, err)
	case expected == 0:
		return fmt.Errorf("%s: the input gives it no rows to compare", view)
	case extra != "" || missing != "":
		return fmt.Errorf("%s differs from the expected answer: first extra row [%s], first missing row [%s]", view, extra, missing)
	}
	return nil
}
