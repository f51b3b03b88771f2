package client

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"

	"github.com/tine-stream/tine/api/wire"
)

// Access returns what the client's own token allows.
func (c *Client) Access(ctx context.Context) (wire.Access, error) {
	return call[wire.Access](ctx, c, request{method: http.MethodGet, path: "/v1/access"})
}

// CreateToken returns a new token. No other answer has its secret.
func (c *Client) CreateToken(ctx context.Context, token wire.TokenRequest) (wire.Token, error) {
	body, err := json.Marshal(token)
	if err != nil {
		return wire.Token{}, err
	}
	return call[wire.Token](ctx, c, request{method: http.MethodPost, path: "/v1/tokens", body: body})
}

// Tokens returns every token that has not expired, oldest first.
func (c *Client) Tokens(ctx context.Context) ([]wire.Token, error) {
	answer, err := c.TokenPage(ctx, "", 0)
	return answer.Tokens, err
}

// TokenPage returns at most limit tokens, or all if that is 0, after the page that gave the cursor.
func (c *Client) TokenPage(ctx context.Context, cursor string, limit int) (wire.Tokens, error) {
	query := values{}.text("cursor", cursor).number("limit", int64(limit))
	return call[wire.Tokens](ctx, c, request{method: http.MethodGet, path: "/v1/tokens", query: query})
}

// RevokeToken ends the token that has this id.
func (c *Client) RevokeToken(ctx context.Context, id string) error {
	return c.send(ctx, request{method: http.MethodDelete, path: "/v1/tokens/" + url.PathEscape(id)}, discard)
}
