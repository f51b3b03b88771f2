package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

// Member is a live server.
type Member struct {
	ID       NodeID
	Age      time.Duration
	Declined []JobID
}

// Overview is every live server, by id, and every job.
type Overview struct {
	Members  []Member
	Statuses []Status
	// fingerprint is what fingerprintSQL gave in the snapshot that Statuses were read from.
	fingerprint string
}

// fingerprintSQL differs between two snapshots if the jobs, their progress or their owners do. It can come back to an
// earlier value: when a job or a rebuild starts and ends, or when a server's lease lapses and is renewed.
const fingerprintSQL = `concat_ws(' ', tine.era(), (SELECT sum(id) FROM tine.live_nodes($1)),
	(SELECT sum(hashtext(xmin::text)) FROM tine.counters), (SELECT sum(hashtext(xmin::text)) FROM tine.progress))`

// Refresh brings an overview up to date. While no job changes, that costs little however many there are.
func (s *Store) Refresh(ctx context.Context, view *Overview) (changed bool, err error) {
	var fingerprint string
	var batch pgx.Batch
	batch.Queue(`SELECT id, seen_at - started_at, declined FROM tine.live_nodes($1) ORDER BY id`, s.node).Query(func(rows pgx.Rows) (err error) {
		view.Members, err = pgx.CollectRows(rows, pgx.RowToStructByPos[Member])
		return err
	})
	batch.Queue(`SELECT `+fingerprintSQL, s.node).QueryRow(func(row pgx.Row) error { return row.Scan(&fingerprint) })
	s.queueStalls(&batch)
	if err := s.control.SendBatch(ctx, &batch).Close(); err != nil {
		return false, classify(err)
	}
	if fingerprint == view.fingerprint {
		return false, nil
	}

	// The statuses come with a fingerprint of their own. Under the one from a moment ago, a change that came in between
	// and was then undone would stay in the overview for good.
	type row struct {
		Status
		Fingerprint string
	}
	rows, err := collect(ctx, s.control, pgx.RowToStructByPos[row],
		`SELECT `+statusColumns+`, (SELECT `+fingerprintSQL+`) FROM `+statusTables+` ORDER BY j.name COLLATE "C"`, s.node)
	if err != nil {
		return true, err
	}
	view.Statuses, view.fingerprint = make([]Status, len(rows)), fingerprint
	for i, r := range rows {
		view.Statuses[i], view.fingerprint = r.Status, r.Fingerprint
	}
	return true, nil
}
