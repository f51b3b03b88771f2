package postgres

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tine-stream/tine/store"
	"github.com/tine-stream/tine/store/upstream"
)

const (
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

	// Unless someone waits, the next batch is not appended before nextAppend, and without a batch the catalog is left alone until
	// nextIdleLook.
	storedAt, nextTick, nextAppend, nextIdleLook time.Time
	// silentTicks counts the deadlines that have passed since the last message.
	silentTicks int
	// checked is how far the stream had come when the catalog was last looked at.
	checked upstream.LSN
	// vouched is the committed batch as of which the sources were last seen to have their copies.
	vouched store.BatchID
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
		if !s.inTransaction && !b.isEmpty() && s.nextAppend.Before(deadline) {
			deadline = s.nextAppend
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
