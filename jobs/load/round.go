package load

import (
	"context"
	"time"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/jobs/ledger"
	"github.com/tine-stream/tine/jobs/log"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/store"
)

// reportedChanges is how many changed files a load names.
const reportedChanges = 100

// Round is one pass of a load over its files. Its Files are those that the source may lack, in whole or in part.
// After an error from any of its methods the engine must give up the round. Only one goroutine at a time may use it.
type Round struct {
	Input
	ID        ID
	CreatedAt time.Time
	// Watches says that other rounds will follow.
	Watches bool
	Ledger  ledger.Ledger

	job     *registry.Job
	lease   store.Lease
	entries entries
	found   store.RoundFindings
	// changed and ignored have the versions of files that were read in vain, so that not every round reads them.
	changed, ignored map[string]File
	// attempt is the round's number, and staged counts the chunks of partial results that are stored under it.
	attempt, staged int
	// lastBatchID is no earlier than any batch with tuples of the listed files, whichever load appended it.
	lastBatchID store.BatchID
}

// Entry returns what was at a file's path before the round.
func (r *Round) Entry(file File) Entry { return r.entries.byPath[file.Path] }

// SkipChanged reports a file that is not what the source has taken from its path.
func (r *Round) SkipChanged(file File) {
	r.changed[file.Path] = file
	r.found.Skipped++
	if len(r.found.Changed) < reportedChanges {
		r.found.Changed = append(r.found.Changed, file.Path)
	}
}

// Ignore passes over a file that IsBeside, for as long as it stays the same.
func (r *Round) Ignore(file File) { r.ignored[file.Path] = file }

// ExpectMore tells the job that appends are about to follow each other until done is called. Without that it would take
// each gap between two of them for a pause in its input, and commit.
func (r *Round) ExpectMore() (done func()) {
	r.job.Log.Arriving.Add(1)
	return func() { r.job.Log.Arriving.Add(-1) }
}

// Segment is a piece of a file, with what the load records of it. Its Piece is zero if the file is blank.
type Segment struct {
	ledger.Piece
	File  File
	Entry Entry
	Hints map[string]string
	// Bytes is how much of the file, as it is stored, the segment accounts for.
	Bytes int64
	Notes []string
	// IsNewlyWhole counts the file among those that the load has taken, and IsSkipped among those that the source had.
	IsNewlyWhole, IsSkipped bool
}

// Append takes over the next segment of a file, appends its tuples, and moves the file's checkpoints past them.
func (r *Round) Append(ctx context.Context, segment Segment) error {
	moves := []store.CheckpointMove{r.entries.set(segment.File, segment.Entry)}
	if segment.Move.Name != "" {
		moves = append(moves, segment.Move)
		clear(r.changed) // This may be where one of those has been rotated to.
	}
	progress := store.LoadProgress{Load: r.ID, Added: store.LoadCounts{Bytes: segment.Bytes}}
	for _, note := range segment.Notes {
		progress.Notes = append(progress.Notes, segment.File.Path+": "+note)
	}
	if segment.IsNewlyWhole {
		progress.Added.Files = 1
	}
	if segment.IsSkipped {
		r.found.Skipped++
	}
	if segment.Decoded == nil {
		accepted, err := r.Ledger.Move(ctx, r.change(progress, moves))
		r.lastBatchID = max(r.lastBatchID, accepted)
		return err
	}
	e := r.newEntry(segment.Tables[0])
	e.BatchSize, e.Pooled = r.Plan.BatchSize, segment.Decoded
	for _, invalid := range segment.Rejected {
		e.Rejected = append(e.Rejected, log.InvalidLetter(r.Source.Name, DescribeInvalid(segment.File.Path, invalid), &invalid))
	}
	progress.Added.Accepted, progress.Added.Rejected = int64(segment.Tables[0].Len), int64(len(e.Rejected))
	change := r.change(progress, moves)
	change.Hints = segment.Hints
	return r.append(ctx, e, progress, change)
}

// Stage stores a chunk of partial results, where it waits for AppendStaged.
func (r *Round) Stage(ctx context.Context, partials engine.PartialGroups) error {
	r.staged++
	return r.Ledger.Store.StagePartials(ctx, r.ID, r.attempt, r.staged-1, log.EncodePartials(r.Plan, partials))
}

// AppendStaged appends all that has been staged as one batch, and moves the checkpoints of all the round's files to
// their ends. accepted is the number of valid tuples that the partial results were computed from.
func (r *Round) AppendStaged(ctx context.Context, accepted int64, rejections Rejections) error {
	e := r.newEntry(column.NewTable(r.Source.Node.Schema))
	e.Rejected = rejections.Listed
	e.Load = &log.LoadMark{ID: r.ID, Attempt: r.attempt, Chunks: r.staged, Tuples: accepted, Unlisted: rejections.Unlisted}
	progress := store.LoadProgress{Load: r.ID, Attempt: r.attempt, ComputedFrom: versionsOf(r.Files)}
	progress.Added = store.LoadCounts{Files: int64(len(r.Files)), Accepted: accepted, Rejected: int64(len(rejections.Listed))}
	for _, count := range rejections.Unlisted {
		progress.Added.Rejected += count
	}
	moves := make([]store.CheckpointMove, len(r.Files))
	for i, file := range r.Files {
		moves[i] = r.entries.set(file, Entry{Load: r.ID, IsEmpty: accepted == 0})
		progress.Added.Bytes += file.Size
	}
	store.Reach("load.staged")
	return r.append(ctx, e, progress, r.change(progress, moves))
}

func (r *Round) newEntry(tuples *column.Table) *log.Entry {
	e := &log.Entry{Kind: log.KindPush, Sources: make([]*column.Table, len(r.Plan.Sources)), Load: &log.LoadMark{ID: r.ID}}
	e.Sources[r.Source.Index] = tuples
	return e
}

func (r *Round) change(progress store.LoadProgress, moves []store.CheckpointMove) store.CheckpointChange {
	return store.CheckpointChange{Scope: r.Ledger.Scope, Moves: moves, Lease: &r.lease, Bookkeeping: progress}
}

func (r *Round) append(ctx context.Context, e *log.Entry, progress store.LoadProgress, change store.CheckpointChange) error {
	appended, err := r.job.Log.AppendWithCheckpoint(ctx, e, change)
	if err != nil {
		return err
	}
	r.lastBatchID = appended.LastID
	r.job.Instruments.AddAccepted(progress.Added.Accepted, progress.Added.Rejected)
	return nil
}
