package api

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"slices"
	"strings"

	"github.com/tine-stream/tine/jobs/catalog"
	"github.com/tine-stream/tine/jobs/tokens"
)

// access is what a route asks of a request's token: one of the scopes, or less.
type access string

const (
	scopePush  access = "push"
	scopeRead  access = "read"
	scopeAdmin access = "admin"

	anyToken access = "any token"
	public   access = "public"
	// readListed is scopeRead for a route that names no topology, and itself leaves out what a token may not see.
	readListed access = "read listed"
	// readRows and pushRows are scopeRead and scopePush for a route that itself applies a token's where and its lists.
	// A token that has those is refused by every other route that needs a scope.
	readRows access = "read rows"
	pushRows access = "push rows"
	// pushOrSignature is pushRows, or else the signature that the route's source asks for.
	pushOrSignature access = "push or signature"
)

var (
	scopes = []string{string(scopePush), string(scopeRead), string(scopeAdmin)}
	// serverToken stands for Config.Token, and for every request to a server that has none.
	serverToken = &tokens.Token{Scopes: []string{string(scopeAdmin)}}
)

// guard serves only the requests whose token gives this access, and whose If-Match holds.
func (s *server) guard(needed access, serve handler) handler {
	if needed == pushOrSignature {
		return s.guardSignable(serve)
	}
	serve = s.checkIfMatch(serve)
	if needed == scopeAdmin && s.config.Token == "" {
		return s.withoutOtherOrigins(serve)
	}
	if needed == public || s.config.Token == "" {
		return serve
	}
	return func(w http.ResponseWriter, r *http.Request) error {
		token, err := s.authorize(r, needed)
		switch {
		case err != nil:
			return err
		case needed.scope() == scopeRead && endsWithToken(r, token):
			err = s.serveWhileTokenHolds(w, r, token, serve)
		default:
			err = serve(w, r)
		}
		return withoutOthersDetails(token, err)
	}
}

// authorize returns the request's token if that gives this access.
func (s *server) authorize(r *http.Request, needed access) (*tokens.Token, error) {
	token, err := s.authenticate(r)
	switch {
	case err != nil || needed == anyToken:
		return token, err
	case needed != readListed && !covers(token, r.PathValue("topology")):
		return nil, refuse(http.StatusForbidden, "this token is only for the topology %q", token.Topology)
	case !slices.Contains(token.Scopes, string(needed.scope())) && !slices.Contains(token.Scopes, string(scopeAdmin)):
		return nil, refuse(http.StatusForbidden, "this needs the scope %s, and the token has %s", needed.scope(), strings.Join(token.Scopes, " and "))
	case token.IsLimited() && needed != readRows && needed != pushRows:
		return nil, refuse(http.StatusForbidden, "this token is only for some of a topology's rows, and the answer to this route cannot be limited to those")
	}
	return token, nil
}

func (a access) scope() access {
	switch a {
	case readListed, readRows:
		return scopeRead
	case pushRows:
		return scopePush
	default:
		return a
	}
}

func covers(token *tokens.Token, topology string) bool {
	return token.Topology == "" || token.Topology == topology
}

// authenticate returns a request's token. No error quotes what was sent.
func (s *server) authenticate(r *http.Request) (*tokens.Token, error) {
	if s.config.Token == "" {
		return serverToken, nil
	}
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	secret = strings.TrimSpace(secret)
	if secret == "" || !strings.EqualFold(scheme, "Bearer") {
		return nil, refuse(http.StatusUnauthorized, "this server needs the header Authorization: Bearer TOKEN")
	}
	// Hashes have one length, so the time taken does not give away the token's.
	if hash := sha256.Sum256([]byte(secret)); subtle.ConstantTimeCompare(hash[:], s.tokenHash[:]) == 1 {
		return serverToken, nil
	}
	token, err := s.manager.Tokens.Find(r.Context(), secret)
	switch {
	case err != nil:
		return nil, err
	case token == nil:
		return nil, errTokenUnknown
	case s.manager.Tokens.HasExpired(token):
		return nil, errTokenExpired
	}
	return token, nil
}

// visibleTopologies lists those that a request's token is good for. A token with limits may list none.
func (s *server) visibleTopologies(r *http.Request) ([]*catalog.Topology, error) {
	token, err := s.authenticate(r)
	if err != nil {
		return nil, err
	}
	all, err := s.manager.Catalog.List(r.Context())
	return slices.DeleteFunc(all, func(t *catalog.Topology) bool { return !covers(token, t.Name) || token.IsLimited() }), err
}
