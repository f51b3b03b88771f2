package upload

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/zeebo/xxh3"

	"github.com/tine-stream/tine/api/client"
)

const (
	// keyLifetime is the least that the server keeps an idempotency key, less an hour for retries and clocks.
	keyLifetime = 23 * time.Hour
	mostIgnored = 10
)

// push is one request.
type push struct {
	body    []byte
	options client.PushOptions
}

func randomKey() client.WriteOptions { return client.WriteOptions{IdempotencyKey: rand.Text()} }

func (r *run) push(ctx context.Context, p *push) (client.Receipt, error) {
	r.last = p
	return r.Client.Push(ctx, r.Topology, r.Source, p.body, p.options)
}

// jobHash identifies this version of this job. It is 0 if the token may not read the topology.
func (r *run) jobHash() uint64 {
	if r.Stored == nil {
		return 0
	}
	return xxh3.HashString(r.Stored.ETag)
}

// jobLacks reports whether a piece was stored, but not in this job: the job has since been created again, or restored from a backup.
func (r *run) jobLacks(earlier record) bool {
	return r.Stored != nil && earlier.BatchID > r.Stored.Job.AcceptedBatchID
}

// send makes sure that a piece is stored exactly once. One that an earlier run has sent is sent again while the server
// still has its idempotency key, so that the server decides. Once the server has confirmed one such piece, the journal
// is trusted for those that follow, which saves sending them.
func (r *run) send(ctx context.Context, p preparedPiece) error {
	earlier := p.record
	stored := earlier.BatchID > 0 && r.Stored != nil && earlier.Job == r.jobHash() && !r.jobLacks(earlier)
	expired := time.Since(earlier.sentAt()) > keyLifetime
	switch {
	case stored && (r.confirmed || expired):
		r.skip(p)
		return nil
	case !p.recorded || r.jobLacks(earlier):
		p.record.SentAt, p.record.BatchID = time.Now().Unix(), 0
		if err := r.journal.save(p.index, p.record); err != nil {
			return err
		}
	case expired:
		return &CannotResumeError{FirstLine: p.firstLine, LastLine: p.lastLine, SentAt: earlier.sentAt()}
	}
	return r.deliver(ctx, p)
}

func (r *run) deliver(ctx context.Context, p preparedPiece) error {
	receipt, err := r.push(ctx, &p.push)
	switch status := client.StatusOf(err); {
	case errors.Is(err, client.ErrKeyReused): // The key is a hash of the text, so the piece was stored with another SkipInvalid.
		if p.record.BatchID == 0 && r.Stored != nil {
			p.record.BatchID = r.Stored.Job.AcceptedBatchID // It is in that batch at the latest.
		}
		r.skip(p)
		return nil
	case !p.recorded && (status == http.StatusUnprocessableEntity || status == http.StatusRequestEntityTooLarge):
		r.result.NotUTF8 = !utf8.Valid(p.body)
		return errors.Join(err, r.journal.truncate(p.index)) // The next run may have fixed it, or cut it smaller.
	case err != nil:
		return err
	}
	r.confirmed = receipt.Replayed && receipt.BatchID == p.record.BatchID
	p.record.BatchID, p.record.Tuples, p.record.Job = receipt.BatchID, int64(receipt.Accepted+receipt.Rejected), r.jobHash()
	if receipt.Replayed && (p.recorded || !receipt.Retried) {
		r.skip(p)
	} else {
		r.count(p, receipt)
	}
	return r.journal.save(p.index, p.record)
}

func (r *run) skip(p preparedPiece) {
	r.result.Skipped += p.record.Tuples
	r.result.BatchID, r.result.StoredLine, r.result.SkippedLine = max(r.result.BatchID, p.record.BatchID), p.lastLine, p.lastLine
}

func (r *run) count(p preparedPiece, receipt client.Receipt) {
	total := &r.result
	total.Accepted, total.Rejected = total.Accepted+int64(receipt.Accepted), total.Rejected+int64(receipt.Rejected)
	total.BatchID, total.StoredLine = receipt.BatchID, p.lastLine
	for _, field := range receipt.IgnoredFields {
		if len(total.IgnoredFields) < mostIgnored && !slices.Contains(total.IgnoredFields, field) {
			total.IgnoredFields = append(total.IgnoredFields, field)
		}
	}
}
