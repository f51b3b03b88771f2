package store

import (
	"context"
	"crypto/sha256"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
)

// ErrRepeated refuses an append that has an idempotency key which is stored already.
var ErrRepeated = errors.New("an idempotency key is stored already")

// Run is consecutive batches, to be appended as one record.
type Run struct {
	Job JobID
	// Version is that of the topology which the batches were decoded for.
	Version                int
	Batches, Tuples, Bytes int64
	Data                   []byte
	// Keys are all different. Their FirstID and LastID count from 0, the run's first batch.
	Keys []Key
	// MaxBacklog is the number of uncommitted Bytes at which the log takes no more.
	MaxBacklog int64
}

// Key remembers a request that had an idempotency key.
type Key struct {
	Key, Fingerprint, Answer []byte
	FirstID, LastID          BatchID
}

// DeliveryKey returns the Key.Key for the digest of a webhook's delivery id. It is a byte longer than any other key, which is a
// digest alone. So no client can choose a key that equals it, and sweeps know to keep it for longer.
func DeliveryKey(digest [sha256.Size]byte) []byte {
	const format = 1
	return append([]byte{format}, digest[:]...)
}

// Record is a run of batches in the log.
type Record struct {
	FirstID, LastID BatchID
	AcceptedAt      time.Time
	// Tuples and Bytes are totals of all batches up to LastID.
	Tuples, Bytes int64
	Version       int
	Data          []byte
}

// Append adds a run and its keys to the log, durably and in one round trip.
// After ErrNoJob, ErrRepeated, ErrBacklog or ErrClockSetBack it has stored nothing.
func (s *Store) Append(ctx context.Context, run Run) (firstID BatchID, acceptedAt time.Time, err error) {
	err = s.retryOnLock(ctx, "tine.counters", run.Job, func() (err error) {
		if !armed("append.locked") {
			firstID, acceptedAt, err = s.append(ctx, s.appends, run)
			return err
		}
		return transact(ctx, s.appends, readCommitted, func(tx pgx.Tx) error {
			firstID, acceptedAt, err = s.append(ctx, tx, run)
			if err == nil {
				Reach("append.locked")
			}
			return err
		})
	})
	return firstID, acceptedAt, err
}

// append gives pgx plain integers, since it would convert the types of ids by reflection.
func (s *Store) append(ctx context.Context, db querier, run Run) (firstID BatchID, acceptedAt time.Time, err error) {
	if len(run.Keys) == 0 && s.hasSessions {
		firstID, acceptedAt, err = s.appendUnkeyed(ctx, db, run)
		if !errors.Is(err, pgx.ErrNoRows) {
			return firstID, acceptedAt, classify(err)
		}
	}
	var keys, fingerprints, answers [][]byte
	var firsts, lasts []int64
	for _, key := range run.Keys {
		keys, fingerprints, answers = append(keys, key.Key), append(fingerprints, key.Fingerprint), append(answers, key.Answer)
		firsts, lasts = append(firsts, int64(key.FirstID)), append(lasts, int64(key.LastID))
	}
	var outcome string
	// If the job's time is in the future, the function is given version 0. No job has that, so it stores nothing.
	err = db.QueryRow(ctx, `
		WITH clock AS MATERIALIZED (SELECT EXISTS (SELECT FROM tine.counters WHERE job_id = $1 AND `+aheadSQL("$13")+`) AS set_back)
		SELECT CASE WHEN set_back THEN 'set back' ELSE outcome END, coalesce(first_id, 0), accepted_at
		FROM clock, tine.append($1, CASE WHEN set_back THEN 0 ELSE $2 END, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)`,
		int64(run.Job), run.Version, run.Batches, run.Tuples, run.Bytes, run.Data, run.MaxBacklog,
		keys, fingerprints, answers, firsts, lasts, s.independentNow()).Scan(&outcome, (*int64)(&firstID), &acceptedAt)
	if err != nil {
		return 0, time.Time{}, classify(err)
	}
	return firstID, acceptedAt, refusals[outcome]
}

// appendUnkeyed does what tine.append does, at two thirds of the cost. The function exists to look up idempotency keys
// with a snapshot taken after the wait for the counter's lock, so with no keys a plain statement will do. It returns no
// row where the function would refuse, and the caller then asks the function why.
// Its lock_timeout is the session's.
func (s *Store) appendUnkeyed(ctx context.Context, db querier, run Run) (firstID BatchID, acceptedAt time.Time, err error) {
	err = db.QueryRow(ctx, `
		WITH counter AS (
			UPDATE tine.counters
			SET accepted = accepted + $3, accepted_at = greatest(clock_timestamp(), accepted_at), tuples = tuples + $4, bytes = bytes + $5
			WHERE job_id = $1 AND version = $2 AND bytes - (SELECT max(bytes) FROM tine.progress WHERE job_id = $1) < $7
			  AND NOT `+aheadSQL("$8")+`
			RETURNING accepted, accepted_at, tuples, bytes)
		INSERT INTO `+run.Job.table("log")+` SELECT accepted, accepted - $3 + 1, accepted_at, tuples, bytes, $2, $6 FROM counter
		RETURNING first_id, accepted_at`,
		int64(run.Job), run.Version, run.Batches, run.Tuples, run.Bytes, run.Data, run.MaxBacklog, s.independentNow()).Scan((*int64)(&firstID), &acceptedAt)
	return firstID, acceptedAt, err
}

var refusals = map[string]error{"stale": ErrNoJob, "repeated": ErrRepeated, "backlog": ErrBacklog, "set back": ErrClockSetBack}

// Keys returns those of the keys that an append has found stored.
func (s *Store) Keys(ctx context.Context, job JobID, keys [][]byte) ([]Key, error) {
	return collect(ctx, s.appends, pgx.RowToStructByPos[Key],
		`SELECT key, fingerprint, answer, first_id, last_id FROM `+job.table("keys")+` WHERE key = ANY($1)`, keys)
}

// ReadLog returns the first few records that end with a batch from fromID to toID: at least one if there is any,
// and no more once they hold maxBytes.
func (s *Store) ReadLog(ctx context.Context, job JobID, fromID, toID BatchID, maxBytes int) (records []Record, err error) {
	err = s.owners.SendBatch(ctx, readLogBatch(&records, job, fromID, toID, maxBytes)).Close()
	return records, classify(err)
}

func readLogBatch(records *[]Record, job JobID, fromID, toID BatchID, maxBytes int) *pgx.Batch {
	return inIndexOrder(records, `
		SELECT first_id, last_id, accepted_at, tuples, bytes, version, data FROM (
			SELECT *, sum(length(data)) OVER (ORDER BY last_id) - length(data) AS before
			FROM `+job.table("log")+` WHERE last_id BETWEEN $1 AND $2 ORDER BY last_id LIMIT 256
		) records WHERE before < $3 ORDER BY last_id`, fromID, toID, maxBytes)
}
