package load

import (
	"context"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/jobs/log"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/store"
)

// Round is one pass of a load over its files. Its Files are those that the source lacks, in whole or in part.
// After an error from any of its methods the engine must give up the round. Only one goroutine at a time may append.
type Round struct {
	Input

	store  *store.Store
	job    *registry.Job
	load   ID
	lease  store.Lease
	ledger ledger
	// attempt is the round's number, and staged counts the chunks of partial results that are stored under it.
	attempt, staged int
	// lastBatchID is no earlier than any batch with tuples of the listed files, whichever load appended it.
	lastBatchID store.BatchID
}

// ResumePoint returns where to go on in one of the round's files, or nil if none of it was taken before the round.
func (r *Round) ResumePoint(file File) *ResumePoint { return r.ledger.entries[file.Path].Resume }

// ExpectMore tells the job that appends are about to follow each other until done is called. Without that it would take
// each gap between two of them for a pause in its input, and commit.
func (r *Round) ExpectMore() (done func()) {
	r.job.Log.Arriving.Add(1)
	return func() { r.job.Log.Arriving.Add(-1) }
}

// Segment is consecutive tuples of a file.
type Segment struct {
	File File
	*codec.Decoded
	// Bytes is how much of the file, as it is stored, the segment accounts for.
	Bytes int64
	// Next is where the next segment starts, or nil if this is the last.
	Next *ResumePoint
}

// AppendSegment takes over the next segment of a file, appends its tuples, and moves the file's checkpoint past them.
func (r *Round) AppendSegment(ctx context.Context, segment Segment) error {
	e := r.newEntry(segment.Tables[0])
	e.BatchSize, e.Pooled = r.Plan.BatchSize, segment.Decoded
	for _, invalid := range segment.Rejected {
		e.Rejected = append(e.Rejected, log.InvalidLetter(r.Source.Name, DescribeInvalid(segment.File.Path, invalid), &invalid))
	}
	added := store.LoadCounts{Bytes: segment.Bytes, Accepted: int64(segment.Tables[0].Len), Rejected: int64(len(e.Rejected))}
	if segment.Next == nil {
		added.Files = 1
	}
	return r.append(ctx, e, store.LoadProgress{Load: r.load, Added: added}, r.ledger.advance(segment.File, r.load, segment.Next))
}

// Stage stores a chunk of partial results, where it waits for AppendStaged.
func (r *Round) Stage(ctx context.Context, partials engine.PartialGroups) error {
	r.staged++
	return r.store.StagePartials(ctx, r.load, r.attempt, r.staged-1, log.EncodePartials(r.Plan, partials))
}

// AppendStaged appends all that has been staged as one batch, and moves the checkpoints of all the round's files to
// their ends. accepted is the number of valid tuples that the partial results were computed from.
func (r *Round) AppendStaged(ctx context.Context, accepted int64, rejections Rejections) error {
	e := r.newEntry(column.NewTable(r.Source.Node.Schema))
	e.Rejected = rejections.Listed
	e.Load = &log.LoadMark{ID: r.load, Attempt: r.attempt, Chunks: r.staged, Tuples: accepted, Unlisted: rejections.Unlisted}
	progress := store.LoadProgress{Load: r.load, Attempt: r.attempt, ComputedFrom: versionsOf(r.Files)}
	progress.Added = store.LoadCounts{Files: int64(len(r.Files)), Accepted: accepted, Rejected: int64(len(rejections.Listed))}
	for _, count := range rejections.Unlisted {
		progress.Added.Rejected += count
	}
	moves := make([]store.CheckpointMove, len(r.Files))
	for i, file := range r.Files {
		moves[i] = r.ledger.advance(file, r.load, nil)
		progress.Added.Bytes += file.Size
	}
	store.Reach("load.staged")
	return r.append(ctx, e, progress, moves...)
}

func (r *Round) newEntry(tuples *column.Table) *log.Entry {
	e := &log.Entry{Kind: log.KindPush, Sources: make([]*column.Table, len(r.Plan.Sources)), Load: &log.LoadMark{ID: r.load}}
	e.Sources[r.Source.Index] = tuples
	return e
}

func (r *Round) append(ctx context.Context, e *log.Entry, progress store.LoadProgress, moves ...store.CheckpointMove) error {
	appended, err := r.job.Log.AppendWithCheckpoint(ctx, e, store.CheckpointChange{Scope: r.ledger.scope, Moves: moves, Lease: &r.lease, Bookkeeping: progress})
	if err != nil {
		return err
	}
	r.lastBatchID = appended.LastID
	r.job.Instruments.AddAccepted(progress.Added.Accepted, progress.Added.Rejected)
	return nil
}
