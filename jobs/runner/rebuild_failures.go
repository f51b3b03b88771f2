package runner

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/jobs/log"
	"github.com/tine-stream/tine/store"
)

// A tuple that fails in a rebuild is missing from the new totals. If the serving version's totals lack it too, it
// is a dead letter already. The others are staged, and become dead letters at the switch.

// newlyRejected returns those of the dead letters that a batch brings with it which it had not when it was served.
func newlyRejected(e *log.Entry, batch *engine.Batch) []engine.DeadLetter {
	if len(batch.Rejected) == 0 {
		return nil
	}
	return batch.Rejected[len(batch.Rejected)-e.Discarded:]
}

// keepNewFailures sorts the dead letters of a rebuild's commit into the new and the repeated, and counts only the new.
func (o *owner) keepNewFailures(ctx context.Context, t *takenChanges) error {
	if o.job.Replaces == nil || len(t.Chunks) == 0 {
		return nil
	}
	failures, err := log.DeadLettersByBatch(t.Chunks)
	if err != nil {
		return err
	}
	batchIDs := slices.Sorted(maps.Keys(failures))
	knownChunks, err := o.store.KnownFailures(ctx, o.job.ID, batchIDs)
	if err != nil {
		return err
	}
	known, err := log.DeadLettersByBatch(knownChunks)
	if err != nil {
		return err
	}
	if err := o.dropCounted(ctx, known); err != nil {
		return err
	}
	t.Chunks, t.advance.Work.DeadLetters = nil, map[string]int64{}
	costsNoMore, untouched := compareSteps(o.job.Replaces.Plan, o.job.Plan), o.untouchedResults()
	for _, id := range batchIDs {
		fresh, repeated, unmatched := sortUnchanged(failures[id], known[id], costsNoMore)
		fresh, more, unmatched := sortFailures(fresh, unmatched, costsNoMore, sameFailure)
		repeated = append(repeated, more...)
		if len(fresh) > 0 && len(unmatched) > 0 {
			// The serving version has gone on with a retried tuple, which may have failed next as it now does at once.
			if unmatched, err = o.keepRetried(ctx, unmatched); err != nil {
				return err
			}
			fresh, more, _ = sortFailures(fresh, unmatched, costsNoMore, sameStream)
			repeated = append(repeated, more...)
		}
		fresh = o.withoutKnownRows(fresh)
		for i := range fresh {
			fresh[i].CountedIn = untouched
		}
		if err := o.appendLetters(ctx, t, store.StagedFailures, id, fresh); err != nil {
			return err
		}
		if err := o.appendLetters(ctx, t, store.RepeatedFailures, id, repeated); err != nil {
			return err
		}
		log.CountCodes(t.advance.Work.DeadLetters, fresh)
	}
	return nil
}

// appendLetters adds the chunks that hold a batch's dead letters in a feed. It gives the new failures their IDs.
func (o *owner) appendLetters(ctx context.Context, t *takenChanges, feed string, batchID store.BatchID, letters []engine.DeadLetter) error {
	start := int64(0)
	// The amendments of views run under the id of the batch after the last commit, which may therefore have letters already.
	if len(letters) > 0 && batchID == t.advance.From+1 && len(o.job.Plan.Views) > 0 {
		count, err := o.store.CountFeed(ctx, o.job.ID, feed, batchID, batchID)
		if err != nil {
			return err
		}
		start = int64(count)
	}
	for i := 0; feed == store.StagedFailures && i < len(letters); i++ {
		letters[i].ID = engine.LetterID{Rebuild: o.job.Version, Batch: batchID, Offset: start + int64(i)}
	}
	for part := range slices.Chunk(letters, lettersPerChunk) {
		data := codec.AppendChunk(nil, engine.DeadLetterSchema, log.DeadLetterTable(part))
		t.Chunks = append(t.Chunks, store.Chunk{Feed: feed, BatchID: batchID, Start: start, Stop: start + int64(len(part)), Data: data})
		start += int64(len(part))
	}
	return nil
}

// stepComparison reports whether a tuple that failed at one step before, and fails at another now, is missing from no
// state that used to count it.
type stepComparison func(before, now string) bool

// compareSteps returns the stepComparison of two versions. It remembers its answers, since many letters share a step.
func compareSteps(serving, next *plan.Plan) stepComparison {
	answers := map[[2]string]bool{}
	return func(before, now string) bool {
		answer, seen := answers[[2]string{before, now}]
		if !seen {
			lacked, found := serving.StatesFedBy(before)
			lacking, _ := next.StatesFedBy(now)
			// If an update has removed the step since, nothing tells which states it fed.
			answer = !found || !slices.ContainsFunc(lacking, func(name string) bool {
				return serving.State(name) != nil && !slices.Contains(lacked, name)
			})
			answers[[2]string{before, now}] = answer
		}
		return answer
	}
}

// lettersPerChunk is small because a reader decodes a whole chunk to get at one letter.
const lettersPerChunk = 1000

// failureKind is what two failures must have in common, besides their tuples, to be taken for the same.
type failureKind struct{ stream, code, message string }

func sameStream(letter engine.DeadLetter) failureKind {
	stream, _, _ := strings.Cut(letter.Step, ".steps[")
	return failureKind{stream: stream}
}

func sameFailure(letter engine.DeadLetter) failureKind {
	if letter.Code == engine.CodeInvalid && bytes.HasPrefix(letter.Tuple, []byte(`"`)) {
		// Text that a retry could not read is missing from every total, whichever of its fields is to blame now.
		return failureKind{stream: letter.Step, code: letter.Code}
	}
	return failureKind{sameStream(letter).stream, letter.Code, letter.Error}
}

