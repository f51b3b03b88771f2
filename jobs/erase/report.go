package erase

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tine-stream/tine/engine/layout"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/store"
)

// Status says how far an erasure has come.
type Status string

// An erasure waits for the job to come to its batch, which changes the states. It is then erasing all else, until it is done.
const (
	DryRun  Status = "dry_run"
	Waiting Status = "waiting"
	Erasing Status = "erasing"
	Done    Status = "done"
	// Skipped says that the batch was skipped, and nothing was erased.
	Skipped Status = "skipped"
)

// Report is all that is told of an erasure, which does not include its value.
type Report struct {
	BatchID     store.BatchID
	Field       string
	Status      Status
	RequestedAt time.Time
	FinishedAt  *time.Time
	Removed     []Item
	Remaining   []Item
}

// Item is one place from which something was removed, or that still includes the erased tuples. It is stored as JSON.
type Item struct {
	Kind    Kind   `json:"kind"`
	Name    string `json:"name"`
	Path    string `json:"path"`
	Message string `json:"message"`
	Count   int64  `json:"-"`
}

// Kind is a kind of place.
type Kind string

// Kinds are stored: never rename one.
const (
	Tuples      Kind = "log"
	Rows        Kind = "state"
	Values      Kind = "values"
	History     Kind = "history"
	Windows     Kind = "windows"
	Dedupe      Kind = "dedupe"
	Deletions   Kind = "deletions"
	Output      Kind = "output"
	DeadLetters Kind = "dead_letters"
)

// kinds says how each is told, in the order of a report. A name goes into the path and the place.
var kinds = []struct {
	Kind
	path, unit, place string
}{
	{Tuples, "sources.%s", "tuple", "in the log of the source %s"},
	{Rows, "states.%s", "row", "of the state %s"},
	{Values, "states.%s.values", "row", "of the state %s that had it among the values of an aggregate, and stay without it"},
	{History, "states.%s.history", "version", "in the history of the state %s"},
	{Windows, "%s", "row", "of the open windows of %s"},
	{Dedupe, "%s", "row", "of the keys that %s remembers"},
	{Deletions, "%s.deletions", "row", "in the record of deletions of %s"},
	{Output, "outputs.%s", "tuple", "of the output %s"},
	{DeadLetters, "dead_letters%s", "tuple", "among the dead letters%s"},
}

// Counts has how much was removed from each place.
type Counts map[string]int64

// Add counts more for the place of this kind and name.
func (c Counts) Add(kind Kind, name string, count int64) {
	if count > 0 {
		c[string(kind)+" "+name] += count
	}
}

// AddState counts the rows that have left a state, and those that stay and have lost the value. Tables that only go along
// with another are not told of.
func (c Counts) AddState(state *plan.State, removed, changed int64) {
	internal := map[layout.Role]Kind{layout.Windows: Windows, layout.Dedupe: Dedupe, layout.Tombstones: Deletions}
	if !state.Internal {
		c.Add(Rows, state.Name, removed)
		c.Add(Values, state.Name, changed)
	} else if kind, isTold := internal[state.Role]; isTold {
		c.Add(kind, state.Writer.Path, removed+changed)
	}
}

func (c Counts) items() (items []Item) {
	for _, kind := range kinds {
		for _, key := range slices.Sorted(maps.Keys(c)) {
			name, isOfKind := strings.CutPrefix(key, string(kind.Kind)+" ")
			if !isOfKind {
				continue
			}
			unit := kind.unit
			if c[key] != 1 {
				unit += "s"
			}
			message := fmt.Sprintf("%d %s "+kind.place, c[key], unit, name)
			items = append(items, Item{kind.Kind, name, fmt.Sprintf(kind.path, name), message, c[key]})
		}
	}
	return items
}

// storedRemaining is the form in which an erasure's record has Report.Remaining.
type storedRemaining struct {
	Format int    `json:"format"`
	Items  []Item `json:"items"`
}

// recordFormat is that of the JSON in an erasure's record.
const recordFormat = 1

func reportOf(e store.Erasure) (*Report, error) {
	var remaining storedRemaining
	if err := json.Unmarshal([]byte(e.Remaining), &remaining); err != nil || remaining.Format != recordFormat {
		return nil, joberr.Errorf(joberr.ErrCorrupt, "the record of the erasure of batch %d cannot be read: %w", e.BatchID,
			cmp.Or(err, fmt.Errorf("it has format %d", remaining.Format)))
	}
	r := &Report{e.BatchID, e.Field, Waiting, e.RequestedAt, e.FinishedAt, Counts(e.Removed).items(), remaining.Items}
	switch isEnded := e.FinishedAt != nil; {
	case e.Applied && isEnded:
		r.Status = Done
	case e.Applied:
		r.Status = Erasing
	case isEnded:
		r.Status = Skipped
	}
	return r, nil
}
