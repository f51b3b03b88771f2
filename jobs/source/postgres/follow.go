package postgres

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/tine-stream/tine/jobs/background"
	"github.com/tine-stream/tine/store/upstream"
)

const (
	// appendInterval is the least time between two batches, unless a reader waits. Each costs a look at the catalog.
	appendInterval = 50 * time.Millisecond
	// tickInterval is how often the server hears from a stream, and the catalog is looked at while only other tables change.
	tickInterval = 500 * time.Millisecond
	// While only other tables change, the position is stored once it has moved by idleBytes, or after idleInterval. Storing it at once
	// would never end if the database is tine's own, since that writes WAL itself.
	idleBytes    = 64 << 10
	idleInterval = 10 * time.Second
	// catalogRest is how many times as long as a look at the catalog has taken is added to appendInterval.
	catalogRest = 4
	// maxSilence is far more than a server takes to answer, even while it decodes a large transaction of other tables.
	maxSilence = 2 * time.Minute
	// maxUnseen bounds the ids of transactions that a session keeps.
	maxUnseen = 10_000
)

// session is one stream of the slot, which feeds a batch.
type session struct {
	*follower
	stream  *upstream.Stream
	batch   *batch
	decoder *decoder
	// confirmed is the last position that the slot has been told of, and read how far the batch takes the log.
	confirmed upstream.LSN
	read      position
	replay    replay
	// inTransaction is set between a Begin and its End.
	inTransaction bool
	// isAwaited says that a reader or the server waits for the position to be stored.
	isAwaited bool

	storedAt, nextTick time.Time
	// silentTicks counts the deadlines that have passed since the last message.
	silentTicks int
	// checked is how far the stream had come when the catalog was last looked at.
	checked upstream.LSN
	// unseen has the transactions that have been read, and that a look at the catalog may not see yet.
	unseen []uint32
}

// openSession returns a lostError if the slot cannot go on from the stored position.
func (f *follower) openSession(ctx context.Context, b *batch) (*session, error) {
	names, _ := f.publications()
	stream, err := f.db.OpenStream(ctx, f.slot, names)
	if errors.Is(err, upstream.ErrNoFreeSlot) && slices.ContainsFunc(f.mirrors, isInDoubt) {
		return nil, &lostError{"the server has no second WAL sender for the copy of one table"}
	}
	if err != nil {
		return nil, f.db.explain(err)
	}
	// While the stream has the slot, no one else can move it.
	held, err := f.db.Holdings(ctx, f.slot)
	confirmed := held.Slots[f.slot].Confirmed
	switch err = f.db.explain(err); {
	case err != nil:
	case stream.History != f.position.History || held.End < f.position.Next || confirmed < f.position.Origin:
		err = &lostError{"the database has failed over, or has been restored"}
	case confirmed > f.position.Next:
		err = &lostError{"the slot is ahead of the job, as after a restore of tine's database"}
	}
	if err != nil {
		stream.Close()
		return nil, err
	}
	s := &session{follower: f, stream: stream, batch: b, decoder: newDecoder(f.mirrors, b), confirmed: confirmed, read: f.position}
	s.replay, s.read.Started = newReplay(f.position, confirmed), held.Started
	return s, nil
}

// follow appends the tables' changes, until there is reason for a new round.
func (f *follower) follow(ctx context.Context) error {
	b := &batch{task: f.Task}
	defer b.abandon(ctx)
	s, err := f.openSession(ctx, b)
	if err != nil {
		return err
	}
	defer s.stream.Close()
	s.isAwaited = f.position.Version != f.Job.Version || f.position.Started != s.read.Started
	for {
		deadline := s.nextTick
		if due := s.storedAt.Add(appendInterval); !s.inTransaction && !b.isEmpty() && due.Before(deadline) {
			deadline = due
		}
		message, err := s.next(deadline)
		if err == nil {
			err = s.take(ctx, message)
		}
		if _, isRow := message.(upstream.RowChange); err == nil && !isRow {
			err = s.storeIfDue(ctx)
		}
		if err != nil {
			return err
		}
	}
}

// streamUpTo adds to a batch the transactions that committed before a position, for the sources that are not in doubt.
func (f *follower) streamUpTo(ctx context.Context, b *batch, end upstream.LSN) (position, error) {
	s, err := f.openSession(ctx, b)
	if err != nil {
		return position{}, err
	}
	defer s.stream.Close()
	for s.inTransaction || s.read.Next < end {
		message, err := s.next(s.nextTick)
		if begin, ok := message.(upstream.Begin); ok && begin.LSN >= end {
			message = upstream.Progress{Next: end}
		}
		if err == nil {
			err = s.take(ctx, message)
		}
		if err == nil && message == nil {
			err = s.confirm()
		}
		if err != nil {
			return position{}, err
		}
	}
	return s.read, s.checkShapes(ctx)
}

// next returns nil once the deadline has passed, even if the server has more to send.
func (s *session) next(deadline time.Time) (any, error) {
	message, err := s.stream.Next(deadline)
	if message != nil {
		s.silentTicks = 0
	} else if s.silentTicks++; err == nil && s.silentTicks > int(maxSilence/tickInterval) {
		err = errors.New("the server has stopped answering")
	}
	return message, s.db.explain(err)
}

