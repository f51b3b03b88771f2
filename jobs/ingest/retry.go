package ingest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/log"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/jobs/retry"
	"github.com/tine-stream/tine/store"
)

const (
	// A retry holds one page of dead letters at a time, and appends it as one batch. A page ends with the chunk that brings it
	// to either of these.
	retryPageLetters = 8192
	retryPageBytes   = 4 << 20
	// A retry waits at least so long for room in the backlog, however short its timeout.
	leastRoomWait = time.Second
)

// RetryRequest chooses dead letters to run again, among those that are committed when it comes.
type RetryRequest struct {
	Topology string
	// Step and Code choose as in a read, unless they are empty.
	Step, Code string
	// FromBatch is 0 for the oldest retained. ToBatch is the last batch to choose from.
	FromBatch, ToBatch store.BatchID
	DryRun             bool
	// Wait holds the answer until the retries are committed, the job fails, or Timeout has passed.
	Wait    bool
	Timeout time.Duration
}

// RetryReceipt accounts for each chosen letter.
type RetryReceipt struct {
	// BatchID is a batch by which all of them have run, whichever request retried them.
	BatchID store.BatchID
	// Retried are durable in the log, unless this was a dry run.
	Retried, AlreadyRetried int64
	Refusals                []RetryRefusal
	Warnings                []string
	// Committed says that BatchID is. DeadLetters is then set if the request waited, and counts those that its batches made.
	Committed   bool
	DeadLetters *int
}

// RetryRefusal counts the letters of one step and code that cannot be retried for one reason.
type RetryRefusal struct {
	Step, Code, Reason string
	Count              int64
}

// retrying is a request under way. It outlasts an update of the topology, and goes on from the same letter in the new version.
type retrying struct {
	RetryRequest
	store *store.Store
	// rest is what has not been looked at. Its Job is 0 until the request has started.
	rest    store.FeedRange
	receipt RetryReceipt
	batches []store.BatchID
	// retriedOfRest counts the letters in rest that the request has retried, of a page that it could not finish.
	retriedOfRest int64
}

// Retry appends the chosen dead letters to the job's log, each with the record that it has been retried. So after any error, the
// same request can be made again, and does the rest.
func (w *Writer) Retry(ctx context.Context, request RetryRequest) (*RetryReceipt, error) {
	r := &retrying{RetryRequest: request, store: w.store}
	return registry.WithJob(ctx, w.jobs, request.Topology, func(j *registry.Job) (*RetryReceipt, error) {
		if err := r.start(ctx, j); err != nil {
			return nil, err
		}
		if err := r.run(ctx, j); err != nil {
			return nil, err
		}
		w.finishRetry(ctx, j, r)
		return &r.receipt, nil
	})
}

func (r *retrying) start(ctx context.Context, j *registry.Job) error {
	stored, err := r.store.Job(ctx, j.Name)
	switch {
	case err != nil:
		return err
	case !j.Is(stored.Status), r.rest.Job != 0 && r.rest.Job != j.ID:
		return store.ErrNoJob
	case r.rest.Job != 0:
		return nil
	}
	// The letters that the request's own batches make are left to a later one, or it might never end.
	r.rest = store.FeedRange{Job: j.ID, Feed: engine.DeadLetterFeed, FromBatch: r.FromBatch, ToBatch: min(r.ToBatch, stored.Committed)}
	r.receipt.BatchID, r.receipt.Committed = stored.Committed, true
	if r.DryRun {
		return nil
	}
	return r.store.SweepRetried(ctx, j.ID)
}

func (r *retrying) run(ctx context.Context, j *registry.Job) error {
	resolver, err := retry.NewResolver(ctx, r.store, j)
	for err == nil {
		var page *letterPage
		if page, err = r.readPage(ctx); err != nil || page == nil {
			break
		}
		if err = r.retryPage(ctx, j, resolver, page); errors.Is(err, store.ErrCheckpointMoved) {
			err = nil // Another request has retried some of the page, which is read again.
		}
	}
	return err
}

// letterPage has the chosen letters of some chunks.
type letterPage struct {
	letters []engine.DeadLetter
	places  []store.LetterPlace
	// chunks are those that have any, and end is where the last that was looked at ends.
	chunks []store.Chunk
	end    store.FeedPosition
}

// readPage returns nil after the last page.
func (r *retrying) readPage(ctx context.Context) (*letterPage, error) {
	read, err := r.store.ReadFeed(ctx, r.rest, retryPageLetters)
	if swept := read.Swept.BatchID; err == nil && r.FromBatch > 0 && r.FromBatch <= swept && r.rest.Offset == 0 {
		err = &joberr.ParameterError{
			Kind: joberr.ErrGone, Parameter: "from_batch",
			Cause: fmt.Sprintf("the dead letters up to batch %d are no longer retained", swept), Advice: fmt.Sprintf("go on with from_batch=%d", swept+1),
		}
	}
	if err != nil || len(read.Chunks) == 0 {
		return nil, err
	}
	page, size := &letterPage{}, 0
	for chunks := read.Chunks; len(chunks) > 0 && size < retryPageBytes; chunks = chunks[1:] {
		chunk, before := chunks[0], len(page.letters)
		letters, offsets, err := log.DeadLettersOf(chunk)
		if err != nil {
			return nil, err
		}
		for row, letter := range letters {
			if (r.Step == "" || r.Step == letter.Step) && (r.Code == "" || r.Code == letter.Code) {
				letter.Tuple, size = slices.Clone(letter.Tuple), size+log.LetterSize(letter) // It must not keep the whole chunk.
				page.letters, page.places = append(page.letters, letter), append(page.places, store.LetterPlace{BatchID: chunk.BatchID, Offset: offsets[row]})
			}
		}
		if len(page.letters) > before {
			page.chunks = append(page.chunks, chunk)
		}
		page.end = store.FeedPosition{BatchID: chunk.BatchID, Offset: chunk.Stop}
	}
	return page, nil
}

