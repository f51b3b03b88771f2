package store

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// ErrCheckpointMoved refuses an append whose checkpoint is not where its writer last saw it. Either another writer has
// appended that input, or an earlier append of this writer's was committed although it seemed to fail.
var ErrCheckpointMoved = errors.New("the checkpoint has been moved since it was read")

// CheckpointMove changes one checkpoint, which is a named position in a connector's input: the offset of a topic's
// partition, a location in another database's log, or how much of a file has been read. The values mean nothing here.
type CheckpointMove struct {
	Name string
	// From is the value that the checkpoint must have, or empty if it must not exist yet. To must not be empty.
	From, To string
}

// CheckpointChange is all that commits together with a connector's batches.
type CheckpointChange struct {
	// Scope keeps the names apart from those of the job's other connectors.
	Scope string
	// Moves have different names.
	Moves []CheckpointMove
	// Hints are set whatever their values were, so that writers who share one do not fail each other.
	Hints map[string]string
	// Lifetime, unless 0, is how long the moved checkpoints are kept.
	Lifetime time.Duration
	// Lease must still be held. It is nil for a writer that no lease has chosen, such as the handler of a request.
	Lease *Lease
	// Bookkeeping may be nil.
	Bookkeeping Bookkeeping
}

// Bookkeeping is what a connector records about an append in tables of its own, such as a [LoadProgress].
// Only this package can implement it, since a transaction never leaves it.
type Bookkeeping interface {
	// beforeAppend may refuse the append. It takes every lock that it needs, because whatever waits after the append
	// keeps the job's pushes waiting too.
	beforeAppend(ctx context.Context, tx pgx.Tx) error
	afterAppend(ctx context.Context, tx pgx.Tx, lastBatchID BatchID) error
}

// Checkpoints returns the values of those of the named checkpoints that exist.
func (s *Store) Checkpoints(ctx context.Context, job JobID, scope string, names []string) (map[string]string, error) {
	return s.checkpoints(ctx, `SELECT name, value FROM tine.checkpoints WHERE job_id = $1 AND scope = $2 AND name = ANY($3)`, job, scope, names)
}

// CheckpointsUnder returns, for each prefix, up to limit of the checkpoints whose names are it and more ASCII text.
func (s *Store) CheckpointsUnder(ctx context.Context, job JobID, scope string, prefixes []string, limit int) (map[string]string, error) {
	return s.checkpoints(ctx, `
		SELECT name, value FROM unnest($3::text[]) prefix, LATERAL (
			SELECT name, value FROM tine.checkpoints WHERE job_id = $1 AND scope = $2 AND name >= prefix AND name < prefix || chr(127)
			ORDER BY name DESC LIMIT $4) found`, job, scope, prefixes, limit)
}

func (s *Store) checkpoints(ctx context.Context, sql string, args ...any) (map[string]string, error) {
	rows, err := s.reads.Query(ctx, sql, args...)
	if err != nil {
		return nil, classify(err)
	}
	values := map[string]string{}
	var name, value string
	_, err = pgx.ForEachRow(rows, []any{&name, &value}, func() error {
		values[name] = value
		return nil
	})
	return values, classify(err)
}

// AppendWithCheckpoint is Append that moves checkpoints in the same transaction. It returns ErrFenced if the lease has
// been lost, and ErrCheckpointMoved if any move starts from the wrong value. After those it has stored nothing.
func (s *Store) AppendWithCheckpoint(ctx context.Context, run Run, change CheckpointChange) (firstID BatchID, acceptedAt time.Time, err error) {
	err = s.retryOnLock(ctx, "tine.counters", run.Job, func() error {
		return transact(ctx, s.appends, readCommitted, func(tx pgx.Tx) (err error) {
			if err := change.beforeAppend(ctx, tx, run.Job); err != nil {
				return err
			}
			firstID, acceptedAt, err = s.append(ctx, tx, run)
			if err != nil {
				return err
			}
			Reach("load.appended")
			if change.Bookkeeping == nil {
				return nil
			}
			return change.Bookkeeping.afterAppend(ctx, tx, firstID+BatchID(run.Batches)-1)
		})
	})
	return firstID, acceptedAt, err
}

