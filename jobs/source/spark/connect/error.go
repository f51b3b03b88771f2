package connect

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// ErrUnreachable says that the server did not answer.
var ErrUnreachable = errors.New("cannot reach Spark")

const longestCause = 500

var (
	// taskFailure is what stands before the cause when a task has used up its attempts.
	taskFailure = regexp.MustCompile(`^.*Job aborted due to stage failure: .*? executor \w+\): `)
	javaClass   = regexp.MustCompile(`\b(?:[a-z]\w*\.){2,}(\w+(?:Exception|Error))`)
	sqlState    = regexp.MustCompile(` *SQLSTATE: .*`)
)

// explain turns the error of a call, which may be nil, into one line that names the cause.
func (s *Session) explain(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	failure := status.Convert(err)
	cause := s.address.hide(failure.Message())
	if failure.Code() == codes.Unavailable {
		return fmt.Errorf("%w at %s: %s", ErrUnreachable, s.address.hostPort, shorten(cause))
	}
	return fmt.Errorf("on Spark: %s", shorten(cause))
}

func shorten(message string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(message), "\n")
	line = javaClass.ReplaceAllString(sqlState.ReplaceAllString(taskFailure.ReplaceAllString(line, ""), ""), "$1")
	return fmt.Sprintf("%.*s", longestCause, line)
}
