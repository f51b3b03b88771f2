package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"sync"
	"time"
)

// The defaults of WriterOptions.
const (
	DefaultBatchBytes = 1 << 20
	DefaultBatchDelay = 100 * time.Millisecond
)

// ErrClosed is the error of a Write after Close.
var ErrClosed = errors.New("the writer is closed")

// WriterOptions sets up a Writer. A zero field has its default.
type WriterOptions struct {
	// A batch is sent once it has BatchBytes, or its first tuple has waited for BatchDelay.
	BatchBytes int
	BatchDelay time.Duration
	// SkipInvalid turns invalid tuples into dead letters. Otherwise one stops the writer.
	SkipInvalid bool
	// OnReceipt, unless nil, is told of each batch once it is durable, in order. It must not call the writer.
	OnReceipt func(Receipt)
}

// Batch is tuples as NDJSON, and the idempotency key that goes with them.
type Batch struct {
	Body           []byte
	IdempotencyKey string
}

// Writer gathers tuples for one source into batches, and pushes those one at a time, so that they enter the log in
// the order of the calls to Write. A tuple is durable once a later Flush or Close has returned no error.
//
// A batch that fails even after its retries stops the writer: every later call returns that error, and Unacknowledged
// has the tuples. A Writer is safe for concurrent use.
type Writer struct {
	push    func(Batch) (Receipt, error)
	options WriterOptions

	// sending is held for a whole push, and guards batchID. It is taken before mutex.
	sending sync.Mutex
	batchID int64

	mutex   sync.Mutex
	filling []byte
	timer   *time.Timer
	closed  bool
	err     error
	failed  Batch
}

// NewWriter returns a writer to a source. The end of the context stops it. Close it to send its last batch.
func (c *Client) NewWriter(ctx context.Context, topology, source string, options WriterOptions) *Writer {
	options.BatchBytes, options.BatchDelay = cmp.Or(options.BatchBytes, DefaultBatchBytes), cmp.Or(options.BatchDelay, DefaultBatchDelay)
	return &Writer{options: options, push: func(batch Batch) (Receipt, error) {
		return c.Push(ctx, topology, source, batch.Body, PushOptions{
			WriteOptions: WriteOptions{IdempotencyKey: batch.IdempotencyKey}, ContentType: NDJSON, SkipInvalid: options.SkipInvalid,
		})
	}}
}

// Write adds a tuple, encoded by encoding/json. If the batch is full it sends that first, which slows a fast caller
// down to the server's pace. After an error the tuple has not been added.
func (w *Writer) Write(tuple any) error {
	line, err := json.Marshal(tuple)
	for added := false; err == nil && !added; {
		added, err = w.add(line)
		if err == nil && !added {
			_, err = w.flush(w.options.BatchBytes)
		}
	}
	return err
}

// add reports whether the batch had room for the line.
func (w *Writer) add(line []byte) (bool, error) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	switch {
	case w.closed:
		return false, ErrClosed
	case w.err != nil || len(w.filling) >= w.options.BatchBytes:
		return false, w.err
	case len(w.filling) == 0:
		w.timer = time.AfterFunc(w.options.BatchDelay, func() { _, _ = w.Flush() }) // The next call returns the error.
	}
	w.filling = append(append(w.filling, line...), '\n')
	return true, nil
}

// Flush returns once all tuples written so far are durable. To read their effect, pass the id as Freshness.After.
func (w *Writer) Flush() (batchID int64, err error) { return w.flush(1) }

// flush sends the batch if it has this many bytes. It may have fewer because another caller has just sent it.
func (w *Writer) flush(leastBytes int) (int64, error) {
	w.sending.Lock()
	defer w.sending.Unlock()
	body, err := w.take(leastBytes)
	if body == nil {
		return w.batchID, err
	}
	batch := Batch{body, rand.Text()}
	receipt, err := w.push(batch)
	if err != nil {
		w.mutex.Lock()
		defer w.mutex.Unlock()
		w.err, w.failed = err, batch
		return w.batchID, err
	}
	w.batchID = receipt.BatchID
	if w.options.OnReceipt != nil {
		w.options.OnReceipt(receipt)
	}
	return w.batchID, nil
}

func (w *Writer) take(leastBytes int) (body []byte, err error) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.err == nil && len(w.filling) >= leastBytes {
		w.timer.Stop()
		body, w.filling = w.filling, nil
	}
	return body, w.err
}

// Close takes no more tuples, and flushes.
func (w *Writer) Close() error {
	w.mutex.Lock()
	w.closed = true
	w.mutex.Unlock()
	_, err := w.Flush()
	return err
}

// Unacknowledged returns what a stopped writer holds, in order. The first batch may have been stored, unless the error
// was a 4xx. Pushing each with its key, and the same SkipInvalid, counts nothing twice.
func (w *Writer) Unacknowledged() []Batch {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	switch {
	case w.err == nil:
		return nil
	case len(w.filling) == 0:
		return []Batch{w.failed}
	default:
		return []Batch{w.failed, {w.filling, w.failed.IdempotencyKey + "-rest"}}
	}
}
