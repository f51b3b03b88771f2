package log

import (
	"context"
	"errors"

	"github.com/tine-stream/tine/engine/memory"
	"github.com/tine-stream/tine/store"
)

// logReadBytes bounds what an owner reads ahead.
const logReadBytes = 4 << 20

var errMissing = errors.New("it is missing")

// Reader gives an owner the log's entries in order: from the tail where it can, and otherwise from Postgres.
type Reader struct {
	log     *Log
	timed   TimedCall
	account *memory.Account
	ahead   []*Entry
}

// TimedCall runs a call to the store under the time limit of a reader's owner.
type TimedCall func(ctx context.Context, call func(context.Context) error) error

// OpenReader returns the log's one reader on this node. Until it is closed, this node's appends are kept in memory for it.
func (l *Log) OpenReader(timed TimedCall) *Reader {
	account := l.config.Memory.Open()
	l.tail.open(account)
	return &Reader{log: l, timed: timed, account: account}
}

// Close empties the tail. Unlike the other methods, it may be called while the reader is in use.
func (r *Reader) Close() {
	r.log.tail.close()
	r.account.Close()
}

// Current returns the entry that Seek last returned.
func (r *Reader) Current() *Entry { return r.ahead[0] }

// Seek returns the entry that holds a batch, and is done with all before it. It returns nil past the last accepted.
func (r *Reader) Seek(ctx context.Context, batchID, accepted int64) (*Entry, error) {
	for {
		for len(r.ahead) > 0 && r.Current().LastID() < batchID {
			r.Current().release()
			r.ahead[0], r.ahead = nil, r.ahead[1:]
		}
		if len(r.ahead) > 0 {
			return r.Current(), nil
		}
		e, upcoming := r.log.tail.take(batchID)
		var err error
		switch {
		case e != nil:
			r.ahead = append(r.ahead, e)
		case upcoming > 0:
			err = r.read(ctx, batchID, upcoming-1)
		case accepted >= batchID:
			err = r.read(ctx, batchID, accepted)
		default:
			return nil, nil
		}
		if err != nil {
			return nil, err
		}
	}
}

// read fetches at least the entry that holds fromID. One that cannot be decoded takes its turn like any other, so
// that all before it is committed when it fails the job.
func (r *Reader) read(ctx context.Context, fromID, toID int64) error {
	var records []store.Record
	err := r.timed(ctx, func(ctx context.Context) (err error) {
		records, err = r.log.config.Store.ReadLog(ctx, r.log.config.Job, fromID, toID, logReadBytes)
		return err
	})
	if err != nil {
		return err
	}
	if len(records) == 0 {
		r.ahead = append(r.ahead, &Entry{FirstID: fromID, Unreadable: errMissing, unreadableThrough: toID})
	}
	for _, record := range records {
		if record.FirstID > fromID {
			r.ahead = append(r.ahead, &Entry{FirstID: fromID, Unreadable: errMissing, unreadableThrough: record.FirstID - 1})
		}
		entries, err := DecodeRecord(r.log.config.Plan, r.log.config.Version, record)
		if err != nil {
			entries = []*Entry{{FirstID: record.FirstID, AcceptedAt: record.AcceptedAt, Unreadable: err, unreadableThrough: record.LastID}}
		}
		record.Data = nil
		entries[len(entries)-1].ends = &record
		r.ahead, fromID = append(r.ahead, entries...), record.LastID+1
	}
	return nil
}
