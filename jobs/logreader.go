package jobs

import (
	"context"
	"errors"

	"github.com/tine-stream/tine/store"
)

// logReadBytes bounds what an owner reads ahead.
const logReadBytes = 4 << 20

var errMissing = errors.New("it is missing")

// logReader gives an owner the log's entries in order: from the tail where it can, and otherwise from Postgres.
type logReader struct {
	job   *job
	ahead []*entry
}

func (r *logReader) current() *entry { return r.ahead[0] }

// entry returns the entry that holds a batch, and is done with all before it. It returns nil past the last accepted.
func (r *logReader) entry(ctx context.Context, batchID, accepted int64) (*entry, error) {
	for {
		for len(r.ahead) > 0 && r.current().lastID() < batchID {
			r.current().release()
			r.ahead[0], r.ahead = nil, r.ahead[1:]
		}
		if len(r.ahead) > 0 {
			return r.current(), nil
		}
		e, upcoming := r.job.tail.take(batchID)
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
func (r *logReader) read(ctx context.Context, fromID, toID int64) error {
	var records []store.Record
	err := r.job.timeouts.call(ctx, 0, func(ctx context.Context) (err error) {
		records, err = r.job.store.ReadLog(ctx, r.job.id, fromID, toID, logReadBytes)
		return err
	})
	if err != nil {
		return err
	}
	if len(records) == 0 {
		r.ahead = append(r.ahead, &entry{firstID: fromID, unreadable: errMissing, unreadableThrough: toID})
	}
	for _, record := range records {
		if record.FirstID > fromID {
			r.ahead = append(r.ahead, &entry{firstID: fromID, unreadable: errMissing, unreadableThrough: record.FirstID - 1})
		}
		entries, err := decodeRecord(r.job.plan, r.job.version, record)
		if err != nil {
			entries = []*entry{{firstID: record.FirstID, acceptedAt: record.AcceptedAt, unreadable: err, unreadableThrough: record.LastID}}
		}
		record.Data = nil
		entries[len(entries)-1].ends = &record
		r.ahead, fromID = append(r.ahead, entries...), record.LastID+1
	}
	return nil
}
