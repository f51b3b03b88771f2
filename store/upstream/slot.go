package upstream

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
)

// WAL says where a server's WAL ends, and which history that has.
type WAL struct {
	// End is how far it is flushed.
	End LSN
	// Started is when the server did, in microseconds since 1970. Only a restart can change its history.
	Started int64
}

// Slot is how a replication slot stands.
type Slot struct {
	// The server keeps its WAL from Restart on, and would stream the transactions from Confirmed on. Confirmed is 0 while the slot is
	// being made.
	Restart, Confirmed LSN
	// IsLost says that it can no longer be streamed from.
	IsLost bool
}

// Holdings is what a database has under some names.
type Holdings struct {
	WAL
	Slots        map[string]Slot
	Publications []string
	// Sessions has the names of replication connections.
	Sessions []string
}

const startedSQL = `(extract(epoch FROM pg_postmaster_start_time()) * 1e6)::bigint`

// Holdings returns the slots, the publications and the sessions that have these names.
func (d *Database) Holdings(ctx context.Context, names ...string) (h Holdings, err error) {
	err = d.queryRow(ctx, `
		SELECT json_build_object(
			'End', CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_flush_lsn() END - '0/0', 'Started', `+startedSQL+`,
			'Slots', (
				SELECT json_object_agg(slot_name, json_build_object(
					'Restart', restart_lsn - '0/0', 'Confirmed', confirmed_flush_lsn - '0/0',
					'IsLost', wal_status = 'lost' OR database <> current_database() OR to_json(s) ->> 'invalidation_reason' IS NOT NULL))
				FROM pg_replication_slots s WHERE slot_name = ANY($1)),
			'Sessions', ARRAY(SELECT application_name FROM pg_stat_activity WHERE application_name = ANY($1) AND usename = session_user),
			'Publications', ARRAY(SELECT pubname FROM pg_publication WHERE pubname = ANY($1)))`, []any{names}, &h)
	return h, err
}

// DropSlot drops a slot if there is one, and first ends the session that uses it.
func (d *Database) DropSlot(ctx context.Context, name string) error {
	if err := d.exec(ctx, `SELECT pg_terminate_backend(active_pid, 2000) FROM pg_replication_slots WHERE slot_name = $1`, name); err != nil {
		return err
	}
	if err := d.exec(ctx, `SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = $1`, name); codeOf(err) != pgerrcode.UndefinedObject {
		return err
	}
	return nil // Another server has just dropped it.
}

// DropPublication drops one if it is there.
func (d *Database) DropPublication(ctx context.Context, name string) error {
	return d.exec(ctx, `DROP PUBLICATION IF EXISTS `+Quote(name))
}

// Publish makes a publication have exactly these tables, with all of their columns and rows. With none, it drops it.
func (d *Database) Publish(ctx context.Context, name string, tables []*Table) error {
	var wanted, published []uint32
	var list []string
	for _, t := range tables {
		if oid := t.Members[0].OID; !slices.Contains(wanted, oid) {
			wanted, list = append(wanted, oid), append(list, "ONLY "+t.Name)
		}
	}
	slices.Sort(wanted)
	err := d.queryRow(ctx, `SELECT ARRAY(SELECT prrelid FROM pg_publication_rel WHERE prpubid = p.oid ORDER BY 1) FROM pg_publication p WHERE pubname = $1`,
		[]any{name}, &published)
	switch isMissing := errors.Is(err, pgx.ErrNoRows); {
	case isMissing && len(tables) == 0:
		return nil
	case isMissing:
		return d.exec(ctx, `CREATE PUBLICATION `+Quote(name)+` FOR TABLE `+strings.Join(list, ", "))
	case err != nil:
		return err
	case len(tables) == 0:
		return d.DropPublication(ctx, name)
	case slices.Equal(wanted, published):
		return nil
	default:
		return d.exec(ctx, `ALTER PUBLICATION `+Quote(name)+` SET TABLE `+strings.Join(list, ", "))
	}
}

// markerPrefix is that of the messages which Mark writes.
const markerPrefix = "tine"

// Mark commits a transaction that has only a marker, which streams then deliver. The End that it returns is past every
// transaction that had committed before, and is one that a stream is sure to reach.
func (d *Database) Mark(ctx context.Context, content string) (w WAL, err error) {
	err = d.queryRow(ctx, `SELECT pg_logical_emit_message(true, $1, $2::text)::text, `+startedSQL, []any{markerPrefix, content}, &w.End, &w.Started)
	return w, err
}

// Commit identifies a transaction, in whichever history of the server.
type Commit struct {
	LSN LSN `json:"lsn"`
	// At is in microseconds since 1970.
	At int64 `json:"at"`
}

func commitAt(lsn LSN, at time.Time) Commit { return Commit{lsn, at.UnixMicro()} }