// MoveCheckpoints makes a change that has no batch to go with it. It fails as AppendWithCheckpoint does.
func (s *Store) MoveCheckpoints(ctx context.Context, job JobID, change CheckpointChange) error {
	return transact(ctx, s.appends, readCommitted, func(tx pgx.Tx) error { return change.beforeAppend(ctx, tx, job) })
}

// LastAccepted returns the id of a job's last batch.
func (s *Store) LastAccepted(ctx context.Context, job JobID) (id BatchID, err error) {
	err = s.reads.QueryRow(ctx, `SELECT coalesce(max(accepted), 0) FROM tine.counters WHERE job_id = $1`, job).Scan(&id)
	return id, classify(err)
}

// DropExpiredCheckpoints removes those that have outlived their Lifetime.
func (s *Store) DropExpiredCheckpoints(ctx context.Context) error {
	return s.dropExpired(ctx, "tine.checkpoints")
}

// beforeAppend locks the job's row, the lease and the checkpoints, in that order and in one round trip.
func (c CheckpointChange) beforeAppend(ctx context.Context, tx pgx.Tx, job JobID) error {
	var batch pgx.Batch
	// The job's deletion locks its row before any other, so doing the same here rules out a deadlock with it.
	batch.Queue(`SELECT FROM tine.jobs WHERE id = $1 FOR KEY SHARE`, job).Exec(requireRow(ErrNoJob))
	if c.Lease != nil {
		c.Lease.queueLock(&batch)
	}
	c.queueMoves(&batch, job)
	if err := tx.SendBatch(ctx, &batch).Close(); err != nil || c.Bookkeeping == nil {
		return classify(err)
	}
	return c.Bookkeeping.beforeAppend(ctx, tx)
}

// requireRow makes a queued statement fail with this error if it finds no row.
func requireRow(otherwise error) func(pgconn.CommandTag) error {
	return func(tag pgconn.CommandTag) error {
		if tag.RowsAffected() == 0 {
			return otherwise
		}
		return nil
	}
}

// moveCheckpointsSQL counts the moves that it could make. The condition name = ANY($3) is redundant, but keeps the
// planner from reading all the checkpoints of a scope.
const moveCheckpointsSQL = `
	WITH moves AS (SELECT * FROM unnest($3::text[], $4::text[], $5::text[]) m(name, from_value, to_value)),
	created AS (
		INSERT INTO tine.checkpoints SELECT $1, $2, name, to_value, now() + nullif($6::interval, '0') FROM moves WHERE from_value = '' ORDER BY name
		ON CONFLICT DO NOTHING RETURNING 1),
	changed AS (
		UPDATE tine.checkpoints c SET value = to_value, expires_at = now() + nullif($6::interval, '0') FROM moves m
		WHERE job_id = $1 AND scope = $2 AND c.name = ANY($3) AND c.name = m.name AND value = from_value RETURNING 1)
	SELECT (SELECT count(*) FROM created) + (SELECT count(*) FROM changed)`

func (c CheckpointChange) queueMoves(batch *pgx.Batch, job JobID) {
	var names, from, to []string
	for _, move := range c.Moves {
		names, from, to = append(names, move.Name), append(from, move.From), append(to, move.To)
	}
	batch.Queue(moveCheckpointsSQL, job, c.Scope, names, from, to, c.Lifetime).QueryRow(func(row pgx.Row) error {
		var moved int
		if err := row.Scan(&moved); err != nil || moved == len(c.Moves) {
			return err
		}
		return ErrCheckpointMoved
	})
	for name, value := range c.Hints {
		batch.Queue(`INSERT INTO tine.checkpoints VALUES ($1, $2, $3, $4) ON CONFLICT (job_id, scope, name) DO UPDATE SET value = $4`, job, c.Scope, name, value)
	}
}
