package log

import (
	"context"
	"errors"
	"sync"

	"github.com/tine-stream/tine/engine/memory"
	"github.com/tine-stream/tine/store"
)

// A reader fetches up to maxFetchBytes of records at once. If the pool is short of room it fetches less, down to
// minFetchBytes, and it always fetches at least one record.
const (
	maxFetchBytes = 4 << 20
	minFetchBytes = 64 << 10
)

var errMissing = errors.New("it is missing")

// Reader gives an owner the log's entries in order: from the tail where it can, and otherwise from Postgres.
//
// Tuples can be thousands of times larger than their stored form. So the reader keeps what it has fetched as it is
// stored, and decodes only the entry that is about to run. It charges both to the account that the tail uses too.
type Reader struct {
	log   *Log
	timed TimedCall

	// current is the entry that Seek last returned, or nil.
	current *Entry
	// decoder has the rest of the record that current came from, or is nil. fetched has the records after that.
	decoder *recordDecoder
	fetched []store.Record
	// fetchedBytes is the size of the last fetch, which counts until all of it is decoded.
	fetchedBytes int64

	// mutex guards the account against Close. It is nil once the reader is closed.
	mutex   sync.Mutex
	account *memory.Account
	charged int64
}

// TimedCall runs a call to the store under the time limit of a reader's owner.
type TimedCall func(ctx context.Context, call func(context.Context) error) error

// OpenReader returns the log's one reader on this server. Until it is closed, this server's appends are kept in memory for it.
func (l *Log) OpenReader(timed TimedCall) *Reader {
	account := l.config.Memory.Open()
	l.tail.open(account)
	return &Reader{log: l, timed: timed, account: account}
}

// Close empties the tail and closes the account. Unlike the other methods, it may be called while the reader is in use.
func (r *Reader) Close() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.account != nil {
		r.log.tail.close()
		r.account.Close()
		r.account = nil
	}
}

// Current returns the entry that Seek last returned.
func (r *Reader) Current() *Entry { return r.current }

// Seek returns the entry that holds a batch, and is done with all before it. It returns nil past the last accepted batch.
//
// An entry that is missing or cannot be decoded is no error here. It takes its turn like any other, marked Unreadable,
// so that all before it is committed when it fails the job.
func (r *Reader) Seek(ctx context.Context, batchID, accepted store.BatchID) (*Entry, error) {
	for r.current == nil || r.current.LastID() < batchID {
		if r.current != nil {
			r.current.release()
			r.current = nil
		}
		e, err := r.next(ctx, batchID, accepted)
		r.current = e
		r.charge()
		if e == nil {
			return nil, err
		}
	}
	return r.current, nil
}

// next returns the next entry at hand, which may end before the batch that is wanted.
func (r *Reader) next(ctx context.Context, batchID, accepted store.BatchID) (*Entry, error) {
	if r.decoder != nil || len(r.fetched) > 0 {
		return r.decodeNext(batchID), nil
	}
	r.fetched, r.fetchedBytes = nil, 0
	e, firstInTail := r.log.tail.take(batchID)
	if firstInTail > 0 {
		accepted = firstInTail - 1
	}
	if e != nil || accepted < batchID {
		return e, nil
	}
	if err := r.fetch(ctx, batchID, accepted); err != nil {
		return nil, err
	}
	if len(r.fetched) == 0 {
		return &Entry{FirstID: batchID, Unreadable: errMissing, unreadableThrough: accepted}, nil
	}
	return r.decodeNext(batchID), nil
}

func (r *Reader) fetch(ctx context.Context, fromID, toID store.BatchID) error {
	config := &r.log.config
	maxBytes := min(max(config.Memory.Size()-config.Memory.Held(), minFetchBytes), maxFetchBytes)
	return r.timed(ctx, func(ctx context.Context) error {
		records, err := config.Store.ReadLog(ctx, config.Job, fromID, toID, int(maxBytes))
		if err != nil {
			return err
		}
		r.fetched = records
		for _, record := range records {
			r.fetchedBytes += int64(len(record.Data))
		}
		return nil
	})
}

// decodeNext returns the next entry of the fetched records, or one that stands for the batches missing before it.
func (r *Reader) decodeNext(batchID store.BatchID) *Entry {
	if r.decoder == nil {
		record := r.fetched[0]
		if record.FirstID > batchID {
			return &Entry{FirstID: batchID, Unreadable: errMissing, unreadableThrough: record.FirstID - 1}
		}
		r.fetched[0], r.fetched = store.Record{}, r.fetched[1:]
		decoder, err := newRecordDecoder(record)
		if err != nil {
			return unreadableRest(record, record.FirstID, err)
		}
		r.decoder = decoder
	}
	record, firstID := r.decoder.record, r.decoder.nextID
	e, err := r.decoder.nextFor(r.log.config.Plan, r.log.config.Version)
	switch {
	case err != nil:
		r.decoder = nil
		return unreadableRest(record, firstID, err)
	case r.decoder.done():
		r.decoder, e.ends = nil, withoutData(record)
	}
	return e
}

// unreadableRest returns an entry that stands for a record's batches from one on.
func unreadableRest(record store.Record, firstID store.BatchID, cause error) *Entry {
	return &Entry{FirstID: firstID, AcceptedAt: record.AcceptedAt, Unreadable: cause, unreadableThrough: record.LastID, ends: withoutData(record)}
}

func withoutData(record store.Record) *store.Record {
	record.Data = nil
	return &record
}

// charge brings the account up to date with what the reader holds.
func (r *Reader) charge() {
	held := r.fetchedBytes
	if r.current != nil {
		held += r.current.memorySize()
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.account != nil {
		r.account.Charge(held - r.charged)
		r.charged = held
	}
}
