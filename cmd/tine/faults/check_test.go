package faults

import (
	"errors"
	"slices"
	"testing"
)

// soundHistory has a push that was cut in two, one that was retried, one that was never answered and is stored,
// one that was never answered and is not, and one that was refused.
func soundHistory() *History {
	return &History{
		BatchSize: 2,
		Pushes: []*Push{
			{ID: 1, Entries: []Entry{{7, 10}, {8, 20}, {7, 5}}, Tries: []Try{
				{Span: Span{1, 2}, Outcome: Committed, BatchID: 2, Returned: []Balance{{7, 1, 10, 1}, {8, 1, 20, 1}, {7, 2, 15, 1}}},
			}},
			{ID: 2, Entries: []Entry{{8, 1}}, Doomed: true, Tries: []Try{
				{Span: Span{5, 6}, Outcome: Unanswered},
				{Span: Span{7, 8}, Outcome: Acknowledged, BatchID: 3, Replayed: true},
			}},
			{ID: 3, Entries: []Entry{{9, 3}}, Tries: []Try{{Span: Span{9, 10}, Outcome: Unanswered}}},
			{ID: 4, Entries: []Entry{{9, 4}}, Tries: []Try{{Span: Span{11, 12}, Outcome: Unanswered}}},
			{ID: 5, Entries: []Entry{{9, 5}}, Tries: []Try{{Span: Span{13, 14}, Outcome: Refused}}},
		},
		Reads: []Read{
			{Span: Span{0, 20}, To: 10},
			{Span: Span{3, 4}, To: 8, BatchID: 2, Rows: []Balance{{7, 2, 15, 1}}},
			{Span: Span{15, 16}, To: 10, After: 3, BatchID: 4, Rows: []Balance{{9, 1, 3, 3}, {7, 2, 15, 1}, {8, 2, 21, 2}}},
		},
		Accepted:  4,
		Journal:   []Batch{{1, 1, 0, 2, 0}, {2, 1, 2, 1, 0}, {3, 2, 0, 1, 200_000}, {4, 3, 0, 1, 600_000}},
		HasOutput: true,
		Output: []Item{
			{1, Balance{8, 1, 20, 1}}, {1, Balance{7, 1, 10, 1}}, {2, Balance{7, 2, 15, 1}}, {3, Balance{8, 2, 21, 2}}, {4, Balance{9, 1, 3, 3}},
		},
		DeadLetters: []int64{3},
	}
}

func soundHistoryWithSummaries() *History {
	h := soundHistory()
	h.Accepted++ // A tick has closed the last window.
	h.Summaries = map[string][]Summary{
		"clock":   {{0, 4, 36}, {500_000, 1, 3}},
		"event":   {{0, 3, 14}},
		"firsts":  {{7, 1, 10}, {8, 1, 20}, {9, 1, 3}},
		"streaks": {{7, 1, 1}, {8, 1, 1}, {9, 1, 1}},
	}
	return h
}

type spoiling struct {
	name  string
	want  error
	spoil func(*History)
}

func checkSpoilt(t *testing.T, sound func() *History, tests []spoiling) {
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			h := sound()
			test.spoil(h)
			if err := Check(h); !errors.Is(err, test.want) {
				t.Errorf("got %v, want %v", err, test.want)
			}
		})
	}
}

