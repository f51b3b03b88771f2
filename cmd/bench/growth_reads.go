package main

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
)

// An item's rank is as unique as its id, but in another order. Its tier and its label are one of a few values, and a fifth
// of the tiers are null. Its title is longer than an index holds.
const itemsTopology = `
sources:
  in:
    key: [id]
    fields: {id: int, rank: int, tier: int or null, label: text, title: text}
    index: [rank, tier, label, title]`

// pageRows is the limit of the pages that are timed.
const pageRows = 100

func (b *bench) withItems(ctx context.Context, rows int, use func(state string) error) error {
	const stride = 7919 // A prime, so that the ranks are a permutation.
	padding := strings.Repeat("x", 220)
	return b.withJob(ctx, itemsTopology, func(j *job) error {
		err := j.fill(ctx, "in", rows, func(i int) string {
			rank, tier := i*stride%rows, []string{"0", "1", "2", "3", "null"}[i%5]
			return fmt.Sprintf(`{"id":%d,"rank":%d,"tier":%s,"label":"label-%d","title":"%08d%s"}`, i, rank, tier, i%3, rank, padding)
		})
		if err != nil {
			return err
		}
		return use(j.url + "/states/in?")
	})
}

// timeRead adds the median time of a read, which must have so many rows.
func timeRead(ctx context.Context, costs *[]timedRequest, name, target string, rows int) error {
	var took timings
	err := wantRows(ctx, target, rows)
	for i := 0; i < 21 && err == nil; i++ {
		err = took.time(ctx, http.MethodGet, target, push{})
	}
	if err == nil {
		*costs = append(*costs, timedRequest{name, took.percentile(50)})
	}
	return err
}

// cursorAfter returns the cursor that follows so many rows of a read.
func cursorAfter(ctx context.Context, target string, rows int) (cursor string, err error) {
	for rows > 0 && err == nil {
		var page struct {
			Rows   []struct{}
			Cursor string
		}
		err = get(ctx, fmt.Sprintf("%s&limit=%d%s", target, min(rows, 100_000), cursor), &page)
		if err == nil && page.Cursor == "" {
			err = fmt.Errorf("%s ends %d rows early", target, rows-len(page.Rows))
		}
		rows, cursor = rows-len(page.Rows), "&cursor="+url.QueryEscape(page.Cursor)
	}
	return cursor, err
}

func pageCosts(ctx context.Context, b *bench, rows int) (costs []timedRequest, err error) {
	err = b.withItems(ctx, rows, func(state string) error {
		for _, order := range []string{"rank", "-rank", "-tier", "label", "title", "-tier,id", "label,-id", "tier,-rank"} {
			target := state + "order_by=" + order
			late, err := cursorAfter(ctx, target, rows/10*9)
			target += fmt.Sprintf("&limit=%d", pageRows)
			err = cmp.Or(err, timeRead(ctx, &costs, "order_by="+order+", the first page", target, pageRows),
				timeRead(ctx, &costs, "order_by="+order+", a late page", target+late, pageRows))
			if err != nil {
				return err
			}
		}
		return nil
	})
	return costs, err
}

func whereCosts(ctx context.Context, b *bench, rows int) (costs []timedRequest, err error) {
	err = b.withItems(ctx, rows, func(state string) error {
		for _, c := range []struct {
			where string
			rows  int
		}{
			{"id = 77", 1},
			{"id in (7, 77.0, LATE)", 3},
			{"LATE <= id and length(label) > 0", pageRows},
			{"rank = 77", 1},
			{"rank between 100 and 149", 50},
			{"rank > LATE", pageRows},
			{"rank >= 10", pageRows},
			{"tier = 3 and id > LATE", pageRows},
			{"label = 'none'", 0},
		} {
			where := strings.ReplaceAll(c.where, "LATE", fmt.Sprint(rows-900))
			target := fmt.Sprintf("%slimit=%d&where=%s", state, pageRows, url.QueryEscape(where))
			if err := timeRead(ctx, &costs, "where="+strings.ReplaceAll(c.where, "LATE", "N - 900"), target, c.rows); err != nil {
				return err
			}
		}
		return nil
	})
	return costs, err
}

// historyCosts stores its rows as versions of a fixed number of keys.
func historyCosts(ctx context.Context, b *bench, rows int) (costs []timedRequest, err error) {
	const keys = 500
	batches := rows / keys
	err = b.withJob(ctx, "\nsources: {in: {key: [id], fields: {id: int, n: int}, history: 1d}}", func(j *job) error {
		var bodies [][]byte
		for batch := range batches {
			bodies = append(bodies, bodiesOf(keys, func(i int) string { return fmt.Sprintf(`{"id":%d,"n":%d}`, i, batch) })...)
		}
		if err := j.pushAll(ctx, "in", bodies); err != nil {
			return err
		}
		target := fmt.Sprintf("%s/states/in?as_of=%d", j.url, batches/2)
		return cmp.Or(timeRead(ctx, &costs, "as_of, all 500 keys", target, keys), timeRead(ctx, &costs, "as_of, one key", target+"&id=77", 1),
			timeRead(ctx, &costs, "as_of, order_by=-n", target+"&order_by=-n&limit=10", 10))
	})
	return costs, err
}
