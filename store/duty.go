package store

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// Duty is work that one server at a time should do, such as running a connector.
type Duty struct {
	// Name is unique among the duties of its kind.
	Name string
	// Job, unless it is 0, is the job that the duty serves. While that has an owner, only the owner takes up the duty.
	Job JobID
	// FollowsJob lets the job's owner take the duty even from a live server. Leave it off if starting afresh is costly.
	FollowsJob bool
}

// Lease is a server's right to do a duty. Like the ownership of a job it is renewed by the server's heartbeat, in the
// database's time. A write that names a lease fails with ErrFenced once the lease has been given up or taken over, or
// the database may have gone back in time (see tine.era).
type Lease struct {
	kind, name string
	token      int64
}

// holdLeasesSQL passes over a lease that a write has locked. Its next run tries again, and EndOrphans ends that write
// if its server is frozen.
const holdLeasesSQL = `
	WITH live AS (SELECT id FROM tine.live_nodes($1)),
	duties AS (
		SELECT d.name,
		       p.node_id = $1 OR (p.node_id IN (TABLE live)) IS NOT TRUE AS takes_if_free,
		       p.node_id = $1 AND d.follows_job AS takes_if_held
		FROM unnest($3::text[], $4::bigint[], $5::boolean[]) d(name, job_id, follows_job)
		LEFT JOIN tine.progress p ON p.job_id = d.job_id AND NOT p.rebuilding),
	obsolete AS (
		SELECT name FROM tine.leases WHERE kind = $2 AND name <> ALL($3) AND (node_id = $1 OR node_id NOT IN (TABLE live))
		FOR UPDATE SKIP LOCKED),
	available AS (
		SELECT name FROM tine.leases l JOIN duties USING (name)
		WHERE kind = $2 AND node_id <> $1 AND CASE WHEN node_id IN (TABLE live) THEN takes_if_held ELSE takes_if_free END
		FOR UPDATE OF l SKIP LOCKED),
	released AS (DELETE FROM tine.leases WHERE kind = $2 AND name IN (TABLE obsolete)),
	taken AS (
		UPDATE tine.leases SET node_id = $1, token = $6 # tine.era() WHERE kind = $2 AND name IN (TABLE available)
		RETURNING name, token),
	created AS (
		INSERT INTO tine.leases SELECT $2, name, $1, $6 # tine.era() FROM duties
		WHERE takes_if_free AND name NOT IN (SELECT name FROM tine.leases WHERE kind = $2) ORDER BY name
		ON CONFLICT DO NOTHING RETURNING name, token),
	kept AS (SELECT name, token FROM tine.leases WHERE kind = $2 AND node_id = $1 AND name = ANY($3))
	SELECT name, token # tine.era() FROM (TABLE taken UNION ALL TABLE created UNION ALL TABLE kept) held`

// HoldLeases is given all the duties of one kind that there are. It takes the leases that are due to this server, gives up
// those of duties that have ended, and returns by name the leases that the server then holds.
func (s *Store) HoldLeases(ctx context.Context, kind string, duties []Duty) (map[string]Lease, error) {
	names, jobs, follow := make([]string, len(duties)), make([]JobID, len(duties)), make([]bool, len(duties))
	for i, duty := range duties {
		names[i], jobs[i], follow[i] = duty.Name, duty.Job, duty.FollowsJob
	}
	rows, err := s.control.Query(ctx, holdLeasesSQL, s.node, kind, names, jobs, follow, randomID())
	if err != nil {
		return nil, classify(err)
	}
	held, lease := map[string]Lease{}, Lease{kind: kind}
	_, err = pgx.ForEachRow(rows, []any{&lease.name, &lease.token}, func() error {
		held[lease.name] = lease
		return nil
	})
	return held, classify(err)
}

// queueLock adds a statement that fails with ErrFenced unless the lease is held, and otherwise keeps it from changing
// hands until the transaction ends.
func (l Lease) queueLock(batch *pgx.Batch) {
	batch.Queue(`SELECT FROM tine.leases WHERE kind = $1 AND name = $2 AND token = $3 # tine.era() FOR SHARE`, l.kind, l.name, l.token).
		Exec(requireRow(ErrFenced))
}
