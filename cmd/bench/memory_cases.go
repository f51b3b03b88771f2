package main

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
)

const (
	keyedSource = `
sources:
  in: {fields: {k: int, at: timestamp or null, text: text or null}}
streams:
  totals:
    from: in
    steps:`
	countAndSum = `
      - persistent_aggregate: {state: totals, values: {rows: count(*), n: sum(n)}}`
	countByKey = `
      - group_by: [k]
      - persistent_aggregate: {state: keys, values: {n: count(*)}}`
	asEvents = `
      - as_events: true`
	explodeKey = `
      - explode: {i: "generate_series(1, k)"}
      - map: {k: i, n: 1}`
)

var memoryCases = []memoryCase{
	windowCase("windows", "2.5 million open windows, which then close", "size: 1h", 2_500_000, 1),
	windowCase("sliding", "sliding windows with a state, on 50,000 keys", "size: 1h, slide: 1m, state: open", 50_000, 60),
	windowCase("sessions", "a million open sessions", "gap: 30m", 1_000_000, 1),
	{
		name: "scan", what: "a query that sums 3 million rows",
		topology: keyedSource + countByKey + `
queries:
  sum:
    steps:
      - state_query: {state: keys, scan: true, values: {k: k, n: n}}
      - aggregate: {keys: sum(k), n: sum(n)}`,
		prepare: func(ctx context.Context, j *job) error {
			return cmp.Or(j.pushLines(ctx, 3_000_000, 10_000, keyLine), j.settle(ctx, ""))
		},
		run: func(ctx context.Context, j *job) error {
			return j.expect(ctx, "/queries/sum", `[{"keys":4499998500000,"n":3000000}]`)
		},
	},
	{
		name: "page", what: "limit=100000 on rows of 4 kB",
		topology: keyedSource + `
      - partition_persist: {state: wide, key: [k], values: [text]}`,
		prepare: func(ctx context.Context, j *job) error {
			return cmp.Or(j.pushLines(ctx, wideRows, 1000, textLine(4000)), j.settle(ctx, ""))
		},
		run: readWidePages,
	},
	{
		name: "backlog", what: "a restart with 64 pushes of 5 MB to process",
		topology: keyedSource + `
      - map: {n: k}` + countAndSum,
		prepare: func(ctx context.Context, j *job) error {
			_, err := call(ctx, http.MethodPost, j.url+"/job/pause", push{})
			// Equal numbers take next to no room in the log, and their full size once decoded. Equal texts would stay shared.
			line := func(dst []byte, _ int) []byte { return append(dst, `{"k":100000000}`...) }
			return cmp.Or(err, j.pushLines(ctx, 64*312_500, 312_500, line))
		},
		run: func(ctx context.Context, j *job) error {
			_, err := call(ctx, http.MethodPost, j.url+"/job/resume", push{})
			return cmp.Or(err, j.settleAndExpect(ctx, "", `[{"rows":20000000,"n":2000000000000000}]`))
		},
	},
	{
		name: "sketches", what: "a batch that touches 20,000 cold sketches",
		topology: keyedSource + `
      - explode: {i: "generate_series(1, text::int)"}
      - group_by: [k]
      - persistent_aggregate: {state: sketches, values: {members: approx_count_distinct(i), n: count(*)}}
      - filter: n = 2001 and members between 1900 and 2100` + asEvents + countAndSum,
		prepare: func(ctx context.Context, j *job) error {
			return cmp.Or(j.pushLines(ctx, 20_000, 500, membersLine(2000)), j.settle(ctx, ""))
		},
		run: func(ctx context.Context, j *job) error {
			return cmp.Or(j.pushLines(ctx, 20_000, 20_000, membersLine(1)), j.settleAndExpect(ctx, "", `[{"rows":20000,"n":40020000}]`))
		},
	},
	{
		name: "rows", what: "a batch that changes 5 million rows",
		topology: keyedSource + explodeKey + countByKey + asEvents + countAndSum,
		run: func(ctx context.Context, j *job) error {
			return cmp.Or(j.pushKeys(ctx, 5_000_000), j.settleAndExpect(ctx, "", `[{"rows":5000000,"n":5000000}]`))
		},
	},
	{
		name: "view", what: "a join over 5 million stored rows, all of which get a new price",
		topology: `
sources:
  in: {fields: {k: int}}
  prices: {key: [model], fields: {model: int, price: int}}
views:
  totals: select count(*) as rows, sum(k * price) as n from "in" join prices on model = k % 100000`,
		prepare: func(ctx context.Context, j *job) error {
			return cmp.Or(setPrices(ctx, j, 1), j.pushLines(ctx, 5_000_000, 10_000, keyLine), j.settleAndExpect(ctx, "", `[{"rows":5000000,"n":12499997500000}]`))
		},
		run: func(ctx context.Context, j *job) error {
			return cmp.Or(setPrices(ctx, j, 2), j.settleAndExpect(ctx, "", `[{"rows":5000000,"n":24999995000000}]`))
		},
	},
	{
		name: "fan-out", what: "one tuple that passes --max-fan-out",
		topology: keyedSource + explodeKey + countAndSum,
		run: func(ctx context.Context, j *job) error {
			return cmp.Or(j.pushKeys(ctx, 2, 1_000_000_000, 3), j.settleAndExpect(ctx, "", `[{"rows":5,"n":5}]`))
		},
	},
}

