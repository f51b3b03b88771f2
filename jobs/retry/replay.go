package retry

import (
	"context"
	"math"
	"slices"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/jobs/log"
	"github.com/tine-stream/tine/store"
)

// follow brings items up to date with a replay, whose repeated failures are in this feed.
func (r *Resolver) follow(ctx context.Context, items []Item, replay store.Replay, feed string) error {
	sought := soughtItems{byID: map[engine.LetterID]*Item{}, offsets: map[store.BatchID]idRange{}}
	rest := store.FeedRange{Job: r.job.ID, Feed: feed, FromBatch: math.MaxInt64}
	for i := range items {
		if letter, id := items[i].Letter, items[i].Letter.ID; items[i].Refusal == nil && isReplayed(letter) && id.Batch <= replay.Through && id.Rebuild < replay.Version {
			sought.add(&items[i])
			rest.FromBatch, rest.ToBatch = min(rest.FromBatch, id.Batch), max(rest.ToBatch, id.Batch)
		}
	}
	var swept store.BatchID
	for more := true; more && len(sought.byID) > 0; {
		read, err := r.store.ReadFeed(ctx, rest, math.MaxInt)
		if err != nil {
			return err
		}
		swept, more = read.Swept.BatchID, len(read.Chunks) > 0
		for _, chunk := range read.Chunks {
			if err := r.search(chunk, &sought, replay); err != nil {
				return err
			}
			rest.FromBatch, rest.Offset = chunk.BatchID, chunk.Stop
		}
	}
	for id, item := range sought.byID {
		switch {
		case id.Batch <= swept:
			item.Refusal = errSwept
		case replay.Computed == nil:
			item.Refusal = errReplayed
		default:
			item.Letter.CountedIn = slices.Concat(item.Letter.CountedIn, replay.Computed)
		}
	}
	return nil
}

// chunkKey identifies a chunk of failures, and idRange has the least and the greatest offset among their IDs.
type (
	chunkKey struct {
		feed    string
		batchID store.BatchID
		stop    int64
	}
	idRange struct{ least, greatest int64 }
)

// leastRemembered is the size from which a chunk's idRange is worth its memory.
const leastRemembered = 100

// search gives the sought items their failures in a chunk. A batch with a million letters is retried in a hundred parts, each
// of which comes to all of its chunks. So the resolver remembers which IDs a chunk has, and decodes it again only for those.
func (r *Resolver) search(chunk store.Chunk, sought *soughtItems, replay store.Replay) error {
	key := chunkKey{chunk.Feed, chunk.BatchID, chunk.Stop}
	wanted, isWanted := sought.offsets[chunk.BatchID]
	if has, known := r.idRanges[key]; !isWanted || known && (has.greatest < wanted.least || has.least > wanted.greatest) {
		return nil
	}
	failures, _, err := log.DeadLettersOf(chunk)
	if err != nil {
		return err
	}
	has := idRange{least: math.MaxInt64}
	for _, failure := range failures {
		if has = has.with(failure.ID.Offset); failure.ID == (engine.LetterID{}) {
			has.greatest = math.MaxInt64 // It could be any letter's.
		}
		if item := sought.take(chunk.BatchID, failure); item != nil {
			item.failedIn(replay, failure)
		}
	}
	if len(failures) >= leastRemembered {
		r.idRanges[key] = has
	}
	return nil
}

func (r idRange) with(offset int64) idRange {
	return idRange{min(r.least, offset), max(r.greatest, offset)}
}

// soughtItems are those whose failures have yet to be found among a replay's.
type soughtItems struct {
	byID map[engine.LetterID]*Item
	// offsets has the range of those IDs in each batch.
	offsets map[store.BatchID]idRange
	// byContent is made for the first failure that has no ID. A rebuild from before retries existed stored none, and later
	// ones have had none to pass on.
	byContent map[failureContent][]engine.LetterID
}

type failureContent struct {
	batchID     store.BatchID
	step, tuple string
}

func (s *soughtItems) add(item *Item) {
	id := item.Letter.ID
	offsets, found := s.offsets[id.Batch]
	if !found {
		offsets.least = math.MaxInt64
	}
	s.byID[id], s.offsets[id.Batch] = item, offsets.with(id.Offset)
}

// take returns the item that one of a batch's failures repeats, or nil.
func (s *soughtItems) take(batchID store.BatchID, failure engine.DeadLetter) *Item {
	id := failure.ID
	if id == (engine.LetterID{}) {
		if s.byContent == nil {
			s.byContent = map[failureContent][]engine.LetterID{}
			for id, item := range s.byID {
				content := failureContent{id.Batch, item.Letter.Step, string(item.Letter.Tuple)}
				s.byContent[content] = append(s.byContent[content], id)
			}
		}
		content := failureContent{batchID, failure.Step, string(failure.Tuple)}
		if alike := s.byContent[content]; len(alike) > 0 {
			id, s.byContent[content] = alike[0], alike[1:]
		}
	}
	item := s.byID[id]
	delete(s.byID, id)
	return item
}

// failedIn notes that a replay has repeated the item's failure, so that all which it computed lacks the tuple.
func (item *Item) failedIn(replay store.Replay, failure engine.DeadLetter) {
	if replay.Computed == nil {
		failure.ID, failure.Tuple = item.Letter.ID, slices.Clone(failure.Tuple) // The item must not keep the whole chunk.
		item.Letter = failure
		return
	}
	item.Letter.CountedIn = slices.DeleteFunc(slices.Clone(item.Letter.CountedIn), func(name string) bool { return slices.Contains(replay.Computed, name) })
}
