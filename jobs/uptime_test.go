package jobs

import (
	"testing"
	"time"

	"github.com/tine-stream/tine/jobs/clock"
)

// The second stream's window is due after the outage, and so brings about a tick.
const idleBesideClock = `
name: t
sources: {in: {fields: {at: timestamp}}}
streams:
  events: {from: in, steps: [{window: {size: 1m, time: at, idle: 1h, values: {n: count(*)}}}, ` + countWindows + `]}
  clock: {from: in, steps: [{window: {gap: 1h, values: {n: count(*)}}}, {persistent_aggregate: {state: ticked, values: {n: count(*)}}}]}`

func TestOutageLongerThanIdleClosesNoWindow(t *testing.T) {
	t.Parallel()
	n := startWith(t, idleBesideClock)
	n.countComesTo(1, "tine.uptimes")
	n = n.withLogShifted(`-2 hours`, func() { n.push(`{"at": "2020-01-01T00:00:01Z"}`) },
		`UPDATE tine.uptimes SET since = since - interval '2 hours', until = until - interval '2 hours'`)
	n.commitsUntil(1, "tine_t.ticked")
	want(t, n.totals(0), "")

	closing := pushOf(`{"at": "2020-01-01T00:00:02Z"}`, waiting)
	closing.Watermark = new(time.Now().UnixMicro())
	want(t, n.totals(n.send(closing).BatchID), `{"windows":1,"tuples":2}`)

	// A rebuild has only the log to go by.
	n.session(`DELETE FROM tine.uptimes`)
	n.update(idleBesideClock, rebuilding)
	n.rebuilt()
	want(t, n.totals(0), `{"windows":1,"tuples":2}`)
	want(t, n.deadLetters(), "")
}

func TestUptimeLeavesOutEveryKindOfOutage(t *testing.T) {
	t.Parallel()
	const length = 2 * clock.ShortestOutage
	for name, outage := range map[string]func(server, *proxy) server{
		"stopped": func(n server, _ *proxy) server { n.Close(); time.Sleep(length); return n.peer() },
		"killed":  func(n server, _ *proxy) server { n.kill(); time.Sleep(length); return n.peer() },
		"cut off": func(n server, p *proxy) server {
			p.silent.Store(true)
			time.Sleep(length)
			p.silent.Store(false)
			return n
		},
		"backlog": func(n server, _ *proxy) server {
			conn := n.session(`UPDATE tine.counters SET bytes = bytes + (1::bigint << 40)`)
			time.Sleep(length)
			_, err := conn.Exec(n.t.Context(), `UPDATE tine.counters SET bytes = bytes - (1::bigint << 40)`)
			check(n.t, err)
			return n
		},
		"appends wait for a lock": func(n server, _ *proxy) server {
			conn := n.session(`BEGIN; SELECT FROM tine.counters FOR NO KEY UPDATE`)
			time.AfterFunc(2*length, func() { _ = conn.Close(n.t.Context()) })
			n.push(`{"at": "2020-01-01T00:00:01Z"}`)
			return n
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := startProxy(t)
			n := start(t, Config{DatabaseURL: p.url})
			n.create(streamOf("{at: timestamp}", `[{window: {size: 1d, time: at, idle: 1s, values: {n: count(*)}}}, `+countWindows+`]`))
			n.countComesTo(1, "tine.uptimes WHERE until > since")
			n = outage(n, p)
			eventually(t, "a gap in the uptime", func() bool {
				periods, _ := n.store.Uptime(t.Context(), 1) // The server may be reconnecting.
				for i := 1; i < len(periods); i++ {
					if periods[i].Since.Sub(periods[i-1].Until) >= length*3/4 {
						return true
					}
				}
				return false
			})
		})
	}
}
