package store

import (
	"context"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// A pooler in transaction mode gives each transaction any backend, and gives that to another program next. So a setting
// made for the session would neither last nor stay ours, and each transaction starts by making its own.

// sendWithSettings sends a batch as one transaction that has tine's settings. After an error, none of it has run.
//
// The settings usually go ahead of the batch in the same round trip. But pgx has a statement that is new to the
// connection parsed in a round trip of its own, which needs them too: then a transaction is opened first.
func sendWithSettings(ctx context.Context, conn *pgxpool.Conn, batch *pgx.Batch, overrideReadOnly bool) (pgx.BatchResults, error) {
	lead := []string{"SET transaction_isolation = 'read committed'"}
	if overrideReadOnly {
		lead = append(lead, "SET transaction_read_only = off")
	}
	begin, queries := beginSQL(pgx.TxOptions{}, overrideReadOnly), batch.QueuedQueries
	if own := queries[0].SQL; strings.HasPrefix(own, "BEGIN") {
		begin, lead, queries = strings.Join(lead, "; ")+"; "+own+untimed+localSettingsSQL, append(lead, own), queries[1:]
	}
	var whole pgx.Batch
	for _, sql := range append(lead, localSettingsSQL) {
		whole.Queue(sql)
	}
	leading := whole.Len()
	for _, query := range queries {
		whole.Queue(query.SQL, query.Arguments...).Fn = query.Fn // A copy, as pgx marks what it has sent.
	}

	known := knownStatementsOf(conn.Conn())
	if !known.hasAll(&whole) {
		if _, err := conn.Exec(ctx, begin); err != nil {
			return nil, err
		}
		// Only the statement that makes the settings can be run again at this point, and so be parsed for later.
		whole.QueuedQueries, leading = whole.QueuedQueries[leading-1:], 1
	}
	results := conn.SendBatch(ctx, &whole)
	for range leading {
		if _, err := results.Exec(); err != nil {
			clear(known)
			return nil, endTransaction(ctx, conn, results.Close())
		}
	}
	return &batchResults{BatchResults: results, conn: conn, finish: func(err error) error {
		if err == nil {
			known.add(&whole)
		} else {
			clear(known) // pgx forgets the statements of a batch that fails.
		}
		return endTransaction(ctx, conn, err)
	}}, nil
}

// endTransaction ends the transaction that a batch has left open, if any, as the end of a pipeline would: it commits
// unless a statement has failed. It returns the first error.
func endTransaction(ctx context.Context, conn *pgxpool.Conn, err error) error {
	end := map[byte]string{'T': "commit", 'E': "rollback"}[conn.Conn().PgConn().TxStatus()]
	if end == "" {
		return err
	}
	if _, endErr := conn.Exec(ctx, end); err == nil {
		return endErr
	}
	return err
}

// knownStatements are those that pgx has had parsed on one connection.
type knownStatements map[string]bool

func knownStatementsOf(conn *pgx.Conn) knownStatements {
	const key = "tine.statements"
	known, ok := conn.PgConn().CustomData()[key].(knownStatements)
	if !ok {
		known = knownStatements{}
		conn.PgConn().CustomData()[key] = known
	}
	return known
}

// hasAll leaves out SET and BEGIN, whose parsing depends on no setting.
func (k knownStatements) hasAll(batch *pgx.Batch) bool {
	return !slices.ContainsFunc(batch.QueuedQueries, func(query *pgx.QueuedQuery) bool {
		return !k[query.SQL] && !strings.HasPrefix(query.SQL, "SET transaction_") && !strings.HasPrefix(query.SQL, "BEGIN")
	})
}

func (k knownStatements) add(batch *pgx.Batch) {
	if len(k) >= cachedStatements {
		clear(k)
	}
	for _, query := range batch.QueuedQueries {
		k[query.SQL] = true
	}
}
