package client

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"

	"github.com/tine-stream/tine/api/wire"
)

// CreateToken returns a new token. No other answer has its secret.
func (c *Client) CreateToken(ctx context.Context, token wire.TokenRequest) (wire.Token, error) {
	body, err := json.Marshal(token)
	if err != nil {
		return wire.Token{}, err
	}
	return call[wire.Token](ctx, c, request{method: http.MethodPost, path: "/v1/tokens", body: body})
}

// Tokens returns every token, oldest first.
func (c *Client) Tokens(ctx context.Context) ([]wire.Token, error) {
	answer, err := call[wire.Tokens](ctx, c, request{method: http.MethodGet, path: "/v1/tokens"})
	return answer.Tokens, err
}

// RevokeToken ends the token that has this id.
func (c *Client) RevokeToken(ctx context.Context, id string) error {
	return c.send(ctx, request{method: http.MethodDelete, path: "/v1/tokens/" + url.PathEscape(id)}, discard)
}
