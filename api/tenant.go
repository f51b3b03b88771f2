package api

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/tine-stream/tine/jobs/filter"
	"github.com/tine-stream/tine/jobs/ingest"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/read"
	"github.com/tine-stream/tine/jobs/tokens"
)

// This file hands a token's limits to the units that apply them.

// tenantFor returns the condition that a request's token puts on the rows of a state, an output or a source that it reads.
// It refuses one that the token's lists leave out, whether or not the topology has it.
func (s *server) tenantFor(r *http.Request, kind tokens.Kind, name string) (filter.Tenant, error) {
	token, err := s.authenticate(r)
	if err != nil {
		return nil, err
	}
	if !token.MayRead(kind, name) {
		return nil, refuse(http.StatusForbidden, "this token is only for what it lists, and %q is not among its %s", name, kind)
	}
	return token.Tenant(), nil
}

func (s *server) limitDeadLetters(r *http.Request, request *read.FeedRequest) error {
	token, err := s.authenticate(r)
	if err != nil {
		return err
	}
	request.Tenant = token.Tenant()
	if len(token.Lists) > 0 {
		request.Listed = &filter.Listed{Sources: token.Lists[tokens.Sources], States: token.Lists[tokens.States]}
	}
	return nil
}

func (s *server) limitPush(r *http.Request, request *ingest.PushRequest) error {
	token, err := s.authenticate(r)
	if err != nil || !token.IsLimited() {
		return err
	}
	request.Tenant, request.MayPushTo = token.Tenant(), token.MayPushTo
	if len(request.Tenant) > 0 && request.Watermark != nil {
		return refuse(http.StatusForbidden, "a watermark closes every tenant's windows, so a token with where cannot set one")
	}
	for _, output := range request.Return {
		if _, err := s.tenantFor(r, tokens.Outputs, output); err != nil {
			return fmt.Errorf("return: %w", err)
		}
	}
	return nil
}

// withoutOthersDetails rewords, for a token with limits, the errors that can quote the failure of a job or a connector, which
// may have any tuple's values, or that count what a job holds.
func withoutOthersDetails(token *tokens.Token, err error) error {
	switch {
	case err == nil || token == nil || !token.IsLimited():
		return err
	case errors.Is(err, joberr.ErrTimeout):
		return joberr.Errorf(joberr.ErrTimeout, "the read has timed out: what it waits for is not committed, or it has passed --query-timeout")
	case errors.Is(err, joberr.ErrBacklog):
		return joberr.Errorf(joberr.ErrBacklog, "the job takes no input for now; send the push again once it has caught up")
	case errors.Is(err, joberr.ErrNotFound):
		cause, _, _ := strings.Cut(err.Error(), "; ") // The rest is a hint, with names that the token may not see.
		return joberr.Errorf(joberr.ErrNotFound, "%s", cause)
	case errors.Is(err, joberr.ErrCorrupt):
		return errors.New(err.Error()) // An error of no kind goes to the log alone.
	default:
		return err
	}
}
