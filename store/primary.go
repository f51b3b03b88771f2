package store

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// resetInterval keeps a Postgres that stays read-only from being flooded with new connections.
const resetInterval = 500 * time.Millisecond

// choosePrimary has a URL of several hosts pass over those that are read-only, unless it says how to choose.
func choosePrimary(config *pgx.ConnConfig) {
	isAnother := func(f *pgconn.FallbackConfig) bool { return f.Host != config.Host || f.Port != config.Port }
	if config.ValidateConnect == nil && slices.ContainsFunc(config.Fallbacks, isAnother) {
		config.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	}
}

// leaveDemoted drops every connection once one finds its Postgres read-only. New ones go wherever the URL leads now.
func (p *pools) leaveDemoted(config *pgx.ConnConfig) {
	keeps := config.OnPgError
	config.OnPgError = func(conn *pgconn.PgConn, answer *pgconn.PgError) bool {
		if !isReadOnly(answer) {
			return keeps(conn, answer)
		}
		if now, last := time.Now(), p.lastReset.Load(); (last == nil || now.Sub(*last) > resetInterval) && p.lastReset.CompareAndSwap(last, &now) {
			p.reset()
		}
		return false
	}
}

// isReadOnly is true of a write that a demoted primary refuses. A standby has another code for any use of tine.nodes,
// which is unlogged, and for a transaction that asks to write.
func isReadOnly(answer *pgconn.PgError) bool {
	return answer.Code == pgerrcode.ReadOnlySQLTransaction ||
		answer.Code == pgerrcode.FeatureNotSupported && (answer.Routine == "get_relation_info" || answer.Routine == "call_bool_check_hook")
}

// Ping checks that Postgres answers, and takes writes. It writes nothing.
func (s *Store) Ping(ctx context.Context) error {
	_, err := s.control.Exec(ctx, `UPDATE tine.nodes SET seen_at = seen_at WHERE id = $1 AND false`, s.node)
	return classify(err)
}
