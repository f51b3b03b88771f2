package api

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"
	"strconv"
	"time"

	"golang.org/x/time/rate"

	"github.com/tine-stream/tine/api/wire"
	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/cases"
	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/layout"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/topology"
	"github.com/tine-stream/tine/jobs/catalog"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/load"
)

// statusClientLeft is what proxies record for a request that its client gave up. Only telemetry sees it.
const statusClientLeft = 499

// handler either answers a request, or writes nothing and returns why. One that fails after its answer has begun
// returns http.ErrAbortHandler.
type handler func(http.ResponseWriter, *http.Request) error

// refusal is an error that this package found in a request.
type refusal struct {
	status int
	detail string
}

func (e *refusal) Error() string { return e.detail }

func refuse(status int, format string, args ...any) error {
	return &refusal{status, fmt.Sprintf(format, args...)}
}

var statusesOfKinds = []struct {
	kind   error
	status int
}{
	{joberr.ErrBadParameter, http.StatusBadRequest},
	{joberr.ErrUnproven, http.StatusUnauthorized},
	{joberr.ErrForbidden, http.StatusForbidden},
	{joberr.ErrNotFound, http.StatusNotFound},
	{joberr.ErrConflict, http.StatusConflict},
	{joberr.ErrPrecondition, http.StatusPreconditionFailed},
	{joberr.ErrGone, http.StatusGone},
	{joberr.ErrInvalid, http.StatusUnprocessableEntity},
	{cases.ErrTooLarge, http.StatusUnprocessableEntity},
	{joberr.ErrBacklog, http.StatusTooManyRequests},
	{joberr.ErrCorrupt, http.StatusInternalServerError},
	{joberr.ErrUnavailable, http.StatusServiceUnavailable},
	{joberr.ErrTimeout, http.StatusGatewayTimeout},
	{context.Canceled, statusClientLeft},
}

// outageLogInterval is the least time between two log lines about one route's 503s, of which an outage causes many.
const outageLogInterval = 5 * time.Second

// handle turns a handler's error into a problem.
func (s *server) handle(serve handler) http.HandlerFunc {
	outages := &rate.Sometimes{Interval: outageLogInterval}
	return func(w http.ResponseWriter, r *http.Request) {
		err := serveSafely(serve, w, r)
		if err == nil {
			return
		}
		if errors.Is(err, http.ErrAbortHandler) {
			panic(http.ErrAbortHandler) // This is how net/http is told to cut an answer off, so that it does not look whole.
		}
		if errors.Is(err, joberr.ErrUnavailable) {
			outages.Do(func() {
				s.config.Logger.WarnContext(r.Context(), "a request cannot be served for now", "method", r.Method, "path", r.URL.Path, "error", err)
			})
		}
		if isTransient(err) && asksForEvents(r) {
			writeRetry(w, r, err)
		} else {
			s.writeProblem(w, r, s.withNearestTopology(r, err))
		}
	}
}

func serveSafely(serve handler, w http.ResponseWriter, r *http.Request) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return serve(w, r)
}

func (s *server) writeProblem(w http.ResponseWriter, r *http.Request, err error) {
	problem := problemOf(err)
	problem.Title = http.StatusText(problem.Status)
	upload, isUpload := errors.AsType[*uploadError](err)
	if isUpload {
		problem.Stored = upload.stored
	}
	if len(problem.Errors) == 0 {
		problem.Errors = []wire.Fault{{Message: problem.Detail}}
	}
	switch problem.Status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", `Bearer realm="tine"`)
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "1")
	case http.StatusInternalServerError:
		s.config.Logger.ErrorContext(r.Context(), "request failed", "method", r.Method, "path", r.URL.Path, "error", err)
	}
	var body bytes.Buffer
	_ = newEncoder(&body).Encode(problem) // Strings and numbers always encode.
	w.Header().Set("Content-Length", strconv.Itoa(body.Len()))
	// A refusal may come while the request's body is still on its way.
	if _, early := errors.AsType[*refusal](err); (early || isUpload) && r.ContentLength != 0 {
		w.Header().Set("Connection", "close")
		defer linger(w, r)
	}
	writeBody(w, problem.Status, wire.ProblemType, body.Bytes())
}

// problemOf is the one place where errors get their statuses.
func problemOf(err error) wire.Problem {
	problem := wire.Problem{Status: http.StatusUnprocessableEntity, Detail: joberr.PublicMessage(err)}
	if refused, ok := errors.AsType[*refusal](err); ok {
		problem.Status = refused.status
		return problem
	}
	if document, ok := errors.AsType[*topology.Error](err); ok {
		problem.Status, problem.Errors = statusOfDocument(document), wireFaults(document.Diagnostics)
		return problem
	}
	if invalid, ok := errors.AsType[*codec.InvalidError](err); ok {
		problem.Errors = faultsOfTuples(invalid.Tuples)
		return problem
	}
	if failed, ok := errors.AsType[*engine.StepError](err); ok {
		problem.Errors = []wire.Fault{{Message: failed.Cause, Path: failed.Step}}
		return problem
	}
	if refused, ok := errors.AsType[*load.RefusalError](err); ok {
		problem.Errors = []wire.Fault{{Message: refused.Cause, Path: refused.Step}}
	}
	if loss, ok := errors.AsType[*catalog.LossError](err); ok {
		problem.Errors = convert(loss.Items, func(item layout.Item) wire.Fault { return wire.Fault{Message: item.Message, Path: item.Path} })
	}
	if refused, ok := errors.AsType[*joberr.ParameterError](err); ok {
		problem.Errors = []wire.Fault{{Message: refused.Cause, Path: refused.Parameter}}
	}
	if unmatched, ok := errors.AsType[*plan.UnmatchedError](err); ok {
		problem.Errors = []wire.Fault{{Message: problem.Detail, Path: unmatched.Join}}
	}
	for _, known := range statusesOfKinds {
		if errors.Is(err, known.kind) {
			problem.Status = known.status
			return problem
		}
	}
	return wire.Problem{Status: http.StatusInternalServerError, Detail: "the server failed; its log has the cause"}
}

func statusOfDocument(err *topology.Error) int {
	switch {
	case err.TooLarge:
		return http.StatusRequestEntityTooLarge
	case err.Unparsable:
		return http.StatusBadRequest
	default:
		return http.StatusUnprocessableEntity
	}
}

func wireFaults(faults []topology.Diagnostic) []wire.Fault {
	return convert(faults, func(fault topology.Diagnostic) wire.Fault { return wire.Fault(fault) })
}

func faultsOfTuples(tuples []codec.Invalid) []wire.Fault {
	return convert(tuples, func(tuple codec.Invalid) wire.Fault {
		fault := wire.Fault{Message: tuple.Message(), Path: tuple.Field, Line: tuple.Line}
		if tuple.Source != "" {
			fault.Message = tuple.Source + ": " + fault.Message
		}
		return fault
	})
}
