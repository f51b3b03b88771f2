package store

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
)

// NodeID names one run of one server.
type NodeID int64

// Node returns this node's id.
func (s *Store) Node() NodeID { return s.node }

// Heartbeat renews this node's lease on its jobs. It must be called several times a second: see tine.live_nodes.
func (s *Store) Heartbeat(ctx context.Context) error {
	_, err := s.control.Exec(ctx, `
		WITH forgotten AS (DELETE FROM tine.nodes WHERE id <> $1 AND seen_at < now() - interval '1 hour')
		INSERT INTO tine.nodes (id, name) VALUES ($1, $2) ON CONFLICT (id) DO UPDATE SET seen_at = now()`, s.node, s.nodeName)
	return classify(err)
}

// Peers counts the other live nodes.
func (s *Store) Peers(ctx context.Context) (peers int, err error) {
	err = s.control.QueryRow(ctx, `SELECT count(*) FROM tine.live_nodes($1) WHERE id <> $1`, s.node).Scan(&peers)
	return peers, classify(err)
}

// Leave ends this node's lease, so that others can claim its jobs at once.
func (s *Store) Leave(ctx context.Context) error {
	_, err := s.control.Exec(ctx, `DELETE FROM tine.nodes WHERE id = $1`, s.node)
	return classify(err)
}

// Position is a place in a job's log: just after one batch.
type Position struct {
	BatchID    int64
	AcceptedAt time.Time
	// Tuples and Bytes are totals of all batches so far.
	Tuples, Bytes int64
}

const positionColumns = `committed, accepted_at, tuples, bytes`

func (p *Position) scan(row pgx.Row) error {
	return row.Scan(&p.BatchID, &p.AcceptedAt, &p.Tuples, &p.Bytes)
}

// Claim is the right to commit to a job. It ends with the job's next claim, by any node, this one too.
type Claim struct {
	job        JobID
	generation int
	token      int64
}

// Claim takes a job that is this node's or has no live owner, and returns how far it is committed. Whatever an
// earlier claim had in flight has by then either been committed, and is counted, or never will be.
// It returns ErrFenced if the job is another's, has failed, or is gone.
func (s *Store) Claim(ctx context.Context, job JobID, generation int) (Claim, Position, error) {
	claim, position := Claim{job, generation, randomID()}, Position{}
	var batch pgx.Batch
	batch.Queue(`SELECT set_config('lock_timeout', '1s', true)`)
	batch.Queue(`
		UPDATE tine.progress p SET node_id = $1, token = $2
		WHERE job_id = $3 AND generation = $4 AND error IS NULL
		  AND NOT EXISTS (SELECT FROM tine.live_nodes($1) n WHERE n.id = p.node_id AND n.id <> $1)
		RETURNING `+positionColumns, s.node, claim.token, job, generation).QueryRow(position.scan)
	err := s.owners.SendBatch(ctx, &batch).Close()
	if errors.Is(err, pgx.ErrNoRows) {
		return claim, position, ErrFenced
	}
	return claim, position, classify(err)
}

// Fail records why the batch after the committed one cannot be run, and ends the claim.
func (s *Store) Fail(ctx context.Context, claim Claim, committed int64, cause string) error {
	cause = strings.ToValidUTF8(strings.ReplaceAll(cause, "\x00", `\0`), "\uFFFD")
	tag, err := s.owners.Exec(ctx, `
		UPDATE tine.progress SET error = $5, node_id = NULL, token = NULL
		WHERE job_id = $1 AND generation = $2 AND token = $3 AND committed = $4`,
		claim.job, claim.generation, claim.token, committed, cause)
	if err == nil && tag.RowsAffected() == 0 {
		return ErrFenced
	}
	return classify(err)
}

// Await tells a job's owner, wherever it is, that a client waits for this batch, and returns the committed one.
func (s *Store) Await(ctx context.Context, job JobID, generation int, batchID int64) (committed int64, err error) {
	err = s.appends.QueryRow(ctx, `
		WITH asked AS (
			UPDATE tine.counters SET awaited = $3 WHERE job_id = $1 AND awaited < $3 AND $3 <= accepted
			AND $3 > (SELECT committed FROM tine.progress WHERE job_id = $1 AND generation = $2))
		SELECT committed FROM tine.progress WHERE job_id = $1 AND generation = $2`, job, generation, batchID).Scan(&committed)
	if errors.Is(err, pgx.ErrNoRows) {
		return 0, ErrNoJob
	}
	return committed, classify(err)
}
