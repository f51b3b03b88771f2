package upload

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/tine-stream/tine/api/client"
)

const (
	// keyLife is the least that the server keeps an idempotency key, less an hour for retries and clocks.
	keyLife     = 23 * time.Hour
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

// jobSum stands for this version of this job, or is 0.
func (r *run) jobSum() uint64 {
	if r.Known == nil {
		return 0
	}
	return xxh3.HashString(r.Known.ETag)
}

// jobLacks reports whether a piece was stored, but not in this job: it was made anew since, or restored from a backup.
func (r *run) jobLacks(earlier record) bool {
	return r.Known != nil && earlier.BatchID > r.Known.Job.AcceptedBatchID
}

// send has a part stored once. The server is the judge of a recorded one for as long as it keeps the key; when it has
// confirmed one, the journal is believed for those that follow, which saves sending them.
func (r *run) send(ctx context.Context, p part) error {
	earlier := p.record
	stored := earlier.BatchID > 0 && r.Known != nil && earlier.Job == r.jobSum() && !r.jobLacks(earlier)
	expired := time.Since(time.Unix(earlier.SentAt, 0)) > keyLife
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
		return &DoubtError{fmt.Sprintf("the push of %s was too long ago for the server to say whether it has %s",
			earlier.time(), lines(p.firstLine, p.lastLine))}
	}
	return r.deliver(ctx, p)
}

func (r *run) deliver(ctx context.Context, p part) error {
	receipt, err := r.push(ctx, &p.push)
	switch status := client.StatusOf(err); {
	case errors.Is(err, client.ErrKeyReused): // The key stands for the text, so only SkipInvalid can have differed.
		if p.record.BatchID == 0 && r.Known != nil {
			p.record.BatchID = r.Known.Job.AcceptedBatchID // It is in that batch at the latest.
		}
		r.skip(p)
		return nil
	case !p.recorded && (status == http.StatusUnprocessableEntity || status == http.StatusRequestEntityTooLarge):
		return errors.Join(err, r.journal.truncate(p.index)) // It may be mended, or cut smaller.
	case err != nil:
		return err
	}
	r.confirmed = receipt.Replayed && receipt.BatchID == p.record.BatchID
	p.record.BatchID, p.record.Tuples, p.record.Job = receipt.BatchID, int64(receipt.Accepted+receipt.Rejected), r.jobSum()
	if receipt.Replayed && (p.recorded || !receipt.Retried) {
		r.skip(p)
	} else {
		r.count(p, receipt)
	}
	return r.journal.save(p.index, p.record)
}

func (r *run) skip(p part) {
	r.result.Skipped += p.record.Tuples
	r.result.BatchID, r.result.StoredLine, r.result.SkippedLine = max(r.result.BatchID, p.record.BatchID), p.lastLine, p.lastLine
}

func (r *run) count(p part, receipt client.Receipt) {
	total := &r.result
	total.Accepted, total.Rejected = total.Accepted+int64(receipt.Accepted), total.Rejected+int64(receipt.Rejected)
	total.BatchID, total.StoredLine = receipt.BatchID, p.lastLine
	for _, field := range receipt.IgnoredFields {
		if len(total.IgnoredFields) < mostIgnored && !slices.Contains(total.IgnoredFields, field) {
			total.IgnoredFields = append(total.IgnoredFields, field)
		}
	}
}
