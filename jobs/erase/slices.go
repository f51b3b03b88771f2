package erase

import (
	"context"
	"encoding/json"
	"fmt"
	"math"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/log"
	"github.com/tine-stream/tine/store"
)

// stage is one kind of stored data that an erasure goes through once its batch is committed. Stages are stored.
type stage int

const (
	inLog stage = iota
	inStagedChanges
	inFeeds
	inHistories
	// atEnd is one slice, for sinks' requests and stored errors.
	atEnd
)

// place says how far an erasure has come. It is stored as JSON.
type place struct {
	Format int   `json:"format"`
	Stage  stage `json:"stage"`
	// Generation is the one whose feeds and histories have been begun.
	Generation store.Generation `json:"generation,omitempty"`
	// The rest is the key of the last row that was looked at. Name is a source's, a feed's or a state's.
	Name   string `json:"name,omitempty"`
	Key    []byte `json:"key,omitempty"`
	First  int64  `json:"first,omitempty"`
	Second int64  `json:"second,omitempty"`
}

func (p place) encode() string {
	p.Format = recordFormat
	text, _ := json.Marshal(p) // numbers and strings always marshal
	return string(text)
}

func parsePlace(text string) (p place, err error) {
	if err = json.Unmarshal([]byte(text), &p); err == nil && p.Format != recordFormat {
		err = fmt.Errorf("it has format %d, and this version of tine reads format %d", p.Format, recordFormat)
	}
	return p, err
}

// logSliceBytes is about how much of the log one slice has.
const logSliceBytes = 2 << 20

// slicer makes one slice of an erasure. It only reads, so a dry run uses it too.
type slicer struct {
	*censor
	store *store.Store
	// through is the erasure's batch. What later ones bring is new.
	through store.BatchID
	slice   store.ErasureSlice
}

// nextSlice returns the slice that follows a place. Its Place is empty if it is the last.
func nextSlice(ctx context.Context, db *store.Store, t *Target, through store.BatchID, from string) (*store.ErasureSlice, error) {
	at, err := parsePlace(from)
	if err != nil {
		return nil, joberr.Errorf(joberr.ErrCorrupt, "the place of the erasure of batch %d cannot be read: %w", through, err)
	}
	// A rebuild that began before the log was done brings a history and dead letters of its own, and any update may move a table.
	if at.Stage >= inFeeds && at.Generation != t.job.Generation {
		at = place{Stage: inFeeds, Generation: t.job.Generation}
	}
	s := &slicer{censor: newCensor(t), store: db, through: through}
	s.slice.Removed = s.removed
	if at.Stage == atEnd {
		s.slice.Message = s.Value.Redact
		s.slice.Request = func(sink store.Sink, body []byte) []byte { return s.rewriteRequest(sink, body, through) }
		return &s.slice, nil
	}
	stages := [...]func(context.Context, *place) (bool, error){s.cutLog, s.cutStagedChanges, s.cutFeeds, s.cutHistories}
	more, err := stages[at.Stage](ctx, &at)
	if !more {
		at = place{Stage: at.Stage + 1, Generation: t.job.Generation}
	}
	s.slice.Place = at.encode()
	return &s.slice, err
}

// unreadable keeps an erasure from ending while it has not seen all. It goes on once a sweep has removed the data.
func unreadable(what string, batchID store.BatchID, cause error) error {
	return joberr.Errorf(joberr.ErrCorrupt, "%s of batch %d cannot be read, so nothing can be erased there: %w", what, batchID, cause)
}

// cutLog, like the other stages, moves a place on, and reports whether the stage may have more.
func (s *slicer) cutLog(ctx context.Context, at *place) (bool, error) {
	records, err := s.store.ReadLog(ctx, s.job.ID, store.BatchID(at.First+1), s.through, logSliceBytes)
	for _, record := range records {
		if record.Data, err = log.RewriteRecord(record, s.censor); err != nil {
			return false, unreadable("the log's record", record.LastID, err)
		}
		if at.First = int64(record.LastID); record.Data != nil {
			s.slice.Records = append(s.slice.Records, record)
		}
	}
	return len(records) > 0, err
}

func (s *slicer) cutStagedChanges(ctx context.Context, at *place) (bool, error) {
	after := store.StagedChanges{Stage: store.StageID(at.First), Source: at.Name, Number: int(at.Second)}
	chunks, err := s.store.StagedChangesAfter(ctx, s.job.ID, after, s.through)
	for _, chunk := range chunks {
		if chunk.Data, err = log.RewriteStagedChunk(chunk.Source, chunk.Data, s.censor); err != nil {
			return false, unreadable("a chunk of changes before that", s.through, err)
		}
		if at.First, at.Name, at.Second = int64(chunk.Stage), chunk.Source, int64(chunk.Number); chunk.Data != nil {
			s.slice.Staged = append(s.slice.Staged, chunk)
		}
	}
	return len(chunks) > 0, err
}

func (s *slicer) cutFeeds(ctx context.Context, at *place) (bool, error) {
	leftovers, err := s.store.LeftoversOf(ctx, s.job.ID, s.through)
	if err != nil {
		return false, err
	}
	after := store.Chunk{Feed: at.Name, BatchID: store.BatchID(at.First), Stop: at.Second}
	if at.Name == "" && at.Second == 0 {
		after.BatchID = -1 // A view's first rows are those of batch 0.
	}
	chunks, err := s.store.ChunksAfter(ctx, s.job.ID, after)
	for _, chunk := range chunks {
		at.Name, at.First, at.Second = chunk.Feed, int64(chunk.BatchID), chunk.Stop
		last := s.through
		if chunk.Feed == engine.DeadLetterFeed {
			last = max(last, leftovers.RebuiltThrough+1) // The switch of a rebuild tells of failures in any earlier batch.
		}
		if chunk.BatchID > last {
			at.First = math.MaxInt64
			break
		}
		if chunk.Data, err = s.rewriteChunk(chunk); err != nil {
			return false, unreadable("a feed's chunk", chunk.BatchID, err)
		}
		if chunk.Data != nil {
			s.slice.Chunks = append(s.slice.Chunks, chunk)
		}
	}
	return len(chunks) > 0, err
}
