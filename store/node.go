package store

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
)

// NodeID names one run of one server. The schema and the API call a server a node, and so do the names here that mirror them.
type NodeID int64

// Node returns this server's id.
func (s *Store) Node() NodeID { return s.node }

// Presence is what a server tells the others with each heartbeat.
type Presence struct {
	// Declined are the jobs that it cannot run.
	Declined []JobID
	// AwaitedJobs and AwaitedBatches pair jobs owned elsewhere with the first batch that a client here waits for.
	AwaitedJobs    []JobID
	AwaitedBatches []BatchID
	// TrialBatch of TrialJob is suspected of killing servers, and is blamed if this one dies now. Both are 0 if there is none.
	TrialJob   JobID
	TrialBatch BatchID
}

// Heartbeat changes this server's presence and renews its lease. It must be called several times a second: see
// tine.live_nodes. If it gets no answer, every call fails with ErrUnavailable until a later one does.
func (s *Store) Heartbeat(ctx context.Context, change func(*Presence)) error {
	s.presenceMutex.Lock()
	defer s.presenceMutex.Unlock()
	change(&s.presence)
	p := s.presence
	alarm := time.AfterFunc(maxSilence, s.breaker.trip)
	var instance string
	stalls, _ := s.stalls.get()
	err := s.heartbeats.QueryRow(ctx, `
		INSERT INTO tine.nodes (id, name, declined, awaited_jobs, awaited_batches, trial_job, trial_batch, stalls)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT (id) DO UPDATE
		SET seen_at = now(), declined = $3, awaited_jobs = $4, awaited_batches = $5, trial_job = $6, trial_batch = $7, stalls = $8
		RETURNING concat_ws(' ', pg_postmaster_start_time(), current_setting('synchronous_commit') = 'remote_apply')`,
		s.node, s.nodeName, p.Declined, p.AwaitedJobs, p.AwaitedBatches, p.TrialJob, p.TrialBatch, stalls).Scan(&instance)
	if !alarm.Stop() {
		s.heartbeats.conns.Reset() // Every idle connection has been cut.
		s.reset()
	} else if err == nil {
		s.breaker.reset()
	}
	// Reconnect if Postgres has changed. After a failover, a connection that only reads would never notice that it leads
	// to the old primary. And one that was set up before synchronous_commit became stricter would keep the weaker value.
	if err == nil && instance != s.instance {
		s.reset()
	}
	s.instance = instance
	s.outage.Store(err != nil && codeOf(err) != pgerrcode.ReadOnlySQLTransaction)
	return classify(err)
}

// Progress is how far a job has come.
type Progress struct {
	Job                 JobID
	Accepted, Committed BatchID
	// Awaited has, in order, the first batch that each other server has a client waiting for.
	Awaited []BatchID
}

// RecentProgress returns the progress of the jobs that have just had a push, or have a client waiting.
// It is much cheaper than Statuses.
func (s *Store) RecentProgress(ctx context.Context) ([]Progress, error) {
	return collect(ctx, s.control, pgx.RowToStructByPos[Progress], `
		WITH waits AS (
			SELECT id, unnest(awaited_jobs) AS job_id, unnest(awaited_batches) AS batch_id FROM tine.nodes
			WHERE seen_at > now() - interval '5 seconds')
		SELECT job_id, accepted, (SELECT max(committed) FROM tine.progress p WHERE p.job_id = c.job_id),
		       ARRAY(SELECT batch_id FROM waits w WHERE w.job_id = c.job_id AND id <> $1 ORDER BY batch_id)
		FROM tine.counters c WHERE accepted_at > now() - interval '2 seconds' OR job_id IN (SELECT job_id FROM waits)`, s.node)
}

// Leave ends this server's lease, so that others can claim its jobs at once.
func (s *Store) Leave(ctx context.Context) error {
	_, err := s.control.Exec(ctx, `DELETE FROM tine.nodes WHERE id = $1`, s.node)
	return classify(err)
}

// endBackendsSQL ends those of tine's transactions that meet a condition, which the caller appends. This needs no
// privilege, since a role may end its own backends, and works behind a pooler, which passes application_name on.
// A backend that waits for a standby is spared, because ending it would make its commit visible too early.
// With track_activities off, a backend has no times, and only its transaction's ids show that it is in one.
const endBackendsSQL = `
	SELECT pg_terminate_backend(pid) FROM (
		SELECT *, application_name NOT IN (SELECT 'tine ' || id FROM tine.live_nodes($1)) AS orphaned FROM pg_stat_activity
	) backend
	WHERE datname = current_database() AND usename = session_user AND application_name ~ '^tine [0-9]+$'
	  AND pid <> pg_backend_pid() AND (xact_start IS NOT NULL OR backend_xid IS NOT NULL OR backend_xmin IS NOT NULL)
	  AND wait_event IS DISTINCT FROM 'SyncRep' AND `

// retryOnLock repeats an attempt that writes a job's row in a table, for as long as it ends at its lock_timeout.
// Between attempts it ends the transaction that holds the row, if its server is frozen or cut off: none of Postgres's own
// timeouts applies in the middle of a pipeline or a COPY. If that server was only slow, it merely has to try again.
// It also ends a commit in pieces. That holds the row while its batch runs, which a pause or a deletion must not wait for.
func (s *Store) retryOnLock(ctx context.Context, table string, job JobID, attempt func() error) error {
	const patience = 2 * time.Second
	for start := time.Now(); ; {
		if err := attempt(); codeOf(err) != pgerrcode.LockNotAvailable {
			return err
		}
		// With track_activities off, Postgres does not say how long the holder has been silent. Our own wait stands in for that.
		_, err := s.control.Exec(ctx, endBackendsSQL+`backend_xid IN (SELECT xmax FROM `+table+` WHERE job_id = $2)
			AND (orphaned OR wait_event_type = 'Client' AND coalesce(now() - state_change, $3) > $4 OR pid IN (`+openCommitsSQL+`))`,
			s.node, job, time.Since(start), patience)
		if err != nil {
			return classify(err)
		}
	}
}

// transactionStartSQL is when a backend's transaction began or, with track_activities off, the earliest that it can have.
// A null start says nothing by itself: pg_stat_activity reads a backend's times and its transaction's ids at different
// moments, so any short transaction can show the ids without the time. The first heartbeat of a new server is one.
const transactionStartSQL = `CASE WHEN state = 'disabled' THEN backend_start ELSE xact_start END`

// EndOrphans ends the transactions that servers without a lease have left open, which would hold their locks and keep
// vacuum from its work for as long as the server is frozen. It also forgets the servers that are long dead.
func (s *Store) EndOrphans(ctx context.Context) error {
	_, endErr := s.control.Exec(ctx, endBackendsSQL+`orphaned AND `+transactionStartSQL+` < now() - interval '5 seconds'`, s.node)
	_, err := s.control.Exec(ctx, `
		DELETE FROM tine.nodes WHERE id IN (
			SELECT id FROM tine.nodes WHERE seen_at < now() - interval '1 day' FOR UPDATE SKIP LOCKED)`)
	return classify(errors.Join(endErr, err))
}
