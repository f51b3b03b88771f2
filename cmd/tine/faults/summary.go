package faults

import (
	"fmt"
	"maps"
	"slices"
)

// These match the streams of the same names in testdata/ledger.yaml.
const (
	clockWindowMicros = 500_000
	// A push's event time is its id, in seconds.
	eventWindow, eventLateness = 10, 5
	dedupedLines               = 5
	streakKeys, streakAmounts  = 16, 10
	streakTTLMicros            = 300_000
)

// A Summary is a tuple of one of the outputs that depend on time or on what the job remembers.
type Summary struct{ Key, Count, Total int64 }

// summaries is the model of those outputs, once every window has closed.
type summaries struct {
	clock, event    map[int64]Summary
	watermark       int64
	seen            map[int64]bool
	streaks         map[int64]*streak
	firsts, running []Summary
	// late has the batch of each tuple that missed its window.
	late []int64
}

// A streak is a row that starts afresh when it has not been changed for its ttl.
type streak struct {
	changedAt, count int64
	amounts          map[int64]bool
}

func (c checker) summarize() *summaries {
	s := &summaries{clock: map[int64]Summary{}, event: map[int64]Summary{}, seen: map[int64]bool{}, streaks: map[int64]*streak{}}
	for _, batch := range c.Journal {
		for i, entry := range c.pushes[batch.Push].Entries[batch.First:][:batch.Count] {
			addToWindow(s.clock, batch.Now-batch.Now%clockWindowMicros, entry)
			if batch.First+i < dedupedLines && !s.seen[entry.Account] {
				s.seen[entry.Account], s.firsts = true, append(s.firsts, Summary{entry.Account, 1, entry.Amount})
			}
			if batch.First+i == 0 {
				s.addEvent(batch, entry)
				s.addToStreak(batch, entry)
			}
		}
	}
	return s
}

func addToWindow(windows map[int64]Summary, start int64, entry Entry) {
	windows[start] = Summary{start, windows[start].Count + 1, windows[start].Total + entry.Amount}
}

func (s *summaries) addEvent(batch Batch, entry Entry) {
	if start := batch.Push - batch.Push%eventWindow; start+eventWindow > s.watermark {
		addToWindow(s.event, start, entry)
	} else {
		s.late = append(s.late, batch.ID)
	}
	s.watermark = max(s.watermark, batch.Push-eventLateness)
}

func (s *summaries) addToStreak(batch Batch, entry Entry) {
	key := entry.Account % streakKeys
	row := s.streaks[key]
	if row == nil || batch.Now >= row.changedAt+streakTTLMicros {
		row = &streak{amounts: map[int64]bool{}}
		s.streaks[key] = row
	}
	row.changedAt, row.count, row.amounts[entry.Amount%streakAmounts] = batch.Now, row.count+1, true
	s.running = append(s.running, Summary{key, row.count, int64(len(row.amounts))})
}

func (s *summaries) outputs() map[string][]Summary {
	inOrder := func(windows map[int64]Summary) []Summary {
		return slices.SortedFunc(maps.Values(windows), func(a, b Summary) int { return int(a.Key - b.Key) })
	}
	return map[string][]Summary{"clock": inOrder(s.clock), "event": inOrder(s.event), "firsts": s.firsts, "streaks": s.running}
}

func (c checker) checkSummaries() error {
	if c.Summaries == nil {
		return nil
	}
	for output, want := range c.summarize().outputs() {
		if difference := firstDifference(c.Summaries[output], want); difference != "" {
			return fmt.Errorf("%w: %s %s", ErrOutput, output, difference)
		}
	}
	return nil
}
