package ingest

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/tine-stream/tine/jobs/filter"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/log"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/store"
)

// WriteOptions apply to every request that appends to a job's log.
type WriteOptions struct {
	// IdempotencyKey, if not empty, makes a repeat of the same request store nothing.
	IdempotencyKey string
	// Wait holds the answer until the batch is committed, the job fails, or Timeout has passed.
	Wait    bool
	Timeout time.Duration
}

// Receipt says that a request is durable in the log.
type Receipt struct {
	// BatchID is the last of the request's batches.
	BatchID            store.BatchID
	Accepted, Rejected int
	IgnoredFields      []string
	Notes              []string
	// Replayed is set if an earlier request with the same idempotency key was stored instead.
	Replayed bool
	// Committed is set if the request waited and its batches are in the state. Only then are the rest set.
	Committed bool
	// DeadLetters includes the rejected tuples.
	DeadLetters int
	// Outputs has, for each output in Return, its new tuples as JSON objects. No slice is nil.
	Outputs map[string][]json.RawMessage
	// Incomplete names the outputs that lack tuples here: past --max-return-size, or no longer retained.
	Incomplete []string

	firstID store.BatchID
	// tenant, unless empty, is the only one whose dead letters and tuples the receipt has.
	tenant filter.Tenant
}

// answer is what a repeat of a request is told again. It is stored as JSON.
type answer struct {
	Accepted      int      `json:"accepted"`
	Rejected      int      `json:"rejected"`
	IgnoredFields []string `json:"ignored_fields,omitempty"`
	Notes         []string `json:"notes,omitempty"`
}

func (a answer) json() []byte {
	text, _ := json.Marshal(a) // numbers and strings always marshal
	return text
}

// idempotencyKey returns what is stored for a client's key, which is nothing if that is empty.
// A repeat must have the same body and traits. Hashing lets a key have any length and any bytes.
func idempotencyKey(key string, first answer, body []byte, traits ...string) store.Key {
	if key == "" {
		return store.Key{}
	}
	digest, fingerprint := sha256.Sum256([]byte(key)), sha256.New()
	fingerprint.Write(fmt.Appendf(nil, "%q", traits))
	fingerprint.Write(body)
	return store.Key{Key: digest[:], Fingerprint: fingerprint.Sum(nil), Answer: first.json()}
}

// append takes over an entry and returns its receipt, or that of the request which it repeats.
func (w *Writer) append(j *registry.Job, e *log.Entry, key store.Key, counts answer) (*Receipt, error) {
	r, err := j.Log.Append(e, key)
	if err != nil {
		return nil, err
	}
	if r.Repeats != nil {
		return replay(*r.Repeats)
	}
	return counts.receipt(r.FirstID, r.LastID), nil
}

func (a answer) receipt(firstID, lastID store.BatchID) *Receipt {
	return &Receipt{firstID: firstID, BatchID: lastID, Accepted: a.Accepted, Rejected: a.Rejected, IgnoredFields: a.IgnoredFields, Notes: a.Notes}
}

// replay returns the receipt for a repeat of a stored request.
func replay(first store.Key) (*Receipt, error) {
	var counts answer
	if err := json.Unmarshal(first.Answer, &counts); err != nil {
		return nil, joberr.Errorf(joberr.ErrCorrupt, "the answer stored for this Idempotency-Key is unreadable: %w", err)
	}
	receipt := counts.receipt(first.FirstID, first.LastID)
	receipt.Replayed = true
	return receipt, nil
}

// repeatOrRefuse answers a push that this version refuses. If an earlier version has stored it, or it is a redelivery
// with another body, a refusal would be untrue.
func (w *Writer) repeatOrRefuse(ctx context.Context, j *registry.Job, key store.Key, refusal error) (*Receipt, error) {
	stored, err := w.store.Keys(ctx, j.ID, [][]byte{key.Key})
	if err != nil {
		return nil, err
	}
	if len(stored) == 0 || !bytes.Equal(stored[0].Fingerprint, key.Fingerprint) {
		return nil, refusal
	}
	return replay(stored[0])
}

// awaitResults completes a receipt once its batches are committed. The request is durable whatever happens here,
// so a failure only leaves the receipt as it is: an error would tell the client that nothing was stored.
func (w *Writer) awaitResults(ctx context.Context, j *registry.Job, receipt *Receipt, timeout time.Duration, outputs []string) {
	j, err := w.jobs.AwaitInAnyVersion(ctx, j, receipt.BatchID, timeout)
	if err == nil {
		err = w.readResults(ctx, j, receipt, outputs)
	}
	if err != nil && ctx.Err() == nil && !errors.Is(err, joberr.ErrTimeout) && !errors.Is(err, store.ErrNoJob) {
		j.Logger.Warn("could not tell a client the results of its batch", "batch_id", receipt.BatchID, "error", err)
	}
}

func (w *Writer) readResults(ctx context.Context, j *registry.Job, receipt *Receipt, outputs []string) (err error) {
	deadLetters := 0
	if receipt.firstID <= j.Log.Progress.Committed().CleanAfter {
		deadLetters, err = w.config.Outputs.CountDeadLetters(ctx, j, receipt.firstID, receipt.BatchID, receipt.tenant)
		if err != nil {
			return err
		}
	}
	if len(outputs) > 0 {
		receipt.Outputs, receipt.Incomplete, err = w.config.Outputs.Outputs(ctx, j, receipt.firstID, receipt.BatchID, outputs, receipt.tenant)
		if err != nil {
			return err
		}
	}
	receipt.Committed, receipt.DeadLetters = true, max(deadLetters, receipt.Rejected) // The dead letters of a repeated request may have been swept.
	return nil
}
