package read

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/log"
	"github.com/tine-stream/tine/store"
)

// windowRows is how many tuples are matched between two looks at the clock.
const windowRows = 4096

// tupleScan finds a search's tuples in one snapshot of the log. It holds one fetch of records and the columns of one chunk at a
// time. A copy of one that has not run can run on its own.
type tupleScan struct {
	*tupleSearch
	log *store.LogView
	at  store.Position

	// batches are those to read. resume is the cursor's place in the first, or zero.
	batches store.BatchRange
	resume  tuplePlace
	skips   []store.BatchRange
	gaps    gaps
	// isKeyed says that the source had a key in any of the batches, and hasChanges that a connector fed it then.
	isKeyed, hasChanges bool

	// Past its deadline, unless that is zero, the scan stops as soon as it has moved.
	deadline time.Time
	hasMoved bool
	// stoppedAt is nil if the scan has reached its end.
	stoppedAt *tuplePlace

	to        tupleTaker
	selection column.Selection
}

// A tupleTaker is given what a scan finds.
type tupleTaker interface {
	// hold says how much memory the scan is about to need for columns.
	hold(ctx context.Context, bytes int) error
	// take reports whether it has taken a tuple. If not, the scan stops before that.
	take(part *tuplePart, row int) (bool, error)
	// rest is called before the scan waits for more records.
	rest() error
}

// tuplePart is one of the chunks that an entry has for the source. Those that it has staged are numbered first.
type tuplePart struct {
	*log.SourceChunk
	entry      *log.SourceEntry
	acceptedAt time.Time
	number     int
	// cols has every field's column once a tuple is wanted, and changes those of exec.ChangeFields if the chunk has them.
	cols, changes []*column.Vector
	// lastTaken is a row, or -1.
	lastTaken int
}

var errStopped = errors.New("the scan has stopped")

