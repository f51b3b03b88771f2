package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5/pgconn"
)

var (
	// ErrNoJob says that the job has been deleted, or no longer has the version that the caller knows.
	ErrNoJob = errors.New("no such job")
	// ErrNameTaken refuses a job whose name another has.
	ErrNameTaken = errors.New("the name is taken")
	// ErrSchemaTaken refuses a job whose views would go into a schema that is not tine's.
	ErrSchemaTaken = errors.New("the database has a schema of that name already")
	// ErrBacklog refuses an append to a log with too much unprocessed input.
	ErrBacklog = errors.New("too much unprocessed input")
	// ErrFenced says that another claim holds the job, and that nothing was written.
	ErrFenced = errors.New("fenced")
	// ErrUnavailable is a failure that may pass. A write that ends with it may or may not have been committed.
	ErrUnavailable = errors.New("the database is unavailable")
	// ErrRefused is data that Postgres will never take.
	ErrRefused = errors.New("the database refused the data")
	// ErrCorrupt is a stored value that tine cannot have written.
	ErrCorrupt = errors.New("corrupt data")
)

// fenceMissed is the SQLSTATE that tine.fence raises.
const fenceMissed = "TF001"

// classify gives an error from pgx its kind. One that is left with none is a bug.
func classify(err error) error {
	if err == nil || errors.Is(err, context.Canceled) || errors.Is(err, ErrCorrupt) {
		return err
	}
	kind := ErrUnavailable
	_, connecting := errors.AsType[*pgconn.ConnectError](err)
	if answer, ok := errors.AsType[*pgconn.PgError](err); ok && !connecting {
		if kind = kindOf(answer.Code); kind == nil {
			return err
		}
	}
	return fmt.Errorf("%w: %w", kind, err)
}

func kindOf(code string) error {
	switch {
	case code == fenceMissed:
		return ErrFenced
	case code == pgerrcode.UndefinedTable:
		return ErrNoJob
	case code == pgerrcode.DuplicateSchema:
		return ErrSchemaTaken
	case pgerrcode.IsDataException(code), pgerrcode.IsProgramLimitExceeded(code):
		return ErrRefused
	case pgerrcode.IsConnectionException(code), pgerrcode.IsTransactionRollback(code),
		pgerrcode.IsInsufficientResources(code), pgerrcode.IsOperatorIntervention(code), pgerrcode.IsSystemError(code),
		code == pgerrcode.LockNotAvailable, code == pgerrcode.ReadOnlySQLTransaction:
		return ErrUnavailable
	default:
		return nil
	}
}
