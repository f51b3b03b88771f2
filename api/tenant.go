package api

import (
	"net/http"

	"github.com/tine-stream/tine/jobs/filter"
	"github.com/tine-stream/tine/jobs/tokens"
)

// tenantFor returns the condition that a request's token puts on the rows of a state, an output or a source that it reads.
// It refuses one that the token's lists leave out, whether or not the topology has it.
func (s *server) tenantFor(r *http.Request, kind tokens.Kind, name string) (filter.Tenant, error) {
	token, err := s.authenticate(r)
	if err != nil {
		return nil, err
	}
	if !token.MayRead(kind, name) {
		return nil, refuseUnlisted(kind, name)
	}
	return token.Where, nil
}

func refuseUnlisted(kind tokens.Kind, name string) error {
	return refuse(http.StatusForbidden, "this token is only for what it lists, and %q is not among its %s", name, kind)
}