func TestCheck(t *testing.T) {
	appendBatch := func(h *History, push int64) {
		h.Accepted++
		h.Journal = append(h.Journal, Batch{h.Accepted, push, 0, 1, 0})
	}
	checkSpoilt(t, soundHistory, []spoiling{
		{"nothing wrong", nil, func(*History) {}},
		{"an acknowledged push in no batch", ErrLost, func(h *History) { h.Pushes[3].Tries[0].Outcome = Acknowledged }},
		{"a retry stored again", ErrDoubled, func(h *History) { appendBatch(h, 2) }},
		{"an unanswered push stored twice", ErrDoubled, func(h *History) { appendBatch(h, 3) }},
		{"a batch run twice", ErrDoubled, func(h *History) { h.Journal[2].Count = 2 }},
		{"part of a push", ErrTorn, func(h *History) { h.Journal = slices.Delete(h.Journal, 1, 2) }},
		{"a push with another in its midst", ErrTorn, func(h *History) { h.Journal[1], h.Journal[2] = Batch{2, 2, 0, 1, 0}, Batch{3, 1, 2, 1, 0} }},
		{"a refused push stored", ErrInvented, func(h *History) { appendBatch(h, 5) }},
		{"a push that no one sent", ErrInvented, func(h *History) { appendBatch(h, 6) }},
		{"a gap in the ids", ErrIDs, func(h *History) { h.Journal[3].ID, h.Accepted = 5, 5 }},
		{"a gap at the end", ErrIDs, func(h *History) { h.Accepted++ }},
		{"two pushes with one id", ErrIDs, func(h *History) { h.Journal = append(h.Journal, Batch{4, 4, 0, 1, 0}) }},
		{"a receipt with another id", ErrReceipt, func(h *History) { h.Pushes[1].Tries[1].BatchID = 4 }},
		{"a first try answered as a repeat", ErrReceipt, func(h *History) { h.Pushes[0].Tries[0].Replayed = true }},
		{"a repeat answered as new", ErrReceipt, func(h *History) { h.Pushes[0].Tries = slices.Repeat(h.Pushes[0].Tries, 2) }},
		{"a wrong total returned", ErrReceipt, func(h *History) { h.Pushes[0].Tries[0].Returned[2].Total++ }},
		{"a later push with an earlier id", ErrWentBack, func(h *History) { h.Pushes[0].Tries[0].Span = Span{17, 18} }},
		{"a read older than an earlier read", ErrWentBack, func(h *History) { h.Reads[1].Span = Span{17, 18} }},
		{"a read older than a waited push", ErrWentBack, func(h *History) { h.Reads[0].Start = 3 }},
		{"a read older than it asked for", ErrWentBack, func(h *History) { h.Reads[1].After = 3 }},
		{"a read of a batch that never was", ErrRead, func(h *History) { h.Reads[2].BatchID = 5 }},
		{"a read of rows before any batch", ErrRead, func(h *History) { h.Reads[0].Rows = h.Reads[1].Rows }},
		{"a read with one row behind", ErrRead, func(h *History) { h.Reads[2].Rows[2] = Balance{8, 1, 20, 1} }},
		{"a read that lacks a row", ErrRead, func(h *History) { h.Reads[2].Rows = h.Reads[2].Rows[1:] }},
		{"a read folded in another order", ErrRead, func(h *History) { h.Reads[2].Rows[2].LastPush = 1 }},
		{"an output without a batch", ErrOutput, func(h *History) { h.Output = slices.Delete(h.Output, 2, 3) }},
		{"an output with a batch twice", ErrOutput, func(h *History) { h.Output = slices.Insert(h.Output, 2, h.Output[2]) }},
		{"an output that starts again", ErrOutput, func(h *History) { h.Output = append(h.Output, h.Output[0]) }},
		{"an output with a wrong total", ErrOutput, func(h *History) { h.Output[3].Tuple.Total++ }},
		{"a dead letter missing", ErrOutput, func(h *History) { h.DeadLetters = nil }},
		{"a dead letter twice", ErrOutput, func(h *History) { h.DeadLetters = []int64{3, 3} }},
	})
}

func TestCheckOfSummaries(t *testing.T) {
	checkSpoilt(t, soundHistoryWithSummaries, []spoiling{
		{"nothing wrong", nil, func(*History) {}},
		{"a batch past the last id", ErrIDs, func(h *History) { h.Accepted = 3 }},
		{"a window twice", ErrOutput, func(h *History) { h.Summaries["event"] = slices.Repeat(h.Summaries["event"], 2) }},
		{"a window never emitted", ErrOutput, func(h *History) { h.Summaries["clock"] = h.Summaries["clock"][:1] }},
		{"a tuple in the wrong window", ErrOutput, func(h *History) { h.Summaries["clock"] = []Summary{{0, 3, 35}, {500_000, 2, 4}} }},
		{"a duplicate let through", ErrOutput, func(h *History) { h.Summaries["firsts"] = append(h.Summaries["firsts"], Summary{8, 1, 1}) }},
		{"a distinct count too high", ErrOutput, func(h *History) { h.Summaries["streaks"][1].Total++ }},
	})
}
