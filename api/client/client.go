// Package client calls tine's HTTP API.
//
// A call that fails for a passing reason is tried again wherever that cannot count twice. A refusal is an *Error.
// Tuples and rows are json.RawMessage, which keeps the order of their fields and every digit of their numbers.
package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// DefaultRetryFor is Options.RetryFor unless that is set.
const DefaultRetryFor = time.Minute

// Options sets up a Client. The zero value suits a server that has no token.
type Options struct {
	// Token is sent as a bearer token.
	Token string
	// HTTPClient sends the requests. The default is http.DefaultClient. Whatever its CheckRedirect says,
	// a redirect that would turn a write into a GET is an error.
	HTTPClient *http.Client
	// RetryFor is how long after its first failure a call may be tried again. If it is negative, none is.
	RetryFor time.Duration
	// OnRetry, unless nil, is told why a call is about to be tried again.
	OnRetry func(cause error)
}

// Client talks to one server, or to a load balancer in front of several. It is safe for concurrent use.
type Client struct {
	base    string
	options Options
}

// New returns a client of the server at a URL such as http://127.0.0.1:8080. It does not connect yet.
func New(serverURL string, options Options) (*Client, error) {
	base, err := url.Parse(serverURL)
	if err != nil || base.Scheme != "http" && base.Scheme != "https" || base.Host == "" || strings.ContainsAny(serverURL, "?#") {
		return nil, fmt.Errorf("%q is not a server's URL, such as http://127.0.0.1:8080", serverURL)
	}
	options.HTTPClient = keepingMethods(cmp.Or(options.HTTPClient, http.DefaultClient))
	options.RetryFor = cmp.Or(options.RetryFor, DefaultRetryFor)
	return &Client{strings.TrimRight(serverURL, "/"), options}, nil
}

// Ready returns nil if the server can reach its Postgres. It does not try again.
func (c *Client) Ready(ctx context.Context) error {
	return c.attempt(ctx, request{method: http.MethodGet, path: "/readyz"}, discard)
}

// request is a call, in a form that can be sent many times.
type request struct {
	method, path  string
	query, header values
	body          []byte
	// readOnly marks a POST that changes nothing.
	readOnly bool
}

// values are a request's parameters or headers. Their setters leave out what is zero.
type values map[string][]string

func (v values) text(name, value string) values {
	if value != "" {
		v[name] = append(v[name], value)
	}
	return v
}

func (v values) flag(name string, value bool) values {
	if !value {
		return v
	}
	return v.text(name, "true")
}

func (v values) number(name string, value int64) values {
	if value == 0 {
		return v
	}
	return v.text(name, strconv.FormatInt(value, 10))
}

func (v values) timeout(value time.Duration) values {
	if value == 0 {
		return v
	}
	return v.text("timeout", value.String())
}

func (v values) all(more url.Values) values {
	for name, texts := range more {
		v[name] = append(v[name], texts...)
	}
	return v
}

// pathOf is a topology's path, or one below it.
func pathOf(topology string, below ...string) string {
	segments := []string{"/v1/topologies", url.PathEscape(topology)}
	for _, segment := range below {
		segments = append(segments, url.PathEscape(segment))
	}
	return strings.Join(segments, "/")
}

// A consumer reads a successful answer, and closes its body or hands it on.
type consumer func(*http.Response) error

func discard(response *http.Response) error { return response.Body.Close() }

// attempt sends a request once.
func (c *Client) attempt(ctx context.Context, r request, consume consumer) error {
	sent, err := http.NewRequestWithContext(ctx, r.method, c.base+r.path, bytes.NewReader(r.body))
	if err != nil {
		return err
	}
	sent.URL.RawQuery = url.Values(r.query).Encode()
	maps.Copy(sent.Header, r.header)
	if c.options.Token != "" {
		sent.Header.Set("Authorization", "Bearer "+c.options.Token)
	}
	response, err := c.options.HTTPClient.Do(sent)
	if err != nil {
		return err
	}
	if response.StatusCode >= http.StatusMultipleChoices || isWebPage(response) {
		defer response.Body.Close()
		return errorOf(response)
	}
	return consume(response)
}

// fetch returns a whole answer.
func (c *Client) fetch(ctx context.Context, r request) (body []byte, header http.Header, err error) {
	err = c.send(ctx, r, func(response *http.Response) (err error) {
		defer response.Body.Close()
		header = response.Header
		body, err = io.ReadAll(response.Body)
		return err
	})
	return body, header, err
}

// callWithHeader returns a JSON answer, and its headers.
func callWithHeader[T any](ctx context.Context, c *Client, r request) (answer T, header http.Header, err error) {
	body, header, err := c.fetch(ctx, r)
	if err != nil {
		return answer, nil, err
	}
	if err := json.Unmarshal(body, &answer); err != nil {
		return answer, nil, fmt.Errorf("the answer to %s %s is not tine's: %w", r.method, r.path, err)
	}
	return answer, header, nil
}

func call[T any](ctx context.Context, c *Client, r request) (T, error) {
	answer, _, err := callWithHeader[T](ctx, c, r)
	return answer, err
}
