package client

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/tine-stream/tine/api/wire"
)

const longestProblem = 16 << 20

// ErrKeyReused matches, by errors.Is, the refusal of an idempotency key that came with a different request before.
var ErrKeyReused = errors.New("the idempotency key was used for a different request")

// Error is an answer with a status of 300 or more, or a web page in place of tine's answer.
// Its Errors have each fault, with its line and path.
type Error struct {
	wire.Problem
	// RetryAfter is the pause that the server asked for, or 0.
	RetryAfter time.Duration
}

func (e *Error) Error() string { return e.Detail }

// Is lets errors.Is find ErrKeyReused.
func (e *Error) Is(target error) bool {
	// A tuple's field of that name would have a line.
	return target == ErrKeyReused && len(e.Errors) == 1 && e.Errors[0].Path == idempotencyKeyHeader && e.Errors[0].Line == 0
}

// StatusOf returns the HTTP status of an *Error, or 0 for any other error.
func StatusOf(err error) int {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Status
	}
	return 0
}

func errorOf(response *http.Response) *Error {
	refusal := &Error{RetryAfter: retryAfter(response.Header.Get("Retry-After"))}
	err := json.NewDecoder(io.LimitReader(response.Body, longestProblem)).Decode(&refusal.Problem)
	if err != nil || refusal.Detail == "" {
		refusal.Title = http.StatusText(response.StatusCode)
		refusal.Detail = fmt.Sprintf("%s answered %s, and not as tine does", response.Request.URL.Host, response.Status)
	}
	if detour := describeRedirect(response); detour != "" {
		refusal.Detail = detour
	}
	refusal.Status = response.StatusCode
	return refusal
}

func retryAfter(header string) time.Duration {
	if date, err := http.ParseTime(header); err == nil {
		return max(0, time.Until(date))
	}
	seconds, _ := strconv.ParseUint(header, 10, 31) // 0 if there is none
	return time.Duration(seconds) * time.Second
}
