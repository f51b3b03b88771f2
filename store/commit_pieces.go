package store

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/jackc/pgx/v5"
)

// A commit in pieces shares the advisory lock (migrationLock, 0), which no job's id makes. That blocks no one, and
// only shows others what the transaction is.
var (
	markOpenCommitSQL = fmt.Sprintf(`SELECT pg_advisory_xact_lock_shared(%d, 0), set_config('jit', 'off', true)`, migrationLock)
	openCommitsSQL    = fmt.Sprintf(`SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND (classid, objid, objsubid) = (%d, 0, 2)`, migrationLock)
)

var errCommitEnded = errors.New("the commit has ended, and takes no more pieces")

// OpenCommit is a commit that has passed its fence and is still being written. It is how a batch that does not fit in
// memory is committed: the batch writes its changes in pieces, forgets them, and reads back those that it needs again.
// Nobody else sees any of them until all are committed.
//
// It is safe for concurrent use, and runs one statement at a time. Once a call has failed, the commit fails.
type OpenCommit struct {
	advance Advance

	mutex sync.Mutex
	// tx is nil once the commit has ended, since its connection may then be another job's.
	tx      pgx.Tx
	failure error
	// reading says that the planner is set up for reads by key, and not for writes.
	reading bool
	// blocks counts what has been spilled.
	blocks int64
}

// CommitInPieces is Commit for changes that are written while they are still being made. It takes the fence, calls
// write, and commits unless that fails. write returns the Work that replaces advance.Work, but for its Tuples.
//
// Such a commit holds a connection for as long as its batch runs, so the caller must keep to MaxOpenCommits at once.
func (s *Store) CommitInPieces(ctx context.Context, advance Advance, write func(*OpenCommit) (Work, error)) error {
	return transact(ctx, s.owners, readCommitted, func(tx pgx.Tx) error {
		var fence pgx.Batch
		advance.queueFence(&fence)
		fence.Queue(markOpenCommitSQL)
		if err := tx.SendBatch(ctx, &fence).Close(); err != nil {
			return classify(err)
		}
		Reach("commit.fenced")
		c := &OpenCommit{advance: advance, tx: tx}
		defer c.end()
		work, err := write(c)
		if err != nil {
			return err
		}
		return c.finish(ctx, work)
	})
}

// MaxOpenCommits returns how many commits in pieces leave enough connections for ordinary commits.
func (s *Store) MaxOpenCommits() int { return max(cap(s.bulkSlots)/2, 1) }

// use runs statements in the transaction, once no others are running.
func (c *OpenCommit) use(statements func(pgx.Tx) error) error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.tx == nil {
		return errCommitEnded
	}
	if c.failure == nil {
		c.failure = statements(c.tx)
	}
	return c.failure
}

func (c *OpenCommit) end() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.tx = nil
}

// finish records what the batches did, which was not known when the fence was taken.
func (c *OpenCommit) finish(ctx context.Context, work Work) error {
	return c.use(func(tx pgx.Tx) error {
		claim := c.advance.Claim
		var batch pgx.Batch
		work.queueCounts(&batch, claim)
		batch.Queue(`
			UPDATE tine.commits SET state_rows = $4, steps = $5 WHERE job_id = $1 AND last_id = $3
			AND NOT (SELECT rebuilding FROM tine.progress WHERE job_id = $1 AND generation = $2)`,
			claim.job, claim.generation, c.advance.To.BatchID, work.Rows, work.Steps)
		if c.blocks > 0 {
			batch.Queue(`DROP TABLE ` + c.spillTable())
		}
		if err := tx.SendBatch(ctx, &batch).Close(); err != nil {
			return classify(err)
		}
		Reach("commit.written")
		return nil
	})
}

// Write adds a piece to the commit. A key may be in several pieces, as an insert or an update according to what the
// earlier ones left. Of the versions that they give a key for one batch, the last is kept.
func (c *OpenCommit) Write(ctx context.Context, piece Part) error {
	w := writes{replacesVersions: true}
	w.add(c.advance.Claim.job, piece)
	return c.use(func(tx pgx.Tx) error {
		if err := c.planFor(ctx, tx, false); err != nil {
			return err
		}
		if err := w.sendAll(ctx, tx); err != nil {
			return err
		}
		Reach("commit.piece")
		return nil
	})
}

// Reader returns a Reader that sees the pieces written so far.
func (c *OpenCommit) Reader() Reader {
	return Reader{connections: 1, use: func(ctx context.Context, read func(context.Context, querier) error) error {
		return c.use(func(tx pgx.Tx) error {
			ctx, cancel := context.WithTimeout(ctx, ownerReadTimeout)
			defer cancel()
			if err := c.planFor(ctx, tx, true); err != nil {
				return err
			}
			return read(ctx, tx)
		})
	}}
}

// planFor makes reads use the index. Statistics know nothing of the rows that the transaction has written, and on their
// word Postgres could scan the whole table for each vector of keys. A bulk update must stay free to do so.
func (c *OpenCommit) planFor(ctx context.Context, tx pgx.Tx, reading bool) error {
	if c.reading == reading {
		return nil
	}
	c.reading = reading
	_, err := tx.Exec(ctx, `SELECT set_config('enable_seqscan', $1::boolean::text, true)`, !reading)
	return classify(err)
}

// spillTable names the table of spilled blocks. The commit both creates and drops it, so no one else ever sees it, and
// nothing is left to clean up after a crash. A temporary table would need a privilege that tine does not ask for.
func (c *OpenCommit) spillTable() string {
	return c.advance.Claim.job.generationPrefix(c.advance.Claim.generation) + "spill"
}

// Spill keeps a block of a batch's intermediate data until the commit ends, and returns the number to read it by.
func (c *OpenCommit) Spill(ctx context.Context, data []byte) (block int64, err error) {
	err = c.use(func(tx pgx.Tx) error {
		if c.blocks == 0 {
			// Blocks are compressed already, and need not survive a crash.
			_, err := tx.Exec(ctx, fmt.Sprintf(`
				CREATE UNLOGGED TABLE %s (block bigint PRIMARY KEY, data bytea NOT NULL);
				ALTER TABLE %[1]s ALTER data SET STORAGE EXTERNAL`, c.spillTable()))
			if err != nil {
				return classify(err)
			}
		}
		c.blocks++
		block = c.blocks
		_, err := tx.Exec(ctx, `INSERT INTO `+c.spillTable()+` VALUES ($1, $2)`, block, data)
		return classify(err)
	})
	return block, err
}

// ReadSpilled returns a block that Spill was given.
func (c *OpenCommit) ReadSpilled(ctx context.Context, block int64) (data []byte, err error) {
	err = c.use(func(tx pgx.Tx) error {
		return classify(tx.QueryRow(ctx, `SELECT data FROM `+c.spillTable()+` WHERE block = $1`, block).Scan(&data))
	})
	return data, err
}