// sortFailures divides a batch's failures by whether they are among the known ones. The new version may have moved a
// step within its stream, and added or removed fields. So two failures are the same if they are of one kind, agree in the
// fields that all such failures have, and the second keeps the tuple from no further state. A repeated failure gets the ID
// of the known one, by which a retry finds it.
func sortFailures(failures, known []engine.DeadLetter, costsNoMore stepComparison, kindOf func(engine.DeadLetter) failureKind) (fresh, repeated, unmatched []engine.DeadLetter) {
	if len(known) == 0 || len(failures) == 0 {
		return failures, nil, known
	}
	shared := map[failureKind][]string{}
	for _, letter := range slices.Concat(known, failures) {
		fields := fieldsOf(letter)
		names, seen := shared[kindOf(letter)]
		if !seen {
			names = slices.Collect(maps.Keys(fields))
		}
		shared[kindOf(letter)] = slices.DeleteFunc(names, func(name string) bool { return fields[name] == nil })
	}
	return pairFailures(failures, known, costsNoMore, kindOf, func(letter engine.DeadLetter) string {
		var values []byte
		fields := fieldsOf(letter)
		for _, name := range shared[kindOf(letter)] {
			values = append(append(values, fields[name]...), ',')
		}
		return string(values)
	})
}

// pairFailures pairs each failure with the first known one that has the same kind and values.
func pairFailures(
	failures, known []engine.DeadLetter, costsNoMore stepComparison, kindOf func(engine.DeadLetter) failureKind, valuesOf func(engine.DeadLetter) string,
) (fresh, repeated, unmatched []engine.DeadLetter) {
	type failure struct {
		kind         failureKind
		values, step string
	}
	var steps []string
	// waiting has positions in known.
	waiting, isMatched := map[failure][]int{}, make([]bool, len(known))
	for i, letter := range known {
		key := failure{kindOf(letter), valuesOf(letter), letter.Step}
		waiting[key] = append(waiting[key], i)
		if !slices.Contains(steps, letter.Step) {
			steps = append(steps, letter.Step)
		}
	}
	for _, letter := range failures {
		match := failure{kind: kindOf(letter), values: valuesOf(letter)}
		if !slices.ContainsFunc(steps, func(step string) bool {
			match.step = step
			return len(waiting[match]) > 0 && costsNoMore(step, letter.Step)
		}) {
			fresh = append(fresh, letter)
			continue
		}
		first := waiting[match][0]
		waiting[match], isMatched[first], letter.ID = waiting[match][1:], true, known[first].ID
		repeated = append(repeated, letter)
	}
	for i, letter := range known {
		if !isMatched[i] {
			unmatched = append(unmatched, letter)
		}
	}
	return fresh, repeated, unmatched
}

// sortUnchanged is sortFailures for the tuples that have failed just as before, which most have. It need not parse them.
func sortUnchanged(failures, known []engine.DeadLetter, costsNoMore stepComparison) (fresh, repeated, unmatched []engine.DeadLetter) {
	// Those that also come in the same order need no memory either.
	same := 0
	for ; same < min(len(failures), len(known)); same++ {
		now, before := &failures[same], known[same]
		if sameFailure(*now) != sameFailure(before) || !bytes.Equal(now.Tuple, before.Tuple) || !costsNoMore(before.Step, now.Step) {
			break
		}
		now.ID = before.ID
	}
	tupleOf := func(letter engine.DeadLetter) string { return string(letter.Tuple) }
	fresh, repeated, unmatched = pairFailures(failures[same:], known[same:], costsNoMore, sameFailure, tupleOf)
	return fresh, append(slices.Clip(failures[:same]), repeated...), unmatched
}

// fieldsOf returns the fields of a letter's tuple. One that is raw text has that as its only field.
func fieldsOf(letter engine.DeadLetter) (fields map[string]json.RawMessage) {
	if json.Unmarshal(letter.Tuple, &fields) != nil {
		return map[string]json.RawMessage{"": letter.Tuple}
	}
	return fields
}

// refuseFailures stops a rebuild in which tuples have newly failed, unless it may lose data. All that it has run must be
// committed.
func (o *owner) refuseFailures(ctx context.Context) error {
	// A backfill of views takes nothing out of a total that had it, and their reads say how many rows fail.
	if o.job.Discards || o.job.Backfill.IsOnlyOfViews() {
		return nil
	}
	var staged store.FeedRead
	var count int
	err := o.timeouts.call(ctx, 0, func(ctx context.Context) (err error) {
		staged, err = o.store.ReadFeed(ctx, store.FeedRange{Job: o.job.ID, Feed: store.StagedFailures, ToBatch: math.MaxInt64}, 1)
		if err == nil && len(staged.Chunks) > 0 {
			count, err = o.store.CountFeed(ctx, o.job.ID, store.StagedFailures, 0, math.MaxInt64)
		}
		return err
	})
	if err != nil || count == 0 {
		return err
	}
	letters, err := log.DeadLettersByBatch(staged.Chunks[:1])
	if err != nil {
		return err
	}
	batchID := staged.Chunks[0].BatchID
	first := letters[batchID][0]
	tuples := "tuples"
	if count == 1 {
		tuples = "tuple"
	}
	return o.stopRebuild(fmt.Errorf("the rebuild stopped before its switch, because %d more %s would fail and be missing from the new totals; "+
		"the first is in batch %d, at %s: %s; fix the topology, or add ?discard=true to keep them as dead letters",
		count, tuples, batchID, first.Step, first.Error))
}
