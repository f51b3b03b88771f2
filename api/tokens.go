package api

import (
	"math"
	"net/http"

	"github.com/tine-stream/tine/api/wire"
	"github.com/tine-stream/tine/jobs/tokens"
)

var tokenBody = bodyKind{what: "a token's description", limit: 64 << 10}

// getAccess serves GET /v1/access.
//
//	@ID				getAccess
//	@x-scope		"any"
//	@Tags			tokens
//	@Summary		See what the request's own token allows
//	@Description	The server's --token has the scope admin, as does every request to a server that has none.
//	@Success		200	{object}	wire.Access
//	@Router			/v1/access [get]
func (s *server) getAccess(w http.ResponseWriter, r *http.Request) error {
	token, err := s.authenticate(r)
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, wire.Access{Scopes: token.Scopes, Topology: nullIfEmpty(token.Topology), Limited: token.IsLimited()})
}

// createToken serves POST /v1/tokens.
//
//	@ID				createToken
//	@x-scope			"admin"
//	@Tags			tokens
//	@Summary		Make a token
//	@Description	The answer has the token, which is stored hashed and cannot be shown again. It works on every server at once.
//	@Description	With where, it reads and pushes only the rows that have those values. With any of states, outputs and sources, it reads only what they list.
//	@Success		201	{object}	wire.Token
//	@Failure		400	{object}	wire.Problem	"The body is not a JSON object of these keys"
//	@Failure		409	{object}	wire.Problem	"The server was started without --token"
//	@Failure		422	{object}	wire.Problem	"A name, a scope, where or expires_in is invalid, or a token with limits would be an admin"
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
	life, err := parseLifetime(request.ExpiresIn)
	if err != nil {
		return err
	}
	maker, err := s.authenticate(r)
	if err != nil {
		return err
	}
	wanted.ExpiresAt = maker.ExpiresAt // Otherwise an admin's token could get round its own expiry.
	token, secret, err := s.manager.Tokens.Create(r.Context(), wanted, life)
	if err != nil {
		return err
	}
	answer := wireToken(token)
	answer.Token = secret
	w.Header().Set("Cache-Control", "no-store")
	return writeJSON(w, http.StatusCreated, answer)
}

// listTokens serves GET /v1/tokens.
//
//	@ID			listTokens
//	@x-scope		"admin"
//	@Tags		tokens
//	@Summary	List the tokens that have not expired, without their secrets
//	@Param		limit	query		int		false	"The most tokens in the answer. Without it, all are sent"	minimum(1)	maximum(100000)
//	@Param		cursor	query		string	false	"The cursor of the page before"
//	@Success	200		{object}	wire.Tokens
//	@Router		/v1/tokens [get]
func (s *server) listTokens(w http.ResponseWriter, r *http.Request) error {
	p := parametersOf(r)
	left, cursor := p.limit(math.MaxInt), p.text("cursor")
	if err := p.finish(); err != nil {
		return err
	}
	isPaged := left < math.MaxInt
	// However many are asked for, only some are held at a time.
	page, cursor, err := s.manager.Tokens.List(r.Context(), cursor, min(left, defaultLimit))
	if err != nil {
		return err
	}
	out := startObject(w)
	out.addText(`"tokens":[`)
	for sent := 0; ; {
		for _, token := range page {
			out.bytes = appendComma(out.bytes, sent)
			out.addJSON(wireToken(token))
			sent++
		}
		if left -= len(page); left == 0 || cursor == "" {
			break
		}
		if err = out.send(); err == nil {
			page, cursor, err = s.manager.Tokens.List(r.Context(), cursor, min(left, defaultLimit))
		}
		if err != nil {
			return http.ErrAbortHandler
		}
	}
	out.addText("]")
	if isPaged {
		out.addText(`,"cursor":`)
		out.addJSON(nullIfEmpty(cursor))
	}
	out.endObject()
	return nil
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
	answer := wire.Token{
		ID: token.ID, Name: token.Name, Scopes: token.Scopes, Topology: nullIfEmpty(token.Topology), CreatedAt: token.CreatedAt.UTC(),
		Where: token.Where, States: token.Lists[tokens.States], Outputs: token.Lists[tokens.Outputs], Sources: token.Lists[tokens.Sources],
	}
	if token.ExpiresAt != nil {
		answer.ExpiresAt = new(token.ExpiresAt.UTC())
	}
	return answer
}