// retryPage moves on past a page, unless it fails.
func (r *retrying) retryPage(ctx context.Context, j *registry.Job, resolver *retry.Resolver, page *letterPage) error {
	retried, err := r.store.Retried(ctx, j.ID, page.places)
	if err != nil {
		return err
	}
	var pending letterPage
	for i, place := range page.places {
		if !retried.Has(place) {
			pending.add(page, i)
		}
	}
	items, err := resolver.Resolve(ctx, pending.letters)
	if err != nil {
		return err
	}
	already := int64(len(page.letters)-len(pending.letters)) - r.retriedOfRest
	for _, group := range pending.groups(items) {
		if !r.DryRun {
			if err := r.append(ctx, j, group.letters, retried.Add(j.ID, group.places, page.chunks)); err != nil {
				return err
			}
		}
		r.receipt.Retried, r.retriedOfRest = r.receipt.Retried+int64(len(group.letters)), r.retriedOfRest+int64(len(group.letters))
	}
	for i, item := range items {
		if item.Refusal != nil {
			r.countRefusal(pending.letters[i], item.Refusal.Error())
		} else if item.Warning != "" && !slices.Contains(r.receipt.Warnings, item.Warning) {
			r.receipt.Warnings = append(r.receipt.Warnings, item.Warning)
		}
	}
	r.receipt.AlreadyRetried, r.retriedOfRest = r.receipt.AlreadyRetried+max(already, 0), 0
	r.rest.FromBatch, r.rest.Offset = page.end.BatchID, page.end.Offset
	return nil
}

func (p *letterPage) add(from *letterPage, i int) {
	p.letters, p.places = append(p.letters, from.letters[i]), append(p.places, from.places[i])
}

// groups divides the letters that can run into batches.
func (p *letterPage) groups(items []retry.Item) (groups []*letterPage) {
	byResults := map[string]*letterPage{}
	for i, item := range items {
		if item.Refusal != nil {
			continue
		}
		results := item.Group()
		if byResults[results] == nil {
			byResults[results] = &letterPage{}
			groups = append(groups, byResults[results])
		}
		byResults[results].add(p, i)
	}
	return groups
}

func (r *retrying) append(ctx context.Context, j *registry.Job, letters []engine.DeadLetter, change store.CheckpointChange) error {
	roomCtx, cancel := context.WithTimeout(ctx, max(r.Timeout, leastRoomWait))
	defer cancel()
	appended, err := j.Log.AppendWithCheckpoint(roomCtx, &log.Entry{Kind: log.KindRetry, Retried: letters}, change)
	switch {
	case err == nil:
		r.batches = append(r.batches, appended.LastID)
	case errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil:
		return joberr.Errorf(joberr.ErrBacklog, "the job has too much unprocessed or undelivered input; %d dead letters have been retried, "+
			"and the same request does the rest once the job has caught up", r.receipt.Retried)
	}
	return err
}

func (r *retrying) countRefusal(letter engine.DeadLetter, reason string) {
	at := slices.IndexFunc(r.receipt.Refusals, func(o RetryRefusal) bool { return o.Step == letter.Step && o.Code == letter.Code && o.Reason == reason })
	if at < 0 {
		at = len(r.receipt.Refusals)
		r.receipt.Refusals = append(r.receipt.Refusals, RetryRefusal{Step: letter.Step, Code: letter.Code, Reason: reason})
	}
	r.receipt.Refusals[at].Count++
}

// finishRetry completes the receipt. As in awaitResults, a failure only leaves it as it is.
func (w *Writer) finishRetry(ctx context.Context, j *registry.Job, r *retrying) {
	receipt := &r.receipt
	if r.DryRun {
		return
	}
	if len(r.batches) > 0 {
		receipt.BatchID, receipt.Committed = r.batches[len(r.batches)-1], false
	}
	if receipt.AlreadyRetried > 0 {
		// The batches of an earlier or a concurrent request may not have run yet.
		stored, err := w.store.Job(ctx, j.Name)
		if receipt.Committed = false; err != nil || stored.ID != j.ID {
			return
		}
		receipt.BatchID, receipt.Committed = stored.Accepted, len(r.batches) == 0 && stored.Committed >= stored.Accepted
	}
	if !r.Wait {
		return
	}
	if !receipt.Committed {
		if _, err := w.jobs.AwaitInAnyVersion(ctx, j, receipt.BatchID, r.Timeout); err != nil {
			return
		}
	}
	deadLetters := 0
	for _, id := range r.batches {
		count, err := w.store.CountFeed(ctx, j.ID, engine.DeadLetterFeed, id, id)
		if err != nil {
			return
		}
		deadLetters += count
	}
	receipt.Committed, receipt.DeadLetters = true, &deadLetters
}