// run gives the tuples to a taker. With none, it only finds the gaps.
func (s *tupleScan) run(ctx context.Context, to tupleTaker) error {
	s.to = to
	for rest := s.batches; !rest.IsEmpty(); {
		records, err := s.log.Records(ctx, rest)
		if err != nil {
			return err
		}
		if len(records) == 0 {
			return s.checkMissing(rest)
		}
		for _, record := range records {
			if err := s.checkMissing(store.BatchRange{FirstID: rest.FirstID, LastID: record.FirstID - 1}); err != nil {
				return err
			}
			if err := s.readRecord(ctx, record); errors.Is(err, errStopped) {
				return nil
			} else if err != nil {
				return err
			}
			s.hasMoved, rest.FirstID = true, record.LastID+1
		}
		if to != nil {
			if err := to.rest(); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkMissing returns an error for batches that no record has, unless the job has skipped them.
func (s *tupleScan) checkMissing(batches store.BatchRange) error {
	if batches.IsEmpty() || s.isSkipped(batches) {
		return nil
	}
	return unreadableBatch(batches.FirstID, errors.New("it is missing"))
}

func (s *tupleScan) isOverdue() bool {
	return s.hasMoved && !s.deadline.IsZero() && time.Now().After(s.deadline)
}

func (s *tupleScan) stop(at tuplePlace) error {
	s.stoppedAt = &at
	return errStopped
}

func (s *tupleScan) readRecord(ctx context.Context, record store.Record) error {
	if s.isOverdue() {
		return s.stop(tuplePlace{BatchID: record.FirstID, AcceptedAt: record.AcceptedAt.UnixMicro()})
	}
	if !s.isInTime(record.AcceptedAt) {
		return nil
	}
	for entry, err := range log.SourceEntries(record, s.Source) {
		wanted := entry.Intersect(s.batches)
		if wanted.IsEmpty() || s.isSkipped(wanted) {
			continue
		}
		if err != nil {
			return unreadableBatch(wanted.FirstID, err)
		}
		if err := s.readEntry(ctx, &entry, record.AcceptedAt); err != nil {
			return err
		}
	}
	return nil
}

func unreadableBatch(batchID store.BatchID, cause error) error {
	return joberr.Errorf(joberr.ErrCorrupt, "batch %d cannot be read from the log: %w", batchID, cause)
}

// isSkipped reports whether one skip covers all of some batches, as that of an unreadable record does.
func (s *tupleScan) isSkipped(batches store.BatchRange) bool {
	return slices.ContainsFunc(s.skips, func(skip store.BatchRange) bool { return skip.Intersect(batches) == batches })
}

func (s *tupleScan) readEntry(ctx context.Context, entry *log.SourceEntry, acceptedAt time.Time) error {
	if entry.DeletesRows {
		s.gaps.add(GapDeleted, entry.BatchRange, "")
	}
	if entry.Retries {
		s.gaps.add(GapRetried, entry.BatchRange, "")
	}
	first := 0
	if s.resume.BatchID == entry.FirstID {
		first = min(int(s.resume.Part), entry.StagedChunks)
	}
	for number := first; number <= entry.StagedChunks && s.to != nil; number++ {
		data, areChanges, err := entry.Chunk, entry.AreChanges, error(nil)
		if number < entry.StagedChunks {
			areChanges = true
			data, err = s.log.StagedChunk(ctx, entry.Stage, s.Source, number)
		}
		if err != nil || data == nil {
			return err
		}
		part := &tuplePart{entry: entry, acceptedAt: acceptedAt, number: number, lastTaken: -1}
		part.SourceChunk, err = log.OpenSourceChunk(data, areChanges, s.source.Fields)
		if err == nil {
			err = s.readPart(ctx, part)
		}
		if errors.Is(err, codec.ErrCorrupt) || errors.Is(err, codec.ErrNewerFormat) {
			return unreadableBatch(entry.FirstID, err)
		}
		if err != nil {
			return err
		}
		s.hasMoved = true
	}
	return nil
}

func (s *tupleScan) readPart(ctx context.Context, part *tuplePart) (err error) {
	start, end := part.entry.RowsOf(part.entry.Intersect(s.batches), part.Len)
	if s.isOverdue() && start < end {
		return s.stopAt(ctx, part, start)
	}
	if s.matcher.RulesOut(part) {
		return nil
	}
	if err := s.to.hold(ctx, part.DecodedSize(s.matcher.Fields)); err != nil {
		return err
	}
	if start < end && part.entry.BatchOf(start) == s.resume.BatchID && part.number == int(s.resume.Part) {
		start, err = s.findResumed(ctx, part)
	}
	for ; start < end && err == nil; start += windowRows {
		if s.isOverdue() {
			return s.stopAt(ctx, part, start)
		}
		err = s.readWindow(ctx, part, start, min(start+windowRows, end))
		s.hasMoved = true
	}
	return err
}

func (s *tupleScan) readWindow(ctx context.Context, part *tuplePart, start, end int) error {
	rows, err := s.match(ctx, part, start, end)
	if err != nil || len(rows) == 0 {
		return err
	}
	if err := s.decode(ctx, part); err != nil {
		return err
	}
	for _, row := range rows {
		switch taken, err := s.to.take(part, int(row)); {
		case err != nil:
			return err
		case !taken:
			return s.stopAt(ctx, part, int(row))
		}
		part.lastTaken = int(row)
	}
	return nil
}

// match returns those of the rows [start, end) that the search wants. They are valid until its next call.
func (s *tupleScan) match(ctx context.Context, part *tuplePart, start, end int) (rows column.Selection, err error) {
	s.selection = s.selection[:0]
	for row := start; row < end; row++ {
		s.selection = append(s.selection, int32(row))
	}
	rows = s.selection
	for _, skip := range s.skips {
		if skipped := skip.Intersect(part.entry.BatchRange); !skipped.IsEmpty() {
			from, to := part.entry.RowsOf(skipped, part.Len)
			rows = slices.DeleteFunc(rows, func(row int32) bool { return from <= int(row) && int(row) < to })
		}
	}
	match := func(ctx context.Context) error {
		rows, err = s.matcher.Match(ctx, part, rows, s.at)
		return err
	}
	if s.Where == "" {
		err = match(ctx)
	} else {
		err = s.reader.withTimeLimit(ctx, "where", match)
	}
	return rows, err
}

// decode gives a part the columns of all its fields.
func (s *tupleScan) decode(ctx context.Context, part *tuplePart) (err error) {
	if part.cols != nil {
		return nil
	}
	positions := make([]int, len(s.source.Fields))
	for i := range positions {
		positions[i] = i
	}
	if err := s.to.hold(ctx, part.DecodedSize(positions)); err != nil {
		return err
	}
	part.cols = make([]*column.Vector, len(positions))
	for position := range positions {
		if part.cols[position], err = part.Column(position); err != nil {
			return err
		}
	}
	part.changes, err = part.Changes()
	return err
}
