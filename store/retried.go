package store

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
)

// Which dead letters have been retried is kept in checkpoints, so that it commits together with the retry, and of two calls
// that race only one appends. Each has a bit for each of a block of one batch's letters.
const (
	retriedScope    = "retried"
	retriedFormat   = "1 "
	lettersPerBlock = 8192
)

// LetterPlace is where a dead letter is: after Offset others of its batch.
type LetterPlace struct {
	BatchID BatchID
	Offset  int64
}

// blockName sorts by batch.
func (p LetterPlace) blockName() string {
	return fmt.Sprintf("%019d %d", p.BatchID, p.Offset/lettersPerBlock)
}

func (p LetterPlace) block() LetterPlace {
	return LetterPlace{p.BatchID, p.Offset - p.Offset%lettersPerBlock}
}

func (p LetterPlace) bit() (index int, mask byte) {
	return int(p.Offset % lettersPerBlock / 8), 1 << (p.Offset % 8)
}

// Retried says which of some dead letters have been retried.
type Retried struct{ blocks map[LetterPlace][]byte }

// Retried reads what is recorded of the letters at these places.
func (s *Store) Retried(ctx context.Context, job JobID, places []LetterPlace) (Retried, error) {
	r, named := Retried{map[LetterPlace][]byte{}}, map[string]LetterPlace{}
	for i, place := range places {
		if i == 0 || place.block() != places[i-1].block() {
			named[place.blockName()] = place.block()
		}
	}
	if len(named) == 0 {
		return r, nil
	}
	values, err := s.Checkpoints(ctx, job, retriedScope, slices.Collect(maps.Keys(named)))
	for name, value := range values {
		text, isKnown := strings.CutPrefix(value, retriedFormat)
		if r.blocks[named[name]], err = base64.StdEncoding.DecodeString(text); err != nil || !isKnown {
			return r, fmt.Errorf("%w: the record of which dead letters of batch %d were retried cannot be read", ErrCorrupt, named[name].BatchID)
		}
	}
	return r, err
}

// Has reports whether the letter at one of the places that were read has been retried.
func (r Retried) Has(place LetterPlace) bool {
	index, mask := place.bit()
	bits := r.blocks[place.block()]
	return index < len(bits) && bits[index]&mask != 0
}

// Add returns the change that records more letters as retried, and counts on its being committed. That change also fails with
// ErrCheckpointMoved if any of the chunks that the letters were read from is gone or has been rewritten.
func (r Retried) Add(job JobID, places []LetterPlace, chunks []Chunk) CheckpointChange {
	encode := func(bits []byte) string {
		if len(bits) == 0 {
			return ""
		}
		return retriedFormat + base64.StdEncoding.EncodeToString(bits)
	}
	before := map[LetterPlace]string{}
	for _, place := range places {
		bits := r.blocks[place.block()]
		if _, seen := before[place.block()]; !seen {
			before[place.block()] = encode(bits)
		}
		index, mask := place.bit()
		bits = append(bits, make([]byte, max(index+1-len(bits), 0))...)
		bits[index] |= mask
		r.blocks[place.block()] = bits
	}
	change := CheckpointChange{Scope: retriedScope, Bookkeeping: retriedChunks{job, chunks}}
	for block, from := range before {
		change.Moves = append(change.Moves, CheckpointMove{Name: block.blockName(), From: from, To: encode(r.blocks[block])})
	}
	return change
}

// retriedChunks keeps a retry from running letters that have been swept, along with the record that they were retried, or erased.
type retriedChunks struct {
	job    JobID
	chunks []Chunk
}

func (c retriedChunks) beforeAppend(ctx context.Context, tx pgx.Tx) error {
	var batchIDs, stops []int64
	var digests [][]byte
	for _, chunk := range c.chunks {
		digest := sha256.Sum256(chunk.Data)
		batchIDs, stops, digests = append(batchIDs, int64(chunk.BatchID)), append(stops, chunk.Stop), append(digests, digest[:])
	}
	tag, err := tx.Exec(ctx, `
		SELECT FROM unnest($1::bigint[], $2::bigint[], $3::bytea[]) seen(batch_id, stop, digest), LATERAL (
			SELECT FROM `+c.job.table("feeds")+` WHERE (feed, batch_id, stop) = ('', seen.batch_id, seen.stop) AND sha256(data) = digest FOR SHARE) chunk`,
		batchIDs, stops, digests)
	if err == nil && tag.RowsAffected() != int64(len(c.chunks)) {
		return ErrCheckpointMoved
	}
	return classify(err)
}

func (c retriedChunks) afterAppend(ctx context.Context, tx pgx.Tx, _ BatchID) error {
	return refuseWhileErasing(ctx, tx, c.job)
}

// SweepRetried forgets that dead letters were retried, once they have been swept.
// It leaves the last row, by which LogView knows that the log may have retries.
func (s *Store) SweepRetried(ctx context.Context, job JobID) error {
	_, err := s.owners.Exec(ctx, `
		DELETE FROM tine.checkpoints WHERE job_id = $1 AND scope = $2
		AND name < (SELECT lpad(swept_batch::text, 19, '0') FROM tine.feeds WHERE job_id = $1 AND feed = '')
		AND name < (SELECT max(name) FROM tine.checkpoints WHERE job_id = $1 AND scope = $2)`, job, retriedScope)
	return classify(err)
}
