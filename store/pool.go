package store

import (
	"context"
	"strings"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// pool has the connections for one kind of work. Its methods are those of a pgxpool.Pool, and add two things: every statement
// runs with tine's settings, and a call waits for a connection where the cap or Postgres has none to spare.
type pool struct {
	conns *pgxpool.Pool
	limit *connectionLimit
	// pooled says that connections lead to a pooler, so that each transaction must bring the settings with it.
	pooled bool
	// readOnlyDefault is that of the last backend that a connection found.
	readOnlyDefault atomic.Bool
	// least is how many connections the pool needs, so that its short calls do not wait for its long ones.
	least int32
	// refused is a semaphore for the calls that were refused a connection and are asking again.
	refused chan struct{}
}

func (p *pool) Config() *pgxpool.Config { return p.conns.Config() }

func (p *pool) Exec(ctx context.Context, sql string, args ...any) (tag pgconn.CommandTag, err error) {
	switch {
	case p.pooled && len(args) > 0:
		var batch pgx.Batch
		batch.Queue(sql, args...)
		results := p.SendBatch(ctx, &batch)
		tag, _ = results.Exec() // Close returns the same error.
		return tag, results.Close()
	case p.pooled && !strings.HasPrefix(sql, "VACUUM"):
		// With no arguments there may be several statements, which a batch does not take.
		err = pgx.BeginFunc(ctx, p, func(tx pgx.Tx) (err error) {
			tag, err = tx.Exec(ctx, sql)
			return err
		})
		return tag, err
	}
	conn, err := p.limit.acquire(ctx, p)
	if err != nil {
		return tag, err
	}
	defer conn.Release()
	tag, err = conn.Exec(ctx, sql, args...)
	if p.pooled && timedOut(err) {
		return tag, nil // VACUUM runs in no transaction that could lift a statement_timeout. Autovacuum does the rest.
	}
	return tag, err
}

func (p *pool) Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error) {
	var rows closingRows
	var err error
	if p.pooled {
		var batch pgx.Batch
		batch.Queue(sql, args...)
		results := p.SendBatch(ctx, &batch)
		rows.Rows, err = results.Query()
		rows.finish = results.Close
	} else {
		conn, acquireErr := p.limit.acquire(ctx, p)
		if acquireErr != nil {
			return failedResults(acquireErr).Query()
		}
		rows.Rows, err = conn.Query(ctx, sql, args...)
		rows.finish = func() error { conn.Release(); return nil }
	}
	if err != nil {
		rows.Close()
	}
	return &rows, err
}

func (p *pool) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	rows, err := p.Query(ctx, sql, args...)
	return firstRow{rows, err}
}

func (p *pool) SendBatch(ctx context.Context, batch *pgx.Batch) pgx.BatchResults {
	for {
		conn, err := p.limit.acquire(ctx, p)
		if err != nil {
			return failedResults(err)
		}
		if !p.pooled || batch.Len() == 0 {
			return &batchResults{BatchResults: conn.SendBatch(ctx, batch), conn: conn}
		}
		results, err := sendWithSettings(ctx, conn, batch, p.readOnlyDefault.Load())
		if err == nil {
			return results
		}
		conn.Release()
		if !timedOut(err) {
			return failedResults(err)
		}
	}
}

func (p *pool) Begin(ctx context.Context) (pgx.Tx, error) { return p.BeginTx(ctx, pgx.TxOptions{}) }

func (p *pool) BeginTx(ctx context.Context, options pgx.TxOptions) (pgx.Tx, error) {
	for {
		conn, err := p.limit.acquire(ctx, p)
		if err != nil {
			return nil, err
		}
		if p.pooled {
			options.BeginQuery = beginSQL(options, p.readOnlyDefault.Load())
		}
		tx, err := conn.BeginTx(ctx, options)
		if err == nil {
			return poolTx{tx, conn}, nil
		}
		conn.Release()
		if !timedOut(err) {
			return nil, err
		}
	}
}

// poolTx gives its connection back when it ends.
type poolTx struct {
	pgx.Tx
	conn *pgxpool.Conn
}

func (tx poolTx) Commit(ctx context.Context) error {
	defer tx.conn.Release()
	return tx.Tx.Commit(ctx)
}

func (tx poolTx) Rollback(ctx context.Context) error {
	defer tx.conn.Release()
	return tx.Tx.Rollback(ctx)
}

// batchResults gives its connection back when it is closed.
type batchResults struct {
	pgx.BatchResults
	conn *pgxpool.Conn
	// finish, unless nil, is given the batch's outcome before that, and returns the final one.
	finish func(error) error
	err    error
}

func (r *batchResults) Close() error {
	if r.conn != nil {
		r.err = r.BatchResults.Close()
		if r.finish != nil {
			r.err = r.finish(r.err)
		}
		r.conn.Release()
		r.conn = nil
	}
	return r.err
}

// closingRows calls finish once the rows are closed or have all been read. A failure to commit is then its error.
type closingRows struct {
	pgx.Rows
	finish func() error
	err    error
}

func (r *closingRows) Next() bool {
	more := r.Rows.Next()
	if !more {
		r.Close()
	}
	return more
}

func (r *closingRows) Close() {
	if r.finish != nil {
		r.Rows.Close()
		r.err, r.finish = r.finish(), nil
	}
}

func (r *closingRows) Err() error {
	if err := r.Rows.Err(); err != nil {
		return err
	}
	return r.err
}

// firstRow is the pgx.Row of a query.
type firstRow struct {
	rows pgx.Rows
	err  error
}

func (r firstRow) Scan(targets ...any) error {
	if r.err != nil {
		return r.err
	}
	_, err := pgx.CollectOneRow(r.rows, func(row pgx.CollectableRow) (struct{}, error) { return struct{}{}, row.Scan(targets...) })
	return err
}

func failedResults(err error) pgx.BatchResults { return pgx.FailedBatchResults(&pgx.Batch{}, err) }
