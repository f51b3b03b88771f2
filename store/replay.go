package store

import (
	"context"
	"strconv"

	"github.com/jackc/pgx/v5"
)

// Replay is a rebuild or a backfill that has taken over.
type Replay struct {
	// Version is the one that it became.
	Version    int
	Generation Generation
	// Through is the last batch that it ran.
	Through BatchID
	// Computed names the states and views that it computed. It is nil if that is all of them.
	Computed []string
}

// RepeatedFeed names the feed of the dead letters that failed again in the replay.
func (r Replay) RepeatedFeed() string { return RepeatedFailures + strconv.Itoa(int(r.Generation)) }

// Replays returns those of a job up to a version, oldest first.
func (s *Store) Replays(ctx context.Context, job JobID, version int) ([]Replay, error) {
	return collect(ctx, s.reads, pgx.RowToStructByPos[Replay],
		`SELECT version, generation, through, computed FROM tine.replays WHERE job_id = $1 AND version <= $2 ORDER BY version`, job, version)
}

// recordReplay is part of a rebuild's switch.
func (d *ddl) recordReplay(ctx context.Context, job JobID, r Replay) {
	d.run(ctx, `INSERT INTO tine.replays VALUES ($1, $2, $3, $4, $5)`, job, r.Version, r.Generation, r.Through, r.Computed)
}

// Definition returns that of one of a job's versions.
func (s *Store) Definition(ctx context.Context, job JobID, version int) (definition string, err error) {
	err = s.reads.QueryRow(ctx, `SELECT definition FROM tine.definitions WHERE job_id = $1 AND version = $2`, job, version).Scan(&definition)
	return definition, classifyPosition(err)
}

// FirstBatches returns, for each of a job's versions from 1 on, the first batch that it or a later one accepted.
func (s *Store) FirstBatches(ctx context.Context, job JobID) ([]BatchID, error) {
	return collect(ctx, s.reads, pgx.RowTo[BatchID], `SELECT first_id FROM tine.definitions WHERE job_id = $1 ORDER BY version`, job)
}
