package faults

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

// A tally says what a run did.
type tally struct {
	faults                             map[string][]time.Duration
	takeovers                          []time.Duration
	pushes, unanswered, batches, reads int
	// sums and ownWrites count the reads of a bank's clients.
	sums, ownWrites atomic.Int64
}

func newTally() *tally { return &tally{faults: map[string][]time.Duration{}} }

func (t *tally) addFault(name string, took time.Duration) {
	t.faults[name] = append(t.faults[name], took)
}

func (t *tally) addTakeover(took time.Duration) { t.takeovers = append(t.takeovers, took) }

func (t *tally) addHistory(h *History) {
	t.pushes, t.batches, t.reads = t.pushes+len(h.Pushes), t.batches+len(h.Journal), t.reads+len(h.Reads)
	for _, push := range h.Pushes {
		if push.outcome() == Unanswered {
			t.unanswered++
		}
	}
}

func (t *tally) String() string {
	var text strings.Builder
	total := 0
	for _, name := range slices.Sorted(maps.Keys(t.faults)) {
		times := t.faults[name]
		fmt.Fprintf(&text, "%5d  %-45s longest %.1fs\n", len(times), name, slices.Max(times).Seconds())
		total += len(times)
	}
	fmt.Fprintf(&text, "%5d  faults in all\n", total)
	fmt.Fprintf(&text, "checked %d pushes (%d never answered), %d batches and %d reads", t.pushes, t.unanswered, t.batches, t.reads)
	if t.sums.Load() > 0 {
		fmt.Fprintf(&text, "\nchecked %d sums of followed tables, and %d reads of a client's own write", t.sums.Load(), t.ownWrites.Load())
	}
	if len(t.takeovers) > 0 {
		fmt.Fprintf(&text, "\nthe longest of %d takeovers took %.1fs", len(t.takeovers), slices.Max(t.takeovers).Seconds())
	}
	return text.String()
}
