package store

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// backlogReadBytes is how much of the log a Backlog reads at a time.
const backlogReadBytes = 4 << 20

// Backlog is the batches in the log that a new version is to run. It can be used only during an update's Check.
//
// It reads in the update's own transaction. A Check must not ask for another connection: the update may hold locks
// by then, and every other connection may be in use by a reader that is waiting for them.
type Backlog struct {
	// The batches are those after After, up to Through.
	After, Through BatchID
	// Tuples counts all that were accepted up to Through, since the job was created.
	Tuples int64
	// Definitions are those of the versions that took them, by version.
	Definitions map[int]string

	job JobID
	tx  pgx.Tx
}

func readBacklog(ctx context.Context, tx pgx.Tx, job JobID, after BatchID) (Backlog, error) {
	b := Backlog{After: after, Definitions: map[int]string{}, job: job, tx: tx}
	if err := tx.QueryRow(ctx, `SELECT accepted, tuples FROM tine.counters WHERE job_id = $1`, job).Scan(&b.Through, &b.Tuples); err != nil {
		return b, classify(err)
	}
	type version struct {
		Number     int
		Definition string
	}
	versions, err := collect(ctx, tx, pgx.RowToStructByPos[version], `
		SELECT version, definition FROM (
			SELECT *, coalesce(lead(first_id) OVER (ORDER BY version) - 1, $3) AS last_id FROM tine.definitions WHERE job_id = $1) versions
		WHERE last_id >= first_id AND last_id > $2`, job, after, b.Through)
	for _, v := range versions {
		b.Definitions[v.Number] = v.Definition
	}
	return b, err
}

// Read returns the first few of the backlog's records that end after a batch, and none once there are no more.
func (b Backlog) Read(ctx context.Context, after BatchID) (records []Record, err error) {
	err = b.tx.SendBatch(ctx, readLogBatch(&records, b.job, after+1, b.Through, backlogReadBytes)).Close()
	return records, classify(err)
}

// ComputedBatches returns those of the backlog's batches that a load's engine computed.
func (b Backlog) ComputedBatches(ctx context.Context) ([]ComputedBatch, error) {
	return computedBatches(ctx, b.tx, b.job, b.After+1, b.Through)
}
