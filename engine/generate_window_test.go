package engine

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/tine-stream/tine/engine/exec"
)

// now is the reference's clock, in seconds.
func (r *reference) now() int64 { return 3 * int64(r.batch) }

func (g *generated) dedupe(s *generatedStream) {
	within, first := 1+g.Int64N(8), map[string]int64{}
	g.add(s, 0, func(in partitions, n int, path string) partitions {
		return in.byKey(n).flatMap(func(_ int, t tuple) []tuple {
			if t.K == nil {
				g.reject(path)
				return nil
			}
			if at, seen := first[t.key()]; seen && g.now() < at+within {
				return nil
			}
			first[t.key()] = g.now()
			return []tuple{t}
		})
	}, fmt.Sprintf("dedupe: {key: [k], within: %ds}", within))
}

func (g *generated) countWindow(s *generatedStream) {
	values, compute := g.values()
	count, slide, seen := 1+g.IntN(5), 1+g.IntN(5), map[string][]tuple{}
	g.add(s, 1, func(in partitions, n int, _ string) partitions {
		return in.byKey(n).flatMap(func(_ int, t tuple) []tuple {
			seen[t.key()] = append(seen[t.key()], t)
			all := seen[t.key()]
			if len(all)%slide != 0 {
				return nil
			}
			result := compute(all[max(len(all)-count, 0):])
			return []tuple{{t.K, result.A, result.B}}
		})
	}, "group_by: [k]", fmt.Sprintf("window: {count: %d, slide: %d, values: %s}", count, slide, values))
}

// referenceWindow keeps all of its tuples, by their place in the stream.
type referenceWindow struct {
	key        string
	start, end int64
	tuples     map[int]tuple
}

type referenceWindows struct {
	size, slide, gap int64
	watermark        int64
	open             []*referenceWindow
	seen             int
}

// add reports whether the tuple is in time for any window.
func (w *referenceWindows) add(t tuple, at int64) (counted bool) {
	w.seen++
	if w.gap > 0 {
		session := &referenceWindow{t.key(), at, at + w.gap, map[int]tuple{w.seen: t}}
		w.open = slices.DeleteFunc(w.open, func(old *referenceWindow) bool {
			joins := old.key == t.key() && at < old.end && old.start < at+w.gap
			if joins {
				session.start, session.end = min(session.start, old.start), max(session.end, old.end)
				maps.Copy(session.tuples, old.tuples)
			}
			return joins
		})
		if session.end > w.watermark {
			w.open = append(w.open, session)
		}
		return session.end > w.watermark
	}
	for start := at - w.size + 1; start <= at; start++ {
		if start%w.slide != 0 || start+w.size <= w.watermark {
			continue
		}
		i := slices.IndexFunc(w.open, func(old *referenceWindow) bool { return old.key == t.key() && old.start == start })
		if i < 0 {
			i, w.open = len(w.open), append(w.open, &referenceWindow{t.key(), start, start + w.size, map[int]tuple{}})
		}
		w.open[i].tuples[w.seen], counted = t, true
	}
	return counted
}

func (w *referenceWindows) close(n int, compute func([]tuple) tuple) partitions {
	slices.SortFunc(w.open, func(x, y *referenceWindow) int {
		return cmp.Or(cmp.Compare(x.end, y.end), cmp.Compare(x.start, y.start), cmp.Compare(x.key, y.key))
	})
	out := make(partitions, n)
	for ; len(w.open) > 0 && w.open[0].end <= w.watermark; w.open = w.open[1:] {
		window := w.open[0]
		var tuples []tuple
		for _, place := range slices.Sorted(maps.Keys(window.tuples)) {
			tuples = append(tuples, window.tuples[place])
		}
		p, result := exec.PartitionOf([]byte(window.key), n), compute(tuples)
		out[p] = append(out[p], tuple{tuples[0].K, result.A, new((window.start*100+window.end)%7 + *cmp.Or(result.B, new(int64(0))))})
	}
	return out
}

func (g *generated) timeWindow(s *generatedStream) {
	values, compute := g.values()
	w, lateness, byClock := &referenceWindows{size: 1 + g.Int64N(8), watermark: math.MinInt32}, g.Int64N(4), g.IntN(4) == 0
	w.slide = []int64{w.size, 1 + g.Int64N(w.size)}[g.IntN(2)]
	form := fmt.Sprintf("size: %ds, slide: %ds", w.size, w.slide)
	if g.IntN(3) == 0 {
		w.gap, form = w.size/2+1, fmt.Sprintf("gap: %ds", w.size/2+1)
	}
	if !byClock {
		form += fmt.Sprintf(", time: ts, lateness: %ds", lateness)
	}
	setsAhead := !byClock && g.IntN(2) == 0
	if setsAhead {
		form += ", ahead: 1s"
	}
	var idle, lastInput, atLastInput int64
	if !byClock && g.IntN(2) == 0 {
		idle = 1 + g.Int64N(7)
		form += fmt.Sprintf(", idle: %ds", idle)
	}
	if g.IntN(3) == 0 {
		form += fmt.Sprintf(", state: open_%s_%d", s.name, len(s.steps))
	}
	g.addTimed(s, 2, func(in partitions, n int, path string) partitions {
		next, anyInput := w.watermark, !g.tick
		if silence := g.now() - lastInput; byClock {
			next = g.now()
		} else if g.tick && idle > 0 && silence >= idle {
			next = max(next, atLastInput+silence)
		}
		if in == nil && !slices.ContainsFunc(w.open, func(open *referenceWindow) bool { return open.end <= next }) {
			return nil
		}
		for _, t := range slices.Concat(in.byKey(n)...) {
			at := g.now()
			if !byClock && t.B != nil {
				at += *t.B%5*2 - 6
			}
			usable := byClock || t.B != nil && (!setsAhead || at <= g.now()+1)
			if !usable || !w.add(t, at) {
				g.reject(path)
			}
			if !setsAhead {
				at = min(at, g.now())
			}
			if usable {
				next, anyInput = max(next, at-lateness), true
			}
		}
		if w.watermark = next; anyInput {
			lastInput, atLastInput = g.now(), next
		}
		return w.close(n, compute)
	}, `each: {ts: "to_timestamp(3 * batch_id() + b % 5 * 2 - 6)"}`, "group_by: [k]", fmt.Sprintf("window: {%s, values: %s}", form, values),
		`map: {k: k, a: a, b: "(extract(epoch from window_start) * 100 + extract(epoch from window_end))::int % 7 + coalesce(b, 0)"}`)
}
