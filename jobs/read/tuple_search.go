package read

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/jobs/filter"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/store"
)

// tupleSearch is a request for tuples that has been checked against a job.
type tupleSearch struct {
	TuplesRequest
	reader  *Reader
	job     *registry.Job
	source  *plan.Source
	matcher *filter.TupleMatcher
	seal    *seal
}

// newTupleSearch checks a request, and waits until the job is as fresh as it asks.
func (r *Reader) newTupleSearch(ctx context.Context, j *registry.Job, request TuplesRequest) (*tupleSearch, error) {
	source, err := j.Source(request.Source)
	if err != nil {
		return nil, err
	}
	matcher, err := filter.CompileTuples(source, request.Filter, r.config.MaxWhereDepth)
	switch {
	case err != nil:
		return nil, err
	case request.ToBatch != nil && *request.ToBatch < request.FromBatch:
		return nil, joberr.Errorf(joberr.ErrBadParameter, "to_batch is before from_batch")
	case request.FromTime != nil && request.ToTime != nil && *request.ToTime < *request.FromTime:
		return nil, joberr.Errorf(joberr.ErrBadParameter, "to_time is before from_time")
	}
	seal, err := r.sealFor(ctx, request.Tenant)
	if err != nil {
		return nil, err
	}
	return &tupleSearch{request, r, j, source, matcher, seal}, r.await(ctx, j, request.Freshness)
}

// open returns a scan of the batches that the request chooses in a snapshot.
func (q *tupleSearch) open(ctx context.Context, snapshot *store.Snapshot) (*tupleScan, error) {
	view, err := snapshot.Log(ctx, q.job.ID)
	if err != nil {
		return nil, err
	}
	s := &tupleScan{
		tupleSearch: q, log: view, at: snapshot.Position,
		batches: store.BatchRange{FirstID: q.FromBatch, LastID: math.MaxInt64},
	}
	if q.ToBatch != nil {
		s.batches.LastID = *q.ToBatch
	}
	if q.Cursor != "" {
		if err := s.resumeAtCursor(ctx); err != nil {
			return nil, err
		}
	}
	swept := s.batches.Intersect(store.BatchRange{FirstID: 1, LastID: view.Committed.FirstID - 1})
	if s.batches.FirstID > 0 && !swept.IsEmpty() {
		return nil, &joberr.ParameterError{
			Kind: joberr.ErrGone, Parameter: "from_batch", Cause: fmt.Sprintf("the log no longer has its batches up to %d", view.Committed.FirstID-1),
			Advice: fmt.Sprintf("go on with from_batch=%d", view.Committed.FirstID),
		}
	}
	s.batches = s.batches.Intersect(view.Committed)
	if err := s.narrowToTimes(ctx); err != nil {
		return nil, err
	}
	if !s.startsAfterSweeps() {
		s.gaps.add(GapSwept, swept, "")
	}
	return s, s.findRecordedGaps(ctx)
}

// resumeAtCursor leaves it to open to refuse a cursor whose batch has been swept.
func (s *tupleScan) resumeAtCursor(ctx context.Context) (err error) {
	s.resume, err = s.parseCursor()
	if err != nil {
		return err
	}
	s.batches.FirstID = s.resume.BatchID
	if s.resume.BatchID < s.log.Committed.FirstID {
		return nil
	}
	acceptedAt, err := s.log.AcceptedAt(ctx, s.resume.BatchID)
	switch {
	case err != nil:
		return err
	case acceptedAt == nil || acceptedAt.UnixMicro() != s.resume.AcceptedAt:
		return joberr.Errorf(joberr.ErrGone, "the database has gone back in time, as after a restore, and no longer has batch %d as this cursor saw it; "+
			"start again without the cursor", s.resume.BatchID)
	case s.resume.BatchID > s.log.Committed.LastID:
		return joberr.Errorf(joberr.ErrUnavailable, "the database has gone back in time, as after a restore, and batch %d is not committed again yet", s.resume.BatchID)
	}
	return nil
}

// narrowToTimes only saves work, since the scan looks at the time of each record too.
func (s *tupleScan) narrowToTimes(ctx context.Context) error {
	if s.FromTime != nil && s.log.IsInTimeOrder {
		first, err := s.log.FirstBatchSince(ctx, time.UnixMicro(*s.FromTime))
		if err != nil {
			return err
		}
		s.batches.FirstID = max(s.batches.FirstID, first)
	}
	if s.ToTime != nil && s.log.IsInTimeOrder {
		next, err := s.log.FirstBatchSince(ctx, time.UnixMicro(*s.ToTime))
		if err != nil {
			return err
		}
		s.batches.LastID = min(s.batches.LastID, next-1)
	}
	return nil
}

// startsAfterSweeps reports whether every swept batch is known to be from before FromTime.
func (s *tupleScan) startsAfterSweeps() bool {
	if s.FromTime != nil && s.log.SweptUntil != nil {
		return s.log.SweptUntil.UnixMicro() < *s.FromTime
	}
	return s.batches.FirstID > s.log.Committed.FirstID
}

func (q *tupleSearch) isInTime(acceptedAt time.Time) bool {
	at := acceptedAt.UnixMicro()
	return (q.FromTime == nil || at >= *q.FromTime) && (q.ToTime == nil || at < *q.ToTime)
}
