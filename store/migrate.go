package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/golang-migrate/migrate/v4"
	"github.com/golang-migrate/migrate/v4/database"
	"github.com/golang-migrate/migrate/v4/source/iofs"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tine-stream/tine/migrations"
)

// migrationLock is "tine" in ASCII.
const migrationLock = 0x74696e65

// prepareDatabase migrates the database. It returns what the connection found, and the default cap on connections.
func prepareDatabase(ctx context.Context, config *pgx.ConnConfig) (found backend, connections int, err error) {
	config = config.Copy()
	config.RuntimeParams["application_name"] = "tine-migration" // It has no lease yet, so under a server's name it would be ended as dead.
	onConnect(config, func(_ context.Context, _ *pgconn.PgConn, b backend) error {
		found = b
		return nil
	})
	var conn *pgx.Conn
	var tx pgx.Tx
	// The attempt includes the BEGIN, since one of Postgres's timeouts can end the connection until that has lifted them.
	err = whileFull(ctx, func() (err error) {
		if conn, err = pgx.ConnectConfig(ctx, config); err != nil {
			return err
		}
		if tx, err = conn.BeginTx(ctx, pgx.TxOptions{BeginQuery: beginSQL(readCommitted, found.readOnlyDefault)}); err != nil {
			_ = conn.Close(ctx)
		}
		return err
	})
	if err != nil {
		return found, 0, classify(err)
	}
	defer func() { _ = conn.Close(ctx) }()
	if encoding := conn.PgConn().ParameterStatus("server_encoding"); encoding != "UTF8" {
		return found, 0, fmt.Errorf("the database's encoding is %s, and tine needs UTF8", encoding)
	}
	err = migrateUp(ctx, tx)
	if err == nil {
		connections, err = defaultCap(ctx, tx)
	}
	if err == nil {
		err = tx.Commit(ctx)
	}
	if err != nil {
		return found, 0, fmt.Errorf("migrating the database: %w", err)
	}
	return found, connections, nil
}

func migrateUp(ctx context.Context, tx pgx.Tx) error {
	_, err := tx.Exec(ctx, fmt.Sprintf(`
		SET LOCAL idle_in_transaction_session_timeout = '10s'; -- so that a frozen node keeps no other from starting
		SELECT pg_advisory_xact_lock(%d);
		CREATE SCHEMA IF NOT EXISTS tine;
		CREATE TABLE IF NOT EXISTS tine.schema_migrations (version bigint PRIMARY KEY, dirty boolean NOT NULL)`, migrationLock))
	if err != nil {
		return err
	}
	files, err := iofs.New(migrations.Files, ".")
	if err != nil {
		return err
	}
	migrator, err := migrate.NewWithInstance("iofs", files, "postgres", transactionDriver{ctx, tx})
	if err != nil {
		return err
	}
	switch err := migrator.Up(); {
	case errors.Is(err, migrate.ErrNoChange):
		return nil
	case errors.Is(err, fs.ErrNotExist):
		version, _, _ := migrator.Version() // Up has just read it.
		return fmt.Errorf("a newer version of tine has migrated it, to schema version %d; nothing was changed: upgrade this server", version)
	default:
		return err
	}
}

// transactionDriver runs all migrations in one transaction that holds the lock already. The stock driver takes a
// session's lock, which a pooler does not keep, and leaves the database marked dirty if the process dies.
type transactionDriver struct {
	ctx context.Context
	tx  pgx.Tx
}

func (transactionDriver) Open(string) (database.Driver, error) { return nil, errors.ErrUnsupported }
func (transactionDriver) Drop() error                          { return errors.ErrUnsupported }
func (transactionDriver) Close() error                         { return nil }
func (transactionDriver) Lock() error                          { return nil }
func (transactionDriver) Unlock() error                        { return nil }

func (d transactionDriver) Run(migration io.Reader) error {
	sql, err := io.ReadAll(migration)
	if err == nil {
		_, err = d.tx.Exec(d.ctx, string(sql))
	}
	return err
}

func (d transactionDriver) SetVersion(version int, dirty bool) error {
	if _, err := d.tx.Exec(d.ctx, `DELETE FROM tine.schema_migrations`); err != nil {
		return err
	}
	_, err := d.tx.Exec(d.ctx, `INSERT INTO tine.schema_migrations VALUES ($1, $2)`, version, dirty)
	return err
}

func (d transactionDriver) Version() (version int, dirty bool, err error) {
	err = d.tx.QueryRow(d.ctx, `SELECT version, dirty FROM tine.schema_migrations`).Scan(&version, &dirty)
	if errors.Is(err, pgx.ErrNoRows) {
		return database.NilVersion, false, nil
	}
	return version, dirty, err
}