// setPrices gives 100,000 models one price, in one push.
func setPrices(ctx context.Context, j *job, price int) error {
	var body []byte
	for model := range 100_000 {
		body = fmt.Appendf(body, `{"model":%d,"price":%d}`+"\n", model, price)
	}
	_, err := call(ctx, http.MethodPost, j.url+"/sources/prices", push{body: body, contentType: "application/x-ndjson"})
	return err
}

// windowCase pushes one tuple for each key, all at one time, and then closes the windows that they are in.
func windowCase(name, what, window string, keys, windowsPerKey int) memoryCase {
	return memoryCase{
		name: name, what: what,
		topology: keyedSource + `
      - group_by: [k]
      - window: {` + window + `, time: at, values: {n: count(*)}}` + countAndSum,
		run: func(ctx context.Context, j *job) error {
			err := j.pushLines(ctx, keys, 10_000, func(dst []byte, i int) []byte {
				return fmt.Appendf(dst, `{"k":%d,"at":"2020-01-01T10:00:30Z"}`, i)
			})
			want := fmt.Sprintf(`[{"rows":%d,"n":%[1]d}]`, keys*windowsPerKey)
			return cmp.Or(err, j.settleAndExpect(ctx, "?watermark=2020-01-02", want))
		},
	}
}

func keyLine(dst []byte, key int) []byte { return fmt.Appendf(dst, `{"k":%d}`, key) }

// pushKeys pushes one batch, with a tuple for each of these keys.
func (j *job) pushKeys(ctx context.Context, keys ...int) error {
	return j.pushLines(ctx, len(keys), len(keys), func(dst []byte, i int) []byte { return keyLine(dst, keys[i]) })
}

func textLine(length int) func([]byte, int) []byte {
	text := strings.Repeat("x", length)
	return func(dst []byte, i int) []byte { return fmt.Appendf(dst, `{"k":%d,"text":"%s"}`, i, text) }
}

func membersLine(members int) func([]byte, int) []byte {
	return func(dst []byte, i int) []byte { return fmt.Appendf(dst, `{"k":%d,"text":"%d"}`, i, members) }
}

const wideRows = 100_000

func readWidePages(ctx context.Context, j *job) error {
	var rows int64
	for cursor := ""; ; {
		var page struct {
			Rows   []struct{}
			Cursor *string
		}
		if err := get(ctx, j.url+"/states/wide?limit=100000"+cursor, &page); err != nil {
			return err
		}
		rows += int64(len(page.Rows))
		if page.Cursor == nil {
			return checkTotal("the pages", rows, wideRows)
		}
		cursor = "&cursor=" + url.QueryEscape(*page.Cursor)
	}
}
