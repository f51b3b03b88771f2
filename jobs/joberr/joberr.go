// Package joberr has the kinds of error that the packages under jobs return, and that api turns into statuses.
package joberr

import (
	"context"
	"errors"
	"fmt"

	"github.com/tine-stream/tine/engine/nearest"
	"github.com/tine-stream/tine/store"
)

// Every error that a package under jobs returns is one of these by errors.Is, or a *topology.Error (an invalid document), a
// *codec.InvalidError (a refused body), an *engine.StepError (a failed query), the caller's context's, or a bug.
// PublicMessage gives the text that a client may read.
var (
	// ErrBadParameter is a filter, order, cursor or option that cannot be used.
	ErrBadParameter = errors.New("bad parameter")
	// ErrUnproven is a push that lacks the signature which its source asks for.
	ErrUnproven = errors.New("not signed")
	// ErrInvalid is input that was understood and refused, such as a reused idempotency key.
	ErrInvalid = errors.New("invalid input")
	// ErrForbidden is a load from a place that the server may not read.
	ErrForbidden = errors.New("forbidden")
	// ErrNotFound is an unknown topology, source, state, query or output.
	ErrNotFound = errors.New("not found")
	// ErrGone is a place in a feed, or in a history, that is older than what is retained.
	ErrGone = errors.New("no longer retained")
	// ErrConflict is a name that another topology has, or a request that the job's status does not allow.
	ErrConflict = errors.New("conflict")
	// ErrPrecondition refuses a request about a topology that is not as its client expects.
	ErrPrecondition = errors.New("precondition failed")
	// ErrBacklog refuses a push to a job with too much unprocessed input. Nothing was stored.
	ErrBacklog = errors.New("too much unprocessed input")
	// ErrTimeout ends a read whose batch was not committed in time, or will not be because the job has failed.
	ErrTimeout = errors.New("timed out")
	// ErrUnavailable is worth a retry: Postgres is away, or the server is stopping. A push may have been stored.
	ErrUnavailable = errors.New("unavailable")
	// ErrCorrupt is stored data that this version cannot read.
	ErrCorrupt = errors.New("stored data is unreadable")
)

// classified gives an error its kind without changing its text.
type classified struct{ kind, cause error }

func (e *classified) Error() string   { return e.cause.Error() }
func (e *classified) Unwrap() []error { return []error{e.kind, e.cause} }

// Errorf formats an error of a kind. The text does not name the kind.
func Errorf(kind error, format string, args ...any) error {
	return Wrap(kind, fmt.Errorf(format, args...))
}

// ParameterError is a refusal that the client can avoid by giving a parameter or a header another value. It keeps the
// advice apart from the cause, so that a client with flags or buttons of its own can give its own.
type ParameterError struct {
	// Kind is one of this package's kinds of error.
	Kind error
	// Parameter is the name that the HTTP API has for it, such as "cascade" or "Idempotency-Key".
	Parameter     string
	Cause, Advice string
}

func (e *ParameterError) Error() string { return e.Cause + "; " + e.Advice }
func (e *ParameterError) Unwrap() error { return e.Kind }

// ErrStopping refuses work that arrives while the server stops.
var ErrStopping = Errorf(ErrUnavailable, "the server is stopping")

// FromStore gives an error of the store's, about the topology of this name, the kind that callers know.
func FromStore(err error, name string) error {
	switch {
	case errors.Is(err, store.ErrNoJob):
		return Errorf(ErrNotFound, "there is no topology %q", name)
	case errors.Is(err, store.ErrSchemaTaken):
		return Errorf(ErrConflict, "the database has a schema %q already, which this topology needs for its views", "tine_"+name)
	case errors.Is(err, store.ErrDependents), errors.Is(err, store.ErrErasing):
		return Wrap(ErrConflict, err)
	case errors.Is(err, store.ErrInUse):
		return Errorf(ErrUnavailable, "nothing was changed, because a long export or a transaction in Postgres is reading the topology's states")
	case errors.Is(err, store.ErrUnavailable):
		return Wrap(ErrUnavailable, err)
	case errors.Is(err, store.ErrCorrupt):
		return Wrap(ErrCorrupt, err)
	default:
		return err
	}
}

// DatabaseUnavailable makes an ErrUnavailable of any failure to use Postgres, whose cause is then kept from clients.
func DatabaseUnavailable(cause error) error {
	return Wrap(ErrUnavailable, Wrap(store.ErrUnavailable, cause))
}

// PublicMessage returns an error's text for a client, or for a status that clients read. What Postgres and its driver
// say is left to the log, since it can have the database's user, name and address.
func PublicMessage(err error) string {
	switch {
	case errors.Is(err, context.Canceled):
		return "the request was cancelled"
	case errors.Is(err, store.ErrUnavailable):
		return "the database is unavailable; the server's log has the cause"
	default:
		return err.Error()
	}
}

// Unknown is the error for a name that none of a topology's sources, states, queries or outputs has.
func Unknown[T any](what, name string, known []T, nameOf func(T) string) error {
	names := make([]string, len(known))
	for i, item := range known {
		names[i] = nameOf(item)
	}
	return Errorf(ErrNotFound, "the topology has no %s %q%s", what, name, nearest.Hint(name, names))
}

// Wrap gives an error a kind without changing its text.
func Wrap(kind, cause error) error { return &classified{kind, cause} }
