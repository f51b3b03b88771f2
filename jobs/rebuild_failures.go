package jobs

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/store"
)

// A tuple that fails in a rebuild is missing from the new totals. If it failed when it was served too, it is a dead
// letter already. The others are staged, and become dead letters at the switch.

// newlyRejected returns those of the dead letters that a batch brings with it which it had not when it was served.
func (e *entry) newlyRejected(batch *engine.Batch, skipped bool) []engine.DeadLetter {
	if skipped || len(batch.Rejected) == 0 {
		return nil
	}
	return batch.Rejected[len(batch.Rejected)-e.discarded:]
}

// keepNewFailures replaces the dead letters of a rebuild's commit by those that their batches had not made before.
func (o *owner) keepNewFailures(ctx context.Context, t *takenChanges) error {
	if o.replaces == nil || len(t.Chunks) == 0 {
		return nil
	}
	failures, err := lettersByBatch(t.Chunks)
	if err != nil {
		return err
	}
	batchIDs := slices.Sorted(maps.Keys(failures))
	knownChunks, err := o.store.KnownFailures(ctx, o.id, batchIDs)
	if err != nil {
		return err
	}
	known, err := lettersByBatch(knownChunks)
	if err != nil {
		return err
	}
	t.Chunks, t.step.Work.DeadLetters = nil, map[string]int64{}
	for _, id := range batchIDs {
		start := int64(0)
		for letters := range slices.Chunk(newFailures(failures[id], known[id]), lettersPerChunk) {
			data := codec.AppendChunk(nil, engine.DeadLetterSchema, deadLetterTable(letters))
			t.Chunks = append(t.Chunks, store.Chunk{Feed: store.StagedFailures, BatchID: id, Start: start, Stop: start + int64(len(letters)), Data: data})
			start += int64(len(letters))
			countCodes(t.step.Work.DeadLetters, letters)
		}
	}
	return nil
}

// lettersPerChunk is small because a reader decodes a whole chunk to get at one letter.
const lettersPerChunk = 1000

func lettersByBatch(chunks []store.Chunk) (map[int64][]engine.DeadLetter, error) {
	letters := map[int64][]engine.DeadLetter{}
	for _, chunk := range chunks {
		_, table, err := codec.DecodeChunk(chunk.Data)
		if err != nil {
			return nil, errorf(ErrCorrupt, "the dead letters of batch %d cannot be read: %w", chunk.BatchID, err)
		}
		for row := range table.Len {
			letters[chunk.BatchID] = append(letters[chunk.BatchID], engine.DeadLetterAt(table, row))
		}
	}
	return letters, nil
}

// newFailures returns those of a batch's failures that are not among the known ones. The new version may have moved a
// step within its stream, and added or removed fields. So two failures are the same if they have the same stream and
// error, and agree in the fields that all such failures have.
func newFailures(failures, known []engine.DeadLetter) []engine.DeadLetter {
	if len(known) == 0 {
		return failures
	}
	type kind struct{ stream, code, message string }
	kindOf := func(letter engine.DeadLetter) kind {
		stream, _, _ := strings.Cut(letter.Step, ".steps[")
		return kind{stream, letter.Code, letter.Error}
	}
	shared := map[kind][]string{}
	for _, letter := range slices.Concat(known, failures) {
		fields := fieldsOf(letter)
		names, seen := shared[kindOf(letter)]
		if !seen {
			names = slices.Collect(maps.Keys(fields))
		}
		shared[kindOf(letter)] = slices.DeleteFunc(names, func(name string) bool { return fields[name] == nil })
	}
	type failure struct {
		kind
		values string
	}
	identify := func(letter engine.DeadLetter) failure {
		var values []byte
		fields := fieldsOf(letter)
		for _, name := range shared[kindOf(letter)] {
			values = append(append(values, fields[name]...), ',')
		}
		return failure{kindOf(letter), string(values)}
	}
	unmatched := map[failure]int{}
	for _, letter := range known {
		unmatched[identify(letter)]++
	}
	return slices.DeleteFunc(failures, func(letter engine.DeadLetter) bool {
		id := identify(letter)
		unmatched[id]--
		return unmatched[id] >= 0
	})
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
	if o.discards {
		return nil
	}
	var staged store.FeedRead
	var count int
	err := o.timeouts.call(ctx, 0, func(ctx context.Context) (err error) {
		staged, err = o.store.ReadFeed(ctx, store.FeedRange{Job: o.id, Feed: store.StagedFailures, ToBatch: math.MaxInt64}, 1)
		if err == nil && len(staged.Chunks) > 0 {
			count, err = o.store.CountFeed(ctx, o.id, store.StagedFailures, 0, math.MaxInt64)
		}
		return err
	})
	if err != nil || count == 0 {
		return err
	}
	letters, err := lettersByBatch(staged.Chunks[:1])
	if err != nil {
		return err
	}
	batchID := staged.Chunks[0].BatchID
	first := letters[batchID][0]
	return o.stopRebuild(fmt.Errorf("the rebuild stopped before its switch, because %s would fail and be missing from the new totals; "+
		"the first is in batch %d, at %s: %s; mend the topology, or add ?discard=true to keep them as dead letters",
		plural(int64(count), "more tuple"), batchID, first.Step, first.Error))
}
