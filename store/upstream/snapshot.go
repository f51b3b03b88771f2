package upstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
)

// yieldInterval is the longest that a copy keeps another session waiting for a lock.
const yieldInterval = 200 * time.Millisecond

// limitStallsSQL has Postgres take a table's lock from a server that has frozen, if no other server does so sooner.
const limitStallsSQL = `SET LOCAL idle_in_transaction_session_timeout = '1min'; SET LOCAL tcp_user_timeout = '1min'; `

var (
	// ErrNoFreeSlot says that the server has as many slots or replication connections as it allows.
	ErrNoFreeSlot = errors.New("the server has no free replication slot or WAL sender; raise max_replication_slots and max_wal_senders")
	errYielded    = errors.New("the copy was given up, because another session waited to alter or lock the table")
)

// Snapshot reads tables as they were at the start of a new slot. It is for one goroutine.
type Snapshot struct {
	db   *Database
	conn *pgconn.PgConn
	// Start is where the slot starts: the snapshot has exactly the transactions that committed before it.
	Start LSN
	// History is as in Stream.
	History string
}

// OpenSnapshot makes a slot, for which it waits until the transactions that are open have ended. If isTemporary, the slot only
// serves to place the snapshot in the WAL, and goes with it.
func (d *Database) OpenSnapshot(ctx context.Context, name string, isTemporary bool) (*Snapshot, error) {
	conn, err := d.replicate(ctx, name)
	if err != nil {
		return nil, noteNoFreeSlot(err)
	}
	s := &Snapshot{db: d, conn: conn}
	if err := s.begin(ctx, name, isTemporary); err != nil {
		s.Close()
		return nil, noteNoFreeSlot(err)
	}
	return s, nil
}

func noteNoFreeSlot(err error) error {
	if code := codeOf(err); code == pgerrcode.ConfigurationLimitExceeded || code == pgerrcode.TooManyConnections && strings.Contains(err.Error(), "max_wal_senders") {
		return ErrNoFreeSlot
	}
	return err
}

func (s *Snapshot) begin(ctx context.Context, name string, isTemporary bool) (err error) {
	if s.History, err = identify(ctx, s.conn); err != nil {
		return err
	}
	if err := s.exec(ctx, `BEGIN READ ONLY ISOLATION LEVEL REPEATABLE READ`); err != nil {
		return err
	}
	if isTemporary {
		name += "_copy"
	}
	slot, err := pglogrepl.CreateReplicationSlot(ctx, s.conn, name, "pgoutput",
		pglogrepl.CreateReplicationSlotOptions{Temporary: isTemporary, Mode: pglogrepl.LogicalReplication, SnapshotAction: "USE_SNAPSHOT"})
	if err == nil {
		s.Start, err = pglogrepl.ParseLSN(slot.ConsistentPoint)
	}
	return err
}

func (s *Snapshot) exec(ctx context.Context, sql string) error { return s.conn.Exec(ctx, sql).Close() }

// Close ends the snapshot. A slot that is not temporary stays.
func (s *Snapshot) Close() { closeConn(s.conn) }

// Read yields some columns of each of a table's rows as text, or nil for a null. They are valid until yield returns.
//
// A table that has been truncated or rewritten since the snapshot began would read as empty. So Read first locks it against
// that, and then calls check. It lets go of the lock at the end, or fails as soon as another session waits for it.
func (s *Snapshot) Read(ctx context.Context, table *Table, columns []string, check func() error, yield func(values [][]byte) error) error {
	quoted := make([]string, len(columns))
	for i, name := range columns {
		quoted[i] = Quote(name)
	}
	query := fmt.Sprintf("SELECT %s FROM %s", strings.Join(quoted, ", "), table.Name)
	ctx, stop := context.WithCancelCause(ctx)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer stop(nil)
	watcher.Go(func() { s.yieldToOthers(ctx, stop) })

	err := s.exec(ctx, "SAVEPOINT unlocked; "+limitStallsSQL+query+" LIMIT 0")
	if err == nil {
		err = check()
	}
	if err == nil {
		err = s.readRows(ctx, query, yield)
	}
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return s.exec(ctx, "ROLLBACK TO unlocked")
}

// readRows leaves the connection busy after an error of yield's, since reading the rest could take long.
func (s *Snapshot) readRows(ctx context.Context, query string, yield func(values [][]byte) error) error {
	results := s.conn.Exec(ctx, query)
	for results.NextResult() {
		for rows := results.ResultReader(); rows.NextRow(); {
			if err := yield(rows.Values()); err != nil {
				return err
			}
		}
	}
	return results.Close()
}

// yieldToOthers ends the copy once a session waits for its lock, since all that want the table then queue behind that one.
func (s *Snapshot) yieldToOthers(ctx context.Context, stop context.CancelCauseFunc) {
	ticker := time.NewTicker(yieldInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		var blocks bool
		err := s.db.queryRow(ctx, `SELECT EXISTS (SELECT FROM pg_locks WHERE NOT granted AND locktype = 'relation' AND $1::int = ANY(pg_blocking_pids(pid)))`,
			[]any{s.conn.PID()}, &blocks)
		if err == nil && blocks {
			stop(errYielded)
			// The backend may be blocked on its socket, or in a long scan that finds no row.
			_ = s.db.exec(context.WithoutCancel(ctx), `SELECT pg_terminate_backend($1)`, s.conn.PID())
		}
	}
}