// take handles a message, which may be nil.
func (s *session) take(ctx context.Context, message any) (err error) {
	switch m := message.(type) {
	case upstream.RowChange:
		if !s.replay.isSkipping {
			err = s.decoder.takeRow(ctx, m)
		}
	case upstream.Relation:
		s.decoder.takeRelation(m)
	case upstream.Truncation:
		if !s.replay.isSkipping {
			err = s.decoder.takeTruncation(m)
		}
	case upstream.Marker:
		s.isAwaited = s.isAwaited || m.Content == markerContent(s.Job.ID)
	case upstream.Begin:
		s.inTransaction, err = true, s.replay.begin(m.Commit)
		if !s.replay.isSkipping {
			s.read.Last, s.unseen = m.Commit, append(s.unseen, m.XID)
		}
	case upstream.End:
		s.inTransaction, s.read.Next = false, max(s.read.Next, m.Next)
		if len(s.unseen) >= maxUnseen {
			err = s.awaitVisible(ctx)
		}
	case upstream.Progress:
		if !s.inTransaction {
			s.read.Next, err = max(s.read.Next, m.Next), s.replay.reach(m.Next)
		}
		if m.IsUrgent {
			s.isAwaited, s.nextTick = true, time.Time{}
		}
	}
	return err
}

// storeIfDue appends the batch and moves the position, if it is time to. In any case it keeps the server informed.
func (s *session) storeIfDue(ctx context.Context) error {
	now := time.Now()
	isTick, waited, moved := !now.Before(s.nextTick), now.Sub(s.storedAt), s.read.Next-s.position.Next
	if isTick && s.Job.IsHalted() {
		return errNewRound
	}
	if isTick && !s.isCopyPending() {
		s.Report(nil)
	}
	isDue := s.isAwaited || !s.batch.isEmpty() && waited >= appendInterval || isTick && (moved >= idleBytes || moved > 0 && waited >= idleInterval)
	if s.inTransaction || !s.replay.isDone || !isDue && (!isTick || s.checked == s.read.Next) {
		return s.confirmIf(isTick)
	}
	// A transaction can change one table with a message and another without. So the catalog is looked at after it has been read,
	// and before it is appended.
	if err := s.checkShapes(ctx); err != nil {
		return err
	}
	if isTick {
		if copied, err := s.areCopied(ctx); err != nil || slices.Contains(copied, false) {
			return cmp.Or(err, errNewRound)
		}
	}
	if isDue {
		// The catalog of a table with thousands of partitions takes long to read, and that must not keep its database busy.
		s.isAwaited, s.storedAt = false, now.Add(min(catalogRest*time.Since(now), tickInterval))
		if err := s.storeWatchfully(ctx); err != nil {
			return err
		}
	}
	return s.confirmIf(isTick)
}

// storeWatchfully appends the batch, which waits for as long as the job's backlog is full. Meanwhile it keeps the stream alive, and
// gives up if the database is shutting down and so waits for the stream, or if a table must no longer be published.
func (s *session) storeWatchfully(ctx context.Context) error {
	storing, giveUp := context.WithCancelCause(ctx)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer giveUp(nil)
	watcher.Go(func() {
		for background.Sleep(storing, tickInterval); storing.Err() == nil; background.Sleep(storing, tickInterval) {
			if err := cmp.Or(s.checkShapes(ctx), s.db.explain(s.stream.Confirm(s.confirmed))); err != nil {
				giveUp(err)
			}
		}
	})
	if err := s.store(storing, s.batch, s.read); err != nil {
		return cmp.Or(context.Cause(storing), err)
	}
	return nil
}

// awaitVisible returns once the catalog shows what the transactions that have been read did to it.
func (s *session) awaitVisible(ctx context.Context) error {
	for pause := time.Millisecond; len(s.unseen) > 0; pause = min(2*pause, appendInterval) {
		switch visible, err := s.db.AreVisible(ctx, s.unseen); {
		case err != nil:
			return s.db.explain(err)
		case visible:
			s.unseen = s.unseen[:0]
		default:
			if err := s.confirmIf(!time.Now().Before(s.nextTick)); err != nil {
				return err
			}
			background.Sleep(ctx, pause)
		}
	}
	return nil
}

func (s *session) checkShapes(ctx context.Context) error {
	if err := s.awaitVisible(ctx); err != nil {
		return err
	}
	for _, m := range s.mirrors {
		if isInDoubt(m) {
			continue
		}
		if err := s.checkShape(ctx, m); err != nil {
			return err
		}
	}
	s.checked = s.read.Next
	return nil
}

func (s *session) confirmIf(isTick bool) error {
	if !s.inTransaction && s.batch.isEmpty() {
		s.caughtUp.Store(uint64(s.read.Next))
	}
	if !isTick {
		return nil
	}
	return s.confirm()
}

// confirm tells the slot of the stored position, but not before the stream has shown that to be in the server's history.
func (s *session) confirm() error {
	if s.replay.isDone {
		s.confirmed = s.position.Next
	}
	s.nextTick = time.Now().Add(tickInterval)
	return s.db.explain(s.stream.Confirm(s.confirmed))
}
