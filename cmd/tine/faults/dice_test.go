package faults

import (
	"fmt"
	"math/rand/v2"
	"time"
)

const (
	// Half of all entries go to the busy accounts, so that nearby batches meet on the same keys.
	busyAccounts = 16
	accounts     = 3000
	// allAccounts leaves room for those that are used only once.
	allAccounts = 1 << 40
)

// dice make one goroutine's choices. A seed fixes those, though not how the goroutines interleave.
type dice struct{ *rand.Rand }

func newDice(seed uint64) dice { return dice{rand.New(rand.NewPCG(seed, 0))} }

func (d dice) split() dice { return newDice(d.Uint64()) }

func (d dice) upTo(limit time.Duration) time.Duration { return time.Duration(d.Int64N(int64(limit))) }

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

// entries spreads a large push evenly, so that it changes many rows.
func (d dice) entries(n int) []Entry {
	entries := make([]Entry, n)
	for i := range entries {
		entries[i] = Entry{Account: d.Int64N(accounts), Amount: 1 + d.Int64N(1000)}
		if i < 20 && d.IntN(2) == 0 {
			entries[i].Account %= busyAccounts
		}
	}
	return entries
}

// A hazard is text from which the ledger computes a value that Postgres would refuse.
type hazard struct {
	document string
	// doomed says that it must become a dead letter. The others must be stored.
	doomed bool
}

func (d dice) hazards() []hazard {
	var incompressible []byte
	for range 600 {
		incompressible = fmt.Appendf(incompressible, "%016x", d.Uint64())
	}
	return []hazard{
		{`"a \u0000 in a string"`, true},
		{`{"a \u0000 in a key": 1}`, true},
		{`"half a pair: \ud800"`, true},
		{`1e200000`, true},
		{`{"seconds": 1e15}`, true},
		{`{"seconds": -1e12}`, true},
		{`{"root": 1e200}`, true},
		{`{"seconds": 253402300799, "root": 1e150}`, false},
		{`"only looks like \\u0000"`, false},
		{fmt.Sprintf(`{"key": "%s"}`, incompressible), false},
	}
}
