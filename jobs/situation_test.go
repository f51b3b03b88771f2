package jobs

import (
	"testing"
	"time"
)

func TestOwnersNextStep(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		situation
		want action
	}{
		"idle":                            {situation{}, awaitNews},
		"input":                           {situation{input: true}, runBatch},
		"runs on during a commit":         {situation{input: true, inFlight: true, pending: true, awaited: true, age: time.Hour}, runBatch},
		"holds a dear commit back":        {situation{input: true, pending: true, rows: 10_000, age: 400 * ms}, runBatch},
		"but not for ever":                {situation{input: true, pending: true, rows: 10_000, age: 600 * ms}, startCommit},
		"nor past the longest delay":      {situation{input: true, pending: true, rows: 1e7, age: 10 * time.Second}, startCommit},
		"a gap is not a pause":            {situation{pending: true, rows: 1e6, quiet: 10 * ms}, awaitNews},
		"a pause":                         {situation{pending: true, rows: 1e6, quiet: maxPause}, startCommit},
		"a waiting client needs no timer": {situation{pending: true, awaited: true, rows: 1e6}, startCommit},
		"gathers what is at hand":         {situation{pending: true, awaited: true, input: true}, runBatch},
		"but not for long":                {situation{pending: true, awaited: true, input: true, rows: 1e6, age: gatherTime}, startCommit},
		"full":                            {situation{pending: true, full: true, input: true}, startCommit},
		"full during a commit":            {situation{pending: true, full: true, input: true, inFlight: true}, awaitCommit},
		"full with nothing to commit":     {situation{full: true, input: true}, runBatch},
		"barrier commits first":           {situation{barrier: true, input: true, pending: true}, startCommit},
		"barrier waits for that":          {situation{barrier: true, input: true, inFlight: true}, awaitCommit},
		"barrier passed":                  {situation{barrier: true, input: true}, runBatch},
		"closing commits first":           {situation{closing: true, input: true, pending: true}, startCommit},
		"closing waits for that":          {situation{closing: true, input: true, inFlight: true}, awaitCommit},
		"closing leaves the rest":         {situation{closing: true, input: true}, stop},
	} {
		c.maxDelay = 10 * time.Second
		if got := c.decide(); got != c.want {
			t.Errorf("%s: got action %d, want %d", name, got, c.want)
		}
	}
}

func TestCachesShareTheBudget(t *testing.T) {
	want(t, fairLimit(nil, 100), 100)
	want(t, fairLimit([]int64{500, 0, 0, 10}, 100), 90)
	want(t, fairLimit([]int64{90, 60, 10}, 100), 45)
}
