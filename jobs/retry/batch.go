package retry

import (
	"errors"
	"slices"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/plan"
)

var errOtherResults = errors.New("an update came between the retry and its batch; retry this letter again")

// Fill gives the tuples of a retry's items to its batch. Their letters are marked as retried, so each that cannot run after all
// becomes a new one, unless a rebuild has dealt with it.
func (r *Resolver) Fill(batch *engine.Batch, items []Item) {
	batch.Retry, batch.Sources = &engine.Retry{}, make([]*column.Table, len(r.job.Plan.Sources))
	isFirst := true
	for _, item := range items {
		switch {
		case errors.Is(item.Refusal, errReplayed), r.isLeftOut(item.Letter):
			continue
		case item.Refusal != nil:
			reject(batch, item, "the tuple could not be retried: "+item.Refusal.Error())
			continue
		case r.job.Backfill.Skips(item.route.Node):
			continue
		case isFirst:
			batch.Retry.CountedIn, isFirst = item.passage.CountedIn, false
		case !slices.Equal(item.passage.CountedIn, batch.Retry.CountedIn):
			reject(batch, item, errOtherResults.Error())
			continue
		}
		tuple, invalid := item.route.read(item.Letter)
		if invalid != nil {
			item.Letter.Code = engine.CodeInvalid
			reject(batch, item, invalid.Message())
			continue
		}
		tableFor(batch, item.route).Append(tuple.Rows())
		batch.Retry.Closed, batch.Retry.Bypassed = union(batch.Retry.Closed, item.passage.Closed), union(batch.Retry.Bypassed, item.passage.Bypassed)
	}
}

func union(nodes, more []*plan.Node) []*plan.Node {
	for _, node := range more {
		if !slices.Contains(nodes, node) {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// isLeftOut reports whether a letter is of a source that a backfill has no use for.
func (r *Resolver) isLeftOut(letter engine.DeadLetter) bool {
	backfill := r.job.Backfill
	return backfill != nil && isOfSource(letter) && !slices.ContainsFunc(backfill.Sources, func(s *plan.Source) bool { return s.Node.Path == letter.Step })
}

// reject makes a new letter of an item's. That has a version, since a rebuild comes to the same failure by itself.
func reject(batch *engine.Batch, item Item, message string) {
	letter := item.Letter
	if item.route != nil {
		letter.Version = item.route.version
	}
	letter.Error, letter.ID = message, engine.LetterID{}
	batch.Rejected = append(batch.Rejected, letter)
}

// tableFor returns the batch's table for the tuples of a route.
func tableFor(batch *engine.Batch, r *route) *column.Table {
	if r.source != nil {
		if batch.Sources[r.source.Index] == nil {
			batch.Sources[r.source.Index] = column.NewTable(r.Node.Schema)
		}
		return batch.Sources[r.source.Index]
	}
	for _, tuples := range batch.Retry.Tuples {
		if tuples.Node == r.Node {
			return tuples.Table
		}
	}
	table := column.NewTable(codec.Schema(r.Fields))
	batch.Retry.Tuples = append(batch.Retry.Tuples, engine.RetriedTuples{Node: r.Node, Table: table})
	return table
}

// Skipped returns the letter that takes the place of one whose retry is skipped. It keeps its ID, since a rebuild skips that
// batch too and so still has the first failure.
func Skipped(letter engine.DeadLetter, version int, cause string) engine.DeadLetter {
	if letter.Version == 0 && isOfSource(letter) && isReplayed(letter) {
		letter.Version = version
	}
	if !isRaw(letter) || letter.Syntax != "" {
		letter.Code = engine.CodeSkipped
	}
	letter.Error = cause
	return letter
}
