package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/puddle/v2"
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

// lockedError is the ErrUnavailable of a database that answers, but in which a statement has waited too long for a lock.
type lockedError struct{}

func (lockedError) Error() string { return "another transaction holds a lock that is needed" }
func (lockedError) Unwrap() error { return ErrUnavailable }

// fenceMissed is the SQLSTATE that tine.fence raises.
const fenceMissed = "TF001"

// classify gives an error from pgx its kind. One that is left with none is a bug.
func classify(err error) error {
	if err == nil || errors.Is(err, context.Canceled) || errors.Is(err, ErrCorrupt) {
		return err
	}
	var kind error
	_, connecting := errors.AsType[*pgconn.ConnectError](err)
	if code := codeOf(err); code != "" && !connecting {
		kind = kindOf(code)
	} else if connecting || isLostConnection(err) {
		kind = ErrUnavailable
	}
	if kind == nil {
		return err
	}
	return fmt.Errorf("%w: %w", kind, err)
}

// isLostConnection is true of timeouts too. It is false of what pgx itself refuses, such as a value it cannot encode.
func isLostConnection(err error) bool {
	if _, ok := errors.AsType[net.Error](err); ok {
		return true
	}
	causes := []error{io.EOF, io.ErrUnexpectedEOF, errSilent, errNoRoom, pgconn.ErrConnClosed, puddle.ErrClosedPool}
	return slices.ContainsFunc(causes, func(cause error) bool { return errors.Is(err, cause) })
}

// codeOf returns the SQLSTATE that Postgres answered with, or nothing.
func codeOf(err error) string {
	if answer, ok := errors.AsType[*pgconn.PgError](err); ok {
		return answer.Code
	}
	return ""
}

// detailOf returns the detail that Postgres gave with an error, or nothing.
func detailOf(err error) string {
	if answer, ok := errors.AsType[*pgconn.PgError](err); ok {
		return answer.Detail
	}
	return ""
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
	case code == pgerrcode.LockNotAvailable:
		return lockedError{}
	case pgerrcode.IsConnectionException(code), pgerrcode.IsTransactionRollback(code),
		pgerrcode.IsInsufficientResources(code), pgerrcode.IsOperatorIntervention(code), pgerrcode.IsSystemError(code),
		code == pgerrcode.ReadOnlySQLTransaction, code == pgerrcode.IdleInTransactionSessionTimeout,
		code == transactionTimeout,
		code == pgerrcode.FeatureNotSupported: // what a standby says to a read of tine.nodes
		return ErrUnavailable
	default:
		return nil
	}
}
