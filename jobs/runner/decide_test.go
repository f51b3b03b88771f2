package runner

import (
	"testing"
	"time"
)

func TestOwnersNextStep(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		situation
		want event
	}{
		"idle":                            {situation{}, idle},
		"input":                           {situation{input: true}, batchReady},
		"runs on during a commit":         {situation{input: true, inFlight: true, pending: true, awaited: true, age: time.Hour}, batchReady},
		"holds a dear commit back":        {situation{input: true, pending: true, rows: 10_000, age: 400 * ms}, batchReady},
		"but not for ever":                {situation{input: true, pending: true, rows: 10_000, age: 600 * ms}, commitDue},
		"nor past the longest delay":      {situation{input: true, pending: true, rows: 1e7, revisits: 1e7, age: 10 * time.Second}, commitDue},
		"rows that change again wait":     {situation{input: true, pending: true, rows: 1e6, revisits: 1e5, age: 4 * time.Second}, batchReady},
		"in proportion to their number":   {situation{input: true, pending: true, rows: 1e6, revisits: 1e5, age: 5 * time.Second}, commitDue},
		"rows that are final do not":      {situation{input: true, pending: true, rows: 1e6, revisits: 1e3, age: freshEnough}, commitDue},
		"a gap is not a pause":            {situation{pending: true, rows: 1e6, quiet: 10 * ms}, idle},
		"a pause":                         {situation{pending: true, rows: 1e6, quiet: maxPause}, commitDue},
		"a waiting client needs no timer": {situation{pending: true, awaited: true, rows: 1e6}, commitDue},
		"gathers what is at hand":         {situation{pending: true, awaited: true, input: true}, batchReady},
		"but not for long":                {situation{pending: true, awaited: true, input: true, rows: 1e6, age: gatherTime}, commitDue},
		"full":                            {situation{pending: true, full: true, input: true}, commitDue},
		"full during a commit":            {situation{pending: true, full: true, input: true, inFlight: true}, blocked},
		"full with nothing to commit":     {situation{full: true, input: true}, batchReady},
		"barrier commits first":           {situation{barrier: true, input: true, pending: true}, commitDue},
		"barrier waits for that":          {situation{barrier: true, input: true, inFlight: true}, blocked},
		"barrier passed":                  {situation{barrier: true, input: true}, batchReady},
		"closing commits first":           {situation{closing: true, input: true, pending: true}, commitDue},
		"closing waits for that":          {situation{closing: true, input: true, inFlight: true}, blocked},
		"closing leaves the rest":         {situation{closing: true, input: true}, finished},
	} {
		c.maxDelay = 10 * time.Second
		if got := c.decide(); got != c.want {
			t.Errorf("%s: got event %q, want %q", name, got, c.want)
		}
	}
}

func TestOnlyALargeCommitWithFewRevisitsKeepsTheNextSmall(t *testing.T) {
	if !isWrittenOnce(100_000, 1000) || isWrittenOnce(100_000, 50_000) || isWrittenOnce(100, 0) {
		t.Error("a commit is taken for another kind than it is")
	}
}
