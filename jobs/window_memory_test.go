package jobs

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tine-stream/tine/engine/memory"
	"github.com/tine-stream/tine/engine/operator"
)

// manyWindows take more than a tight server has in all.
const manyWindows = 4200

// inOrder is a reducer whose result changes if two windows change places.
const inOrder = `
aggregators:
  in_order: {args: {x: int}, type: int, init: "0", reduce: "(acc * 31 + x) % 1000003"}`

func TestWindowsThatOutgrowMemorySurviveARestartAndClose(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		form string
		// Each key gets a tuple in each of two minutes, and so has this many windows, whose counts add up to n.
		keys, windows, n int
	}{
		"tumbling":             {"size: 1h", manyWindows, 1, 2},
		"sliding with a state": {"size: 1h, slide: 1m, state: open", manyWindows / 60, 61, 120},
		"sliding":              {"size: 2m, slide: 1m, lateness: 1h", manyWindows / 2, 3, 4},
		"local days":           {"size: 1d, zone: Asia/Tokyo, state: open", manyWindows, 1, 2},
		"sessions":             {"gap: 30m", manyWindows, 1, 2},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// The server's memory is sampled by the windows themselves, as they close.
			var pool atomic.Pointer[memory.Pool]
			var peak atomic.Int64
			config := Config{Memory: tight.Memory, Operators: &operator.Registry{}}
			config.Operators.AddFilter("sample", func(operator.Partition, operator.Config) (operator.Filter, error) {
				return func(operator.Tuple) (bool, error) {
					peak.Store(max(peak.Load(), pool.Load().Held()))
					return true, nil
				}, nil
			})
			n := start(t, config)
			n.create(streamOf("{keys: int, at: timestamp}", `[{explode: {i: "generate_series(1, keys)"}}, {group_by: [i]},
				{window: {`+c.form+`, time: at, values: {n: count(*)}}}, {call: {function: sample, input: [i]}},
				{persistent_aggregate: {state: totals, values: {windows: count(*), n: sum(n), order: in_order(i)}}}]`) + inOrder)
			for _, at := range []string{"10:00:30", "10:01:30"} {
				n.send(pushOf(fmt.Sprintf(`{"keys": %d, "at": "2020-01-01T%sZ"}`, c.keys, at), waiting))
				n.Close()
				n = n.peer()
				pool.Store(n.budget.Jobs)
			}
			closing := pushOf("", waiting)
			closing.Watermark = new(time.Date(2020, 1, 2, 0, 0, 0, 0, time.UTC).UnixMicro())
			n.send(closing)

			order := 0
			for window := range c.keys * c.windows {
				order = (order*31 + window%c.keys + 1) % 1000003
			}
			want(t, n.status().Error, "")
			want(t, n.totals(3), fmt.Sprintf(`{"windows":%d,"n":%d,"order":%d}`, c.keys*c.windows, c.keys*c.n, order))
			want(t, n.numbers()(`SELECT count(*) FROM pg_indexes WHERE indexdef LIKE '%timestamptz_send%'`), 1)
			if held := peak.Load(); held == 0 || held > tight.Memory {
				t.Errorf("the job held %d bytes while its windows closed, on a server with %d", held, tight.Memory)
			}
		})
	}
}

func TestTickClosesWindowsThatHaveBeenEvicted(t *testing.T) {
	t.Parallel()
	for _, form := range []string{"size: 1s, time: at, idle: 200ms", "gap: 300ms"} {
		n := start(t, tight)
		n.create(streamOf("{keys: int, at: timestamp}", `[{explode: {i: "generate_series(1, keys)"}}, {group_by: [i]},
			{window: {`+form+`, values: {n: count(*)}}}, `+countWindows+`]`))
		n.push(fmt.Sprintf(`{"keys": %d, "at": "2020-01-01T00:00:00.5Z"}`, manyWindows))
		want(t, n.totals(2), fmt.Sprintf(`{"windows":%d,"tuples":%[1]d}`, manyWindows))
	}
}
