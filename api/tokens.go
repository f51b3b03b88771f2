package api

import (
	"net/http"
	"slices"
	"strings"
	"unicode"

	"github.com/tine-stream/tine/api/wire"
	"github.com/tine-stream/tine/engine/topology"
	"github.com/tine-stream/tine/jobs/tokens"
)

const longestTokenName = 200

var tokenBody = bodyKind{what: "a token's description", limit: 4 << 10}

// createToken serves POST /v1/tokens.
//
//	@ID				createToken
//	@x-scope			"admin"
//	@Tags			tokens
//	@Summary		Make a token
//	@Description	The answer has the token, which is stored hashed and cannot be shown again. It works on every server at once.
//	@Success		201	{object}	wire.Token
//	@Failure		400	{object}	wire.Problem	"The body is not a JSON object of these keys"
//	@Failure		409	{object}	wire.Problem	"The server was started without --token"
//	@Failure		422	{object}	wire.Problem	"The name, a scope or the topology's name is invalid"
//	@Router			/v1/tokens [post]
func (s *server) createToken(w http.ResponseWriter, r *http.Request) error {
	if s.config.Token == "" {
		return refuse(http.StatusConflict, "this server checks no tokens, so one would restrict nothing: start it with --token")
	}
	var request wire.TokenRequest
	if err := s.readObject(w, r, tokenBody, &request, `{"name": "shop", "scopes": ["push"], "topology": "sales"}`); err != nil {
		return err
	}
	wanted, err := checkToken(request)
	if err != nil {
		return err
	}
	token, secret, err := s.manager.Tokens.Create(r.Context(), wanted)
	if err != nil {
		return err
	}
	answer := wireToken(token)
	answer.Token = secret
	w.Header().Set("Cache-Control", "no-store")
	return writeJSON(w, http.StatusCreated, answer)
}

func checkToken(request wire.TokenRequest) (tokens.Token, error) {
	token := tokens.Token{Name: request.Name, Scopes: slices.Compact(slices.Sorted(slices.Values(request.Scopes)))}
	if request.Topology != nil {
		token.Topology = *request.Topology
		if !topology.IsName(token.Topology) {
			return token, refuse(http.StatusUnprocessableEntity, "no topology can have the name %q: for all of them, leave it out", token.Topology)
		}
	}
	if len(token.Name) > longestTokenName || strings.ContainsFunc(token.Name, unicode.IsControl) {
		return token, refuse(http.StatusUnprocessableEntity, "a token's name is one line of at most %d bytes", longestTokenName)
	}
	if len(token.Scopes) == 0 || slices.ContainsFunc(token.Scopes, func(scope string) bool { return !slices.Contains(scopes, scope) }) {
		return token, refuse(http.StatusUnprocessableEntity, "scopes must list some of %s, not %q", strings.Join(scopes, ", "), request.Scopes)
	}
	return token, nil
}

// listTokens serves GET /v1/tokens.
//
//	@ID			listTokens
//	@x-scope		"admin"
//	@Tags		tokens
//	@Summary	List the tokens, without their secrets
//	@Success	200	{object}	wire.Tokens
//	@Router		/v1/tokens [get]
func (s *server) listTokens(w http.ResponseWriter, r *http.Request) error {
	all, err := s.manager.Tokens.List(r.Context())
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, wire.Tokens{Tokens: convert(all, wireToken)})
}

// revokeToken serves DELETE /v1/tokens/{id}.
//
//	@ID				revokeToken
//	@x-scope			"admin"
//	@Tags			tokens
//	@Summary		Revoke a token
//	@Description	Answers once no server takes the token any more.
//	@Param			id	path	string	true	"The token's id"
//	@Success		204	"Revoked"
//	@Failure		404	{object}	wire.Problem	"No such token"
//	@Router			/v1/tokens/{id} [delete]
func (s *server) revokeToken(w http.ResponseWriter, r *http.Request) error {
	if err := s.manager.Tokens.Revoke(r.Context(), r.PathValue("id")); err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

func wireToken(token *tokens.Token) wire.Token {
	return wire.Token{ID: token.ID, Name: token.Name, Scopes: token.Scopes, Topology: nullIfEmpty(token.Topology), CreatedAt: token.CreatedAt.UTC()}
}
